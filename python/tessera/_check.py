"""Judging an operator's outputs by the reference and its error bounds."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _arrays
from ._arrays import Input
from ._errors import InvalidArgumentError
from ._library import Handle, from_c, library
from ._operators import Call, as_described, operator_of


@dataclasses.dataclass(frozen=True)
class Element:
    """An element of the output `slot`. A right `value` is within `bound` of `expected`."""

    slot: str
    index: tuple[int, ...]
    value: float
    expected: float
    bound: float


@dataclasses.dataclass(frozen=True)
class CheckResult:
    """True if it passed. `outcome` is "passed", "failed", or "skipped" if nothing can be said.

    `worst` is the element whose error is the largest share of its bound, if any was compared.
    """

    outcome: str
    message: str
    worst: Element | None

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    def __bool__(self) -> bool:
        return self.passed


def check(operator: str, /, *inputs: npt.ArrayLike | None, **keywords: Any) -> CheckResult:
    """Judges outputs that any library computed. Give each by its slot's name, as dst=y.

    The other arguments are those of Context.run. No device is needed.
    """
    known = operator_of(operator)
    arrays = {name: keywords.pop(name, None) for name in known.outputs}
    given = {name: _output(name, array) for name, array in arrays.items() if array is not None}
    if not given:
        raise InvalidArgumentError(f"{known.name}: give an output to judge, as {known.outputs[0]}=")
    for name, value in given.items():
        key = f"{name}_dtype"
        if value.dtype and keywords.get(key) is None and f"{key}=" not in operator:
            keywords[key] = value.dtype.name
    call = Call(operator, inputs, keywords)
    slots = call.problem.slots
    outputs = {
        name: as_described(f"{known.name}: the output {name!r}", value, slots[name])
        for name, value in given.items()
        if name in slots
    }
    for name in given.keys() - outputs.keys():
        raise InvalidArgumentError(f"{known.name}: with these attributes there is no output {name}")
    tensors = (*_arrays.host_tensors(call.inputs), *_arrays.host_tensors(outputs))
    return result_of(library.tessera_problem_compare, call.problem.handle, *tensors)


def _output(name: str, value: Any) -> Input:
    """A result in float64 stands for its nearest numbers of the output's type."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.name == "float64":
        return _Float64(name, value)
    return Input(name, value, "output")


class _Float64(Input):
    def __init__(self, name: str, value: Any) -> None:
        super().__init__(name, 0.0, "output")
        self.array = np.asarray(value)

    def dense(self, numpy_name: str) -> _arrays.Array:
        if "float" not in numpy_name:
            return super().dense(numpy_name)
        with np.errstate(over="ignore"):
            return self.array.astype(_arrays.numpy_dtype(numpy_name), order="C")


def result_of(make: Callable[..., None], *arguments: Any) -> CheckResult:
    handle = Handle("check", make, *arguments)
    verdict = library.tessera_check_verdict(handle).contents
    worst = None
    if verdict.slot is not None:
        index = tuple(verdict.index[: verdict.rank])
        worst = Element(from_c(verdict.slot), index, verdict.value, verdict.expected, verdict.bound)
    return CheckResult(from_c(verdict.outcome), from_c(verdict.message), worst)
