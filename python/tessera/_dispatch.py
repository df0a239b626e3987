"""From the arguments of Context.run to a run of a cached plan.

Writing a case line takes far longer than a launch. So a call's signature, which is all of its
arguments but their data, leads straight to the plan that an earlier call found.
"""

import functools
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _arrays, _case_line, _pyopencl
from ._arrays import LEAST_BYTES_IN_PLACE, Input
from ._borrowing import Borrowing
from ._cache import Cache
from ._launch import Memory, Plan, Strided
from ._layout import KERNEL_ALIGNMENT, Layout
from ._library import Handle, from_c, items, library, use_driver
from ._operators import Call, Operand, Placed, Problem, check_fits, operator_of
from ._tensor import Tensor

_CACHED_PLAN_BYTES = 128 << 20
_CACHED_SIGNATURE_BYTES = 16 << 20
_PLAIN_KINDS = (float, int, bool, Memory, type(None))  # Their type is all that a plan depends on.


class _Route(NamedTuple):
    line: str
    # Of each slot's value among the arguments, the positional ones first. -1 is a new output.
    places: tuple[int, ...]
    on_device: bool


@functools.lru_cache(maxsize=256)
def _slot_names(text: str) -> frozenset[str]:
    operator = operator_of(text)
    return frozenset(operator.inputs + operator.outputs)


def _operand_signature(value: Any) -> Any:
    """None if it needs a closer look at each call."""
    kind = type(value)
    if kind is Tensor:
        return value._signature
    if kind is np.ndarray:
        usual = value.flags.c_contiguous and (
            value.nbytes < LEAST_BYTES_IN_PLACE or value.ctypes.data % KERNEL_ALIGNMENT == 0
        )
        return (value.dtype, value.shape) if usual else None
    return kind if kind in _PLAIN_KINDS or isinstance(value, np.number | np.bool_) else None


