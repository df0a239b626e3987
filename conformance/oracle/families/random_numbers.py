"""Random numbers, from the words of NumPy's Philox."""

import math
from collections.abc import Sequence

import ml_dtypes
import numpy as np

from .. import data
from ..case import Case, Measure, oracle
from ..data import Array


def random(
    key: Array,
    counter: Array,
    shape: Sequence[int] = (),
    distribution: str = "uniform",
    dst_dtype: str = "f32",
) -> Array:
    count = math.prod(shape)
    generator = np.random.Generator(np.random.Philox(key=int(key), counter=int(counter) << 64))
    fractions = generator.random(count + count % 2, np.float32).astype(np.float64)
    if distribution == "uniform":
        steps = 2.0 / float(ml_dtypes.finfo(data.NUMPY_TYPES[dst_dtype]).eps)
        numbers = np.floor(fractions * steps) / steps
    else:
        radii = np.sqrt(-2 * np.log1p(-fractions[::2]))
        numbers = (radii * np.exp(2j * np.pi * fractions[1::2])).view(np.float64)
    return numbers[:count].reshape(shape)


@oracle("random", random, Measure.EXACT)
def draw_random(case: Case) -> None:
    for slot in ("key", "counter"):
        case.array(slot, case.data_rng.integers(0, 2**64, (), np.uint64), "u64")
    case.maybe(dst_dtype=case.pick(*data.FLOATS), distribution="normal")
    if case.pick(*range(8)):
        case.given(shape=case.shape(1, 3))
    if case.get("distribution"):
        case.measure = Measure.SUM
