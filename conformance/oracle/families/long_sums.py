"""Sums that are long enough to lose digits, to stall, or to overflow, if they are added in turn."""

import numpy as np

from .. import data
from ..case import Case, Measure, oracle
from ..data import Shape
from . import attention, convolution, detection, indexing, matrix, normalization, pooling, reduction

# Errors that share a sign add up fastest.
_ONE_SIDED = ("constant", "offset", "outlier", "normal")


def _draw_terms(case: Case, slot: str, shape: Shape, dtype: str = "f32") -> None:
    case.input(slot, shape, dtype, _ONE_SIDED)


@oracle("matmul", matrix.product, Measure.SUM, weight=0.25)
def draw_long_product(case: Case) -> None:
    m, n, k = case.pick((1, 1, 10**6), (1, 24, 30000), (9, 1, 50000), (8, 16, 12000))
    _draw_terms(case, "a", (m, k))
    _draw_terms(case, "b", (k, n))


@oracle("quantized_gemm", matrix.product, Measure.SUM, weight=0.125)
def draw_long_quantized_product(case: Case) -> None:
    """The sums pass 2^31."""
    k = case.integer(40000, 50000)
    for slot, shape in (("a", (2, k)), ("b", (k, 3))):
        case.array(slot, case.data_rng.integers(250, 256, shape), "u8")
        case.quantize(slot, "u8", 1.0, zero_point=0)
    case.storage["dst_dtype"] = "u8"
    case.quantize("dst", "u8", 2e7, zero_point=0)


@oracle("conv2d", convolution.convolution, Measure.SUM, weight=0.125)
def draw_long_convolution(case: Case) -> None:
    side, channels = case.pick((3, 2048), (7, 512), (1, 20000))
    _draw_terms(case, "src", (1, side + 2, side + 2, channels))
    _draw_terms(case, "weights", (8, side, side, channels))


@oracle("depthwise_conv2d", convolution.depthwise_conv2d, Measure.SUM, weight=0.125)
def draw_long_depthwise(case: Case) -> None:
    _draw_terms(case, "src", (1, 36, 36, 4))
    _draw_terms(case, "weights", (1, 31, 31, 4))


@oracle("scatter_elements", indexing.scatter_elements, Measure.SUM, weight=0.125)
def draw_long_scatter(case: Case) -> None:
    dtype = case.pick("f16", "bf16", "f32")
    case.given(update="add")
    case.input("src", (8,), dtype)
    case.array("indices", case.data_rng.integers(8, size=30000), "s64")
    case.input("updates", (30000,), dtype, ("constant", "normal"))


def _draw_long_axis(case: Case, dtype: str = "f32") -> int:
    """Returns the long axis of src."""
    length = case.pick(4096, 50000)
    shape, axis = case.pick(((4, length), 1), ((length, 4), 0), ((1, 4 * length), 1))
    _draw_terms(case, "src", shape, dtype)
    return axis


@oracle("reduce", reduction.reduce, Measure.SUM, weight=0.5)
def draw_long_reduce(case: Case) -> None:
    function = case.pick("sum", "mean", "sum_of_squares", "l2", "log_sum_exp")
    case.given(function=function, axes=(_draw_long_axis(case, case.pick("f32", "f32", "f16")),))


@oracle("reduce", reduction.integer_reduce, Measure.EXACT, weight=0.125)
def draw_large_mean(case: Case) -> None:
    """The sums pass 2^63."""
    case.given(function="mean", axes=(1,))
    case.array("src", case.data_rng.integers(-(2**60), 2**63, (5, case.integer(6, 99))), "s64")


@oracle("cumulative_sum", reduction.cumulative_sum, Measure.SUM, weight=0.25)
def draw_long_cumulative_sum(case: Case) -> None:
    case.given(axis=_draw_long_axis(case))


@oracle("softmax", normalization.softmax, Measure.SUM, weight=0.25)
def draw_long_softmax(case: Case) -> None:
    case.given(axis=_draw_long_axis(case))
    case.maybe(log=True)


@oracle("layer_norm", normalization.layer_norm, Measure.SUM, weight=0.25)
def draw_long_layer_norm(case: Case) -> None:
    case.given(axes=(_draw_long_axis(case),))
    if case.data_rng.random() < 0.5:
        case.inputs["src"][0, 0] = 1e4  # Spoils a variance that is measured from the first element.


@oracle("layer_norm", normalization.layer_norm, Measure.SUM, weight=0.125)
def draw_small_mean(case: Case) -> None:
    """The mean is far below the deviation."""
    case.given(with_statistics=True)
    case.input("src", (6, 2248), "bf16", ("normal", "ties"))


@oracle("rms_norm", normalization.rms_norm, Measure.RELATIVE, weight=0.25)
def draw_long_rms_norm(case: Case) -> None:
    case.given(axes=(_draw_long_axis(case),))


@oracle("instance_norm", normalization.instance_norm, Measure.SUM, weight=0.125)
def draw_long_instance_norm(case: Case) -> None:
    case.maybe(groups=2)
    case.input("src", (1, 200, 200, 4), "f32", ("normal", "outlier", "outlier", "offset"))


@oracle("pool", pooling.pool, Measure.SUM, weight=0.125)
def draw_long_pool(case: Case) -> None:
    case.given(function="average")
    case.maybe(kernel=(100, 100))
    _draw_terms(case, "src", (1, 104, 102, 3))


@oracle("roi_align", detection.roi_align, Measure.SUM, weight=0.125)
def draw_long_roi_align(case: Case) -> None:
    """A bin of many pixels has stripes, which too few samples would miss."""
    stripes = np.arange(1024) % 4 == case.data_rng.integers(4)
    case.array("src", np.broadcast_to(stripes[:, None, None], (1, 1024, 8, 1)), "f32")
    case.array("rois", [[0, 0, 8, 1024]], "f32")
    case.array("images", [0], "s64")
    case.given(size=(1, case.integer(1, 2)))


@oracle("attention", attention.attention, Measure.SUM, weight=0.125)
def draw_long_attention(case: Case) -> None:
    keys = case.pick(4000, 20000)
    case.input("query", (1, 1, case.pick(1, 8), 16), "f32", (*data.PLAIN, "tiny"))
    case.input("key", (1, 1, keys, 16), "f32")
    _draw_terms(case, "value", (1, 1, keys, 16))
