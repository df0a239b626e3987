"""The PyTorch call that does the work of a case line.

A line with a word that its call does not read is refused, so that no other problem is timed.
"""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from case_words import Words
from torch.nn import functional

Launch = Callable[[], object]

_DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "s8": torch.int8,
    "u8": torch.uint8,
    "s16": torch.int16,
    "s32": torch.int32,
    "s64": torch.int64,
    "bool": torch.bool,
}

# Functions that PyTorch spells differently. It has the others under their own names, or not at all.
_SPELLINGS = {
    "identity": "clone",
    "logistic": "sigmoid",
    "swish": "silu",
    "equal": "eq",
    "min": "minimum",
    "max": "maximum",
}
_REDUCTIONS = {"sum": torch.sum, "mean": torch.mean, "min": torch.amin, "max": torch.amax}


def random_tensor(shape: list[int], dtype: str, device: str = "cuda") -> Any:
    tensor = torch.empty(shape, dtype=_DTYPES[dtype], device=device)
    if tensor.is_floating_point():
        return tensor.uniform_(-1, 1)
    return tensor.random_(-128, 128) if dtype == "s8" else tensor.random_()


class _Case(Words):
    def __init__(self, line: str, device: str) -> None:
        super().__init__(line)
        self.dtype, self.device = self.text("dtype"), device

    def tensor(self, slot: str, implied_dtype: str = "") -> Any:
        """None if the slot is empty."""
        if slot not in self:
            return None
        dtype = self.text(f"{slot}_dtype", implied_dtype or self.dtype)
        return random_tensor(self.integers(slot), dtype, self.device)

    def function(self, default: str) -> Any:
        name = self.text("function", default)
        name = _SPELLINGS.get(name, name)
        return getattr(torch, name, None) or getattr(functional, name)

    def axis(self, default: int) -> int:
        return int(self.text("axis", str(default)))


def _unary(case: _Case) -> Launch:
    src, function = case.tensor("src"), case.function("identity")
    return lambda: function(src)


def _binary(case: _Case) -> Launch:
    a, b = case.tensor("a"), case.tensor("b")
    function = case.function("add" if case.operator == "binary" else "equal")
    return lambda: function(a, b)


def _where(case: _Case) -> Launch:
    a, b, condition = case.tensor("a"), case.tensor("b"), case.tensor("condition", "bool")
    return lambda: torch.where(condition, a, b)


def _cast(case: _Case) -> Launch:
    src, dtype = case.tensor("src"), _DTYPES[case.text("dst_dtype", case.dtype)]
    return lambda: src.to(dtype, copy=True)


def _quantizer(case: _Case, slot: str) -> Launch:
    reals = random_tensor(case.integers("src"), "f32", case.device)
    scale, zero = float(case.text(f"{slot}_scale", "1")), int(case.text(f"{slot}_zero_point", "0"))
    dtype = {"s8": torch.qint8, "u8": torch.quint8}[case.dtype]
    return lambda: torch.quantize_per_tensor(reals, scale, zero, dtype)


def _dequantize(case: _Case) -> Launch:
    src = _quantizer(case, "src")()
    return lambda: torch.dequantize(src)


def _concat(case: _Case) -> Launch:
    slots = itertools.takewhile(case.__contains__, (f"src{i}" for i in itertools.count()))
    parts, axis = [case.tensor(slot) for slot in slots], case.axis(0)
    return lambda: torch.cat(parts, axis)


def _permute(case: _Case) -> Launch:
    src = case.tensor("src")
    view = src.permute(case.integers("axes") or list(reversed(range(src.dim()))))
    return lambda: view.clone(memory_format=torch.contiguous_format)


def _reduce(case: _Case) -> Launch:
    src, function = case.tensor("src"), _REDUCTIONS[case.text("function", "sum")]
    axes, keep = case.integers("axes") or list(range(src.dim())), case.flag("keep_axes")
    return lambda: function(src, axes, keep)


def _arg_reduce(case: _Case) -> Launch:
    src, axis, keep = case.tensor("src"), case.axis(-1), case.flag("keep_axes")
    function = torch.argmin if case.flag("least") else torch.argmax
    return lambda: function(src, axis, keep)


def _top_k(case: _Case) -> Launch:
    src, axis, k = case.tensor("src"), case.axis(-1), int(case.text("k", "1"))
    largest = not case.flag("least")
    if k == src.shape[axis]:
        return lambda: torch.sort(src, dim=axis, descending=largest, stable=True)
    return lambda: torch.topk(src, k, axis, largest)


