"""Softmax and the norms."""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch.nn.utils.fusion import fuse_conv_bn_weights

from .. import data
from ..case import Case, Measure, oracle
from ..data import BYTES, FLOATS, Quantization, Shape
from ..peers import Tensor, pytorch
from . import layers

_EPSILON = 2.0**-7


@pytorch
def softmax(src: Tensor, axis: int = -1, beta: float = 1, log: bool = False) -> Tensor:
    return (torch.log_softmax if log else torch.softmax)(beta * src, axis)


@oracle("softmax", softmax, Measure.SUM, weight=2)
def draw_softmax(case: Case) -> None:
    shape, dtype = case.shape(longest=case.pick(70, 3000)), case.pick("f32", *FLOATS, *BYTES)
    case.reals("src", shape, dtype, data.HOSTILE)
    case.maybe(axis=case.axis(len(shape)), beta=case.pick(0.25, 2.0), log=True)
    layers.draw_wider_dst(case, dtype)
    if dtype in BYTES and case.flip():
        case.quantize("dst", dtype, case.scale(0.1 if case.get("log") else 0.002))
    elif dtype in BYTES:
        # As in Compute Library and LiteRT.
        scale, steps = (1 / 16, 255) if case.get("log") else (1 / 256, 0)
        case.quantization["dst"] = Quantization(scale, steps - 128 * (dtype == "s8"))


def _draw_sets(case: Case, dtype: str, *parameters: str) -> None:
    shape = case.shape(longest=case.pick(70, 3000))
    # The peers differ on the mean of a set that holds an infinity.
    case.reals("src", shape, dtype, data.FINITE if case.get("with_statistics") else data.HOSTILE)
    case.requantize_or_widen(dtype)
    layers.draw_wider_dst(case, dtype)
    case.maybe(axes=case.axes(len(shape)), epsilon=_EPSILON)
    for slot in parameters:
        if case.flip():
            case.input(slot, case.broadcasting(shape), dtype if dtype in FLOATS else "f32")


def _innermost(axes: Shape) -> Shape:
    return tuple(range(-len(axes), 0))


@pytorch
def layer_norm(
    src: Tensor,
    scale: Any = 1,
    bias: Any = 0,
    axes: Shape = (-1,),
    epsilon: float = 1e-5,
    with_statistics: bool = False,
) -> Any:
    sets = src.movedim(axes, _innermost(axes))
    outputs = torch.native_layer_norm(sets, sets.shape[-len(axes) :], None, None, epsilon)
    dst, *statistics = (x.movedim(_innermost(axes), axes) for x in outputs)
    dst = dst * scale + bias
    return (dst, *statistics) if with_statistics else dst


@oracle("layer_norm", layer_norm, Measure.SUM, weight=2)
def draw_layer_norm(case: Case) -> None:
    case.maybe(with_statistics=True)
    _draw_sets(case, case.pick("f32", *FLOATS, *BYTES), "scale", "bias")


@pytorch
def rms_norm(src: Tensor, scale: Any = 1, axes: Shape = (-1,), epsilon: float = 1e-5) -> Tensor:
    sets = src.movedim(axes, _innermost(axes))
    dst = F.rms_norm(sets, sets.shape[-len(axes) :], eps=epsilon)
    return dst.movedim(_innermost(axes), axes) * scale


@oracle("rms_norm", rms_norm, Measure.RELATIVE)
def draw_rms_norm(case: Case) -> None:
    _draw_sets(case, case.pick(*FLOATS), "scale")


@pytorch
def l2_norm(src: Tensor, axes: Shape = (-1,), epsilon: float = 1e-12) -> Tensor:
    # Tessera's epsilon limits the sum of squares, as TensorFlow's does, and PyTorch's its root.
    return F.normalize(src, dim=axes, eps=math.sqrt(epsilon))


@oracle("l2_norm", l2_norm, Measure.RELATIVE)
def draw_l2_norm(case: Case) -> None:
    _draw_sets(case, case.pick(*FLOATS))


def _draw_image(case: Case, dtype: str, channels: int) -> None:
    order = layers.draw_layout(case)
    spatial = case.integers(case.integer(1, 3), 2, 9)
    kinds = data.FINITE if case.get("activation") else data.HOSTILE
    case.reals("src", order(case.integer(1, 3), channels, *spatial), dtype, kinds)


def _draw_vectors(case: Case, channels: int, dtype: str, *optional: str) -> None:
    for slot in optional:
        if case.flip():
            case.input(slot, (channels,), dtype)


def _draw_moments(case: Case, channels: int, dtype: str, spread: str = "variance") -> None:
    case.input("mean", (channels,), dtype)
    case.array(spread, 10 ** case.data_rng.uniform(-4, 2, channels), dtype)


