"""Tessera and ONNX Runtime, behind one interface."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy.typing as npt

from . import files

Array: TypeAlias = npt.NDArray[Any]
Arrays: TypeAlias = dict[str, Array]
Run: TypeAlias = Callable[[Arrays], Arrays]
# Takes a name for files.path.
Load: TypeAlias = Callable[[str], Run]


# Each imports its own library, which a measure of the other's memory must not count.
def load_in_tessera(name: str) -> Run:
    import tessera

    return tessera.Model(files.path(name)).run


def load_in_onnx_runtime(name: str, optimise: bool = True) -> Run:
    import onnxruntime

    onnxruntime.set_default_logger_severity(3)
    options = onnxruntime.SessionOptions()
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(files.path(name), options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))
