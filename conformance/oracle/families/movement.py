"""Operators that move elements."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch.nn.functional as F

from .. import data
from ..case import Case, Measure, oracle
from ..data import EVERY_TYPE, Array, Shape
from ..peers import moved, onnx_runtime, pytorch
from . import layers


def draw_src(case: Case, shape: Shape, outputs: Sequence[str] = ("dst",)) -> str:
    """Of any type, which it returns. Quantized outputs must keep src's scale and zero point."""
    dtype = case.pick(*EVERY_TYPE, "quantized")
    if dtype == "quantized":
        dtype = case.pick(*data.BYTES)
        case.reals("src", shape, dtype)
        case.keep_quantization(outputs=outputs)
    else:
        case.input("src", shape, dtype, ("normal", "specials", "wide"))
    return dtype


def reshape(src: Array, shape: Shape = (-1,)) -> Array:
    return np.reshape(src, shape)


@oracle("reshape", reshape, Measure.EXACT)
def draw_reshape(case: Case) -> None:
    shape = case.shape()
    draw_src(case, shape)
    case.maybe(shape=case.pick(shape[::-1], (shape[-1], -1, 1)))


def permute(src: Array, axes: Shape | None = None) -> Array:
    return np.transpose(src, axes)


@oracle("permute", permute, Measure.EXACT)
def draw_permute(case: Case) -> None:
    shape = case.shape(1, 6, may_be_empty=True)
    draw_src(case, shape)
    case.maybe(axes=case.axes(len(shape), len(shape)))


def sliced(src: Array, axes: Shape | None = None, **lists: Shape) -> Array:
    parts = [slice(None)] * src.ndim
    for i, axis in enumerate(axes or range(max(map(len, lists.values()), default=0))):
        start, end, step = (
            lists[k][i] if k in lists else None for k in ("starts", "ends", "steps")
        )
        # Backwards from before the first element, Tessera starts at that one, as ONNX does.
        parts[axis] = slice(start and max(start, -src.shape[axis]), end, step)
    return src[tuple(parts)]


@oracle("slice", sliced, Measure.EXACT, weight=2)
def draw_slice(case: Case) -> None:
    shape = case.shape(longest=12, may_be_empty=True)
    draw_src(case, shape)
    count = case.integer(1, len(shape))
    case.maybe(
        starts=case.integers(count, -8, 4),
        ends=tuple(case.pick(case.integer(-8, 13), 2**62, -(2**62)) for _ in range(count)),
        steps=tuple(case.pick(1, 2, 3, -1, -2) for _ in range(count)),
        axes=case.axes(len(shape), count),
    )


def tile(src: Array, repeats: Shape) -> Array:
    return np.tile(src, repeats)


@oracle("tile", tile, Measure.EXACT)
def draw_tile(case: Case) -> None:
    shape = case.shape(longest=9)
    draw_src(case, shape)
    case.given(repeats=case.integers(len(shape), case.pick(0, 1, 1, 1), 3))


def pad(
    src: Array,
    before: Any = 0,
    after: Any = 0,
    between: Any = 0,
    mode: str = "constant",
    value: float = 0,
) -> Array:
    before, after, between = (np.broadcast_to(x, src.ndim) for x in (before, after, between))
    spread = np.full((np.array(src.shape) - 1) * (between + 1) + 1, value, src.dtype)
    spread[tuple(slice(None, None, gap + 1) for gap in between)] = src
    widths = np.stack([before, after], axis=1)
    constant = {"constant_values": value} if mode == "constant" else {}
    dst = np.pad(spread, np.maximum(widths, 0), mode, **constant)
    return dst[tuple(slice(low, high or None) for low, high in np.minimum(widths, 0) * [-1, 1])]


