"""A case, which is one call of an operator, and the oracles that draw cases and answer them."""

import collections
import dataclasses
import enum
import zlib
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from . import data
from .data import NUMPY_TYPES, Array, Quantization, Shape

T = TypeVar("T")
# tessera.reference, or a context's run.
Run: TypeAlias = Callable[..., Any]


class Measure(enum.Enum):
    """What an error is measured against."""

    EXACT = enum.auto()  # Nothing: the result is the peer's, rounded to its type.
    RELATIVE = enum.auto()  # The element itself.
    SUM = enum.auto()  # The element plus a typical one, since terms may cancel.


def _generator(*key: object) -> Any:
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


class Case:
    """Types, shapes and attributes depend on `number`. A new `fill` changes only the data."""

    def __init__(self, oracle: "Oracle", seed: int, number: int, fill: int) -> None:
        self.oracle = oracle
        self.label = f"--oracle {oracle.name} --seed {seed} --case {number}"
        self._key = (oracle.name, seed)
        self._number = number
        self._decks: collections.Counter[str] = collections.Counter()
        self.rng = _generator(*self._key, number)
        self.data_rng = _generator(*self._key, number, fill)

        self.inputs: dict[str, Array] = {}
        self.attributes: dict[str, Any] = {}
        # Keywords that the peer does not get, as it works on real numbers.
        self.storage: dict[str, Any] = {}
        self.quantization: dict[str, Quantization] = {}
        self.measure = oracle.measure
        # The relative error that counts as none, even if the peer makes less.
        self.unit = data.epsilon("f32")
        # How far a quantized result may lie from the real one, in steps.
        self.steps = 0.5

    def pick(self, *options: T) -> T:
        """Cycles through the options in shuffled order, so n cases in a row use all n of them."""
        deck = repr(options)
        self._decks[deck] += 1
        turn, place = divmod(self._number, len(options))
        order = _generator(*self._key, deck, self._decks[deck], turn).permutation(len(options))
        return options[int(order[place])]

    def flip(self) -> bool:
        return self.pick(False, True)

    def integer(self, least: int, most: int) -> int:
        return int(self.rng.integers(least, most, endpoint=True))

    def integers(self, count: int, least: int, most: int) -> Shape:
        return tuple(self.integer(least, most) for _ in range(count))

    def shape(
        self, least_rank: int = 1, most_rank: int = 4, longest: int = 70, may_be_empty: bool = False
    ) -> Shape:
        """Short axes, and one that may be long."""
        shape = list(self.integers(self.integer(least_rank, most_rank), 1, 5))
        if shape:
            shape[self.integer(0, len(shape) - 1)] = self.integer(2, longest)
        if shape and may_be_empty and self.pick(*range(12)) == 0:
            shape[self.integer(0, len(shape) - 1)] = 0
        return tuple(shape)

    def broadcasting(self, shape: Shape) -> Shape:
        """A shape that broadcasts to the one given."""
        if self.flip():
            return shape
        return tuple(self.pick(size, size, 1) for size in shape[self.integer(0, len(shape)) :])

    def axis(self, rank: int) -> int:
        return self.integer(-rank, rank - 1)

    def axes(self, rank: int, count: int | None = None) -> Shape:
        chosen = self.rng.permutation(rank)[: count or self.integer(1, rank)]
        return tuple(int(axis) - rank * self.integer(0, 1) for axis in chosen)

    def given(self, **attributes: Any) -> None:
        self.attributes.update(attributes)

    def maybe(self, **attributes: Any) -> None:
        """Leaves each out half of the time, which tests its default."""
        self.given(**{key: value for key, value in attributes.items() if self.flip()})

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.attributes.get(attribute, default)

    def array(self, slot: str, values: Array, dtype: str) -> None:
        self.inputs[slot] = np.asarray(values).astype(NUMPY_TYPES[dtype])

    def input(
        self,
        slot: str,
        shape: Shape,
        dtype: str,
        kinds: Sequence[str] = data.PLAIN,
        gain: float = 1,
    ) -> None:
        if dtype in (*data.FLOATS, "f64"):
            kind = kinds[self.data_rng.integers(len(kinds))]
            self.array(slot, gain * data.floats(self.data_rng, shape, dtype, kind), dtype)
        else:
            self.inputs[slot] = data.integers(self.data_rng, shape, dtype)

    def reals(self, slot: str, shape: Shape, dtype: str, kinds: Sequence[str] = data.PLAIN) -> None:
        """As `input`, but integers are quantized numbers."""
        self.input(slot, shape, dtype, kinds)
        if dtype not in data.FLOATS:
            self.quantize(slot, dtype, self.scale(8 / 256 ** self.inputs[slot].itemsize))

    def scale(self, near: float) -> float:
        """Of seven bits, so that f32 holds each dequantized number exactly."""
        return float(self.integer(64, 127) * 2 ** (np.round(np.log2(near)) - 7))

    def quantize(self, slot: str, dtype: str, scale: Array, zero_point: int | None = None) -> None:
        """Several scales come in a shape that broadcasts to the tensor."""
        if zero_point is None:
            info = np.iinfo(NUMPY_TYPES[dtype])
            middle = (info.min + info.max + 1) // 2
            zero_point = self.pick(middle, middle + self.integer(-40, 40), info.min)
        self.quantization[slot] = Quantization(scale, zero_point)
        self.storage |= {f"{slot}_scale": np.ravel(scale), f"{slot}_zero_point": zero_point}

    def requantize(self, dtype: str, gain: float = 1, *, or_keep: bool = False) -> None:
        """Gives dst a scale near `gain` times src's. With `or_keep` it may be left to be src's."""
        if dtype in data.FLOATS:
            return
        if or_keep and self.flip():
            self.keep_quantization()
        else:
            self.quantize("dst", dtype, self.scale(gain * self.quantization["src"].scale))

    def requantize_or_widen(self, dtype: str, gain: float = 1) -> None:
        """For results that src's scale may not suit. If dst is not described, it must be floats."""
        if self.flip():
            self.requantize(dtype, gain)

    def keep_quantization(self, slot: str = "src", outputs: Sequence[str] = ("dst",)) -> None:
        if slot in self.quantization:
            self.quantization |= dict.fromkeys(outputs, self.quantization[slot])

    def keywords(self) -> dict[str, Any]:
        return self.inputs | self.attributes | self.storage

    def __str__(self) -> str:
        words = [self.oracle.operators[0]]
        for slot, array in self.inputs.items():
            words.append(f"{slot}={'x'.join(map(str, array.shape)) or 'scalar'}")
            words.append(f"{slot}_dtype={data.type_name(array)}")
        for key, value in (self.attributes | self.storage).items():
            items = np.ravel(value).tolist()
            words.append(f"{key}={','.join(str(+x if isinstance(x, bool) else x) for x in items)}")
        return " ".join(words)


