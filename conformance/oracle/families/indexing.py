"""Gathers and scatters. Indices come from either end of an axis."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import data
from ..case import Case, Measure, oracle
from ..data import Array, Shape
from ..peers import moved, onnx_runtime
from .movement import draw_src

_UPDATES = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


def _draw_indices(case: Case, shape: Shape, sizes: Any) -> None:
    """`sizes`, of the axes that they index, broadcast to `shape`."""
    if rule := case.pick(None, "skip", "strict"):
        case.given(out_of_range=rule)
    reach = np.array(sizes) + (2 if rule == "skip" else 0)
    indices = case.data_rng.integers(0 if rule == "strict" else -reach, reach, shape)
    case.array("indices", indices, case.pick("s64", "s32"))


def _element_shape(case: Case, shape: Shape, count: int) -> Shape:
    """Of indices that name `count` elements along the axis."""
    sizes = [case.pick(size, size, case.integer(1, size)) for size in shape]
    sizes[case.get("axis", 0)] = count
    return tuple(sizes)


def _element_places(indices: Array, axis: int) -> tuple[Array, ...]:
    places = list(np.indices(indices.shape))
    places[axis] = indices
    return tuple(places)


def _with_margin(src: Array, indices: Array, axes: Sequence[int]) -> tuple[Array, Array]:
    """No peer skips an index. So each indexed axis gains a last zero, which those outside name."""
    sizes = np.array([src.shape[axis] for axis in axes])
    margins = np.zeros((src.ndim, 2), int)
    margins[axes, 1] = 1
    inside = (-sizes <= indices) & (indices < sizes)
    return np.pad(src, margins), np.where(inside, indices % sizes, sizes).reshape(indices.shape)


def gather(src: Array, indices: Array, axis: int = 0, out_of_range: str = "error") -> Array:
    if out_of_range == "skip":
        src, indices = _with_margin(src, indices, [axis])
    return np.take(src, indices, axis)


@oracle("gather", gather, Measure.EXACT)
def draw_gather(case: Case) -> None:
    shape = case.shape()
    draw_src(case, shape)
    case.maybe(axis=case.axis(len(shape)))
    _draw_indices(case, case.shape(0, 2, longest=9), shape[case.get("axis", 0)])


def gather_elements(
    src: Array, indices: Array, axis: int = 0, out_of_range: str = "error"
) -> Array:
    if out_of_range == "skip":
        src, indices = _with_margin(src, indices, [axis])
    return moved(src, lambda x: onnx_runtime("GatherElements", x, indices, axis=axis))


@oracle("gather_elements", gather_elements, Measure.EXACT)
def draw_gather_elements(case: Case) -> None:
    shape = case.shape()
    draw_src(case, shape)
    case.maybe(axis=case.axis(len(shape)))
    _draw_indices(case, _element_shape(case, shape, case.integer(1, 9)), shape[case.get("axis", 0)])


def gather_nd(
    src: Array, indices: Array, batch_axes: int = 0, out_of_range: str = "error"
) -> Array:
    if out_of_range == "skip":
        src, indices = _with_margin(src, indices, range(batch_axes, batch_axes + indices.shape[-1]))
    tuples = indices.astype(np.int64)
    return moved(src, lambda x: onnx_runtime("GatherND", x, tuples, batch_dims=batch_axes))


@oracle("gather_nd", gather_nd, Measure.EXACT)
def draw_gather_nd(case: Case) -> None:
    shape = case.shape(2, 4)
    draw_src(case, shape)
    case.maybe(batch_axes=case.integer(1, len(shape) - 1))
    batch = case.get("batch_axes", 0)
    sizes = shape[batch : case.integer(batch + 1, len(shape))]
    _draw_indices(case, (*shape[:batch], *case.shape(0, 2, longest=9), len(sizes)), sizes)


def _scattered(
    src: Array,
    places: tuple[Array, ...],
    updates: Array,
    update: str = "replace",
    unique: bool = False,
) -> Array:
    dst = src.copy()
    if update == "replace":
        dst[places] = updates  # NumPy documents that the last value stays.
    else:
        _UPDATES[update].at(dst, places, updates)
    return dst


def _draw_updates(case: Case, src: Shape, updates: Shape) -> None:
    dtype = case.pick(*data.EVERY_TYPE, "f32", "f16")
    update = "replace" if dtype in ("bool", "u64", "f64") else case.pick("replace", *_UPDATES)
    if update != "replace":
        case.given(update=update)
    # Products of such values may leave f32's range on the way.
    kinds = ("normal", "ties") if update == "multiply" else data.HOSTILE
    case.input("src", src, dtype, kinds)
    case.input("updates", updates, dtype, kinds)
    if update in ("add", "subtract", "multiply"):
        case.measure = Measure.SUM


def scatter_elements(
    src: Array, indices: Array, axis: int = 0, out_of_range: str = "error", **how: Any
) -> Array:
    whole = tuple(map(slice, src.shape))
    if out_of_range == "skip":
        src, indices = _with_margin(src, indices, [axis])
    return _scattered(src, _element_places(indices, axis), **how)[whole]


@oracle("scatter_elements", scatter_elements, Measure.EXACT, weight=2)
def draw_scatter_elements(case: Case) -> None:
    shape = case.shape(1, 3, longest=20)
    case.maybe(axis=case.axis(len(shape)), unique=True)
    axis = case.get("axis", 0)
    count = case.integer(1, shape[axis] if case.get("unique") else 30)
    updates = _element_shape(case, shape, count)
    _draw_indices(case, updates, shape[axis])
    if case.get("unique"):
        distinct = case.data_rng.permuted(np.indices(updates)[axis], axis=axis)
        case.inputs["indices"][...] = distinct - shape[axis] * (not case.get("out_of_range"))
    _draw_updates(case, shape, updates)


def scatter_nd(src: Array, indices: Array, out_of_range: str = "error", **how: Any) -> Array:
    whole = tuple(map(slice, src.shape))
    if out_of_range == "skip":
        src, indices = _with_margin(src, indices, range(indices.shape[-1]))
    return _scattered(src, tuple(np.moveaxis(indices, -1, 0)), **how)[whole]


@oracle("scatter_nd", scatter_nd, Measure.EXACT, weight=2)
def draw_scatter_nd(case: Case) -> None:
    shape = case.shape(1, 3, longest=20)
    sizes = shape[: case.integer(1, len(shape))]
    case.maybe(unique=True)
    count = case.integer(1, math.prod(sizes) if case.get("unique") else 30)
    _draw_indices(case, (count, len(sizes)), sizes)
    if case.get("unique"):
        distinct = case.data_rng.permutation(math.prod(sizes))[:count]
        case.inputs["indices"][...] = np.transpose(np.unravel_index(distinct, sizes))
    _draw_updates(case, shape, (count, *shape[len(sizes) :]))
