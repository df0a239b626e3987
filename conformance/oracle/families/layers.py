"""What several families share: layouts, activations, precision and requantization."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from .. import data
from ..case import Case, Measure
from ..data import NUMPY_TYPES, Array, Quantization, Shape
from ..peers import Tensor

_ACTIVATIONS: dict[str, Callable[..., Tensor]] = {
    "identity": torch.clone,
    "relu": F.relu,
    "clamp": torch.clamp,
    "leaky_relu": F.leaky_relu,
    "logistic": torch.sigmoid,
    "tanh": torch.tanh,
    "hard_swish": F.hardswish,
    "swish": F.silu,
    "gelu": F.gelu,
}


def draw_layout(case: Case, first: str = "nchw") -> Callable[..., Shape]:
    """Returns a function that puts a batch, channels and spatial sizes in the layout's order."""
    case.maybe(layout=first)
    if case.get("layout"):
        return lambda *shape: shape
    return lambda batch, channels, *spatial: (batch, *spatial, channels)


def _moved_axis(x: Any, source: int, destination: int) -> Any:
    return (np.moveaxis if isinstance(x, np.ndarray) else torch.movedim)(x, source, destination)


def channels_first(x: Any, layout: str) -> Any:
    return x if layout.startswith("nc") else _moved_axis(x, -1, 1)


def in_layout(x: Any, layout: str) -> Any:
    """The reverse of channels_first."""
    return x if layout.startswith("nc") else _moved_axis(x, 1, -1)


def padded(x: Tensor, pad: Sequence[int], value: float = 0) -> Tensor:
    """`pad` has the amounts before each spatial axis, and then those after."""
    pairs = zip(pad[: len(pad) // 2], pad[len(pad) // 2 :], strict=True)
    return F.pad(x, [amount for pair in reversed(list(pairs)) for amount in pair], value=value)


def draw_activation(case: Case) -> None:
    name, alpha, beta = case.pick(
        *((name, None, None) for name in _ACTIVATIONS),
        ("clamp", -1.5, 0.5),
        ("clamp", 0.0, None),
        ("clamp", None, 0.5),
        ("leaky_relu", -2.0, None),
        ("leaky_relu", 0.0, None),
    )
    attributes = {"activation": name, "activation_alpha": alpha, "activation_beta": beta}
    if name != "identity":
        case.given(**{key: value for key, value in attributes.items() if value is not None})


def activated(
    x: Tensor,
    activation: str = "identity",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
) -> Tensor:
    """What is left out takes PyTorch's default."""
    if activation == "clamp":
        return torch.clamp(
            x, -math.inf if activation_alpha is None else activation_alpha, activation_beta
        )
    numbers = [number for number in (activation_alpha, activation_beta) if number is not None]
    return _ACTIVATIONS[activation](x, *numbers)


def draw_precision(case: Case, dtype: str) -> Sequence[str]:
    """Returns the kinds of data that suit the precision."""
    if dtype != "f32":
        case.unit *= 32  # Matrix units truncate their sums. That is still far below one rounding.
    reduced = {"f32": "tf32", "f16": "f16_accumulate"}.get(dtype)
    if reduced is None or case.pick(True, True, False):
        # Some activations give NaN for an infinity in PyTorch, and its limit in Tessera.
        return data.FINITE if case.get("activation") else data.HOSTILE
    case.given(precision=reduced)
    case.unit = 4 * data.epsilon("f16")
    return data.PLAIN


def draw_wider_dst(case: Case, dtype: str) -> None:
    if dtype in ("f16", "bf16") and case.pick(False, False, True):
        case.storage["dst_dtype"] = "f32"


def draw_weight_scales(case: Case, slot: str, dtype: str, shape: Shape, axis: int) -> Array:
    """Draws 8-bit weights, whose output channels run along `axis`. Returns their scales."""
    case.input(slot, shape, dtype)
    scales = np.array([case.scale(1 / 64) for _ in range(shape[axis] if case.flip() else 1)])
    spread = [1] * len(shape)
    spread[axis] = -1
    case.quantize(slot, dtype, scales.reshape(spread))
    return scales


def draw_sum_bias(case: Case, channels: int, scales: Array) -> None:
    if case.flip():
        case.array("bias", case.data_rng.integers(-20000, 20000, channels), "s32")
        case.quantization["bias"] = Quantization(scales)


def draw_output_stage(case: Case, sum_scales: Array, terms: int, dtype: str) -> None:
    """Makes dst the s32 sums, or requantizes them. `sum_scales` broadcast to dst."""
    if dtype == "s32":
        case.measure = Measure.EXACT
        case.quantization["dst"] = Quantization(sum_scales)
        return
    case.storage["dst_dtype"] = dtype
    info = np.iinfo(NUMPY_TYPES[dtype])
    divisor = 1e5 * math.sqrt(terms) / (info.max - info.min)
    rule = case.pick("float", "fixed_point", "integer_scale")
    if rule == "integer_scale":
        offset, shift = case.integer(-3000, 3000), 24
        multiplier = round(2**shift / divisor)
        case.storage |= {"offset": offset, "multiplier": multiplier, "shift": shift}
        # A shift rounds down, which is to round from half a step lower.
        factor = multiplier / 2**shift
        case.quantization["dst"] = Quantization(sum_scales / factor, offset * factor - 0.5)
    else:
        case.quantize("dst", dtype, float(np.float32(np.mean(sum_scales) * divisor)))
    if rule != "float":
        case.storage["rule"] = rule
    if rule == "fixed_point":
        case.steps = 0.75  # It rounds twice, as gemmlowp does.
    if case.flip():
        low, high = info.min + case.integer(0, 100), info.max - case.integer(0, 100)
        case.storage |= {"min": low, "max": high}
        case.quantization["dst"] = dataclasses.replace(case.quantization["dst"], low=low, high=high)