@dataclasses.dataclass(frozen=True)
class Oracle:
    """`chain`, if there is one, makes the result from several operators, with a `Run`."""

    name: str
    operators: tuple[str, ...]
    draw: Callable[[Case], None]
    peer: Callable[..., Any]
    measure: Measure
    weight: float  # Multiplies its number of cases.
    chain: Callable[..., Any] | None

    def case(self, seed: int, number: int, fill: int = 0) -> Case:
        case = Case(self, seed, number, fill)
        self.draw(case)
        return case

    def call(self, run: Run, case: Case) -> Any:
        if self.chain:
            return self.chain(run, **case.keywords())
        return run(self.operators[0], **case.keywords())


ORACLES: dict[str, Oracle] = {}


def oracle(
    operators: str,
    peer: Callable[..., Any],
    measure: Measure,
    *,
    weight: float = 1,
    chain: Callable[..., Any] | None = None,
) -> Callable[[Callable[[Case], None]], Callable[[Case], None]]:
    """Registers a function named draw_NAME as the oracle NAME."""

    def register(draw: Callable[[Case], None]) -> Callable[[Case], None]:
        name = draw.__name__.removeprefix("draw_")
        assert name not in ORACLES, f"there are two oracles named {name}"
        ORACLES[name] = Oracle(name, tuple(operators.split()), draw, peer, measure, weight, chain)
        return draw

    return register
