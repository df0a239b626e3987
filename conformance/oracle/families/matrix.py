"""Matrix products, their output stage, and packing."""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from ..case import Case, Measure, oracle
from ..data import BYTES, FLOATS, Array, Shape
from ..peers import Tensor, onnx_runtime, pytorch
from . import layers


def _operand_shapes(case: Case, *, with_3d: bool) -> tuple[Shape, Shape, Shape]:
    """Draws the attributes that shape a product. Returns the shapes of a, b and dst."""
    batch = case.integers(case.pick(0, 0, 1, 2), 1, 3)
    depth, height, n = case.integer(1, 3), case.integer(1, 12), case.integer(1, 40)
    m, k = depth * height, case.integer(1, case.pick(8, 70, 70, 1500))
    if case.pick(*range(12)) == 0:
        k = 0
    case.maybe(transpose_a=True, transpose_b=True)
    a: Shape = (k, m) if case.get("transpose_a") else (m, k)
    b = (n, k) if case.get("transpose_b") else (k, n)
    dst: Shape = (m, n)
    if with_3d and not case.get("transpose_a") and case.flip():
        case.given(a_as_3d=True)
        a = (depth, height, k)
    if with_3d and case.pick(False, False, True):
        case.given(dst_depth=depth)
        dst = (depth, height, n)
    return (*batch, *a), (*case.broadcasting(batch), *b), (*batch, *dst)


def _draw_quantized_operands(
    case: Case, slots: tuple[str, str], a: Shape, b: Shape, axis: int
) -> Array:
    """b's output channels run along `axis`. Returns the scales of the sums."""
    case.reals(slots[0], a, case.pick(*BYTES))
    scales = layers.draw_weight_scales(case, slots[1], case.pick(*BYTES), b, axis)
    scales = scales * case.quantization[slots[0]].scale
    terms = 1 + math.prod(b[-2:]) // b[axis]
    layers.draw_output_stage(case, scales, terms, case.pick("s32", "u8", "s8", "s16"))
    return scales


@pytorch
def product(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    bias: Tensor | None = None,
    alpha: float = 1,
    beta: float = 1,
    transpose_a: bool = False,
    transpose_b: bool = False,
    a_as_3d: bool = False,
    dst_depth: int = 0,
    precision: str = "full",
    **activation: Any,
) -> Tensor:
    a = a.flatten(-3, -2) if a_as_3d else a
    dst = alpha * torch.matmul(a.mT if transpose_a else a, b.mT if transpose_b else b)
    dst = dst.unflatten(-2, (dst_depth, -1)) if dst_depth else dst
    if c is not None and beta != 0:
        dst = torch.add(dst, c, alpha=beta)
    return layers.activated(dst if bias is None else dst + bias, **activation)


@oracle("gemm", product, Measure.SUM)
def draw_gemm(case: Case) -> None:
    dtype = case.pick(*FLOATS)
    a, b, dst = _operand_shapes(case, with_3d=True)
    layers.draw_activation(case)
    case.input("a", a, dtype, layers.draw_precision(case, dtype))
    case.input("b", b, dtype, gain=0.25)
    layers.draw_wider_dst(case, dtype)
    case.maybe(alpha=case.pick(0.375, -2.0))
    if case.flip():
        case.input("c", case.broadcasting(dst), dtype)
        case.maybe(beta=case.pick(0.5, -3.0))
    if case.flip():
        case.input("bias", dst[-1:], dtype)


@oracle("quantized_gemm", product, Measure.SUM)
def draw_quantized_gemm(case: Case) -> None:
    a, b, dst = _operand_shapes(case, with_3d=True)
    scales = _draw_quantized_operands(case, ("a", "b"), a, b, -2 if case.get("transpose_b") else -1)
    layers.draw_sum_bias(case, dst[-1], scales)


def integer_gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    alpha: int = 1,
    beta: int = 1,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Array:
    """NumPy's integers wrap."""
    factors = np.array([alpha, beta]).astype(a.dtype)
    dst = factors[0] * ((a.mT if transpose_a else a) @ (b.mT if transpose_b else b))
    return dst if c is None else dst + factors[1] * c


@oracle("integer_gemm", integer_gemm, Measure.EXACT)
def draw_integer_gemm(case: Case) -> None:
    dtype = case.pick("s32", "u32", "s64", "u64")
    a, b, dst = _operand_shapes(case, with_3d=False)
    shapes = {"a": a, "b": b} | ({"c": case.broadcasting(dst)} if case.flip() else {})
    # The reference takes only results that f64 holds. Those of 32 bits still wrap.
    for slot, shape in shapes.items():
        least = 0 if dtype[0] == "u" else -50000
        case.array(slot, case.data_rng.integers(least, 50000, shape), dtype)
    case.maybe(alpha=3 if dtype == "u64" else -3)
    if "c" in shapes:
        case.maybe(beta=7)


@oracle("matmul", product, Measure.SUM)
def draw_matmul(case: Case) -> None:
    dtype = case.pick(*FLOATS)
    a, b, _ = _operand_shapes(case, with_3d=False)
    if not case.get("transpose_a") and case.flip():
        a = a[-1:]
    if not case.get("transpose_b") and case.flip():
        b = b[-2:-1]
    layers.draw_activation(case)
    case.input("a", a, dtype, layers.draw_precision(case, dtype))
    case.input("b", b, dtype, gain=0.25)
    layers.draw_wider_dst(case, dtype)


@oracle("matmul", product, Measure.SUM)
def draw_quantized_matmul(case: Case) -> None:
    a, b, _ = _operand_shapes(case, with_3d=False)
    _draw_quantized_operands(case, ("a", "b"), a, b, -2 if case.get("transpose_b") else -1)


