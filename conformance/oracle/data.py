"""Tessera's types in NumPy, and the data that is drawn for them."""

import dataclasses
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

Array: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]

NUMPY_TYPES = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "s8": np.int8,
    "u8": np.uint8,
    "s16": np.int16,
    "u16": np.uint16,
    "s32": np.int32,
    "u32": np.uint32,
    "s64": np.int64,
    "u64": np.uint64,
    "bool": np.bool_,
    "f64": np.float64,
}
FLOATS = ("f32", "f16", "bf16")
BYTES = ("s8", "u8")
INTEGERS = (*BYTES, "s16", "u16", "s32", "u32", "s64")
EVERY_TYPE = tuple(NUMPY_TYPES)

# Kinds of float data. All of FINITE are in f16's range.
PLAIN = ("normal",)
FINITE = (*PLAIN, "offset", "constant", "outlier", "large", "tiny", "ties")
SQUARABLE = (*FINITE, "specials")
HOSTILE = (*SQUARABLE, "extreme")


@dataclasses.dataclass(frozen=True)
class Quantization:
    """A stored q stands for scale * (q - zero_point), and a result is clamped to [low, high]."""

    scale: Array
    zero_point: float = 0
    low: float = -np.inf
    high: float = np.inf


def type_name(array: Array) -> str:
    return next(name for name, dtype in NUMPY_TYPES.items() if array.dtype == dtype)


def is_float(array: Array) -> bool:
    return bool(array.dtype.kind == "f" or array.dtype == ml_dtypes.bfloat16)


def epsilon(dtype: str) -> float:
    return float(ml_dtypes.finfo(NUMPY_TYPES[dtype]).eps)


def floats(rng: Any, shape: Shape, dtype: str, kind: str) -> Array:
    """In f64. `dtype` only sets the range."""
    values = np.array(rng.standard_normal(shape))
    flat = values.reshape(-1)
    match kind:
        case "offset":
            values += rng.choice([-300, 3, 100])
        case "constant":
            values[...] = rng.choice([0.1, 1, -3.3])
        case "outlier" if flat.size:
            flat[rng.choice([0, flat.size - 1, rng.integers(flat.size)])] = rng.choice([1e4, -1e4])
        case "large":
            values *= rng.choice([30, 5000])
        case "tiny":
            values *= 1e-4
        case "extreme":
            # The type cannot hold their squares.
            values *= rng.choice([1e-6, 1e4] if dtype == "f16" else [1e-25, 1e-20, 1e20, 1e25])
        case "ties":
            values[...] = rng.integers(-6, 7, shape) / 2
        case "wide":
            info = ml_dtypes.finfo(NUMPY_TYPES[dtype])
            values[...] = np.sign(values) * 2 ** rng.uniform(info.minexp, info.maxexp - 0.1, shape)
        case "decades":
            values *= 10 ** rng.uniform(-8, 2.3, shape)
        case "specials" if flat.size:
            count = 1 + flat.size // 40
            flat[rng.integers(flat.size, size=count)] = rng.choice(
                [np.nan, np.inf, -np.inf, 0.0, -0.0], count
            )
    return values


def integers(rng: Any, shape: Shape, dtype: str) -> Array:
    """Small, at the ends of the range, or anywhere. The reference holds 64-bit ones to 2^53."""
    if dtype == "bool":
        return np.array(rng.random(shape) < rng.choice([0.1, 0.5, 0.9]))
    info = np.iinfo(NUMPY_TYPES[dtype])
    low, high = max(info.min, -(2**52)), min(info.max, 2**52)
    anywhere = rng.integers(low, high, shape, endpoint=True)
    small = rng.integers(max(low, -9), 10, shape)
    ends = rng.choice([low, low + 1, high - 1, high], shape)
    kinds = rng.choice(3, shape, p=rng.dirichlet([2, 1, 0.5]))
    return np.array(np.choose(kinds, [anywhere, small, ends])).astype(NUMPY_TYPES[dtype])
