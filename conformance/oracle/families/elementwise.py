"""Functions of each element, conversions, and expressions of them."""

import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from .. import data
from ..case import Case, Measure, oracle
from ..data import FLOATS, INTEGERS, NUMPY_TYPES, Array, Shape
from ..peers import Tensor, onnx_runtime, pytorch

_ANY_FLOATS = (*data.HOSTILE, "wide", "wide", "decades", "decades")
_NUMBERS = (*FLOATS, *INTEGERS)
_QUANTIZED = ("s8", "u8", "s16")


def _selu(x: Tensor, alpha: float = 1.6732632423543772, beta: float = 1.0507009873554805) -> Tensor:
    return beta * F.elu(x, alpha)


_NAMED_AS_IN_PYTORCH = (
    "abs square relu floor ceil round reciprocal sqrt rsqrt exp log erf "
    "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
)
# Where PyTorch has no default, or has no such parameter, the default is ONNX's.
_UNARY: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(torch, name) for name in _NAMED_AS_IN_PYTORCH.split()},
    "identity": torch.clone,
    "negate": torch.neg,
    "sign": lambda x: torch.from_numpy(np.asarray(np.sign(x.numpy()))),  # PyTorch's loses a NaN.
    "logistic": torch.sigmoid,
    "swish": F.silu,
    "mish": F.mish,
    "softsign": F.softsign,
    "soft_relu": lambda x: F.softplus(x, threshold=40),
    "elu": F.elu,
    "celu": F.celu,
    "selu": _selu,
    "leaky_relu": lambda x, alpha=0.01: F.leaky_relu(x, alpha),
    "thresholded_relu": lambda x, alpha=1.0: F.threshold(x, alpha, 0),
    "clamp": lambda x, alpha=-np.inf, beta=np.inf: torch.clamp(x, alpha, beta),
    "hard_swish": F.hardswish,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "linear": lambda x, alpha=1.0, beta=0.0: alpha * x + beta,
    "hard_sigmoid": lambda x, alpha=0.2, beta=0.5: torch.clamp(alpha * x + beta, 0, 1),
    "shrink": lambda x, alpha=0.5, beta=0.0: (
        F.hardshrink(x, alpha) - beta * F.hardshrink(x, alpha).sign()
    ),
}
_WITH_BETA = ("linear", "hard_sigmoid", "clamp", "selu", "shrink")
_WITH_ALPHA = (*_WITH_BETA, "leaky_relu", "elu", "celu", "thresholded_relu")
# Each of these ends in a sum whose terms may cancel.
_CANCELLING = ("linear", "hard_sigmoid", "hard_swish", "gelu", "gelu_tanh")
# PyTorch computes these as infinity times zero, or over infinity, where they have a limit.
_NAN_AT_INFINITY = ("swish", "mish", "softsign", "hard_swish", "gelu", "gelu_tanh")


@pytorch
def unary(
    src: Tensor, function: str = "identity", quantized: bool = False, **numbers: float
) -> Tensor:
    return _UNARY[function](src, **numbers)


def _draw_function(case: Case) -> str:
    function = case.pick(*_UNARY)
    if function != "identity":
        case.given(function=function)
    if function in _WITH_ALPHA:
        case.maybe(alpha=case.pick(0.375, 1.5))
    if function in _WITH_BETA:
        case.maybe(beta=case.pick(1.75, 2.0))
    if function in _CANCELLING:
        case.measure = Measure.SUM
    return function


@oracle("unary", unary, Measure.RELATIVE, weight=12)
def draw_unary(case: Case) -> None:
    function = _draw_function(case)
    kinds = [k for k in _ANY_FLOATS if k != "specials" or function not in _NAN_AT_INFINITY]
    if function.startswith("gelu"):
        # Even in f64 the peer cancels far down the tail, which would show among tiny numbers.
        kinds = [*data.FINITE, "decades"]
    case.input("src", (case.integer(200, 400),), case.pick("f32", *FLOATS), kinds)
    if function == "identity":
        case.storage["dst_dtype"] = case.pick(*FLOATS)


def gelu(src: Array, function: str) -> Array:
    """In f32, ONNX Runtime's is the more accurate."""
    return unary(src, function) if src.dtype == np.float64 else onnx_runtime("Gelu", src)


