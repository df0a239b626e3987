"""The operators of object detectors, by torchvision and ONNX Runtime."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import torchvision
from torchvision.models.detection._utils import BoxCoder
from torchvision.models.detection.anchor_utils import DefaultBoxGenerator
from torchvision.models.detection.image_list import ImageList

from .. import data
from ..case import Case, Measure, oracle
from ..data import BYTES, FLOATS, Array, Shape
from ..peers import Tensor, onnx_runtime, pytorch
from . import layers

_TYPES = ("f32", *FLOATS, *BYTES)


def _draw_boxes(
    case: Case, slot: str, shape: Shape, dtype: str, side: float, least: float = 0
) -> None:
    """Boxes in and around a square. With quantized data they are u16, in eighths of a pixel."""
    corners = case.data_rng.uniform(least * side, 0.8 * side, (*shape, 2))
    sizes = case.data_rng.uniform(0.05 * side, 0.6 * side, (*shape, 2))
    boxes = np.concatenate([corners, corners + sizes], axis=-1)
    if dtype in FLOATS:
        case.array(slot, boxes, dtype)
    else:
        scale = 1 / 8 if side > 1 else 2.0**-14
        case.array(slot, boxes / scale + 2**13, "u16")
        case.quantize(slot, "u16", scale, zero_point=2**13)


def _draw_regions(
    case: Case, side: float, kinds: Sequence[str], sizes: Shape = (1, 2, 3, 7)
) -> None:
    dtype, batch, regions = case.pick(*_TYPES), case.integer(1, 3), case.integer(1, 6)
    shape = layers.draw_layout(case)(batch, case.integer(1, 5), *case.integers(2, 12, 20))
    case.reals("src", shape, dtype, kinds)
    case.requantize(dtype, or_keep=True)
    if case.pick(True, True, True, False):
        case.given(size=(case.pick(*sizes), case.pick(*sizes)))
    _draw_boxes(case, "rois", (regions,), dtype, side / case.get("spatial_scale", 1), least=-0.2)
    if rule := case.pick(None, "skip", "strict"):
        case.given(out_of_range=rule)
    beyond = int(rule == "skip")
    images = case.data_rng.integers(-beyond, batch + beyond, regions)
    case.array("images", images, case.pick("s64", "s32"))


def _or_skipped(peer: Callable[..., Array]) -> Callable[..., Array]:
    """The peers need every image to exist."""

    def skipping(src: Array, images: Array, out_of_range: str = "error", **rest: Any) -> Array:
        exists = (images >= 0) & (images < len(src))
        dst = peer(src=src, images=images * exists, **rest)
        dst[~exists] = 0
        return dst

    return skipping


def _numbered(rois: Tensor, images: Tensor) -> Tensor:
    return torch.cat([images[:, None].to(rois.dtype), rois], dim=1)


@pytorch
def roi_align(
    src: Tensor,
    rois: Tensor,
    images: Tensor,
    size: Shape = (1, 1),
    layout: str = "nhwc",
    spatial_scale: float = 1,
    samples: int = 0,
    half_pixel: bool = True,
) -> Tensor:
    src, rois = layers.channels_first(src, layout), _numbered(rois, images)
    dst = torchvision.ops.roi_align(src, rois, size, spatial_scale, samples, half_pixel)
    return layers.in_layout(dst, layout)


def _draw_alignment(case: Case) -> None:
    case.maybe(spatial_scale=case.pick(0.25, 2.0), samples=case.integer(1, 3), half_pixel=False)
    _draw_regions(case, 18, ("normal", "offset", "constant", "ties", "large"))


@oracle("roi_align", _or_skipped(roi_align), Measure.SUM)
def draw_roi_align(case: Case) -> None:
    _draw_alignment(case)


def roi_align_max(
    src: Array,
    rois: Array,
    images: Array,
    max: bool,
    size: Shape = (1, 1),
    layout: str = "nhwc",
    spatial_scale: float = 1,
    samples: int = 0,
    half_pixel: bool = True,
) -> Array:
    dst = onnx_runtime(
        "RoiAlign",
        layers.channels_first(src, layout),
        rois,
        images.astype(np.int64),
        mode="max",
        output_height=size[0],
        output_width=size[1],
        spatial_scale=float(spatial_scale),
        sampling_ratio=samples,
        coordinate_transformation_mode="half_pixel" if half_pixel else "output_half_pixel",
    )
    return layers.in_layout(dst, layout)


@oracle("roi_align", _or_skipped(roi_align_max), Measure.SUM)
def draw_roi_align_max(case: Case) -> None:
    case.given(max=True)
    _draw_alignment(case)
    case.unit *= 4  # The peer has only f32.


@pytorch
def roi_pool(
    src: Tensor,
    rois: Tensor,
    images: Tensor,
    size: Shape = (1, 1),
    layout: str = "nhwc",
    spatial_scale: float = 1,
) -> Tensor:
    src, rois = layers.channels_first(src, layout), _numbered(rois, images)
    return layers.in_layout(torchvision.ops.roi_pool(src, rois, size, spatial_scale), layout)


@oracle("roi_pool", _or_skipped(roi_pool), Measure.RELATIVE)
def draw_roi_pool(case: Case) -> None:
    case.maybe(spatial_scale=case.pick(0.25, 2.0))
    # The peer rounds the size of a bin, so with 7 of them the last may take a pixel too many.
    _draw_regions(case, 18, data.FINITE, sizes=(1, 2, 3, 4))


def crop_and_resize(
    src: Array,
    rois: Array,
    images: Array,
    size: Shape = (1, 1),
    layout: str = "nhwc",
    nearest: bool = False,
    outside: float = 0,
) -> Array:
    dst = onnx_runtime(
        "CropAndResize",
        layers.channels_first(src, layout),
        rois,
        images.astype(np.int32),
        np.array(size, np.int32),
        domain="com.microsoft",
        mode="nearest" if nearest else "bilinear",
        extrapolation_value=float(outside),
    )
    return layers.in_layout(dst, layout)


@oracle("crop_and_resize", _or_skipped(crop_and_resize), Measure.SUM)
def draw_crop_and_resize(case: Case) -> None:
    case.maybe(nearest=True, outside=-1.5)
    _draw_regions(case, 1, ("normal", "offset", "constant", "ties", "large"))
    if case.flip():
        case.inputs["rois"] = case.inputs["rois"][:, [2, 1, 0, 3]]
    case.unit *= 4  # The peer has only f32.


def _decoded(
    deltas: Tensor,
    boxes: Tensor,
    delta_weights: Sequence[float] = (1, 1, 1, 1),
    most_growth: float = math.log(1000 / 16),
    image_size: Shape | None = None,
    inclusive: bool = False,
) -> Tensor:
    """torchvision's boxes end past their last pixel."""
    last = boxes.new_tensor([0, 0, inclusive, inclusive])
    moved = BoxCoder(delta_weights, most_growth).decode_single(deltas, boxes + last)
    moved = moved.view(len(boxes), -1, 4) - last
    if image_size:
        moved = torchvision.ops.clip_boxes_to_image(
            moved, [side - inclusive for side in image_size]
        )
    return moved.flatten(1)


