"""Uses of PaddleOCR's three models, on rendered text. Each returns its answer."""

import itertools

import numpy as np
import onnx
from PIL import Image, ImageDraw, ImageFont

from . import files
from .engines import Array, Load

_LINES = ["Platform 9 is closed", "Trains leave at 10:45", "Mind the gap"]


def _render(lines: list[str], width: int, line_height: int) -> Image.Image:
    image = Image.new("RGB", (width, line_height * len(lines)), "ivory")
    font = ImageFont.load_default(30)
    for row, line in enumerate(lines):
        ImageDraw.Draw(image).text((8, (row + 0.5) * line_height), line, "navy", font, "lm")
    return image


def page() -> Image.Image:
    return _render(_LINES, 320, 64)


def _scores(load: Load, model: str, batches: list[list[Image.Image]]) -> list[Array]:
    """The only output, for each image."""
    run, scores = load(model), []
    for batch in batches:
        bgr = np.stack(batch)[..., ::-1].transpose(0, 3, 1, 2)
        (output,) = run({"x": np.ascontiguousarray(bgr, np.float32) / 127.5 - 1}).values()
        scores += list(output)
    return scores


def find_text(load: Load) -> str:
    batches = [[page()], [_render(_LINES[2:], 224, 96)]]
    maps = _scores(load, "paddleocr/ch_PP-OCRv4_det_infer.onnx", batches)
    rows_with_text = [(chances[0] > 0.3).any(axis=1) for chances in maps]
    counts = [sum(key for key, _ in itertools.groupby(rows)) for rows in rows_with_text]
    return " and ".join(map(str, counts)) + " lines"


def orient_text(load: Load) -> str:
    upright = [_render([line], 320, 48).resize((192, 48)) for line in _LINES]
    batches = [upright, [upright[0].rotate(180)]]
    scores = _scores(load, "paddleocr/ch_ppocr_mobile_v2.0_cls_infer.onnx", batches)
    return " ".join(str(180 * chances.argmax()) for chances in scores) + " degrees"


def read_text(load: Load) -> str:
    model = "paddleocr/ch_PP-OCRv4_rec_infer.onnx"
    metadata = {entry.key: entry.value for entry in onnx.load(files.path(model)).metadata_props}
    alphabet = ["", *metadata["character"].splitlines(), " "]  # CTC's blank is first.
    batches = [[_render([line], 320, 48) for line in _LINES[:2]], [_render(_LINES[2:], 200, 48)]]
    return " | ".join(
        "".join(alphabet[index] for index, _ in itertools.groupby(chances.argmax(axis=1)))
        for chances in _scores(load, model, batches)
    )