@oracle("unary", gelu, Measure.RELATIVE, weight=0.125)
def draw_gelu(case: Case) -> None:
    """Where a polynomial for the tail of the distribution errs most."""
    case.given(function="gelu")
    case.array("src", case.data_rng.uniform(-2.1, -1, 4000), "f32")


@oracle("unary", unary, Measure.RELATIVE, weight=2)
def draw_quantized_unary(case: Case) -> None:
    _draw_function(case)
    dtype = case.pick(*_QUANTIZED)
    case.given(quantized=True)
    case.reals("src", case.shape(), dtype)
    case.requantize(dtype)


def _fitted(exact: Array, dtype: Any, saturate: bool) -> Array:
    """Python's integers, wrapped or saturated to a type."""
    info = np.iinfo(dtype)
    exact = np.asarray(exact, object)
    if saturate:
        return np.asarray(np.clip(exact, info.min, info.max), dtype)
    return np.asarray((exact - info.min) % 2**info.bits + info.min, dtype)


_INTEGER_UNARY = {
    "abs": np.abs,
    "negate": np.negative,
    "sign": np.sign,
    "square": np.square,
    "relu": lambda x: np.maximum(x, 0),
    "not": np.invert,
}


def integer_unary(src: Array, function: str, saturate: bool = False) -> Array:
    if saturate:
        return _fitted(_INTEGER_UNARY[function](src.astype(object)), src.dtype, saturate)
    return _INTEGER_UNARY[function](src)


@oracle("unary", integer_unary, Measure.EXACT, weight=2)
def draw_integer_unary(case: Case) -> None:
    dtype = case.pick(*INTEGERS, "bool")
    case.given(function="not" if dtype == "bool" else case.pick(*_INTEGER_UNARY))
    if case.get("function") in ("abs", "negate", "square") and dtype != "s64":
        case.maybe(saturate=True)
    case.input("src", case.shape(), dtype)


_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "squared_difference": lambda a, b: np.square(a - b),
    "prelu": lambda a, b: np.where(a < 0, a * b, a),
    "fmod": np.fmod,
    "power": np.power,
}
_INTEGER_BINARY = _BINARY | {
    "divide": lambda a, b: np.sign(a) * np.sign(b) * (np.abs(a) // np.abs(b)),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "modulo": np.mod,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
}
_SATURATING = ("add", "subtract", "multiply", "divide", "squared_difference", "prelu")


def _operand_shapes(case: Case) -> tuple[Shape, Shape]:
    shape = case.shape(0, 4, may_be_empty=True)
    part = case.broadcasting(shape)
    return (shape, part) if case.flip() else (part, shape)


def binary(a: Array, b: Array, function: str = "add", quantized: bool = False) -> Array:
    return _BINARY[function](a, b)


@oracle("binary", binary, Measure.RELATIVE, weight=3)
def draw_binary(case: Case) -> None:
    dtype = case.pick(*FLOATS, "f32", "quantized")
    if (function := case.pick(*_BINARY)) != "add":
        case.given(function=function)
    if dtype == "quantized":
        case.given(quantized=True)
        if case.flip():
            case.storage["dst_dtype"] = case.pick(*_QUANTIZED)
            case.quantize("dst", case.storage["dst_dtype"], case.scale(1 / 16))
    for slot, shape in zip("ab", _operand_shapes(case), strict=True):
        case.reals(slot, shape, dtype if dtype in FLOATS else case.pick(*_QUANTIZED), _ANY_FLOATS)


@oracle("binary", binary, Measure.RELATIVE, weight=0.5)
def draw_integer_power(case: Case) -> None:
    case.given(function="power")
    case.input("a", (200,), case.pick(*FLOATS), _ANY_FLOATS)
    case.input("b", (200,), case.pick("s8", "u8", "s32", "s64"))


def integer_binary(a: Array, b: Array, function: str, saturate: bool = False) -> Array:
    if function not in _SATURATING:
        return _INTEGER_BINARY[function](a, b)
    exact = _INTEGER_BINARY[function](*(np.array(x, object, ndmin=1) for x in (a, b)))
    return _fitted(exact, a.dtype, saturate).reshape(np.broadcast_shapes(a.shape, b.shape))


@oracle("binary", integer_binary, Measure.EXACT, weight=6)
def draw_integer_binary(case: Case) -> None:
    dtype = case.pick(*INTEGERS, "bool")
    function = case.pick(*(("and", "or", "xor") if dtype == "bool" else _INTEGER_BINARY))
    case.given(function=function)
    if function in _SATURATING and dtype != "s64":
        case.maybe(saturate=True)
    for slot, shape in zip("ab", _operand_shapes(case), strict=True):
        case.input(slot, shape, dtype)
    b = case.inputs["b"]
    if function in ("divide", "fmod", "modulo"):
        b[b == 0] = 3  # Dividing by zero is an error.
    elif function in ("power", "shift_left", "shift_right"):
        b %= 8 * b.itemsize + 3  # NumPy refuses a negative power.


_RELATIONS = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}


