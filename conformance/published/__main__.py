"""Runs published models, unedited, on real inputs, and compares Tessera with ONNX Runtime.

Each does the whole task by itself, with its own state fed back. They must give the same answer,
and every output of every run must agree.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

from . import costs, files, kokoro, pictures, speech, text
from .engines import Array, Arrays, Load, Run, load_in_onnx_runtime, load_in_tessera


class Task(NamedTuple):
    answer: Callable[[Load], str]
    small: bool
    # The most that the norm of an output's difference may be, over the norm of ONNX Runtime's.
    tolerance: float = 1e-4
    compared: Callable[[Array], Array] = np.asarray
    # Another right computation. Its distance from ONNX Runtime's is what justifies a tolerance.
    variation: Load = partial(load_in_onnx_runtime, optimise=False)


_TASKS = {
    "minilm": Task(partial(text.nearest_sentences, "minilm/model.onnx"), True),
    # Activations are rounded to 8 bits in each layer, so a last bit's difference becomes a step's.
    "minilm_int8": Task(
        partial(text.nearest_sentences, "minilm/model_quantized.onnx"), False, 5e-2
    ),
    "magika": Task(text.file_types, True),
    "ocr_detector": Task(pictures.find_text, False),
    "ocr_classifier": Task(pictures.orient_text, True),
    "ocr_recogniser": Task(pictures.read_text, False),
    "silero": Task(speech.detect_speech, True),
    "piper": Task(speech.speak_with_piper, False),
    "kokoro": Task(
        kokoro.speak,
        False,
        0.4,
        lambda waveform: speech.log_mel(waveform[0]),
        kokoro.load_with_real_end_bins,
    ),
    "kokoro_cut": Task(kokoro.speak_when_cut, False),
    "whisper": Task(speech.transcribe, False),
    "smollm2": Task(text.chat, False),
}


class Call(NamedTuple):
    model: str
    inputs: Arrays
    outputs: Arrays


def _record(task: Task, load: Load) -> tuple[str, list[Call]]:
    calls = []

    def load_recorded(model: str) -> Run:
        run = load(model)

        def run_recorded(inputs: Arrays) -> Arrays:
            calls.append(Call(model, inputs, run(inputs)))
            return calls[-1].outputs

        return run_recorded

    return task.answer(load_recorded), calls


def _difference(ours: Array, theirs: Array) -> float:
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        raise ValueError(
            f"an output is {ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}"
        )
    if np.array_equal(ours, theirs):
        return 0
    exact = theirs.astype(np.float64)
    return float(np.nan_to_num(np.linalg.norm(ours - exact) / np.linalg.norm(exact), nan=np.inf))


def _compare(task: Task, load: Load) -> tuple[bool, str]:
    expected, their_calls = _record(task, load_in_onnx_runtime)
    answer, our_calls = _record(task, load)
    if answer != expected:
        return False, f"the answer is {answer!r}, but ONNX Runtime's is {expected!r}"
    worst, where = max(
        (
            _difference(task.compared(ours.outputs[name]), task.compared(value)),
            f"{name} of run {index}",
        )
        for index, (ours, theirs) in enumerate(zip(our_calls, their_calls, strict=True))
        for name, value in theirs.outputs.items()
    )
    return worst <= task.tolerance, (
        f"{len(our_calls)} runs differ by at most {worst:.1e} ({where}), "
        f"of {task.tolerance:g} allowed: {answer!r}"
    )


def _compare_all(names: list[str], sensitivity: bool) -> int:
    failures = 0
    for name in names:
        start = time.monotonic()
        try:
            task = _TASKS[name]
            passed, detail = _compare(task, task.variation if sensitivity else load_in_tessera)
        except Exception as error:  # The other models are still worth checking.
            passed, detail = False, f"{type(error).__name__}: {error}"
        failures += not passed
        seconds = time.monotonic() - start
        print(
            f"{'passed' if passed else 'FAILED'}: {name} in {seconds:.0f} s: {detail}", flush=True
        )
    print(f"{len(names) - failures} passed, {failures} failed")
    return int(failures > 0)


def _first_inputs(names: list[str]) -> dict[str, Arrays]:
    inputs: dict[str, Arrays] = {}
    for name in names:
        for call in _record(_TASKS[name], load_in_onnx_runtime)[1]:
            inputs.setdefault(call.model, call.inputs)
    return inputs


def _save(task: Task, folder: Path) -> str:
    """Writes a test directory in ONNX's layout for each model, with its first three runs."""
    answer, calls = _record(task, load_in_onnx_runtime)
    for model in {call.model for call in calls}:
        test = folder / model.removesuffix(".onnx").replace("/", "_")
        order = [port.name for port in onnx.load(files.path(model)).graph.input]
        for index, call in enumerate([call for call in calls if call.model == model][:3]):
            data_set = test / f"test_data_set_{index}"
            data_set.mkdir(parents=True, exist_ok=True)
            inputs = {name: call.inputs[name] for name in order if name in call.inputs}
            for kind, arrays in ("input", inputs), ("output", call.outputs):
                for number, (name, array) in enumerate(arrays.items()):
                    tensor = onnx.numpy_helper.from_array(array, name)
                    onnx.save_tensor(tensor, data_set / f"{kind}_{number}.pb")
        (test / "model.onnx").unlink(missing_ok=True)
        (test / "model.onnx").symlink_to(files.path(model).resolve())
    return answer


def main() -> int:
    parser = argparse.ArgumentParser(prog="conformance/published/run.sh", description=__doc__)
    parser.add_argument(
        "tasks", nargs="*", metavar="TASK", help=f"by default all: {', '.join(_TASKS)}"
    )
    parser.add_argument("--small", action="store_true", help="only the tasks that CI runs")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--sensitivity",
        action="store_true",
        help="compare ONNX Runtime with a variation of itself, in Tessera's place",
    )
    instead.add_argument(
        "--time-shapes",
        action="store_true",
        help="only time MiniLM and SmolLM2 at new and repeated shapes",
    )
    instead.add_argument(
        "--time-start", action="store_true", help="only time each model's first result"
    )
    instead.add_argument(
        "--save-data",
        type=Path,
        metavar="DIR",
        help="only write ONNX Runtime's first three runs of each model, for `tessera check`",
    )
    options = parser.parse_args()
    if unknown := set(options.tasks) - _TASKS.keys():
        parser.error(f"there is no task {min(unknown)!r}; choose from {', '.join(_TASKS)}")
    names = [name for name in options.tasks or _TASKS if _TASKS[name].small or not options.small]

    lines: Iterator[str]
    if options.save_data:
        lines = (f"{name}: {_save(_TASKS[name], options.save_data)}" for name in names)
    elif options.time_start:
        lines = costs.cold_starts(_first_inputs(names))
    elif options.time_shapes:
        lines = costs.shapes()
    else:
        return _compare_all(names, options.sensitivity)
    for line in lines:
        print(line, flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
