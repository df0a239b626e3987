"""Pooling, unpooling and resizing."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from .. import data
from ..case import Case, Measure, oracle
from ..data import BYTES, FLOATS, Array, Shape
from ..peers import Tensor, onnx_runtime, pytorch
from . import layers

_TYPES = ("f32", *FLOATS, *BYTES)


def _draw_pool(case: Case, rank: int, kernel: Shape, kinds: Sequence[str]) -> None:
    """The images are no smaller than `kernel`, which includes any dilation."""
    function, dtype = case.get("function", "max"), case.pick(*_TYPES)
    spatial = (side + case.integer(0, 24 // rank**2) for side in kernel)
    shape = layers.draw_layout(case)(case.integer(1, 2), case.integer(1, 9), *spatial)
    case.reals("src", shape, dtype, kinds)
    case.requantize(dtype, 3 if function == "l2" else 1, or_keep=function in ("max", "average"))


@pytorch
def pool(
    src: Tensor,
    function: str = "max",
    layout: str = "nhwc",
    kernel: Shape | None = None,
    stride: Shape | int = 1,
    dilation: Shape | int = 1,
    pad: Shape = (0,),
    ceil: bool = False,
    count_padding: bool = False,
    with_indices: bool = False,
) -> Any:
    """PyTorch pads both ends alike. Tessera's stride is 1 by default, as ONNX's is."""
    image = layers.channels_first(src, layout).contiguous()
    rank = image.ndim - 2
    window = (kernel or image.shape[2:], stride, pad[:rank])
    if function == "max":
        dst, places = getattr(F, f"max_pool{rank}d")(image, *window, dilation, ceil, True)
        # PyTorch's indices are within one channel of one image.
        numbers = layers.channels_first(torch.arange(src.numel()).view(src.shape), layout)
        indices = numbers.flatten(2).gather(2, places.flatten(2)).view(places.shape)
        outputs = layers.in_layout(dst, layout), layers.in_layout(indices, layout)
        return outputs if with_indices else outputs[0]
    average = getattr(F, f"avg_pool{rank}d")
    if function == "average":
        dst = average(image, *window, ceil, count_padding)
    elif function == "rms":
        dst = average(image.square(), *window, ceil, count_padding).sqrt()
    else:
        dst = (average(image.square(), *window, ceil, True) * math.prod(window[0])).sqrt()
    return layers.in_layout(dst, layout)


@oracle("pool", pool, Measure.SUM, weight=3)
def draw_pool(case: Case) -> None:
    rank, function = case.pick(1, 2, 2, 3), case.pick("max", "max", "average", "l2", "rms")
    kernel = case.integers(rank, 1, case.pick(3, 12 // rank))
    if function != "max":
        case.given(function=function)
    if case.pick(True, True, True, False):
        case.given(kernel=kernel)
        case.maybe(stride=case.integers(rank, 1, 3))
        case.maybe(pad=tuple(case.integer(0, side // 2) for side in kernel) * 2)
        if function != "l2":
            case.maybe(ceil=True)
        if function in ("average", "rms"):
            case.maybe(count_padding=True)
        if function == "max":
            case.maybe(dilation=case.integers(rank, 1, 2))
    if function == "max":
        case.maybe(with_indices=True)
    # Of several NaNs in a window, PyTorch names the last.
    kinds: Sequence[str] = data.FINITE if case.get("with_indices") else data.HOSTILE
    if function in ("l2", "rms"):
        kinds = data.SQUARABLE  # Its squares have f32's range, as the peers' do in f32.
    _draw_pool(case, rank, tuple(np.multiply(kernel, case.get("dilation", 1)).tolist()), kinds)


def uneven_pool(
    src: Array,
    function: str,
    kernel: Shape,
    stride: Shape,
    dilation: Shape,
    pad: Shape,
    layout: str = "nhwc",
    ceil: bool = False,
    count_padding: bool = False,
) -> Array:
    op_type = {"max": "MaxPool", "average": "AveragePool", "l2": "LpPool"}[function]
    window: dict[str, Any] = {"kernel_shape": kernel, "strides": stride, "dilations": dilation}
    image = layers.channels_first(src, layout)
    if count_padding:
        # ONNX Runtime's own count_include_pad takes some axes' padding for others'.
        image = np.pad(image, [(0, 0), (0, 0), *np.reshape(pad, (2, -1)).T])
        pad = (0,) * len(pad)
    dst = onnx_runtime(op_type, image, pads=pad, ceil_mode=int(ceil), **window)
    return layers.in_layout(dst, layout)


@oracle("pool", uneven_pool, Measure.SUM)
def draw_uneven_pool(case: Case) -> None:
    """What PyTorch lacks: padding that differs at the two ends, and any function with dilation."""
    rank = case.pick(1, 2, 3)
    kernel, dilation = case.integers(rank, 2, 3), case.integers(rank, 1, 2)
    case.given(
        function=case.pick("max", "average", "l2"),
        kernel=kernel,
        stride=case.integers(rank, 1, 3),
        dilation=dilation,
        pad=tuple(case.integer(0, side - 1) for side in kernel * 2),
    )
    case.maybe(ceil=True)
    if case.get("function") == "average" and not case.get("ceil"):
        case.maybe(count_padding=True)
    _draw_pool(case, rank, tuple(np.multiply(kernel, dilation).tolist()), data.FINITE)


@pytorch
def max_unpool(src: Tensor, indices: Tensor, shape: Shape, out_of_range: str = "error") -> Tensor:
    """Tessera's indices count through the whole tensor, so PyTorch gets it as one row."""
    size = math.prod(shape)
    if out_of_range == "skip":
        indices = torch.where((indices >= 0) & (indices < size), indices, size)
    rows = src.view(1, 1, -1), indices.view(1, 1, -1).long()
    return torch.ops.aten.max_unpool2d(*rows, [1, size + 1])[..., :size].view(shape)