def _scatter_add(case: _Case) -> Launch:
    """PyTorch adds with atomics, so its sums differ from run to run."""
    src, updates, shape = case.tensor("src"), case.tensor("updates"), case.integers("indices")
    by_rows = case.operator == "scatter_nd"
    if case.text("update") != "add" or (by_rows and shape[1:] != [1]):
        raise ValueError("only sums along one axis are listed")
    axis = 0 if by_rows else case.axis(0)
    indices = torch.randint(src.shape[axis], shape[:1] if by_rows else shape, device=case.device)
    function = src.index_add if by_rows else src.scatter_add
    return lambda: function(axis, indices, updates)


def _softmax(case: _Case) -> Launch:
    src, axis = case.tensor("src"), case.axis(-1)
    function = torch.log_softmax if case.flag("log") else torch.softmax
    return lambda: function(src, axis)


def _row_norm(case: _Case) -> Launch:
    src, scale, bias = case.tensor("src"), case.tensor("scale"), case.tensor("bias")
    row, epsilon = [src.shape[-1]], float(case.text("epsilon", "1e-5"))
    if case.operator == "rms_norm":
        return lambda: functional.rms_norm(src, row, scale, epsilon)
    return lambda: functional.layer_norm(src, row, scale, bias, epsilon)


def _channels_last(case: _Case) -> bool:
    return case.text("layout", "nhwc").endswith("c")


def _images(case: _Case) -> Any:
    """With channels last, this is PyTorch's channels-last format."""
    src = case.tensor("src")
    return src.movedim(-1, 1) if _channels_last(case) else src


