"""A plan, and one run of it on operands that already suit its slots."""

import ctypes
import struct
from typing import Any, NamedTuple

import numpy as np

from . import _arrays, _tensor
from ._arrays import Array, DataType, Input
from ._errors import InvalidArgumentError
from ._layout import Layout
from ._library import Handle, library
from ._operators import Problem, returned
from ._tensor import Tensor

_NEW_TENSOR = (0, 0, 0, 0)
_GREATEST_FLOATS = {"f16": 65504.0, "bf16": 3e38, "f32": 3e38, "f64": 1e308}


class Strided(NamedTuple):
    """An array that lies as its slot says, from its first element on."""

    array: Array
    layout: Layout


class Memory(NamedTuple):
    """PyOpenCL's buffer or image, which its slot describes."""

    memory: Any


def _safe_ranges(dtype: DataType) -> dict[type, tuple[float, float]]:
    """The numbers of each of Python's types that surely convert, with no closer look."""
    if dtype.name == "bool":
        return {bool: (0, 1)}
    if dtype.name not in _GREATEST_FLOATS:
        limits = np.iinfo(dtype.numpy_name)
        return {int: (limits.min, limits.max)}
    greatest = _GREATEST_FLOATS[dtype.name]
    whole = min(greatest, 2.0**24)
    return {float: (-greatest, greatest), int: (-whole, whole)}


class _Slot:
    def __init__(self, operator: str, name: str, described: Any) -> None:
        self.name, self.is_output = name, bool(described.is_output)
        self.subject = f"{operator}: the {'output' if self.is_output else 'input'} {name!r}"
        self.layout = Layout.from_c(described.info)
        self.signature = self.layout.signature()
        self._ranges = _safe_ranges(self.layout.dtype)

    def array(self, value: Any) -> Array:
        """For a dense array of its type and shape, a number, or None for a new output."""
        dtype = self.layout.dtype
        if value is None:
            return _arrays.empty(self.layout.shape, dtype)
        if not isinstance(value, np.ndarray):
            safe = self._ranges.get(type(value))
            if safe and safe[0] <= value <= safe[1]:
                return np.array(value, _arrays.numpy_dtype(dtype.numpy_name))
            return Input(self.name, value).dense(dtype.numpy_name)
        if not self.is_output:
            return _arrays.plain_bools(value) if dtype.name == "bool" else value
        self.check_writable(value)
        return value

    def check_writable(self, array: Array) -> None:
        if not array.flags.writeable:
            raise InvalidArgumentError(f"{self.subject} is read-only")

    def tensor(self, context: Handle, memory: Any) -> Tensor:
        try:
            return _tensor.wrap(context, memory, self.layout.to_c())
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"{self.subject}: {error}") from None


class Plan:
    def __init__(self, context: Handle, problem: Problem, tuning: Handle | None) -> None:
        self._context = context
        self.handle = Handle("plan", library.tessera_plan_create, context, problem.handle, tuning)
        operator = problem.line.partition(" ")[0]
        self.slots = [_Slot(operator, name, slot) for name, slot in problem.slots.items()]
        self.outputs = [(i, slot) for i, slot in enumerate(self.slots) if slot.is_output]
        self._only_dst = [slot.name for _, slot in self.outputs] == ["dst"]
        # An array of tessera_operand. Packing it is several times faster than ctypes's own ways.
        self._pack = struct.Struct("PPNi0P" * len(self.slots)).pack
        self._copy = (ctypes.c_void_p * (len(_NEW_TENSOR) * len(self.slots))).from_buffer_copy

    def result(self, values: list[Any]) -> Any:
        if self._only_dst:
            return values[-1]
        return returned({slot.name: values[i] for i, slot in self.outputs})

    def run(self, values: list[Any], on_device: bool) -> None:
        """`values` are by slot. An output that is None becomes a Tensor if `on_device`, and else
        an array."""
        fields: list[int] = []
        made = []  # Alive until the call is over.
        for i, value in enumerate(values):
            kind = type(value)
            if kind is Tensor:
                fields += (value._handle._as_parameter_.value, 0, 0, 0)
            elif value is None and on_device:
                fields += _NEW_TENSOR
            elif kind is Strided:
                span_bytes = value.layout.span * value.layout.dtype.size
                fields += (0, value.array.ctypes.data, span_bytes, 1)
            elif kind is Memory:
                values[i] = value.memory
                made.append(self.slots[i].tensor(self._context, value.memory))
                fields += (made[-1]._handle._as_parameter_.value or 0, 0, 0, 0)
            else:
                array = values[i] = self.slots[i].array(value)
                fields += (0, array.ctypes.data, array.nbytes, 0)
        operands = self._copy(self._pack(*fields))
        try:
            library.tessera_plan_run(self.handle, operands, len(values))
        finally:  # Ctrl-C may come after the run has made them.
            for i, slot in self.outputs:
                if values[i] is None and (address := operands[i * len(_NEW_TENSOR)]):
                    tensor = values[i] = Tensor(self._context, Handle("tensor", address))
                    tensor._layout, tensor._signature = slot.layout, slot.signature