def _draw_coding(case: Case) -> None:
    case.maybe(
        delta_weights=(10.0, 8.0, 5.0, 4.0),
        most_growth=0.5,
        image_size=case.integers(2, 60, 120),
        inclusive=True,
    )


@pytorch
def box_transform(
    deltas: Tensor, boxes: Tensor, before: float = 1, after: float = 1, **coding: Any
) -> Tensor:
    return after * _decoded(deltas, before * boxes, **coding)


@oracle("box_transform", box_transform, Measure.SUM)
def draw_box_transform(case: Case) -> None:
    dtype, count = case.pick(*_TYPES), case.integer(1, 30)
    kinds = ("normal", "ties", "tiny", "large", "specials")
    case.reals("deltas", (count, 4 * case.integer(1, 3)), dtype, kinds)
    _draw_boxes(case, "boxes", (count,), dtype, 100)
    _draw_coding(case)
    case.maybe(before=0.5, after=2.0)
    case.keep_quantization("boxes")
    if dtype in BYTES and case.flip():
        case.quantize("dst", "u16", 1 / 4, zero_point=2**15)


@pytorch
def prior_boxes(
    size: Shape,
    image_size: Shape,
    min_sizes: Sequence[float],
    max_sizes: Sequence[float] = (),
    aspect_ratios: Sequence[float] = (),
    flip: bool = False,
    variances: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    steps: Sequence[float] | None = None,
    offset: float = 0.5,
    clip: bool = False,
) -> Tensor:
    """torchvision gives the boxes of one cell. Its grid is square, so this lays out its own."""
    pixel = torch.zeros(1, 1, 1, 1)
    cell = []
    for i, least in enumerate(min_sizes):
        scales = [least, max_sizes[i] if max_sizes else least]
        generator = DefaultBoxGenerator([aspect_ratios], scales=scales, clip=False)
        boxes = generator(ImageList(pixel, [(1, 1)]), [pixel])[0].double() - 0.5
        cell += [boxes[: 2 if max_sizes else 1], boxes[2 :: 1 if flip else 2]]
    steps = steps or np.divide(image_size, size)
    y, x = torch.meshgrid(
        *((torch.arange(size[i]).double() + offset) * steps[i] for i in (0, 1)), indexing="ij"
    )
    boxes = torch.stack([x, y, x, y], dim=-1).view(-1, 1, 4) + torch.cat(cell)
    boxes = boxes.view(-1, 4) / torch.tensor(image_size[::-1] * 2)
    boxes = boxes.clamp(0, 1) if clip else boxes
    return torch.stack([boxes, boxes.new_tensor(variances).expand_as(boxes)])


