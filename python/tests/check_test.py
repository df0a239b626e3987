"""Judging NumPy's own results: honest ones pass on any data, and subtly wrong ones fail."""

import math
import unittest
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import tessera

Array = Any
F32 = np.float32
RANDOM = np.random.default_rng(1)


def normal(*shape: int) -> Array:
    return RANDOM.standard_normal(shape, dtype=F32)


def hard_data(x: Array, huge: float) -> Iterator[tuple[str, Array]]:
    yield "ordinary", x
    yield "huge", x * F32(huge)
    yield "tiny", x * F32(1e-30)
    yield "subnormal", x * F32(1e-41)
    yield "zeros", x * 0
    yield "offset", x + F32(1000)
    yield "constant rows", np.broadcast_to(x[..., :1] * F32(1000.1), x.shape)
    for special in (np.nan, np.inf, -np.inf):
        yield str(special), np.where(RANDOM.random(x.shape) < 0.02, F32(special), x)


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def log_softmax(x: Array) -> Array:
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def layer_norm(x: Array, ddof: int = 0) -> Array:
    variance = x.var(-1, keepdims=True, ddof=ddof)
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(variance + F32(1e-5))


def windows(x: Array) -> Array:
    return sliding_window_view(x, (3, 3), axis=(1, 2))


def fft(x: Array) -> Array:
    spectrum = np.fft.fft(x[..., 0] + 1j * x[..., 1])
    return np.stack([spectrum.real, spectrum.imag], -1).astype(F32)


def gelu_tanh(x: Array) -> Array:
    return F32(0.5) * x * (1 + np.tanh(F32(math.sqrt(2 / math.pi)) * (x + F32(0.044715) * x**3)))


def rnn(x: Array, weights: Array, recurrence: Array) -> Array:
    states = [np.zeros((x.shape[1], len(weights)), F32)]
    for step in x:
        states.append(np.tanh(step @ weights.T + states[-1] @ recurrence.T))
    return np.stack(states[1:])


def attention(query: Array, key: Array, value: Array) -> Array:
    return softmax(query @ key.swapaxes(2, 3) / F32(math.sqrt(key.shape[3]))) @ value


ROWS, IMAGE = normal(6, 40), normal(1, 7, 6, 4)
# A case line, NumPy's formula for it, its inputs, and the largest scale that the formula survives.
FORMULAS: list[tuple[str, Callable[..., Array], list[Array], float]] = [
    ("gemm", np.matmul, [ROWS, normal(40, 9)], 5e37),
    ("gemm activation=relu", lambda a, b: np.maximum(a @ b, 0), [ROWS, normal(40, 9)], 5e37),
    (
        "conv2d",
        lambda x, w: np.einsum("nyxcij,oijc->nyxo", windows(x), w),
        [IMAGE, normal(5, 3, 3, 4)],
        5e37,
    ),
    ("fft1d", fft, [normal(3, 30, 2)], 1e35),
    ("unary function=exp", np.exp, [ROWS], 50),
    ("unary function=log", np.log, [abs(ROWS)], 5e37),
    ("unary function=relu", lambda x: np.maximum(x, 0), [ROWS], 5e37),
    ("unary function=logistic", lambda x: 1 / (1 + np.exp(-x)), [ROWS], 50),
    ("unary function=gelu_tanh", gelu_tanh, [ROWS], 4),
    ("binary function=divide", np.divide, [ROWS, normal(40)], 5e37),
    ("permute axes=1,0", np.transpose, [ROWS], 5e37),
    ("gather", lambda x, i: x[i], [ROWS, np.array([5, -1, 0])], 5e37),
    ("reduce function=sum axes=1", lambda x: x.sum(1), [ROWS], 5e37),
    ("reduce function=mean axes=0", lambda x: x.mean(0), [normal(20000, 2) + 1], 5e37),
    ("reduce function=product axes=1", lambda x: x.prod(1), [ROWS], 1e10),
    ("cumulative_sum axis=1", lambda x: x.cumsum(1), [normal(2, 9000)], 5e37),
    ("softmax", softmax, [ROWS], 5e37),
    ("softmax log=1", log_softmax, [ROWS], 1e30),
    ("layer_norm", layer_norm, [ROWS], 1e15),
    ("pool function=average kernel=3", lambda x: windows(x).mean((4, 5)), [IMAGE], 5e37),
    ("pool function=max kernel=3", lambda x: windows(x).max((4, 5)), [IMAGE], 5e37),
    ("rnn", rnn, [normal(3, 2, 5), normal(4, 5) / 2, normal(4, 4) / 2], 1e30),
    ("attention", attention, [normal(1, 2, 5, 8), normal(1, 2, 7, 8), normal(1, 2, 7, 8)], 1e30),
]


