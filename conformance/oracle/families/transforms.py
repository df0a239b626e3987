"""Fourier transforms, and Winograd's."""

from collections.abc import Sequence
from typing import Any

import torch

from .. import data
from ..case import Case, Measure, Run, oracle
from ..data import Array
from ..peers import Tensor, pytorch
from . import layers
from .convolution import convolution


@pytorch
def fft2d(
    src: Tensor, axes: Sequence[int] = (-2, -1), inverse: bool = False, real_output: bool = False
) -> Tensor:
    signal = torch.view_as_complex(src) if src.shape[-1] == 2 else src.squeeze(-1)
    dst = (torch.fft.ifftn if inverse else torch.fft.fftn)(signal, dim=axes)
    return torch.view_as_real(dst.resolve_conj())[..., : 1 if real_output else 2]


def fft1d(src: Array, axis: int = -1, **rest: bool) -> Array:
    return fft2d(src, axes=(axis,), **rest)


def _draw_signal(case: Case, rank: int, axes: Sequence[int], lengths: Sequence[int]) -> None:
    shape = list(case.integers(rank, 1, 3))
    for axis in axes:
        shape[axis] = case.pick(*lengths)
    case.maybe(inverse=True, real_output=True)
    kinds = ("normal", "offset", "outlier", "tiny", "ties")
    case.input("src", (*shape, case.pick(2, 1)), case.pick("f32", "f16"), kinds)


@oracle("fft1d", fft1d, Measure.SUM)
def draw_fft1d(case: Case) -> None:
    rank = case.integer(1, 3)
    case.maybe(axis=case.axis(rank))
    _draw_signal(case, rank, [case.get("axis", -1)], (1, 2, 7, 11, 16, 30, 49, 64, 127, 360, 840))


@oracle("fft2d", fft2d, Measure.SUM)
def draw_fft2d(case: Case) -> None:
    rank = case.integer(2, 3)
    case.maybe(axes=case.axes(rank, 2))
    _draw_signal(case, rank, case.get("axes", (-2, -1)), (1, 3, 8, 13, 14, 20))


def _by_transforms(
    run: Run,
    src: Array,
    weights: Array,
    bias: Array | None = None,
    layout: str | None = None,
    tile: Sequence[int] | None = None,
    pad: Sequence[int] | None = None,
    **activation: Any,
) -> Array:
    image, kernel = (layers.channels_first(x, layout or "nhwc").shape[2:] for x in (src, weights))
    size = [image[i] + (pad[i] + pad[i + 2] if pad else 0) - kernel[i] + 1 for i in (0, 1)]
    form: dict[str, Any] = {"layout": layout, "tile": tile}
    filters = run("winograd_filter", src=weights, **form)
    form["kernel"] = None if kernel == (3, 3) else kernel
    tiles = run("winograd_input", src=src, pad=pad, **form)
    products = (tiles.astype(float) @ filters.astype(float).swapaxes(1, 2)).astype(src.dtype)
    return run("winograd_output", src=products, bias=bias, size=size, **form, **activation)


def _directly(tile: Sequence[int] | None = None, **rest: Any) -> Array:
    return convolution(**rest)


@oracle(
    "winograd_input winograd_filter winograd_output", _directly, Measure.SUM, chain=_by_transforms
)
def draw_winograd(case: Case) -> None:
    """The points are Tessera's own choice, so only the three together have a peer."""
    dtype = case.pick("f32", "f32", "f16")
    order = layers.draw_layout(case)
    # Each form is a tile and a kernel. The transforms magnify the roundings between them.
    tile, taps, gain = case.pick((2, 3, 2), (4, 3, 8), *[(4, 5, 32), (2, 7, 32)] * (dtype == "f32"))
    sides = case.pick((True, True), (True, True), (True, False), (False, True))
    kernel = [taps if side else 1 for side in sides]
    if (tile, *sides) != (2, True, True):
        case.given(tile=tuple(tile if side else 1 for side in sides))
    case.unit = gain * data.epsilon(dtype)
    case.maybe(pad=case.integers(4, 0, 2))
    layers.draw_activation(case)
    inputs, outputs = case.integers(2, 1, 9)
    case.input("src", order(case.integer(1, 2), inputs, *case.integers(2, 7, 13)), dtype)
    case.input("weights", order(outputs, inputs, *kernel), dtype, gain=0.2)
    if case.flip():
        case.input("bias", (outputs,), dtype)