@oracle("max_unpool", max_unpool, Measure.EXACT)
def draw_max_unpool(case: Case) -> None:
    src = case.shape(3, 4, longest=9)
    case.reals("src", src, case.pick(*_TYPES), data.HOSTILE)
    case.keep_quantization()
    case.given(shape=(*src[:2], *(2 * side + case.integer(0, 1) for side in src[2:])))
    places = case.data_rng.permutation(math.prod(case.get("shape")))[: math.prod(src)]
    case.maybe(out_of_range=case.pick("skip", "strict"))
    if case.get("out_of_range") == "skip":
        places = 2 * places - 9
    case.array("indices", places.reshape(src), case.pick("s64", "s32"))


def _draw_resize(case: Case, sides: Shape, scales: Sequence[float], kinds: Sequence[str]) -> None:
    """Resizes the `sides` of a channels-first image, to a shape or by some of the `scales`."""
    dtype, outer = case.pick(*_TYPES), case.integers(2, 1, 2)
    case.reals("src", (*outer, *sides), dtype, kinds)
    case.requantize(dtype, or_keep=True)
    if case.flip():
        case.given(shape=(*outer, *case.integers(len(sides), 1, 60 // len(sides))))
    else:
        case.given(scales=(1.0, 1.0, *case.rng.choice(scales, len(sides)).tolist()))


@pytorch
def interpolate(
    src: Tensor,
    function: str = "nearest",
    shape: Shape | None = None,
    scales: Sequence[float] | None = None,
    coordinates: str = "half_pixel",
    rounding: str | None = None,
) -> Tensor:
    sizes = {"size": shape[2:]} if shape else {"scale_factor": scales and scales[2:]}
    if function == "nearest":
        return F.interpolate(src, **sizes)
    mode = "bicubic" if function == "cubic" else ("", "bi", "tri")[src.ndim - 3] + "linear"
    return F.interpolate(src, **sizes, mode=mode, align_corners=coordinates == "align_corners")


@oracle("resize", interpolate, Measure.SUM, weight=2)
def draw_interpolate(case: Case) -> None:
    """The forms that PyTorch exports."""
    function = case.pick("nearest", "linear", "cubic")
    if function == "nearest":
        case.given(coordinates="asymmetric", rounding="floor")
    else:
        case.given(function=function)
        case.maybe(coordinates="align_corners")
    rank = 2 if function == "cubic" else case.pick(1, 2, 3)
    scales = (0.2, 0.25, 1 / 3, 0.5, 0.6, 1.5, 1.7, 2, 3)
    _draw_resize(case, case.integers(rank, 5, 60 // rank), scales, data.FINITE)


_COORDINATES = {"half_pixel_ahead": "tf_half_pixel_for_nn", "crop": "tf_crop_and_resize"}
_ROUNDINGS = {"half_down": "round_prefer_floor", "half_up": "round_prefer_ceil"}


def resize(
    src: Array,
    function: str = "nearest",
    shape: Shape | None = None,
    scales: Sequence[float] | None = None,
    coordinates: str = "half_pixel",
    rounding: str = "half_down",
    cubic_a: float = -0.75,
    exclude_outside: bool = False,
    antialias: bool = False,
    roi: Array | None = None,
    crop_axes: Shape = (),
    outside: float = 0,
) -> Array:
    if crop_axes:
        whole = np.repeat([[0.0], [1.0]], src.ndim, axis=1)
        whole[:, crop_axes] = np.reshape(roi, (2, -1))
        roi = whole.ravel()
    return onnx_runtime(
        "Resize",
        src,
        roi,
        np.array(scales) if scales else None,
        np.array(shape) if shape else None,
        mode=function,
        coordinate_transformation_mode=_COORDINATES.get(coordinates, coordinates),
        nearest_mode=_ROUNDINGS.get(rounding, rounding),
        cubic_coeff_a=cubic_a,
        exclude_outside=int(exclude_outside),
        antialias=int(antialias),
        extrapolation_value=float(outside),
    )


@oracle("resize", resize, Measure.SUM, weight=3)
def draw_resize(case: Case) -> None:
    function = case.pick("nearest", "linear", "cubic")
    modes = ("pytorch_half_pixel", "half_pixel_ahead", "half_pixel_symmetric")
    if coordinates := case.pick(None, "align_corners", "asymmetric", *modes):
        case.given(coordinates=coordinates)
    if function == "nearest":
        if rounding := case.pick(None, "half_up", "floor", "ceil"):
            case.given(rounding=rounding)
    else:
        case.given(function=function)
        # The peer has only f32, in which a position among 30 pixels loses five bits.
        case.unit *= 32
        case.maybe(antialias=True)
    if function == "cubic" or case.get("antialias"):
        case.maybe(cubic_a=-0.5, exclude_outside=True)
    # The peer finds positions in f32, and so meets a tie only if f32 holds the scale.
    sides, scales = (case.pick(8, 16, 32), case.pick(4, 8, 16)), (0.25, 0.375, 0.75, 1, 1.5, 2.5, 3)
    _draw_resize(case, sides, scales, ("normal", "offset", "constant", "ties"))


@oracle("resize", resize, Measure.SUM)
def draw_cropping_resize(case: Case) -> None:
    case.given(coordinates="crop")
    case.maybe(function="linear", outside=1.5, crop_axes=(-1, 2))
    case.unit *= 32  # As above.
    dtype, sides = case.pick(*_TYPES), case.integers(2, 4, 16)
    case.reals("src", (2, 2, *sides), dtype)
    case.requantize(dtype, or_keep=True)
    # The peer does not crop an axis that keeps its size.
    case.given(shape=(2, 2, *(side + case.pick(-3, -1, 2, 9) for side in sides)))
    ends = np.array([case.rng.uniform(-0.1, 0.4, 2), case.rng.uniform(0.6, 1.1, 2)])
    ends = ends[::-1] if case.flip() else ends
    if not case.get("crop_axes"):
        ends = np.hstack([[[0, 0], [1, 1]], ends])
    case.array("roi", ends.ravel(), "f32")


@pytorch
def antialiased(src: Tensor, function: str, shape: Shape, **_: Any) -> Tensor:
    return F.interpolate(src, shape[2:], mode=f"bi{function}", antialias=True)


@oracle("resize", antialiased, Measure.SUM)
def draw_antialiased(case: Case) -> None:
    """PyTorch's filters are Pillow's."""
    case.given(function=case.pick("linear", "cubic"), cubic_a=-0.5)
    case.given(antialias=True, exclude_outside=True, shape=(1, 2, *case.integers(2, 2, 30)))
    dtype = case.pick(*_TYPES)
    case.reals("src", (1, 2, *case.integers(2, 5, 120)), dtype, data.FINITE)
    case.requantize(dtype, or_keep=True)