@oracle("prior_boxes", prior_boxes, Measure.SUM)
def draw_prior_boxes(case: Case) -> None:
    sizes = case.integers(case.integer(1, 2), 10, 60)
    case.storage["dtype"] = case.pick(*FLOATS)
    case.given(size=case.integers(2, 1, 6), image_size=case.integers(2, 100, 300), min_sizes=sizes)
    case.maybe(
        max_sizes=tuple(size + 40 for size in sizes),
        aspect_ratios=case.pick((2.0,), (2.0, 3.0)),
        flip=True,
        variances=(0.125, 0.25, 0.5, 1.0),
        steps=(16.0, 24.0),
        offset=0.25,
        clip=True,
    )


def non_max_suppression(
    scores: Array,
    boxes: Array,
    max_boxes: int | None = None,
    iou_threshold: float = 0.5,
    score_threshold: float | None = None,
    centres: bool = False,
) -> Array:
    max_boxes = max_boxes or scores.shape[2]  # As torchvision, which has no limit.
    thresholds = [None if x is None else np.array([x]) for x in (iou_threshold, score_threshold)]
    picks = onnx_runtime(
        "NonMaxSuppression",
        boxes,
        scores,
        np.array([max_boxes]),
        *thresholds,
        center_point_box=int(centres),
    )
    dst = np.full((*scores.shape[:2], max_boxes), -1)
    for image, kind, box in picks:
        dst[image, kind, np.count_nonzero(dst[image, kind] >= 0)] = box
    return dst


@oracle("non_max_suppression", non_max_suppression, Measure.EXACT)
def draw_non_max_suppression(case: Case) -> None:
    dtype, batch, count = case.pick(*_TYPES), case.integer(1, 2), case.integer(1, 150)
    case.reals("scores", (batch, case.integer(1, 3), count), dtype, ("normal", "ties"))
    _draw_boxes(case, "boxes", (batch, count), dtype, 100)
    case.maybe(max_boxes=case.integer(1, 60))
    case.maybe(iou_threshold=case.pick(0.0, 0.3125, 1.0), score_threshold=0.5, centres=True)
    if not case.get("centres") and case.flip():
        case.inputs["boxes"][:, ::2] = case.inputs["boxes"][:, ::2][..., [2, 1, 0, 3]]


@pytorch
def generate_proposals(
    scores: Tensor,
    deltas: Tensor,
    anchors: Tensor,
    layout: str = "nhwc",
    stride: float = 16,
    min_size: float = 0,
    candidates: int = 6000,
    max_boxes: int = 300,
    iou_threshold: float = 0.7,
    **coding: Any,
) -> tuple[Tensor, ...]:
    """The steps of torchvision's region proposal network."""
    scores, deltas = (layers.channels_first(x, layout).movedim(1, -1) for x in (scores, deltas))
    y, x = torch.meshgrid(*(stride * torch.arange(n) for n in scores.shape[1:3]), indexing="ij")
    anchors = (torch.stack([x, y, x, y], dim=-1).view(-1, 1, 4) + anchors).view(-1, 4)
    last = anchors.new_tensor([0, 0, 1, 1]) * coding.get("inclusive", 0)
    dst, kept = (
        scores.new_zeros(len(scores), max_boxes, 4),
        scores.new_zeros(len(scores), max_boxes),
    )
    counts = []
    for i in range(len(scores)):
        ranked, best = (
            x[:candidates] for x in scores[i].flatten().sort(descending=True, stable=True)
        )
        boxes = _decoded(deltas[i].reshape(-1, 4)[best], anchors[best], **coding)
        large = torchvision.ops.remove_small_boxes(boxes + last, min_size)
        picks = large[torchvision.ops.nms((boxes + last)[large], ranked[large], iou_threshold)][
            :max_boxes
        ]
        dst[i, : len(picks)], kept[i, : len(picks)] = boxes[picks], ranked[picks]
        counts.append(len(picks))
    return dst, kept, torch.tensor(counts)


@oracle("generate_proposals", generate_proposals, Measure.SUM)
def draw_generate_proposals(case: Case) -> None:
    dtype, order = case.pick("f32", "f16", *BYTES), layers.draw_layout(case)
    batch, anchors, *grid = case.integer(1, 2), case.integer(1, 3), *case.integers(2, 2, 6)
    case.reals("scores", order(batch, anchors, *grid), dtype, ("normal", "ties"))
    case.input("deltas", order(batch, 4 * anchors, *grid), dtype, gain=0.3)
    if dtype in BYTES:
        case.quantize("deltas", dtype, case.scale(0.005))
    _draw_boxes(case, "anchors", (anchors,), dtype, 80, least=-0.5)
    _draw_coding(case)
    case.maybe(stride=8.0, min_size=12.3, candidates=20, max_boxes=10, iou_threshold=0.3125)
    if dtype in BYTES:
        case.quantize("dst", "u16", 1 / 8, zero_point=2**13)
    case.keep_quantization("scores", ["box_scores"])
