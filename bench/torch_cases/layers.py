"""PyTorch's calls for products, convolutions, attention and recurrent layers."""

import torch
from torch.nn import functional

from torch_cases.case import Calls, Case, Launch


def _product(case: Case) -> Launch:
    a, b = (
        case.tensor(slot).mT if case.flag(f"transpose_{slot}") else case.tensor(slot)
        for slot in "ab"
    )
    if case.operator == "quantized_gemm":
        return lambda: torch._int_mm(a, b)
    if not a.is_floating_point():
        raise ValueError("PyTorch does not requantize products")
    bias, c = case.tensor("bias"), case.tensor("c")
    case.text("beta")
    return case.with_epilogue(lambda: a @ b if bias is None else torch.addmm(bias, a, b), c)


def _fully_connected(case: Case) -> Launch:
    src, weights, bias = map(case.tensor, ("src", "weights", "bias"))
    case.text("layout")
    return case.with_epilogue(lambda: functional.linear(src.flatten(1), weights, bias))


def _convolution(case: Case) -> Launch:
    src, weights, bias = case.images(), case.tensor("weights"), case.tensor("bias")
    residual = case.images("residual") if "residual" in case else None
    axes, depthwise = src.dim() - 2, case.operator == "depthwise_conv2d"
    stride, dilation = ((case.integers(key, "1") * axes)[:axes] for key in ("stride", "dilation"))
    pad = (case.integers("pad", "0") * 2 * axes)[: 2 * axes]
    if pad[:axes] != pad[axes:]:
        raise ValueError("PyTorch pads both ends of an axis alike")
    groups = src.shape[1] if depthwise else int(case.text("groups", "1"))
    if case.channels_last():
        weights = weights.swapaxes(0, 3) if depthwise else weights
        weights = weights.contiguous().movedim(-1, 1)
    options = {"stride": stride, "padding": pad[:axes], "dilation": dilation, "groups": groups}
    name = f"conv{axes}d"
    if case.operator.startswith("transposed"):
        name = f"conv_transpose{axes}d"
        options["output_padding"] = (case.integers("output_padding", "0") * axes)[:axes]
        # PyTorch has each group's inputs first.
        weights = weights.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1).contiguous()
        if case.channels_last():
            weights = weights.movedim(1, -1).contiguous().movedim(-1, 1)
    convolve = getattr(functional, name)
    return case.with_epilogue(lambda: convolve(src, weights, bias, **options), residual)


def _attention(case: Case) -> Launch:
    query, key, value, mask = map(case.tensor, ("query", "key", "value", "mask"))
    options = {
        "is_causal": case.flag("causal"),
        "scale": float(case.text("scale", "0")) or None,
        "enable_gqa": key.shape[1] != query.shape[1],
    }
    return lambda: functional.scaled_dot_product_attention(query, key, value, mask, **options)


def _recurrent(case: Case) -> Launch:
    if case.operator == "gru" and not case.flag("linear_before_reset"):
        raise ValueError("PyTorch's GRU is that of linear_before_reset=1")
    src, units = case.tensor("src"), case.integers("recurrence")[1]
    for key in ("weights", "weights_constant", "recurrence_constant"):
        case.text(key)  # The module makes its own weights.
    module = getattr(torch.nn, case.operator.upper())
    layer = module(
        src.shape[2], units, bias=bool(case.text("bias")), device=case.device, dtype=src.dtype
    )
    layer.requires_grad_(False).eval()
    return lambda: layer(src)[0]


CALLS: Calls = {
    "gemm": _product,
    "matmul": _product,
    "quantized_gemm": _product,
    "fully_connected": _fully_connected,
    "conv2d": _convolution,
    "conv3d": _convolution,
    "depthwise_conv2d": _convolution,
    "transposed_conv2d": _convolution,
    "transposed_conv3d": _convolution,
    "attention": _attention,
    "rnn": _recurrent,
    "gru": _recurrent,
    "lstm": _recurrent,
}
