"""Reductions, running sums and ranking."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from .. import data
from ..case import Case, Measure, oracle
from ..data import BYTES, FLOATS, Array, Shape
from ..peers import Tensor, pytorch
from . import layers

_RANKED = (*FLOATS, *BYTES, "s32", "s64")

# Each takes a tensor, the axes, and whether to keep them.
_REDUCTIONS: dict[str, Callable[..., Tensor]] = {
    "sum": torch.sum,
    "min": torch.amin,
    "max": torch.amax,
    "mean": torch.mean,
    "product": lambda x, axes, keep: torch.tensor(np.prod(x.numpy(), axes, keepdims=keep)),
    "sum_of_squares": lambda x, *how: torch.sum(x.square(), *how),
    "l1": lambda x, *how: torch.linalg.vector_norm(x, 1, *how),
    "l2": lambda x, *how: torch.linalg.vector_norm(x, 2, *how),
    "log_sum": lambda x, *how: torch.sum(x, *how).log(),
    "log_sum_exp": torch.logsumexp,
}


@pytorch
def reduce(src: Tensor, function: str = "sum", axes: Shape = (), keep_axes: bool = False) -> Tensor:
    return _REDUCTIONS[function](src, axes or tuple(range(src.ndim)), keep_axes)


def _draw_axes(case: Case, function: str, longest: int) -> Shape:
    # The peers refuse the least, the greatest or the integer mean of nothing.
    shape = case.shape(longest=longest, may_be_empty=function not in ("min", "max", "mean"))
    if function != "sum":
        case.given(function=function)
    case.maybe(axes=case.axes(len(shape)), keep_axes=True)
    return shape


@oracle("reduce", reduce, Measure.SUM, weight=4)
def draw_reduce(case: Case) -> None:
    function, dtype = case.pick(*_REDUCTIONS), case.pick("f32", *FLOATS, *BYTES)
    shape = _draw_axes(case, function, 6 if function == "product" else case.pick(70, 70, 3000))
    if function == "product" and dtype in FLOATS:
        # No order of multiplying these leaves f32's range.
        signs = case.data_rng.choice([-1, 1], shape)
        case.array("src", signs * 2 ** case.data_rng.uniform(-0.5, 0.5, shape), dtype)
    else:
        case.reals("src", shape, dtype, data.HOSTILE)
    if function == "log_sum" and dtype in FLOATS:
        case.inputs["src"] = np.abs(case.inputs["src"])
    terms = math.prod(shape[axis] for axis in case.get("axes", range(len(shape))))
    layers.draw_wider_dst(case, dtype)
    if function in ("min", "max", "mean"):
        case.requantize(dtype, or_keep=True)
    else:
        case.requantize_or_widen(dtype, 1 + terms if function in ("sum", "l1") else 1)


def integer_reduce(
    src: Array, function: str = "sum", axes: Shape | None = None, keep_axes: bool = False
) -> Array:
    how: dict[str, Any] = {"axis": axes, "keepdims": keep_axes}
    if function in ("min", "max"):
        return getattr(np, function)(src, **how)
    if function == "mean":
        sums = np.asarray(np.sum(src.astype(object), **how), object)
        return np.asarray(np.sign(sums) * (np.abs(sums) // (src.size // sums.size)), src.dtype)
    terms = {"sum_of_squares": np.square, "l1": np.abs}.get(function, np.asarray)(src)
    return (np.prod if function == "product" else np.sum)(terms, dtype=src.dtype, **how)


@oracle("reduce", integer_reduce, Measure.EXACT, weight=2)
def draw_integer_reduce(case: Case) -> None:
    function = case.pick("min", "max", "sum", "mean", "product", "sum_of_squares", "l1")
    dtype = case.pick("s32", "s64", *["bool"] * (function in ("min", "max")))
    case.input("src", _draw_axes(case, function, 70), dtype)
    if function == "product":
        case.inputs["src"] |= 1  # Even factors would soon wrap to zero.


def byte_sum(src: Array, **how: Any) -> Array:
    return integer_reduce(src.astype(np.int64), **how)


@oracle("reduce", byte_sum, Measure.EXACT, weight=0.5)
def draw_byte_sum(case: Case) -> None:
    """Without a scale these are plain integers, whose sums widen, as in NumPy and PyTorch."""
    function = case.pick("sum", "sum_of_squares", "l1")
    case.input("src", _draw_axes(case, function, 3000), case.pick(*BYTES))


def arg_reduce(
    src: Array, least: bool = False, last: bool = False, axis: int = -1, keep_axes: bool = False
) -> Array:
    find = np.argmin if least else np.argmax
    if last:
        return src.shape[axis] - 1 - find(np.flip(src, axis), axis, keepdims=keep_axes)
    return find(src, axis, keepdims=keep_axes)


@oracle("arg_reduce", arg_reduce, Measure.EXACT)
def draw_arg_reduce(case: Case) -> None:
    shape = case.shape(longest=case.pick(70, 3000))
    case.input("src", shape, case.pick(*_RANKED), data.HOSTILE)
    case.maybe(least=True, last=True, axis=case.axis(len(shape)), keep_axes=True)
    case.storage["dst_dtype"] = case.pick("s64", "s32")


def cumulative_sum(
    src: Array, axis: int = -1, exclusive: bool = False, reverse: bool = False
) -> Array:
    rows = np.moveaxis(src, axis, 0)[:: -1 if reverse else 1]
    if exclusive:
        rows = np.concatenate([np.zeros_like(rows[:1]), rows[:-1]])
    sums = pytorch(torch.cumsum)(rows, 0).astype(src.dtype)
    return np.moveaxis(sums[:: -1 if reverse else 1], 0, axis)


@oracle("cumulative_sum", cumulative_sum, Measure.SUM)
def draw_cumulative_sum(case: Case) -> None:
    shape = case.shape(longest=case.pick(70, 3000))
    case.input("src", shape, case.pick("f32", *FLOATS, "s32", "s64"), data.HOSTILE)
    case.maybe(axis=case.axis(len(shape)), exclusive=True, reverse=True)


@pytorch
def top_k(src: Tensor, k: int = 1, axis: int = -1, least: bool = False) -> tuple[Tensor, ...]:
    """torch.topk leaves the order of ties open, and a stable sort does not."""
    ranked = torch.sort(src, dim=axis, descending=not least, stable=True)
    return tuple(x.narrow(axis, 0, k) for x in ranked)


@oracle("top_k", top_k, Measure.EXACT)
def draw_top_k(case: Case) -> None:
    shape, dtype = case.shape(longest=case.pick(70, 3000)), case.pick(*_RANKED)
    (case.reals if dtype in BYTES else case.input)("src", shape, dtype, data.HOSTILE)
    case.keep_quantization()
    case.maybe(axis=case.axis(len(shape)), least=True)
    case.maybe(k=case.integer(1, shape[case.get("axis", -1)]))