@oracle("pad", pad, Measure.EXACT, weight=2)
def draw_pad(case: Case) -> None:
    shape = tuple(size + 2 for size in case.shape(1, 3, longest=9))
    draw_src(case, shape)
    if mode := case.pick(None, None, "reflect", "symmetric", "edge", "wrap"):
        case.given(mode=mode)
    else:
        case.maybe(between=case.integers(len(shape), 0, 2))
        if not case.quantization:
            case.maybe(value=1)
    least = -1 if mode in (None, "edge") else 0
    case.maybe(
        before=case.integers(len(shape), least, 7), after=case.integers(len(shape), least, 7)
    )


def concat(axis: int = 0, stack: bool = False, **parts: Array) -> Array:
    return (np.stack if stack else np.concatenate)(list(parts.values()), axis)


@oracle("concat", concat, Measure.EXACT, weight=2)
def draw_concat(case: Case) -> None:
    shape, dtype = list(case.shape(longest=9)), case.pick(*EVERY_TYPE, "alike", "unlike")
    case.maybe(stack=True)
    case.maybe(axis=case.axis(len(shape) + case.get("stack", 0)))
    byte, scale = case.pick(*data.BYTES), case.scale(0.1)
    for i in range(case.integer(1, 4)):
        if not case.get("stack"):
            shape[case.get("axis", 0)] = case.integer(0, 9)
        case.input(f"src{i}", tuple(shape), dtype if dtype in EVERY_TYPE else byte, data.HOSTILE)
        if dtype == "alike":
            case.quantize(f"src{i}", byte, scale, zero_point=7)
        elif dtype == "unlike":
            case.quantize(f"src{i}", byte, case.scale(0.1))
    case.keep_quantization("src0")
    if dtype == "unlike":
        case.quantize("dst", byte, scale)
        case.measure = Measure.RELATIVE


def split(src: Array, axis: int = 0, sizes: Shape | None = None) -> tuple[Array, ...]:
    if sizes is None:
        return tuple(np.moveaxis(src, axis, 0))
    return tuple(np.split(src, np.cumsum(sizes)[:-1], axis))


@oracle("split", split, Measure.EXACT)
def draw_split(case: Case) -> None:
    shape, sizes = list(case.shape(longest=9)), (case.integer(1, 3), *case.integers(2, 0, 2))
    case.maybe(axis=case.axis(len(shape)), sizes=sizes)
    shape[case.get("axis", 0)] = sum(sizes)
    draw_src(case, tuple(shape), [f"dst{i}" for i in range(7)])


def space_to_depth(
    src: Array, layout: str = "nhwc", block: int = 2, channel_major: bool = False
) -> Array:
    def move(x: Array) -> Array:
        if channel_major:
            return pytorch(F.pixel_unshuffle)(x, block)
        return onnx_runtime("SpaceToDepth", x, blocksize=block)

    return layers.in_layout(moved(layers.channels_first(src, layout), move), layout)


@oracle("space_to_depth", space_to_depth, Measure.EXACT)
def draw_space_to_depth(case: Case) -> None:
    order = layers.draw_layout(case)
    case.maybe(block=case.pick(1, 3, 4), channel_major=True)
    sides = (case.get("block", 2) * side for side in case.integers(2, 1, 4))
    draw_src(case, order(*case.integers(2, 1, 3), *sides))


def depth_to_space(
    src: Array, layout: str = "nhwc", block: int = 2, channel_major: bool = False
) -> Array:
    def move(x: Array) -> Array:
        return onnx_runtime(
            "DepthToSpace", x, blocksize=block, mode="CRD" if channel_major else "DCR"
        )

    return layers.in_layout(moved(layers.channels_first(src, layout), move), layout)


@oracle("depth_to_space", depth_to_space, Measure.EXACT)
def draw_depth_to_space(case: Case) -> None:
    order = layers.draw_layout(case)
    case.maybe(block=case.pick(1, 3, 4), channel_major=True)
    channels = case.get("block", 2) ** 2 * case.integer(1, 3)
    draw_src(case, order(case.integer(1, 2), channels, *case.integers(2, 1, 4)))