def qlinear_matmul(a: Array, b: Array, dst_dtype: str, **numbers: float) -> Array:
    def pair(slot: str) -> tuple[Array, Array]:
        return np.float32(numbers[f"{slot}_scale"]), np.uint8(numbers[f"{slot}_zero_point"])

    return onnx_runtime("QLinearMatMul", a, *pair("a"), b, *pair("b"), *pair("dst"))


@oracle("matmul", qlinear_matmul, Measure.EXACT)
def draw_qlinear_matmul(case: Case) -> None:
    """Bit for bit, with factors that make ties."""
    m, n, k = case.integers(3, 1, 30)
    for slot, shape in (("a", (m, k)), ("b", (k, n))):
        case.array(slot, case.data_rng.integers(120, 137, shape), "u8")
        case.given(**{f"{slot}_scale": 0.5, f"{slot}_zero_point": case.integer(125, 131)})
    case.given(
        dst_dtype="u8", dst_scale=case.pick(0.5, 1.0, 0.7), dst_zero_point=case.integer(99, 150)
    )


@pytorch
def fully_connected(
    src: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    layout: str = "nhwc",
    trained_layout: str | None = None,
    transpose_weights: bool = False,
    precision: str = "full",
    **activation: Any,
) -> Tensor:
    src = layers.in_layout(layers.channels_first(src, layout), trained_layout or layout)
    dst = F.linear(src.flatten(1), weights.T if transpose_weights else weights, bias)
    return layers.activated(dst, **activation)


def _fully_connected_shapes(case: Case) -> tuple[Shape, Shape, int]:
    """Returns the shapes of src and the weights, and the weights' axis of outputs."""
    features = case.pick((case.integer(1, 300),), case.integers(3, 1, 7), case.integers(3, 2, 5))
    if len(features) == 3:
        case.maybe(layout="nchw")
        case.given(trained_layout=case.pick("nhwc", "nchw"))
    case.maybe(transpose_weights=True)
    weights = (case.integer(1, 40), math.prod(features))
    src = (case.integer(1, 9), *features)
    case.storage["weights_constant"] = case.flip()
    return (src, weights[::-1], 1) if case.get("transpose_weights") else (src, weights, 0)


@oracle("fully_connected", fully_connected, Measure.SUM)
def draw_fully_connected(case: Case) -> None:
    dtype = case.pick(*FLOATS)
    src, weights, axis = _fully_connected_shapes(case)
    layers.draw_activation(case)
    case.input("src", src, dtype, layers.draw_precision(case, dtype))
    case.input("weights", weights, dtype, gain=0.25)
    if case.flip():
        case.input("bias", (weights[axis],), dtype)


@oracle("fully_connected", fully_connected, Measure.SUM)
def draw_quantized_fully_connected(case: Case) -> None:
    src, weights, axis = _fully_connected_shapes(case)
    scales = _draw_quantized_operands(case, ("src", "weights"), src, weights, axis)
    layers.draw_sum_bias(case, weights[axis], scales)


def output_stage(src: Array, bias: Array = 0) -> Array:
    return src + bias


@oracle("output_stage", output_stage, Measure.SUM)
def draw_output_stage(case: Case) -> None:
    shape = case.shape()
    scales = np.array([case.scale(1e-3) for _ in range(shape[-1] if case.flip() else 1)])
    case.array("src", case.data_rng.integers(-200000, 200000, shape), "s32")
    case.quantize("src", "s32", scales, zero_point=0)
    layers.draw_sum_bias(case, shape[-1], scales)
    layers.draw_output_stage(case, scales, 10, case.pick("s8", "u8", "s16"))


def _packed(src: Array, rows: int, k0: int, group: int, interleave: bool, by_k: bool) -> Array:
    """No other library has this format, so this follows docs/reference/products.md."""
    matrices = src.reshape(-1, *src.shape[-2:])
    matrices = np.pad(
        matrices, [(0, 0), (0, -src.shape[-2] % (rows * group)), (0, -src.shape[-1] % k0)]
    )
    count, height, width = matrices.shape
    blocks = matrices.reshape(count, height // (rows * group), group, rows, width // k0, k0)
    line, within = "kr" if by_k else "rk"
    order = f"{line}g{within}" if interleave else f"g{line}{within}"
    return np.einsum(f"nmgrck->nmc{order}", blocks).reshape(*src.shape[:-2], blocks.shape[1], -1)


def pack_lhs(
    src: Array,
    m0: int = 4,
    k0: int = 4,
    v0: int = 1,
    interleave: bool = False,
    transpose: bool = False,
) -> Array:
    return _packed(src, m0, k0, v0, interleave, by_k=transpose)


def pack_rhs(
    src: Array,
    n0: int = 4,
    k0: int = 4,
    h0: int = 1,
    interleave: bool = False,
    transpose: bool = False,
) -> Array:
    return _packed(np.swapaxes(src, -1, -2), n0, k0, h0, interleave, by_k=not transpose)


def _draw_pack(case: Case) -> None:
    case.input("src", case.shape(2, 3), case.pick(*FLOATS, *BYTES))
    case.maybe(k0=case.pick(1, 2, 3, 8, 16), interleave=True, transpose=True)


@oracle("pack_lhs", pack_lhs, Measure.EXACT)
def draw_pack_lhs(case: Case) -> None:
    _draw_pack(case)
    case.maybe(m0=case.integer(1, 8), v0=case.integer(2, 4))


@oracle("pack_rhs", pack_rhs, Measure.EXACT)
def draw_pack_rhs(case: Case) -> None:
    _draw_pack(case)
    case.maybe(n0=case.integer(1, 8), h0=case.integer(2, 4))