def compare(a: Array, b: Array, function: str = "equal", quantized: bool = False) -> Array:
    return _RELATIONS[function](a, b)


@oracle("compare", compare, Measure.EXACT, weight=2)
def draw_compare(case: Case) -> None:
    dtype = case.pick(*_NUMBERS, "bool", "quantized")
    function = case.pick(*(("equal", "not_equal") if dtype == "bool" else _RELATIONS))
    if function != "equal":
        case.given(function=function)
    for slot, shape in zip("ab", _operand_shapes(case), strict=True):
        if dtype == "quantized":
            case.given(quantized=True)
            case.reals(slot, shape, case.pick(*_QUANTIZED))
        else:
            case.input(slot, shape, dtype, ("ties", "specials"))


def classify(
    src: Array, nan: bool = False, positive_infinity: bool = False, negative_infinity: bool = False
) -> Array:
    infinite = np.isposinf(src) & positive_infinity | np.isneginf(src) & negative_infinity
    return np.isnan(src) & nan | infinite


@oracle("classify", classify, Measure.EXACT)
def draw_classify(case: Case) -> None:
    case.given(**{case.pick("nan", "positive_infinity", "negative_infinity"): True})
    case.maybe(nan=True, negative_infinity=True)
    case.input(
        "src", (case.integer(200, 400),), case.pick(*FLOATS), ("specials", "specials", "wide")
    )


def where(a: Array, b: Array, condition: Array) -> Array:
    return np.where(condition, a, b)


@oracle("where", where, Measure.EXACT)
def draw_where(case: Case) -> None:
    dtype, shape = case.pick(*_NUMBERS, "bool", "u64", "f64"), case.shape(0, 4)
    for slot in ("a", "b", "condition"):
        case.input(slot, case.broadcasting(shape), dtype if len(slot) == 1 else "bool", _ANY_FLOATS)


@pytorch
def complex_multiply(a: Tensor, b: Tensor) -> Tensor:
    return torch.view_as_real(torch.complex(*a.unbind(-1)) * torch.complex(*b.unbind(-1)))


@oracle("complex_multiply", complex_multiply, Measure.SUM)
def draw_complex_multiply(case: Case) -> None:
    dtype = case.pick("f32", "f16")
    for slot, shape in zip("ab", _operand_shapes(case), strict=True):
        case.input(slot, (*shape, 2), dtype, data.FINITE)


def cast(src: Array, dst_dtype: str, saturate: bool = False) -> Array:
    dtype = NUMPY_TYPES[dst_dtype]
    if dst_dtype not in INTEGERS or not (saturate or data.is_float(src)):
        return src.astype(np.float64 if dst_dtype in FLOATS else dtype)
    # NumPy leaves a float that is out of range undefined. Tessera saturates it, and NaN gives 0.
    return _fitted(np.frompyfunc(int, 1, 1)(np.nan_to_num(src)), dtype, saturate=True)


@oracle("cast", cast, Measure.EXACT, weight=6)
def draw_cast(case: Case) -> None:
    src, dst = case.pick(*_NUMBERS, "bool", "f64"), case.pick(*_NUMBERS, "bool", "f64")
    case.input("src", case.shape(), src, _ANY_FLOATS)
    case.given(dst_dtype=dst)
    if src in INTEGERS and dst in INTEGERS:
        case.maybe(saturate=True)