def _signature(text: str, inputs: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    parts = [text]
    for value in inputs:
        parts.append(value._signature if type(value) is Tensor else _operand_signature(value))
    slot_names = _slot_names(text)
    for key, value in keywords.items():
        kind = type(value)
        if key in slot_names or value is None:
            part = _operand_signature(value)
        elif kind is str or kind is int:
            part = value
        elif kind is float:
            part = (repr(value),)  # To Python, 1.0 is 1 and -0.0 is 0.0.
        else:
            part = (_case_line.word(key, value),)
        parts += (key, part)
    return None if None in parts else tuple(parts)


def _warn(message: str) -> None:
    """Of the first frame outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, RuntimeWarning, stacklevel=level)


class Dispatcher:
    def __init__(self, context: Handle, tuning: Handle | None) -> None:
        self._context, self._tuning = context, tuning
        self._plans: Cache[Plan] = Cache(_CACHED_PLAN_BYTES)
        self._routes: Cache[_Route] = Cache(_CACHED_SIGNATURE_BYTES)
        device = library.tessera_context_device(context).contents
        self._most_bytes_in_place = device.max_allocation_bytes * device.shares_host_memory

    def run(
        self, text: str, inputs: Sequence[Any], keywords: Mapping[str, Any], on_device: bool
    ) -> Any:
        use_driver()
        if not isinstance(text, str):
            operator_of(text)  # It raises the error, which hashing a list would hide.
        signature = _signature(text, inputs, keywords)
        route = self._routes.get(signature)
        arguments = (*inputs, *keywords.values(), None)
        if route and (plan := self._plans.get(route.line)):
            values = [arguments[i] for i in route.places]
            plan.run(values, on_device or route.on_device)
            return plan.result(values)
        if any(_arrays.is_pyopencl(value) for value in arguments):
            return self._run_borrowing(text, inputs, keywords)
        return self._run_described(text, inputs, keywords, on_device, signature)

    def run_on_device(self, text: str, /, *inputs: Any, **keywords: Any) -> Any:
        return self.run(text, inputs, keywords, True)

    def _run_borrowing(self, text: str, inputs: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        operator = operator_of(text)
        owners: dict[int, Any] = {}

        def borrowed(name: str, value: Any) -> Any:
            if not _arrays.is_pyopencl(value):
                return value
            is_output = name in operator.outputs
            subject = f"{operator.name}: the {'output' if is_output else 'input'} {name!r}"
            if not _pyopencl.is_array(value):
                _pyopencl.address_of(value, "MemoryObjectHolder")
                borrowing.check(subject, value)
                return Memory(value)
            if not is_output:
                return borrowing.input(subject, value, self.run_on_device)
            tensor = borrowing.output(subject, value)
            owners[id(tensor)] = value
            return tensor

        with Borrowing(self._context) as borrowing:
            # The call refuses any inputs past the operator's.
            names = [*operator.inputs, *map(str, range(len(operator.inputs), len(inputs)))]
            tensors = [borrowed(name, value) for name, value in zip(names, inputs, strict=False)]
            named = {key: borrowed(key, value) for key, value in keywords.items()}
            result = self.run(text, tensors, named, True)
        if isinstance(result, tuple):
            kind: Any = type(result)
            return kind(*(owners.get(id(output), output) for output in result))
        return owners.get(id(result), result)

    def _run_described(
        self,
        text: str,
        inputs: Sequence[Any],
        keywords: Mapping[str, Any],
        on_device: bool,
        signature: Any,
    ) -> Any:
        call = Call(text, inputs, keywords, self._operand)
        values = [self._value(call, name) for name in call.problem.slots]
        plan = self._plan(call.problem)
        met_device = any(type(value) in (Tensor, Memory) for value in values)
        places = dict(zip(call.operator.inputs, range(len(inputs)), strict=False))
        places |= {k: i for i, (k, v) in enumerate(keywords.items(), len(inputs)) if v is not None}
        arguments = (*inputs, *keywords.values(), None)
        route = _Route(
            call.problem.line, tuple(places.get(slot.name, -1) for slot in plan.slots), met_device
        )
        given = [arguments[i] for i in route.places]
        # What a number means as a mask depends on its value.
        if signature and all(
            isinstance(old, int | float | np.generic) and slot.name != "mask" or old is new
            for slot, old, new in zip(plan.slots, given, values, strict=True)
        ):
            self._routes.put(signature, route, 2 * len(route.line) + 512 * len(values))
        arrays = [i for i, _ in plan.outputs if isinstance(given[i], np.ndarray)]
        for i in arrays:
            plan.slots[i].check_writable(given[i])
        plan.run(values, on_device or met_device)
        for i in arrays:
            if not np.may_share_memory(given[i], values[i]):
                given[i][...] = values[i]
            values[i] = given[i]
        return plan.result(values)

    def _operand(self, name: str, value: Any, is_output: bool, stated: bool) -> Operand:
        if isinstance(value, Tensor):
            return Placed(value, value._layout)
        if isinstance(value, Memory):
            return Placed(value, None)
        if is_output and not isinstance(value, np.ndarray):
            raise TypeError(
                f"the output {name!r} must be a Tensor or an array, not {type(value).__name__}"
            )
        given = Input(name, value, "output" if is_output else "input")
        array, dtype = given.array, given.dtype
        if is_output or stated or not dtype or dtype.name == "bool":
            return given
        layout = Layout.of_array(array, dtype) if array.nbytes >= LEAST_BYTES_IN_PLACE else None
        if layout and layout.keys() and layout.span * dtype.size <= self._most_bytes_in_place:
            return Placed(Strided(array, layout), layout)
        return given

    def _value(self, call: Call, name: str) -> Any:
        """What Plan.run takes for the slot."""
        operand, slot = call.given.get(name), call.problem.slots[name]
        if isinstance(operand, Placed):
            if operand.layout:
                layout = operand.layout
                check_fits(call.subject(name), layout.dtype.numpy_name, layout.shape, slot)
            return operand.value
        if not slot.is_output:
            return call.dense(name)
        if operand is None:
            return None
        array = operand.array
        check_fits(call.subject(name), array.dtype.name, array.shape, slot)
        if array.flags.c_contiguous and array.dtype.isnative:
            return array
        return _arrays.empty(array.shape, _arrays.BY_CODE[slot.info.dtype])

    def _plan(self, problem: Problem) -> Plan:
        plan = self._plans.get(problem.line)
        if plan is None:
            plan = Plan(self._context, problem, self._tuning)
            for warning in items(library.tessera_plan_warning, plan.handle):
                _warn(from_c(warning))
            size = library.tessera_plan_host_bytes(plan.handle) + len(problem.line)
            self._plans.put(problem.line, plan, size)
        return plan