@pytorch
def instance_norm(
    src: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    layout: str = "nhwc",
    groups: int | None = None,
    epsilon: float = 1e-5,
) -> Tensor:
    # PyTorch's channels-last form takes a variance from the sum of squares.
    src = layers.channels_first(src, layout).contiguous()
    scale = torch.ones(src.shape[1], dtype=src.dtype) if scale is None else scale
    return layers.in_layout(F.group_norm(src, groups or src.shape[1], scale, bias, epsilon), layout)


@oracle("instance_norm", instance_norm, Measure.SUM)
def draw_instance_norm(case: Case) -> None:
    dtype = case.pick(*FLOATS)
    case.maybe(groups=case.integer(1, 3), epsilon=_EPSILON)
    channels = case.get("groups", 1) * case.integer(1, 6)
    _draw_image(case, dtype, channels)
    _draw_vectors(case, channels, dtype, "scale", "bias")


@pytorch
def batch_norm(
    src: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    layout: str = "nhwc",
    epsilon: float = 1e-5,
    **activation: Any,
) -> Tensor:
    dst = F.batch_norm(layers.channels_first(src, layout), mean, variance, scale, bias, eps=epsilon)
    return layers.activated(layers.in_layout(dst, layout), **activation)


@oracle("batch_norm", batch_norm, Measure.SUM)
def draw_batch_norm(case: Case) -> None:
    dtype, channels = case.pick(*FLOATS), case.integer(1, 20)
    case.maybe(epsilon=_EPSILON)
    layers.draw_activation(case)
    _draw_image(case, dtype, channels)
    _draw_moments(case, channels, dtype)
    _draw_vectors(case, channels, dtype, "scale", "bias")


@pytorch
def fold_batch_norm(
    src: Tensor,
    mean: Tensor,
    variance: Tensor,
    layer_bias: Tensor | None = None,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    axis: int = 0,
    epsilon: float = 1e-5,
) -> tuple[Tensor, Tensor]:
    weights, folded_bias = fuse_conv_bn_weights(
        src.movedim(axis, 0), layer_bias, mean, variance, epsilon, scale, bias
    )
    return weights.detach().movedim(0, axis), folded_bias.detach()


@oracle("fold_batch_norm", fold_batch_norm, Measure.SUM)
def draw_fold_batch_norm(case: Case) -> None:
    dtype, shape = case.pick(*FLOATS), case.shape(2, 4)
    case.input("src", shape, dtype, data.FINITE)
    case.maybe(axis=case.axis(len(shape)), epsilon=_EPSILON)
    channels = shape[case.get("axis", 0)]
    _draw_moments(case, channels, dtype)
    _draw_vectors(case, channels, dtype, "layer_bias", "scale", "bias")


def channel_norm(
    src: data.Array, mean: data.Array, deviation: data.Array, layout: str = "nhwc"
) -> Any:
    return batch_norm(src, mean, np.square(deviation), layout=layout, epsilon=1e-30)


@oracle("channel_norm", channel_norm, Measure.SUM)
def draw_channel_norm(case: Case) -> None:
    dtype, channels = case.pick(*FLOATS, *BYTES), case.integer(1, 5)
    _draw_image(case, dtype, channels)
    _draw_moments(case, channels, dtype if dtype in FLOATS else "f32", "deviation")
    case.requantize_or_widen(dtype)


@pytorch
def local_response_norm(
    src: Tensor,
    layout: str = "nhwc",
    region: str = "channels",
    size: int = 5,
    alpha: float = 1e-4,
    beta: float = 0.75,
    offset: float = 1,
) -> Tensor:
    src = layers.channels_first(src, layout)
    if region == "square":
        squares = layers.padded(src.square(), [(size - 1) // 2] * 2 + [size // 2] * 2)
        dst = src / (offset + alpha * F.avg_pool2d(squares, size, stride=1)) ** beta
    else:
        # An even window leans forwards, as in ONNX. PyTorch's leans back.
        axis = 1 if region == "channels" else -1
        dst = F.local_response_norm(src.movedim(axis, 1).flip(1), size, alpha, beta, offset)
        dst = dst.flip(1).movedim(1, axis)
    return layers.in_layout(dst, layout)


@oracle("local_response_norm", local_response_norm, Measure.RELATIVE)
def draw_local_response_norm(case: Case) -> None:
    shape = layers.draw_layout(case)(*case.integers(2, 1, 9), *case.integers(2, 2, 9))
    # Its squares have f32's range, as the peers' do in f32.
    case.input("src", shape, case.pick(*FLOATS), data.SQUARABLE)
    if region := case.pick(None, "row", "square"):
        case.given(region=region)
    case.maybe(size=case.integer(1, 7), alpha=0.5, beta=case.pick(0.5, 1.25), offset=2.0)
