"""What a new shape and a cold start cost, in time and memory. Each row is a process of its own."""

import multiprocessing
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from . import files, text
from .engines import Arrays, Load, Run, load_in_onnx_runtime, load_in_tessera

_SHAPES = 30
_CACHES = ("TESSERA_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")


def _in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _megabytes(field: str) -> float:
    sizes = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(sizes[0]) * 1024 / 1e6


def _load_with_device_tensors(name: str) -> Run:
    import tessera

    model = tessera.Model(files.path(name))

    def run(inputs: Arrays) -> Arrays:
        outputs: dict[str, Any] = model.run_on_device(inputs)
        return outputs | {"logits": outputs["logits"].numpy()}

    return run


def _sentence_lengths(run: Run) -> None:
    sentence = " ".join(text.SENTENCES * 2)
    for tokens in range(4, 5 + _SHAPES):
        run(text.minilm_inputs([sentence], tokens))


def _tokens(run: Run) -> None:
    inputs = text.smollm2_prompt()
    for _ in range(1 + _SHAPES):
        inputs = text.smollm2_next(inputs, run(inputs))


def _time_shapes(load: Load, model: str, use: Callable[[Run], None]) -> str:
    """Each shape runs twice in a row. The first shape, which uploads the weights, is left out."""
    before, run, seconds = _megabytes("VmRSS"), load(model), []

    def run_twice(inputs: Arrays) -> Arrays:
        for _ in range(2):
            start = time.perf_counter()
            outputs = run(inputs)
            seconds.append(time.perf_counter() - start)
        return outputs

    use(run_twice)
    new, repeated = (1000 * statistics.median(seconds[first::2]) for first in (2, 3))
    return (
        f"{new:.1f} | {1000 * max(seconds[2::2]):.1f} | {repeated:.1f} | {new / repeated:.2f} | "
        f"{_megabytes('VmRSS') - before:.0f} | {_megabytes('VmHWM') - before:.0f}"
    )


def shapes() -> Iterator[str]:
    yield "| Model | Runtime | New, ms | Slowest new | Repeated | Ratio | Resident, MB | Peak |"
    yield "| --- | --- |" + " ---: |" * 6
    minilm, smollm2 = ("minilm/model.onnx", _sentence_lengths), ("smollm2/model.onnx", _tokens)
    for (model, use), runtime, load in [
        (minilm, "Tessera", load_in_tessera),
        (minilm, "ONNX Runtime", load_in_onnx_runtime),
        (smollm2, "Tessera, arrays", load_in_tessera),
        (smollm2, "Tessera, device tensors", _load_with_device_tensors),
        (smollm2, "ONNX Runtime", load_in_onnx_runtime),
    ]:
        size = files.path(model).stat().st_size / 1e6
        if load is load_in_tessera:
            _in_new_process(_time_shapes, load, model, use)  # Leaves the programs on disk.
        row = _in_new_process(_time_shapes, load, model, use)
        yield f"| {model}, {size:.0f} MB | {runtime} | {row} |"


def _time_first_result(load: Load, model: str, inputs: Arrays, caches: str) -> float:
    os.environ.update({name: f"{caches}/{name}" for name in _CACHES})
    start = time.perf_counter()
    load(model)(inputs)
    return time.perf_counter() - start


def cold_starts(first_inputs: dict[str, Arrays]) -> Iterator[str]:
    """From importing the library to the first result, with empty caches and then again."""
    yield "| Model | Cold, s | Warm | ONNX Runtime |"
    yield "| --- |" + " ---: |" * 3
    for model, inputs in first_inputs.items():
        with tempfile.TemporaryDirectory() as caches:
            seconds = [
                f"{_in_new_process(_time_first_result, load, model, inputs, caches):.2f}"
                for load in (load_in_tessera, load_in_tessera, load_in_onnx_runtime)
            ]
        yield f"| {model} | {' | '.join(seconds)} |"
