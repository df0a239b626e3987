"""The convolutions, in floats and in 8 bits."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch.nn.functional as F

from .. import data
from ..case import Case, Measure, oracle
from ..data import Shape
from ..peers import Tensor, pytorch
from . import layers


def _finished(dst: Tensor, layout: str, residual: Tensor | None, **activation: Any) -> Tensor:
    dst = layers.in_layout(dst, layout)
    return layers.activated(dst if residual is None else dst + residual, **activation)


@pytorch
def convolution(
    src: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    layout: str = "nhwc",
    stride: Sequence[int] | int = 1,
    pad: Sequence[int] = (),
    dilation: Sequence[int] | int = 1,
    groups: int = 1,
    precision: str = "full",
    fast_methods: bool = False,
    sparse_weights: bool = False,
    **activation: Any,
) -> Tensor:
    convolve = F.conv2d if src.ndim == 4 else F.conv3d
    src = layers.padded(layers.channels_first(src, layout), pad)
    dst = convolve(src, layers.channels_first(weights, layout), bias, stride, 0, dilation, groups)
    return _finished(dst, layout, residual, **activation)


def depthwise_conv2d(
    src: data.Array,
    weights: data.Array,
    layout: str = "nhwc",
    depth_multiplier: int = 1,
    **rest: Any,
) -> Any:
    weights = np.swapaxes(weights, 0, 3) if layout == "nhwc" else weights
    groups = len(weights) // depth_multiplier
    return convolution(src, weights, layout=layout, groups=groups, **rest)


@pytorch
def transposed_convolution(
    src: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    layout: str = "nhwc",
    stride: Sequence[int] | int = 1,
    pad: Sequence[int] = (),
    dilation: Sequence[int] | int = 1,
    output_padding: Sequence[int] | int = 0,
    groups: int = 1,
    precision: str = "full",
    **activation: Any,
) -> Tensor:
    # PyTorch has each group's inputs first.
    weights = layers.channels_first(weights, layout).unflatten(0, (groups, -1))
    weights = weights.transpose(1, 2).flatten(0, 1)
    src = layers.channels_first(src, layout)
    convolve = F.conv_transpose2d if src.ndim == 4 else F.conv_transpose3d
    dst = convolve(src, weights, bias, stride, 0, output_padding, groups, dilation)
    return _finished(layers.padded(dst, [-n for n in pad]), layout, residual, **activation)


def _draw_window(case: Case, rank: int, *, transposed: bool = False) -> tuple[Shape, Shape, Shape]:
    """Returns the spatial sizes of src, the weights and dst."""
    kernel = (3,) * rank if case.flip() else case.integers(rank, 1, 5 if rank == 2 else 3)
    case.maybe(stride=case.integers(rank, 1, 3), pad=case.integers(2 * rank, 0, 3))
    if case.pick(False, False, True):
        case.given(dilation=case.integers(rank, 1, 3))
    stride, dilation = (np.array(case.get(key, (1,) * rank)) for key in ("stride", "dilation"))
    padding = np.reshape(case.get("pad", (0,) * 2 * rank), (2, rank)).sum(axis=0)
    reach = (np.array(kernel) - 1) * dilation + 1
    slack = np.array(case.integers(rank, 0, 14 if rank == 2 else 4))
    if transposed:
        case.maybe(output_padding=tuple(case.integer(0, step - 1) for step in stride))
        src = 1 + padding + slack // 2
        dst = (src - 1) * stride + reach + case.get("output_padding", 0) - padding
    else:
        src = np.maximum(reach - padding, 1) + slack
        dst = (src + padding - reach) // stride + 1
    return tuple(src.tolist()), kernel, tuple(dst.tolist())


def _draw_tensors(case: Case, src: Shape, weights: Shape, dst: Shape, filter_axis: int = 0) -> None:
    dtype = case.pick("f32", "f16", "f32", "bf16", "s8", "u8")
    outputs = weights[filter_axis]
    terms = math.prod(weights) // outputs
    case.storage["weights_constant"] = case.flip()
    if dtype in data.BYTES:
        case.reals("src", src, dtype)
        scales = layers.draw_weight_scales(
            case, "weights", case.pick(*data.BYTES), weights, filter_axis
        )
        scales = scales * case.quantization["src"].scale
        layers.draw_sum_bias(case, outputs, scales)
        spread = (-1,) + (1,) * (len(dst) - 2 if case.get("layout") else 0)
        layers.draw_output_stage(
            case, scales.reshape(spread), terms, case.pick(dtype, dtype, "s32")
        )
        return
    layers.draw_activation(case)
    case.input("src", src, dtype, layers.draw_precision(case, dtype))
    case.input("weights", weights, dtype, gain=terms**-0.5)
    if case.flip():
        case.input("bias", (outputs,), dtype)
    if case.flip():
        case.input("residual", dst, dtype)


def _draw_grouped(case: Case, rank: int, *, transposed: bool = False) -> None:
    order = layers.draw_layout(case, "nchw" if rank == 2 else "ncdhw")
    src, kernel, dst = _draw_window(case, rank, transposed=transposed)
    case.maybe(groups=case.integer(2, 3))
    groups, batch = case.get("groups", 1), case.integer(1, 2)
    inputs, outputs = case.integers(2, 1, case.pick(4, 12, 40 if rank == 2 else 8))
    _draw_tensors(
        case,
        order(batch, groups * inputs, *src),
        order(groups * outputs, inputs, *kernel),
        order(batch, groups * outputs, *dst),
    )


@oracle("conv2d", convolution, Measure.SUM, weight=2)
def draw_conv2d(case: Case) -> None:
    _draw_grouped(case, 2)


@oracle("conv2d", convolution, Measure.SUM)
def draw_conv2d_3x3(case: Case) -> None:
    """Layers that are wide enough for the heuristic to consider a transform."""
    order = layers.draw_layout(case)
    case.given(pad=(1, 1, 1, 1))
    if case.pick(False, False, False, True):
        case.given(fast_methods=True)
        case.unit *= 16  # The option is there to trade accuracy.
    if case.pick(False, False, False, True):
        case.given(sparse_weights=True)
    kinds = data.PLAIN if case.get("fast_methods") else data.HOSTILE
    channels = case.pick(32, 64)
    case.input("src", order(1, channels, *case.integers(2, 8, 12)), "f32", kinds)
    case.input("weights", order(channels, channels, 3, 3), "f32", gain=0.05)
    case.storage["weights_constant"] = True


@oracle("conv3d", convolution, Measure.SUM, weight=2)
def draw_conv3d(case: Case) -> None:
    _draw_grouped(case, 3)


@oracle("transposed_conv2d", transposed_convolution, Measure.SUM, weight=2)
def draw_transposed_conv2d(case: Case) -> None:
    _draw_grouped(case, 2, transposed=True)


@oracle("transposed_conv3d", transposed_convolution, Measure.SUM, weight=2)
def draw_transposed_conv3d(case: Case) -> None:
    _draw_grouped(case, 3, transposed=True)


@oracle("depthwise_conv2d", depthwise_conv2d, Measure.SUM, weight=2)
def draw_depthwise_conv2d(case: Case) -> None:
    order = layers.draw_layout(case)
    src, kernel, dst = _draw_window(case, 2)
    case.maybe(depth_multiplier=case.integer(2, 3))
    batch, channels = case.integer(1, 2), case.integer(1, 20)
    outputs = channels * case.get("depth_multiplier", 1)
    weights, axis = ((outputs, 1, *kernel), 0) if case.get("layout") else ((1, *kernel, outputs), 3)
    _draw_tensors(case, order(batch, channels, *src), weights, order(batch, outputs, *dst), axis)
