"""The operators, a call of one as a problem with its data, and their references."""

import collections
import dataclasses
import difflib
import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy.typing as npt

from . import _arrays, _case_line
from ._arrays import Array, Input
from ._cache import Cache
from ._errors import InvalidArgumentError
from ._library import Handle, Slot, from_c, items, library, to_c


@dataclasses.dataclass(frozen=True)
class Operator:
    """`inputs` are in the order of positional arguments, and include the optional ones."""

    name: str
    family: str
    summary: str
    dtypes: tuple[str, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    _operands: tuple[str, ...] = dataclasses.field(repr=False)


@functools.cache
def _operators_by_name() -> dict[str, Operator]:
    def names(array: Any) -> tuple[str, ...]:
        return tuple(map(from_c, items(array.__getitem__)))

    return {
        from_c(op.name): Operator(
            name=from_c(op.name),
            family=from_c(op.family),
            summary=from_c(op.summary),
            dtypes=names(op.dtypes),
            inputs=names(op.inputs),
            outputs=names(op.outputs),
            _operands=names(op.operands),
        )
        for op in (pointer.contents for pointer in items(library.tessera_operator_get))
    }


def operators() -> list[Operator]:
    """The operators in this build."""
    return list(_operators_by_name().values())


def reference(operator: str, /, *inputs: npt.ArrayLike | None, **keywords: Any) -> Any:
    """What Context.run must give: computed on the host in f64 or exact integers, then rounded."""
    call = Call(operator, inputs, keywords)
    run = library.tessera_problem_reference
    return returned(_arrays.run_on_host_tensors(run, call.problem.handle, call.inputs))


class Problem:
    """A parsed case line. Its slots point into its handle."""

    def __init__(self, line: str) -> None:
        self.line = line
        self.handle = Handle("problem", library.tessera_problem_parse, to_c(line))
        slots = (pointer.contents for pointer in items(library.tessera_problem_slot, self.handle))
        self.slots: dict[str, Slot] = {from_c(slot.name): slot for slot in slots}


_problems: Cache[Problem] = Cache(16 << 20)
os.register_at_fork(after_in_child=_problems.reset)


def _parse(words: Sequence[str]) -> Problem:
    line = " ".join(words)
    problem = _problems.get(line)
    if problem is None:
        problem = Problem(line)
        # A generous estimate, as a scale takes two characters and four bytes.
        _problems.put(line, problem, 8 * len(line) + 2048 * len(problem.slots))
    return problem


class Call:
    """The arguments of Context.run, as a problem and a dense array for each of its inputs."""

    def __init__(self, text: str, positional: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        if not isinstance(text, str):
            raise TypeError(f"the operator must be a name or case line, not {type(text).__name__}")
        words = _case_line.split(text)
        operator = find_operator(words[0] if words else "")
        keywords = {key: value for key, value in keywords.items() if value is not None}
        given = _inputs_by_slot(operator, positional, keywords)
        words += (_case_line.word(key, keywords[key]) for key in keywords if key not in given)
        stated = {key: value for key, _, value in (word.partition("=") for word in words[1:])}
        words += _words_for_inputs(operator, given, set(stated))

        self.problem = _parse(words)
        for name, value in given.items():
            if value.dtype is None and f"{name}_dtype" not in stated:
                self.problem = _keeping_bools(operator, self.problem, name, value)
        self.inputs = {
            name: as_described(f"{operator.name}: the input {name!r}", given.get(name), slot)
            for name, slot in self.problem.slots.items()
            if not slot.is_output
        }
        if "dtype" in stated:
            _check_type_is_used(operator, self.problem, stated["dtype"])


def returned(outputs: dict[str, Array]) -> Any:
    """The array dst if it is the only output, and otherwise a named tuple of all."""
    return (
        outputs["dst"] if list(outputs) == ["dst"] else _outputs(tuple(outputs), *outputs.values())
    )


@functools.cache
def _outputs_type(names: tuple[str, ...]) -> Any:
    fields = collections.namedtuple("Outputs", names)  # type: ignore[misc]
    # Pickle could not find this class by its name.
    methods = {"__slots__": (), "__reduce__": lambda self: (_outputs, (names, *self))}
    return type("Outputs", (fields,), methods)


def _outputs(names: tuple[str, ...], *arrays: Array) -> Any:
    return _outputs_type(names)(*arrays)


def find_operator(name: str) -> Operator:
    known = _operators_by_name()
    if name not in known:
        nearest = difflib.get_close_matches(name.lower(), known, n=1)
        hint = f"did you mean {nearest[0]!r}?" if nearest else "tessera.operators() lists them"
        raise InvalidArgumentError(f"unknown operator {name!r}; {hint}")
    return known[name]


def _inputs_by_slot(
    operator: Operator, positional: Sequence[Any], keywords: Mapping[str, Any]
) -> dict[str, Input]:
    if len(positional) > len(operator.inputs):
        raise InvalidArgumentError(
            f"{operator.name}: {len(positional)} inputs were given, but it takes only "
            f"({', '.join(operator.inputs)}); give attributes as keywords"
        )
    values = {n: v for n, v in zip(operator.inputs, positional, strict=False) if v is not None}
    for key, value in keywords.items():
        if key in operator.outputs:
            raise InvalidArgumentError(f"{operator.name}: {key} is an output, which is returned")
        if key in values:
            raise InvalidArgumentError(f"{operator.name}: the input {key!r} is given twice")
        if key in operator.inputs:
            values[key] = value
    given = {name: Input(name, values[name]) for name in operator.inputs if name in values}
    # NumPy's concatenate takes such a list. Here it would be stacked into one input.
    if list(given) == ["src0"] and given["src0"].is_list_of_arrays:
        raise InvalidArgumentError(
            f"{operator.name}: give each array as an argument of its own, as with *arrays"
        )
    return given


def _words_for_inputs(operator: Operator, given: Mapping[str, Input], keys: set[str]) -> list[str]:
    """Describes each input whose shape the line does not already have."""
    undescribed = {name: value for name, value in given.items() if name not in keys}
    words = []
    for name, value in undescribed.items():
        words.append(_case_line.shape_word(name, value.array.shape))
        if value.dtype and f"{name}_dtype" not in keys:
            words.append(f"{name}_dtype={value.dtype.name}")
    operands = [value for name, value in undescribed.items() if name in operator._operands]
    if operands and "dtype" not in keys and keys.isdisjoint(operator._operands):
        words.append(f"dtype={_common_type(operator, operands)}")
    return words


def _common_type(operator: Operator, operands: Sequence[Input]) -> str:
    """The first array's. Without one, what NumPy would make of the numbers, if that is allowed."""
    for operand in operands:
        # A mask of bools says nothing of the other operands.
        if operand.dtype and (operand.dtype.name != "bool" or "bool" in operator.dtypes):
            return operand.dtype.name
    kinds = {operand.array.dtype.kind for operand in operands}
    natural = "f32" if "f" in kinds else "bool" if kinds == {"b"} else "s64"
    return natural if natural in operator.dtypes else operator.dtypes[0]


def _keeping_bools(operator: Operator, problem: Problem, name: str, value: Input) -> Problem:
    """In a mask or in indices, bools select, so they must not turn into the numbers 0 and 1."""
    subject = f"{operator.name}: the input {name!r}"
    dtype = _arrays.BY_CODE[problem.slots[name].info.dtype].name
    kind = value.array.dtype.kind
    if dtype == "bool":
        return problem
    if name == "mask":
        if kind == "b":
            return _parse([problem.line, "mask_dtype=bool"])
        ones = value.array == 1
        if value.holds_bools or (kind in "iu" and ones.any() and (ones | (value.array == 0)).all()):
            raise InvalidArgumentError(
                f"{subject} could mean two things; give bools to select, or floats to add"
            )
    elif value.holds_bools and name not in operator._operands and dtype in ("s32", "s64"):
        raise InvalidArgumentError(f"{subject} holds bools, but must hold integers")
    return problem


def as_described(subject: str, value: Input | None, slot: Slot) -> Array:
    if value is None:
        raise InvalidArgumentError(f"{subject} is missing")
    dtype = _arrays.BY_CODE[slot.info.dtype].numpy_name
    shape = tuple(slot.info.shape[: slot.info.rank])
    array = value.dense(dtype)
    if (array.dtype.name, array.shape) != (dtype, shape):
        raise InvalidArgumentError(
            f"{subject} is {array.dtype.name} {array.shape}, but the case has {dtype} {shape}"
        )
    return array


def _check_type_is_used(operator: Operator, problem: Problem, name: str) -> None:
    if all(_arrays.BY_CODE[slot.info.dtype].name != name for slot in problem.slots.values()):
        raise InvalidArgumentError(
            f"{operator.name}: dtype is {name}, but no tensor takes it; an array keeps its own "
            "type, and dst_dtype chooses the result's"
        )
