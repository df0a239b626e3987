"""Grid sampling, the patches of a deformable convolution, and col2im."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
import torchvision

from .. import data
from ..case import Case, Measure, oracle
from ..data import FLOATS, Array, Shape
from ..peers import Tensor, onnx_runtime, pytorch
from . import layers

_KINDS = ("normal", "offset", "constant", "large", "tiny", "ties")


@pytorch
def grid_sample(
    src: Tensor,
    grid: Tensor,
    function: str = "linear",
    layout: str = "nhwc",
    padding: str = "zeros",
    align_corners: bool = False,
) -> Tensor:
    mode = "bicubic" if function == "cubic" else "bilinear"
    dst = F.grid_sample(layers.channels_first(src, layout), grid, mode, padding, align_corners)
    return layers.in_layout(dst, layout)


def _draw_grid(case: Case, rank: int, kinds: Sequence[str]) -> Shape:
    """Draws src and the attributes, and returns the grid's shape."""
    if padding := case.pick(None, "border", "reflection"):
        case.given(padding=padding)
    case.maybe(align_corners=True)
    batch = case.integer(1, 2)
    shape = layers.draw_layout(case)(batch, case.integer(1, 8), *case.integers(rank, 1, 9))
    case.input("src", shape, case.pick("f32", *FLOATS), kinds)
    return (batch, *case.integers(rank, 3, 7), rank)


@oracle("grid_sample", grid_sample, Measure.SUM, weight=2)
def draw_grid_sample(case: Case) -> None:
    case.maybe(function="cubic")
    shape = _draw_grid(case, 2 if case.get("function") else case.pick(2, 3), _KINDS)
    reach = 3 if case.get("padding") else 1.15
    case.array("grid", case.data_rng.uniform(-reach, reach, shape), case.pick("f32", *FLOATS))
    case.unit *= 32  # Positions are defined in f32, and one among 18 pixels loses five bits.


def nearest_sample(
    src: Array,
    grid: Array,
    function: str,
    layout: str = "nhwc",
    padding: str = "zeros",
    align_corners: bool = False,
) -> Array:
    """PyTorch reflects a position before it rounds it, and so breaks some ties unlike ONNX."""
    dst = onnx_runtime(
        "GridSample",
        layers.channels_first(src, layout),
        grid,
        mode=function,
        padding_mode=padding,
        align_corners=int(align_corners),
    )
    return layers.in_layout(dst, layout)


@oracle("grid_sample", nearest_sample, Measure.EXACT)
def draw_nearest_sample(case: Case) -> None:
    case.given(function="nearest")
    shape = _draw_grid(case, case.pick(2, 3), data.PLAIN)
    parts = case.pick(8, 21)
    case.array("grid", case.data_rng.integers(-2 * parts, 2 * parts, shape) / parts, "f32")


@pytorch
def deform_patches(
    src: Tensor,
    offsets: Tensor,
    mask: Tensor | None = None,
    layout: str = "nhwc",
    kernel: Shape = (1, 1),
    stride: Shape = (1, 1),
    dilation: Shape = (1, 1),
    pad: Shape = (0, 0),
    groups: int = 1,
) -> Tensor:
    """A deformable convolution in which each filter picks one tap of one channel."""
    src, offsets = layers.channels_first(src, layout), layers.channels_first(offsets, layout)
    mask = None if mask is None else layers.channels_first(mask, layout)
    channels = src.shape[1]
    picks = torch.eye(channels * math.prod(kernel), dtype=src.dtype).view(-1, channels, *kernel)
    taps = torchvision.ops.deform_conv2d(src, offsets, picks, None, stride, pad, dilation, mask)
    tiles = taps.unflatten(1, (channels, *kernel)).permute(0, 1, 4, 2, 5, 3)
    return layers.in_layout(tiles.flatten(4).flatten(2, 3), layout)


def _draw_window(case: Case) -> tuple[Shape, Shape, int]:
    """Returns an image's sizes, the windows along each of its axes, and the taps of one."""
    case.maybe(kernel=case.integers(2, 1, 3), stride=case.integers(2, 1, 3))
    case.maybe(dilation=case.integers(2, 1, 3))
    kernel, stride, dilation = (case.get(key, (1, 1)) for key in ("kernel", "stride", "dilation"))
    pad = case.get("pad", (0, 0))
    spare = case.integers(2, 2, 8)
    sizes = tuple((kernel[i] - 1) * dilation[i] + 1 + spare[i] for i in range(2))
    windows = tuple((spare[i] + pad[i] + pad[i - 2]) // stride[i] + 1 for i in range(2))
    return sizes, windows, math.prod(kernel)


@oracle("deform_patches", deform_patches, Measure.SUM)
def draw_deform_patches(case: Case) -> None:
    case.maybe(pad=case.integers(2, 0, 2), groups=case.integer(2, 3))
    sizes, windows, taps = _draw_window(case)
    batch, groups, dtype = case.integer(1, 2), case.get("groups", 1), case.pick(*FLOATS)
    shaped = layers.draw_layout(case)
    case.input("src", shaped(batch, groups * case.integer(1, 4), *sizes), dtype, _KINDS)
    case.input("offsets", shaped(batch, groups * taps * 2, *windows), case.pick("f32", dtype))
    if case.flip():
        case.input("mask", shaped(batch, groups * taps, *windows), dtype, gain=0.25)


@pytorch
def col2im(
    src: Tensor,
    shape: Shape,
    kernel: Shape = (1, 1),
    stride: Shape = (1, 1),
    dilation: Shape = (1, 1),
    pad: Shape = (0, 0, 0, 0),
) -> Tensor:
    padded = [shape[i] + pad[i] + pad[i + 2] for i in range(2)]
    return layers.padded(F.fold(src, padded, kernel, dilation, 0, stride), [-side for side in pad])


@oracle("col2im", col2im, Measure.SUM)
def draw_col2im(case: Case) -> None:
    case.maybe(pad=case.integers(4, 0, 2))
    sizes, windows, taps = _draw_window(case)
    case.given(shape=sizes)
    shape = (case.integer(1, 2), case.integer(1, 5) * taps, math.prod(windows))
    case.input("src", shape, case.pick(*FLOATS), data.SQUARABLE)