def space_to_batch(
    src: Array, layout: str = "nhwc", block: Shape = (2, 2), pad: Shape = (0, 0, 0, 0)
) -> Array:
    image = np.pad(layers.channels_first(src, layout), [(0, 0), (0, 0), pad[::2], pad[1::2]])
    phases = [image[..., y :: block[0], x :: block[1]] for y, x in np.ndindex(*block)]
    return layers.in_layout(np.concatenate(phases), layout)


@oracle("space_to_batch", space_to_batch, Measure.EXACT)
def draw_space_to_batch(case: Case) -> None:
    order = layers.draw_layout(case)
    case.maybe(block=case.integers(2, 1, 3), pad=case.integers(4, 0, 2))
    block, padding = case.get("block", (2, 2)), case.get("pad", (0, 0, 0, 0))
    sides = (block[i] * case.integer(5, 7) - sum(padding[i::2]) for i in (0, 1))
    draw_src(case, order(*case.integers(2, 1, 3), *sides))


def batch_to_space(
    src: Array, layout: str = "nhwc", block: Shape = (2, 2), crop: Shape = (0, 0, 0, 0)
) -> Array:
    phases = np.split(layers.channels_first(src, layout), math.prod(block))
    image = np.tile(phases[0], (1, 1, *block))
    for (y, x), phase in zip(np.ndindex(*block), phases, strict=True):
        image[..., y :: block[0], x :: block[1]] = phase
    image = image[..., crop[0] : -crop[2] or None, crop[1] : -crop[3] or None]
    return layers.in_layout(image, layout)


@oracle("batch_to_space", batch_to_space, Measure.EXACT)
def draw_batch_to_space(case: Case) -> None:
    order = layers.draw_layout(case)
    case.maybe(block=case.integers(2, 1, 3), crop=case.integers(4, 0, 2))
    batch = math.prod(case.get("block", (2, 2))) * case.integer(1, 2)
    draw_src(case, order(batch, case.integer(1, 3), *case.integers(2, 5, 7)))


def channel_shuffle(src: Array, layout: str = "nhwc", groups: int = 1) -> Array:
    first = layers.channels_first(src, layout)
    return layers.in_layout(moved(first, lambda x: pytorch(F.channel_shuffle)(x, groups)), layout)


@oracle("channel_shuffle", channel_shuffle, Measure.EXACT)
def draw_channel_shuffle(case: Case) -> None:
    order = layers.draw_layout(case)
    case.maybe(groups=case.integer(2, 4))
    channels = case.get("groups", 1) * case.integer(1, 5)
    draw_src(case, order(case.integer(1, 2), channels, *case.integers(2, 1, 4)))


def fill(shape: Shape, dtype: str = "f32", value: float = 0, step: float = 0) -> Array:
    count = math.prod(shape)
    dst = np.linspace(value, value + step * count, count, endpoint=False).reshape(shape)
    return (
        dst
        if dtype in data.FLOATS
        else dst.round().astype(np.int64).astype(data.NUMPY_TYPES[dtype])
    )


@oracle("fill", fill, Measure.RELATIVE)
def draw_fill(case: Case) -> None:
    dtype = case.pick(*EVERY_TYPE)
    case.given(shape=case.shape(), dtype=dtype)
    if dtype in data.FLOATS:
        case.maybe(value=float(np.float32(0.7)), step=float(np.float32(case.pick(0.1, 3.3))))
    elif dtype in ("bool", "f64"):
        case.maybe(value=1)
    else:
        case.maybe(value=case.integer(0, 127), step=case.integer(1, 9))


def triangular(src: Array, upper: bool = True, diagonal: int = 0) -> Array:
    return (np.triu if upper else np.tril)(src, diagonal)


@oracle("triangular", triangular, Measure.EXACT)
def draw_triangular(case: Case) -> None:
    draw_src(case, case.shape(2, 4, longest=20))
    case.maybe(upper=False, diagonal=case.integer(-6, 6))
