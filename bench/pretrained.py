#!/usr/bin/env python3
"""Fetches pretrained models from Hugging Face, and compares Tessera's results with ONNX Runtime's.

Needs: pip install torch timm transformers onnxscript onnxruntime scikit-image
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import huggingface_hub
import networks
import numpy
import onnxruntime
import PIL.Image
import skimage.data
import tessera_flags
import timm
import torch
from onnxruntime import quantization

Inputs = dict[str, numpy.ndarray]

# The largest norm of the difference in f32, over the norm of ONNX Runtime's output.
_BOUND = 1e-4

_SENTENCES = [
    "How do I bake a loaf of bread?",
    "Knead the dough, let it rise, and put it in a hot oven.",
    "The train to the coast is late.",
    "Delays are expected on the railway today.",
]


def _photographs(
    transform: Callable[[PIL.Image.Image], torch.Tensor],
    names: tuple[str, ...] = ("chelsea", "coffee"),
) -> torch.Tensor:
    return torch.stack(
        [transform(PIL.Image.fromarray(getattr(skimage.data, name)())) for name in names]
    )


def _export_timm(name: str, path: Path) -> Callable[[PIL.Image.Image], torch.Tensor]:
    """Returns what prepares a picture for the model."""
    module = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
    transform: Callable[[PIL.Image.Image], torch.Tensor] = timm.data.create_transform(
        **timm.data.resolve_model_data_config(module)
    )
    networks.export(module, _photographs(transform), path)
    return transform


def _resnet50(path: Path) -> Inputs:
    labels = timm.data.ImageNetInfo().label_descriptions()  # For //examples:classify.
    path.with_name("labels.txt").write_text("\n".join(labels) + "\n")
    return {"x": _photographs(_export_timm("timm/resnet50.a1_in1k", path)).numpy()}


def _resnet18_int8(path: Path) -> Inputs:
    with tempfile.TemporaryDirectory() as folder:
        floats = Path(folder) / "floats.onnx"
        transform = _export_timm("timm/resnet18.a1_in1k", floats)
        batches = iter(
            [{"x": _photographs(transform, ("astronaut", "chelsea", "coffee", "rocket")).numpy()}]
        )

        class Calibration:
            def get_next(self) -> Inputs | None:
                return next(batches, None)

        quantization.quantize_static(floats, path, Calibration(), per_channel=True)
    return {"x": _photographs(transform).numpy()}


def _vit(path: Path) -> Inputs:
    import transformers  # Slow to import.

    name = "google/vit-base-patch16-224"
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    pixels = _photographs(lambda image: processor(image, return_tensors="pt").pixel_values[0])
    networks.export(
        transformers.AutoModelForImageClassification.from_pretrained(name).eval(), pixels, path
    )
    return {"x": pixels.numpy()}


def _minilm(path: Path) -> Inputs:
    import transformers

    name = "Xenova/all-MiniLM-L6-v2"
    shutil.copyfile(huggingface_hub.hf_hub_download(name, "onnx/model.onnx"), path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return dict(
        tokenizer(_SENTENCES, padding=True, return_token_type_ids=True, return_tensors="np")
    )


# Each writes its model, and returns inputs for it.
_MODELS = {"minilm": _minilm, "resnet50": _resnet50, "resnet18_int8": _resnet18_int8, "vit": _vit}


def _top(output: numpy.ndarray, inputs: Inputs) -> list[int]:
    """Each picture's class, or the other sentence that is nearest to each."""
    if "attention_mask" in inputs:
        meanings = (output * inputs["attention_mask"][..., None]).sum(axis=1)
        meanings /= numpy.linalg.norm(meanings, axis=1, keepdims=True)
        output = meanings @ meanings.T
        numpy.fill_diagonal(output, -1)
    return [int(index) for index in output.argmax(axis=1)]


def _run_tessera(command: list[str], model: Path, inputs: Inputs) -> numpy.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        files = [f"--input={name}={model.with_name(name)}.npy" for name in inputs]
        subprocess.run(
            [*command, str(model), *files, f"--output-dir={folder}"],
            stdout=subprocess.DEVNULL,
            check=True,
        )
        (output,) = Path(folder).iterdir()
        return numpy.load(output)


def _check(name: str, folder: Path, command: list[str]) -> bool:
    model = folder / name / "model.onnx"
    model.parent.mkdir(parents=True, exist_ok=True)
    inputs = _MODELS[name](model)
    for key, data in inputs.items():
        numpy.save(model.with_name(f"{key}.npy"), data)
    (expected,) = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(
        None, inputs
    )

    verdicts = []
    for dtype in ["int8"] if name.endswith("int8") else ["f32", "f16"]:
        output = _run_tessera(command + ["--dtype=f16"] * (dtype == "f16"), model, inputs)
        if output.shape != expected.shape:
            raise RuntimeError(f"the output is {output.shape}, but should be {expected.shape}")
        difference = numpy.linalg.norm(output - expected) / numpy.linalg.norm(expected)
        ours, theirs = _top(output, inputs), _top(expected, inputs)
        verdicts.append(
            ours == theirs
            and (difference <= _BOUND if dtype == "f32" else numpy.isfinite(difference))
        )
        print(
            f"{'passed' if verdicts[-1] else 'FAILED'}: {name} {dtype}:"
            f" difference {difference:.1e}, top {ours}, ONNX Runtime's {theirs}",
            flush=True,
        )
    return all(verdicts)


def main(argv: list[str]) -> int:
    parser = tessera_flags.parser(__doc__)
    tessera_flags.add_rows(parser, _MODELS)
    parser.add_argument(
        "--output-dir", type=Path, metavar="DIR", help="leave the models and their inputs here"
    )
    options = parser.parse_args(argv)
    command = [str(options.tessera), "run"]
    command += [f"--device={options.device}"] if options.device else []
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))  # Where `bazel run` was typed.

    passed = True
    with tempfile.TemporaryDirectory() as folder:
        for name in options.rows:
            try:
                passed &= _check(name, options.output_dir or Path(folder), command)
            except Exception as error:  # The other models are still worth checking.
                print(f"FAILED: {name}: {error}", flush=True)
                passed = False
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