def _pool(case: _Case) -> Launch:
    src = _images(case)
    spatial = src.dim() - 2
    name = {"max": "max", "average": "avg"}[case.text("function", "max")] + f"_pool{spatial}d"
    if "kernel" not in case:
        whole = getattr(functional, f"adaptive_{name}")
        return lambda: whole(src, 1)

    pad = case.integers("pad", "0")
    if len(pad) > 1 and pad[:spatial] != pad[spatial:]:
        raise ValueError("PyTorch pads both sides alike")
    lists = case.integers("kernel"), case.integers("stride", "1"), pad[:spatial]
    window = [numbers * (spatial // len(numbers)) for numbers in lists]
    options = {"ceil_mode": case.flag("ceil")}
    if name.startswith("avg"):
        options["count_include_pad"] = case.flag("count_padding")
    pool = getattr(functional, name)
    return lambda: pool(src, *window, **options)


def _grid_sample(case: _Case) -> Launch:
    src, grid, function = _images(case), case.tensor("grid"), case.text("function", "linear")
    mode = function if function == "nearest" else f"bi{function}"
    padding, corners = case.text("padding", "zeros"), case.flag("align_corners")
    return lambda: functional.grid_sample(src, grid, mode, padding, corners)


def _col2im(case: _Case) -> Launch:
    src, shape, pad = case.tensor("src"), case.integers("shape"), case.integers("pad", "0")
    if len(shape) != 2 or len(set(pad)) > 1:
        raise ValueError("only two axes, with one padding, are listed")
    kernel, dilation, stride = (
        (case.integers(key, "1") * 2)[:2] for key in ("kernel", "dilation", "stride")
    )
    return lambda: functional.fold(src, shape, kernel, dilation, pad[0], stride)


def _resize(case: _Case) -> Launch:
    src, shape = case.tensor("src"), case.integers("shape")
    function, antialias = case.text("function", "nearest"), case.flag("antialias")
    if len(shape) != 4:
        raise ValueError("only images are listed")
    if antialias and not case.flag("exclude_outside"):
        raise ValueError("PyTorch antialiases with exclude_outside")
    if antialias and function == "cubic" and case.text("cubic_a") != "-0.5":
        raise ValueError("PyTorch antialiases with cubic_a=-0.5")
    mode = "nearest-exact" if function == "nearest" else f"bi{function}"
    planar = shape[1] == src.shape[1] and shape[3] != src.shape[3]
    src, size = (src, shape[2:]) if planar else (src.movedim(-1, 1), shape[1:3])
    return lambda: functional.interpolate(src, size, mode=mode, antialias=antialias)


def _convolution(case: _Case) -> Launch:
    src, weights, bias = _images(case), case.tensor("weights"), case.tensor("bias")
    case.flag("weights_constant")
    axes, depthwise = src.dim() - 2, case.operator == "depthwise_conv2d"
    stride, dilation = ((case.integers(key, "1") * axes)[:axes] for key in ("stride", "dilation"))
    pad = (case.integers("pad", "0") * 2 * axes)[: 2 * axes]
    if pad[:axes] != pad[axes:]:
        raise ValueError("PyTorch pads both ends of an axis alike")
    groups = src.shape[1] if depthwise else int(case.text("groups", "1"))
    if _channels_last(case):
        weights = weights.swapaxes(0, 3) if depthwise else weights
        weights = weights.contiguous().movedim(-1, 1)
    options = {"stride": stride, "padding": pad[:axes], "dilation": dilation, "groups": groups}
    name = f"conv{axes}d"
    if case.operator.startswith("transposed"):
        name = f"conv_transpose{axes}d"
        options["output_padding"] = (case.integers("output_padding", "0") * axes)[:axes]
        # PyTorch has each group's inputs first.
        weights = weights.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1).contiguous()
        if _channels_last(case):
            weights = weights.movedim(1, -1).contiguous().movedim(-1, 1)
    convolve = getattr(functional, name)
    return lambda: convolve(src, weights, bias, **options)


def _attention(case: _Case) -> Launch:
    query, key, value, mask = map(case.tensor, ("query", "key", "value", "mask"))
    options = {
        "is_causal": case.flag("causal"),
        "scale": float(case.text("scale", "0")) or None,
        "enable_gqa": key.shape[1] != query.shape[1],
    }
    return lambda: functional.scaled_dot_product_attention(query, key, value, mask, **options)


def _fft(case: _Case) -> Launch:
    src = case.tensor("src")
    signal = torch.view_as_complex(src) if src.shape[-1] == 2 else src.squeeze(-1)
    axes = [case.axis(-1)] if case.operator == "fft1d" else case.integers("axes", "-2,-1")
    function = torch.fft.ifftn if case.flag("inverse") else torch.fft.fftn
    return lambda: function(signal, dim=axes)


def _recurrent(case: _Case) -> Launch:
    if case.operator == "gru" and not case.flag("linear_before_reset"):
        raise ValueError("PyTorch's GRU is that of linear_before_reset=1")
    src, units = case.tensor("src"), case.integers("recurrence")[1]
    case.text("weights")  # Their shape follows from the others.
    module = getattr(torch.nn, case.operator.upper())
    layer = module(
        src.shape[2], units, bias=bool(case.text("bias")), device=case.device, dtype=src.dtype
    )
    layer.requires_grad_(False).eval()
    return lambda: layer(src)[0]


def _random(case: _Case) -> Launch:
    case.text("key"), case.text("counter")
    function = torch.randn if case.text("distribution") == "normal" else torch.rand
    shape, dtype = case.integers("shape"), _DTYPES[case.text("dst_dtype", case.dtype)]
    return lambda: function(shape, dtype=dtype, device=case.device)


_CALLS: dict[str, Callable[[_Case], Launch]] = {
    "unary": _unary,
    "binary": _binary,
    "compare": _binary,
    "where": _where,
    "cast": _cast,
    "quantize": lambda case: _quantizer(case, "dst"),
    "dequantize": _dequantize,
    "concat": _concat,
    "permute": _permute,
    "reduce": _reduce,
    "arg_reduce": _arg_reduce,
    "top_k": _top_k,
    "scatter_nd": _scatter_add,
    "scatter_elements": _scatter_add,
    "softmax": _softmax,
    "layer_norm": _row_norm,
    "rms_norm": _row_norm,
    "conv2d": _convolution,
    "conv3d": _convolution,
    "depthwise_conv2d": _convolution,
    "transposed_conv2d": _convolution,
    "transposed_conv3d": _convolution,
    "pool": _pool,
    "resize": _resize,
    "grid_sample": _grid_sample,
    "col2im": _col2im,
    "attention": _attention,
    "fft1d": _fft,
    "fft2d": _fft,
    "rnn": _recurrent,
    "gru": _recurrent,
    "lstm": _recurrent,
    "random": _random,
}


def prepare(line: str, device: str = "cuda") -> Launch:
    """Makes random inputs. Raises, with the reason, if there is no such call."""
    case = _Case(line, device)
    if case.operator not in _CALLS:
        raise ValueError(f"no PyTorch call is listed for {case.operator}")
    try:
        launch = _CALLS[case.operator](case)
    except KeyError as error:
        raise ValueError(f"no PyTorch call is listed for {error}") from error
    if unread := case.unread():
        raise ValueError(f"PyTorch's call has nothing like {' '.join(unread)}")
    return launch