class CheckTest(unittest.TestCase):
    def assertPasses(self, result: tessera.CheckResult) -> None:  # noqa: N802
        self.assertTrue(result.passed, result.message)

    def assertFails(self, result: tessera.CheckResult, message: str = "") -> None:  # noqa: N802
        self.assertEqual(result.outcome, "failed", result.message)
        self.assertIn(message, result.message)

    def test_numpy_passes_on_any_data(self) -> None:
        for line, formula, (first, *rest), huge in FORMULAS:
            for kind, x in hard_data(first, huge):
                with self.subTest(line=line, data=kind), np.errstate(all="ignore"):
                    self.assertPasses(tessera.check(line, x, *rest, dst=formula(x, *rest)))

    def test_one_slightly_wrong_element_is_found(self) -> None:
        for line, formula, inputs, _ in FORMULAS:
            with self.subTest(line=line):
                y = formula(*inputs).copy()
                index = np.unravel_index(abs(y).argmax(), y.shape)
                y[index] *= F32(1.002)
                worst = tessera.check(line, *inputs, dst=y).worst
                assert worst is not None
                self.assertEqual((worst.slot, worst.index, worst.value), ("dst", index, y[index]))
                self.assertGreater(abs(worst.value - worst.expected), worst.bound)
                self.assertLessEqual(abs(formula(*inputs)[index] - worst.expected), worst.bound)

    def test_usual_mistakes_fail(self) -> None:
        a, b = normal(32, 4096), normal(4096, 32)
        self.assertPasses(tessera.check("gemm", a, b, dst=a @ b))
        through_f16 = a.astype(np.float16).astype(F32) @ b.astype(np.float16).astype(F32)
        self.assertFails(tessera.check("gemm", a, b, dst=through_f16))
        self.assertPasses(tessera.check("gemm precision=tf32", a, b, dst=through_f16))
        self.assertFails(tessera.check("layer_norm", a, dst=layer_norm(a, ddof=1)))
        self.assertFails(tessera.check("unary function=gelu", a, dst=gelu_tanh(a)))
        with np.errstate(all="ignore"):
            unshifted = np.exp(ROWS * 100) / np.exp(ROWS * 100).sum(-1, keepdims=True)
        self.assertFails(tessera.check("softmax", ROWS * 100, dst=unshifted))
        self.assertFails(tessera.check("unary function=relu", F32([np.nan]), dst=F32([0])))

    def test_every_element_of_a_large_output_is_compared(self) -> None:
        x = normal(1100, 1000)
        y = -x
        y[1077, 501] = 7
        self.assertFails(tessera.check("unary function=negate", x, dst=y), "dst[1077,501]")

    def test_top_k_may_order_ties_as_it_likes(self) -> None:
        x = F32([[1, 5, 5, 5]])
        self.assertPasses(tessera.check("top_k k=2", x, indices=[[3, 1]]))
        for wrong in ([[3, 3]], [[1, 0]], [[1, 4]]):
            self.assertFails(tessera.check("top_k k=2", x, indices=wrong))

    def test_the_types_of_outputs(self) -> None:
        half = ROWS.astype(np.float16)
        result = tessera.check("softmax", half, dst=softmax(half.astype(np.float64)))
        self.assertPasses(result)
        assert result.worst is not None
        self.assertLessEqual(abs(result.worst.value - result.worst.expected), result.worst.bound)
        self.assertPasses(tessera.check("arg_reduce axis=1", ROWS, dst=ROWS.argmax(1).astype("i4")))

    def test_what_cannot_be_judged_is_an_error(self) -> None:
        rows: list[tuple[str, dict[str, Any], str]] = [
            ("softmax", {}, "give an output"),
            ("softmax", {"dst": ROWS.T}, r"the output 'dst' is float32 \(40, 6\)"),
            ("gather", {"indices": [6], "dst": ROWS[:1]}, "no output is right.* index 6"),
            ("layer_norm", {"mean": ROWS}, "no output mean"),
        ]
        for line, keywords, message in rows:
            with self.assertRaisesRegex(tessera.InvalidArgumentError, message):
                tessera.check(line, ROWS, **keywords)

    def test_the_kernels_pass_on_any_data(self) -> None:
        context = tessera.Context()
        for kind, x in hard_data(ROWS, 5e37):
            with self.subTest(data=kind):
                self.assertPasses(context.check("softmax", x))
                self.assertPasses(context.check("gemm", x, ROWS.T))
        self.assertRegex(context.check("gather", ROWS, [6]).message, "rightly ended in an error")