def _draw_scales(case: Case, slot: str, shape: Shape, dtype: str) -> None:
    """These are attributes, as the peer quantizes for itself."""
    if per_channel := case.flip():
        case.maybe(axis=case.axis(len(shape)))
    count = shape[case.get("axis", 1)] if per_channel else 1
    scales = case.pick(np.full(count, 0.25), 10 ** case.rng.uniform(-4, 0, count))
    case.given(**{f"{slot}_scale": np.float32(scales)})
    if dtype != "s32":
        case.maybe(**{f"{slot}_zero_point": case.integer(1, 127)})


def _linear(
    op_type: str, src: Array, scales: Array, zero_point: int, dtype: Any, axis: int
) -> Array:
    return onnx_runtime(op_type, src, scales, np.full(len(scales), zero_point, dtype), axis=axis)


def quantize(
    src: Array, dst_dtype: str, dst_scale: Array, dst_zero_point: int = 0, axis: int = 1
) -> Array:
    return _linear("QuantizeLinear", src, dst_scale, dst_zero_point, NUMPY_TYPES[dst_dtype], axis)


@oracle("quantize", quantize, Measure.EXACT)
def draw_quantize(case: Case) -> None:
    shape = case.shape(2, 4)
    case.given(dst_dtype=case.pick(*_QUANTIZED, "u16"))
    case.reals("src", shape, case.pick(*FLOATS, "u8"), data.FINITE)
    _draw_scales(case, "dst", shape, case.get("dst_dtype"))


def dequantize(src: Array, src_scale: Array, src_zero_point: int = 0, axis: int = 1) -> Array:
    return _linear("DequantizeLinear", src, src_scale, src_zero_point, src.dtype, axis)


@oracle("dequantize", dequantize, Measure.EXACT)
def draw_dequantize(case: Case) -> None:
    shape, dtype = case.shape(2, 4), case.pick(*_QUANTIZED, "u16", "s32")
    case.input("src", shape, dtype)
    case.storage["dst_dtype"] = case.pick(None, "f16", "bf16") or "f32"
    _draw_scales(case, "src", shape, dtype)


def expression(steps: str, **values: Array) -> Array:
    """Gives each step to its own operator's peer."""
    for index, step in enumerate(steps.split(";")):
        function, *words = re.findall(r"[\w.]+", step)
        operands = [values[word] for word in words if word in values]
        numbers = [float(word) for word in words if word not in values]
        if function == "where":
            result = np.where(*operands)
        elif function in _RELATIONS:
            result = _RELATIONS[function](*operands)
        elif len(operands) == 2:
            result = (_BINARY if data.is_float(operands[0]) else _INTEGER_BINARY)[function](
                *operands
            )
        else:
            result = unary(
                operands[0], function, **dict(zip(("alpha", "beta"), numbers, strict=False))
            )
        values[f"t{index}"] = np.asarray(result)
    return result


@oracle("expression", expression, Measure.SUM, weight=2)
def draw_expression(case: Case) -> None:
    dtype, shape = case.pick(*_NUMBERS, "bool", "f32", "f32"), case.shape()
    forms = ["and(x,y)", "or(y,x)", "xor(x,y)"] * (dtype not in FLOATS)
    if dtype != "bool":
        forms += ["add(x,y)", "subtract(y,x)", "multiply(x,y)", "min(x,y)", "max(y,x)"]
    smooth = ["tanh(x)", "swish(x)", "elu(x)", "elu(x,0.5)", "hard_sigmoid(x)", "clamp(x,0,6)"]
    steps = [f"{'equal' if dtype == 'bool' else 'less'}(src0,src1)", "where(t0,src1,src2)"]
    for _ in range(case.integer(1, 5)):
        form = str(case.rng.choice(forms + smooth * (dtype in FLOATS)))
        form = re.sub(r"\bx\b", f"t{len(steps) - 1}", form)
        steps.append(re.sub(r"\by\b", f"src{case.integer(0, 2)}", form))
    case.given(steps=";".join(steps))
    for i in range(3):
        case.input(f"src{i}", case.broadcasting(shape) if i else shape, dtype)
