"""Operators on device tensors, and views of those, against NumPy."""

import random
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock

import numpy as np
from model_test import subtraction
from numpy.testing import assert_array_equal
from opencl import held
from operators_test import integers

import tessera

context = tessera.Context()


def add(*inputs: Any, **keywords: Any) -> Any:
    return context.run("binary", *inputs, **keywords)


def counting(function: str) -> Any:
    library = tessera._library.library
    return mock.patch.object(library, function, wraps=getattr(library, function))


class TensorsTest(unittest.TestCase):
    x, y = integers(4, 8), integers(4, 8, seed=1)

    def setUp(self) -> None:
        self.a, self.b = context.tensor(self.x), context.tensor(self.y)

    def assert_holds(self, tensor: Any, expected: Any) -> None:
        self.assertIsInstance(tensor, tessera.Tensor)
        assert_array_equal(tensor.numpy(), expected, strict=True)

    def test_a_chain_never_waits_and_each_result_keeps_its_value(self) -> None:
        def chain() -> list[Any]:
            y = self.y.copy()
            sums = [add(self.a, y)]
            y[...] = -1  # It was read during the call.
            for step in range(5):
                sums.append(add(add(sums[-1], self.b), step))
            return sums

        chain()  # A first run may wait.
        with held(context):
            sums = chain()
        for step, total in enumerate(sums):
            self.assert_holds(total, self.x + (step + 1) * self.y + sum(range(step)))

    def test_results_are_arrays_only_if_all_operands_are(self) -> None:
        self.assertIsInstance(add(self.x, self.y), np.ndarray)
        self.assert_holds(context.run_on_device("binary", self.x, self.y), self.x + self.y)
        self.assertIsInstance(add(self.x, self.y), np.ndarray)
        self.assert_holds(add(self.x.tolist(), b=self.b), self.x + self.y)
        self.assert_holds(add(self.a[:0], self.y[:0]), self.x[:0])
        filled = context.run_on_device("fill", shape=(1, 3), value=5, step=2, dtype="s32")
        self.assert_holds(filled, np.int32([[5, 7, 9]]))

    def test_given_outputs(self) -> None:
        tensor, array = context.empty((4, 8)), np.zeros((4, 8), np.float32)
        for _ in range(2):
            self.assertIs(add(self.x, self.y, dst=tensor), tensor)
            self.assertIs(add(self.a, self.b, dst=array), array)
            self.assertIs(add(self.a, self.b, dst=self.a), self.a)
        self.assert_holds(tensor, self.x + self.y)
        assert_array_equal(array, self.x + 2 * self.y)
        self.assert_holds(self.a, self.x + 2 * self.y)

    def test_some_of_several_outputs(self) -> None:
        x = context.tensor([[3, 9, 1, 7], [8, 2, 6, 4]])
        indices = np.zeros((2, 2), np.int64)
        result = context.run("top_k", x, k=2, indices=indices)
        self.assertIs(result.indices, indices)
        self.assertEqual(indices.tolist(), [[1, 3], [0, 2]])
        self.assert_holds(result.dst, np.float32([[9, 7], [8, 6]]))

    def test_a_cached_call_tells_its_arguments_apart(self) -> None:
        for number in (1, 2, 2.5, True, -np.inf, 2**30 + 1, np.float32(3), np.float32(4)):
            self.assert_holds(add(self.a, number), self.x + np.float32(number))
        with self.assertRaisesRegex(tessera.InvalidArgumentError, r"1e\+300, but must be float32"):
            add(self.a, 1e300)
        for value in (0.0, -0.0, 0.0):
            filled = context.run_on_device("fill", shape=(1, 3), value=value).numpy()
            assert_array_equal(np.signbit(filled), np.signbit(value))
        context.run("top_k", self.a[:2, :4].numpy(), k=2)
        with self.assertRaisesRegex(tessera.InvalidArgumentError, "2.0"):
            context.run("top_k", self.a[:2, :4].numpy(), k=2.0)
        for left, right in (("a", "b"), ("b", "a")) * 2:
            operands = {left: self.a, right: self.b}
            expected = operands["a"].numpy() - operands["b"].numpy()
            self.assert_holds(add(**operands, function="subtract"), expected)

    def test_views_index_as_numpy_does(self) -> None:
        draw = random.Random(0)
        array = np.arange(120, dtype=np.int16).reshape(4, 5, 6)
        whole = context.tensor(array)

        def item(size: int) -> Any:
            start, stop = (draw.choice([None, draw.randint(-8, 8)]) for _ in range(2))
            sliced = slice(start, stop, draw.choice([None, 1, 2, 9]))
            return draw.choice([sliced, sliced, draw.randrange(-size, size)])

        for _ in range(200):
            order = draw.sample(range(3), 3)
            expected, view = array.transpose(order), whole.transpose(order)
            key = [item(size) for size in expected.shape]
            key[draw.randrange(4) : draw.randrange(4)] = [Ellipsis]
            key.insert(draw.randrange(4), None)
            self.assert_holds(view[tuple(key)].T, expected[tuple(key)].T)
        self.assert_holds(whole[1:].reshape(-1, 6)[2], array[1, 2])
        self.assertEqual((whole[1, :, 2].strides, whole[1, :, 2].offset), ((6,), 32))

    def test_strided_inputs_and_outputs(self) -> None:
        wide = np.zeros((8, 8), np.float32)
        target = context.tensor(wide)
        add(self.a[:, 1:].T, self.b[:, :7].T, dst=target[1:, ::2])
        wide[1:, ::2] = (self.x[:, 1:] + self.y[:, :7]).T
        self.assert_holds(target, wide)

    def test_the_rows_of_a_matrix_share_a_plan(self) -> None:
        matrix = integers(6, 32)
        rows = context.tensor(matrix)
        with counting("tessera_plan_create") as plans:
            for row in range(1, 6):
                add(rows[row - 1], rows[row], dst=rows[row])
        self.assertEqual(plans.call_count, 1)
        self.assert_holds(rows, matrix.cumsum(0))

    def test_a_quantized_result_takes_the_scale_that_the_next_call_gives(self) -> None:
        quantized = context.run("quantize", self.a, dtype="u8", dst_scale=0.5)
        for scale in (0.5, 2):
            self.assert_holds(
                context.run("dequantize", quantized, src_scale=scale), 2 * scale * self.x
            )

    def test_a_constant_is_packed_from_each_tensor(self) -> None:
        a = integers(5, 7)
        for seed in range(3):
            b = integers(7, 3, seed=seed)
            self.assert_holds(context.run("gemm", a, context.tensor(b), b_constant=True), a @ b)

    def test_a_bad_index_is_an_error_of_the_next_wait(self) -> None:
        table = context.tensor([5, 6, 7])
        waits: list[Callable[[Any], object]] = [
            lambda picked: picked.numpy(),
            lambda picked: context.finish(),
            lambda picked: add(picked, 1, dst=np.zeros(1, np.float32)),
        ]
        for wait in waits:
            picked = context.run("gather", table, [3])
            # A call on arrays alone answers only for itself.
            self.assertEqual(context.run("gather", np.float32([1, 2, 3]), [0]).tolist(), [1])
            with self.assertRaisesRegex(tessera.InvalidArgumentError, "gather: index 3 is out"):
                wait(picked)
            self.assert_holds(context.run("gather", table, [1]), np.float32([6]))

    def test_each_thread_gets_its_own_errors(self) -> None:
        table = context.tensor([5, 6, 7])

        def pick(index: int) -> Any:
            try:
                return context.run("gather", table, np.array([index])).numpy().tolist()
            except tessera.InvalidArgumentError:
                return None

        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(list(pool.map(pick, [0, 3, -1] * 100)), [[5], None, [7]] * 100)

    def test_queues_wait_for_each_other(self) -> None:
        other = context.with_queue()
        other.run("binary", self.a, self.b)
        with held(context):
            doubled = add(self.a, self.a)
            there = other.run("binary", doubled, self.b)
            seen = other.wrap(add(self.b, self.b))
        self.assert_holds(there, 2 * self.x + self.y)
        self.assert_holds(seen, 2 * self.y)
        with held(other):
            total = add(self.a, self.b)
            other.run("binary", total, self.b, dst=self.a)
            del total
            add(self.b, self.b)  # It takes the memory that the other queue has yet to read.
        self.assert_holds(self.a, self.x + 2 * self.y)

    def test_memory_that_was_handed_out_is_never_reused(self) -> None:
        first, second = add(self.a, self.b), add(self.a, self.a)
        wrapped, view = context.wrap(first.memory, first.shape), second[1:]
        del first, second
        later = [add(self.b, self.b) for _ in range(3)]
        context.empty_cache()
        self.assert_holds(wrapped, self.x + self.y)
        self.assert_holds(view, 2 * self.x[1:])
        self.assert_holds(later[0], 2 * self.y)

    def test_models_and_operators_pass_tensors(self) -> None:
        model = tessera.Model.from_bytes(subtraction(), context)
        x, other = self.x.reshape(-1, 2), context.with_queue()
        a = context.tensor(x)
        for queue in (context, other):
            model.run_on_device({"größe:0": a, "y": a}, context=queue)
            with held(context):
                z = model.run_on_device({"größe:0": add(add(a, a), a), "y": a}, context=queue)["z"]
                add(a, 100)
            self.assert_holds(add(z, a), 3 * x)
        elsewhere = other.tensor(x)
        with held(context):
            model.run_on_device({"größe:0": a, "y": a}, {"z": elsewhere})
        self.assert_holds(elsewhere, 0 * x)

    def test_wrong_calls(self) -> None:
        a, b = self.a, self.b
        add(a, b, dst=context.empty((4, 8)))  # So that the wrong ones find a binding.
        add(a[1:], b[1:], dst=context.empty((3, 8)))
        read_only = np.zeros((4, 8), np.float32)
        add(a, b, dst=read_only)
        read_only.flags.writeable = False
        square, stranger = context.tensor(integers(4, 4)), tessera.Context().tensor(self.x)
        context.run("gemm", square, square, dst=context.empty((4, 4)))
        calls: list[tuple[Callable[[], object], str]] = [
            (lambda: add(a, stranger), "b belongs to another context"),
            (lambda: add(a, b, dst=stranger), "dst belongs to another context"),
            (lambda: context.wrap(stranger), "another context"),
            (lambda: add(a, b, dst=context.empty((8, 4))), "8x4"),
            (lambda: add(a, b, dst=read_only), "'dst' is read-only"),
            (lambda: add(a[:3], b[1:], dst=a[1:]), "dst overlaps a"),
            (lambda: context.run("gemm", square, square, dst=square), "dst overlaps a"),
            (lambda: context.run("softmax src=8x4", a), r"\(4, 8\), but the case has"),
            (lambda: context.run("concat", [a, b]), r"as with \*arrays"),
            (lambda: a[::-1], "cannot go backwards"),
            (lambda: a.T.reshape(32), "only a dense tensor"),
            (lambda: a.reshape(5, -1), "cannot become"),
            (lambda: a.transpose(0, 0), "not an order"),
        ]
        for wrong, cause in calls:
            with self.subTest(cause), self.assertRaisesRegex(tessera.InvalidArgumentError, cause):
                wrong()
        for key in (4, (0, 0, 0), (..., ...)):
            self.assertRaises(IndexError, a.__getitem__, key)
        self.assertRaisesRegex(TypeError, "run 'gather'", a.__getitem__, [0])
        self.assertRaisesRegex(TypeError, "Tensor or an array", add, a, b, dst=[0])
        self.assert_holds(a, self.x)
