"""PyTorch's calls for the operators that move or pick elements. Each gives new, dense memory."""

import itertools
from typing import Any

import torch
from torch.nn import functional

from torch_cases.case import DTYPES, Calls, Case, Launch


def _dense(view: Any) -> Launch:
    return lambda: view.clone(memory_format=torch.contiguous_format)


def _reshape(case: Case) -> Launch:
    case.text("shape")
    return _dense(case.tensor("src"))


def _permute(case: Case) -> Launch:
    src = case.tensor("src")
    return _dense(src.permute(case.integers("axes") or list(reversed(range(src.dim())))))


def _slice(case: Case) -> Launch:
    src, starts, ends = case.tensor("src"), case.integers("starts"), case.integers("ends")
    axes, steps = case.integers("axes") or range(len(starts)), case.integers("steps")
    cuts = [slice(None)] * src.dim()
    for axis, *cut in zip(axes, starts, ends, steps or [1] * len(starts), strict=True):
        cuts[axis] = slice(*cut)
    return _dense(src[tuple(cuts)])


def _tile(case: Case) -> Launch:
    src, repeats = case.tensor("src"), case.integers("repeats")
    return lambda: src.repeat(repeats)


def _pad(case: Case) -> Launch:
    src, mode = case.tensor("src"), case.text("mode", "constant")
    sides = list(zip(case.integers("before"), case.integers("after"), strict=True))
    padded = itertools.dropwhile(lambda pair: pair == (0, 0), sides)
    amounts = [amount for pair in reversed(list(padded)) for amount in pair]
    mode = {"edge": "replicate", "wrap": "circular"}.get(mode, mode)
    return lambda: functional.pad(src, amounts, mode)


def _concat(case: Case) -> Launch:
    parts, axis = [case.tensor(slot) for slot in case.numbered("src")], case.axis(0)
    return lambda: torch.cat(parts, axis)


def _split(case: Case) -> Launch:
    src, sizes, axis = case.tensor("src"), case.integers("sizes"), case.axis(0)
    return lambda: torch.split_with_sizes_copy(src, sizes, axis)


def _pixel_shuffle(case: Case) -> Launch:
    src, block = case.images(), int(case.text("block", "2"))
    if not case.flag("channel_major"):
        raise ValueError("PyTorch's order is that of channel_major=1")
    function = torch.pixel_shuffle if case.operator == "depth_to_space" else torch.pixel_unshuffle
    return lambda: function(src, block)


def _channel_shuffle(case: Case) -> Launch:
    src, groups = case.images(), int(case.text("groups", "1"))
    return lambda: torch.channel_shuffle(src, groups)


def _fill(case: Case) -> Launch:
    shape, value = case.integers("shape"), float(case.text("value", "0"))
    dtype = DTYPES[case.text("dst_dtype", case.dtype)]
    return lambda: torch.full(shape, value, dtype=dtype, device=case.device)


def _triangular(case: Case) -> Launch:
    src, diagonal = case.tensor("src"), int(case.text("diagonal", "0"))
    function = torch.triu if case.text("upper", "1") == "1" else torch.tril
    return lambda: function(src, diagonal)


def _gather(case: Case) -> Launch:
    src, axis = case.tensor("src"), case.axis(0)
    indices = case.indices(src.shape[axis])
    if case.operator == "gather_elements":
        return lambda: torch.gather(src, axis, indices)
    return lambda: torch.index_select(src, axis, indices.view(-1))


def _gather_nd(case: Case) -> Launch:
    src, (*shape, depth) = case.tensor("src"), case.shape("indices")
    indices = tuple(case.indices(size, shape) for size in src.shape[:depth])
    return lambda: src[indices]


def _scatter(case: Case) -> Launch:
    """PyTorch uses atomics, so its sums, and which update wins, differ from run to run."""
    src, updates, update = case.tensor("src"), case.tensor("updates"), case.text("update")
    reduction = {"": "", "add": "", "min": "amin", "max": "amax", "multiply": "prod"}[update]
    if case.operator == "scatter_elements":
        axis = case.axis(0)
        indices = case.indices(src.shape[axis])
        if reduction:
            return lambda: src.scatter_reduce(axis, indices, updates, reduction)
        return lambda: (src.scatter_add if update else src.scatter)(axis, indices, updates)
    count, *tuples = case.shape("indices")
    if tuples != [1]:
        raise ValueError("only updates along one axis are listed")
    indices = case.indices(src.shape[0], [count])
    if reduction:
        return lambda: src.index_reduce(0, indices, updates, reduction)
    return lambda: (src.index_add if update else src.index_copy)(0, indices, updates)


CALLS: Calls = {
    "reshape": _reshape,
    "permute": _permute,
    "slice": _slice,
    "tile": _tile,
    "pad": _pad,
    "concat": _concat,
    "split": _split,
    "space_to_depth": _pixel_shuffle,
    "depth_to_space": _pixel_shuffle,
    "channel_shuffle": _channel_shuffle,
    "fill": _fill,
    "triangular": _triangular,
    "gather": _gather,
    "gather_elements": _gather,
    "gather_nd": _gather_nd,
    "scatter_nd": _scatter,
    "scatter_elements": _scatter,
}
