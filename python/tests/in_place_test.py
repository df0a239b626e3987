"""Arrays are used where they lie if the device can, and the results are the same either way."""

import ctypes
import gc
import itertools
import mmap
import os
import subprocess
import sys
import unittest
from collections.abc import Callable
from typing import Any

import numpy as np
from device_test import endless_loop
from model_test import field, port, subtraction
from numpy.testing import assert_allclose, assert_array_equal
from operators_test import integers

import tessera

context = tessera.Context()
libc = ctypes.CDLL(None)
X = "größe:0"
ROWS = 10_001  # Of two floats, which is enough to be worth using in place.


def protect(array: Any, protection: int) -> None:
    start = ctypes.c_void_p(array.ctypes.data)
    assert libc.mprotect(start, ctypes.c_size_t(array.nbytes), protection) == 0


def pages(count: int) -> Any:
    return np.frombuffer(mmap.mmap(-1, count * mmap.PAGESIZE), np.uint8).reshape(count, -1)


def fenced(array: Any, *, alignment: int = 16, writable: bool = False) -> Any:
    """A copy, as near as it can be to a page whose use ends the process."""
    memory = pages(array.nbytes // mmap.PAGESIZE + 3)
    inner = memory[1:-1].reshape(-1)
    start = (inner.size - array.nbytes) // alignment * alignment
    copy = inner[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    protect(memory, 0)
    protect(inner, mmap.PROT_READ | mmap.PROT_WRITE * writable)
    copy.flags.writeable = writable
    return copy


def gather_model() -> bytes:
    """z = table[i]."""
    node = field(1, "table") + field(1, "i") + field(2, "z") + field(4, "Gather")
    indices = field(1, "i") + field(2, field(1, field(1, 7)))
    graph = field(1, node) + field(11, port("table")) + field(11, indices) + field(12, port("z"))
    return field(1, 7) + field(7, graph) + field(8, field(2, 14))


class ResultsTest(unittest.TestCase):
    """These hold on any device."""

    x, y = integers(ROWS, 2), integers(ROWS, 2, seed=1)

    def test_nothing_is_read_past_an_array_or_written_to_an_input(self) -> None:
        calls: list[tuple[str, list[Any]]] = [
            ("binary", [self.x, self.y]),
            ("gemm", [integers(5, 7), integers(7, 3)]),
            ("softmax", [integers(3, 4)]),
            ("gather", [self.x, np.array([ROWS - 1, 0])]),
        ]
        for text, arrays in calls:
            expected = tessera.reference(text, *arrays)
            for alignment in (16, 4):
                dst = fenced(np.zeros_like(expected), alignment=alignment, writable=True)
                inputs = [fenced(a, alignment=max(alignment, a.itemsize)) for a in arrays]
                context.run(text, *inputs, dst=dst)
                assert_allclose(dst, expected, rtol=1e-5)

    def test_layouts_of_a_large_input(self) -> None:
        wide = integers(ROWS + 1, 4)
        layouts = {
            "sliced": wide[1:, 1:3],
            "fortran": np.asfortranarray(self.x),
            "broadcast": np.broadcast_to(wide[0, :2], (ROWS, 2)),
            "reversed": self.x[::-1],
            "swapped": self.x.astype(">f4"),
            "odd address": np.frombuffer(b"." + self.x.tobytes(), "f4", offset=1).reshape(-1, 2),
        }
        for name, array in layouts.items():
            with self.subTest(name):
                assert_array_equal(context.run("binary", array, self.y), array + self.y)

    def test_layouts_of_an_output(self) -> None:
        wide = np.zeros((ROWS, 4), np.float32)
        odd = np.zeros(self.x.nbytes + 1, np.uint8)[1:].view("f4").reshape(-1, 2)
        for dst in (wide[::-1, ::2], np.zeros((ROWS, 2), ">f4"), odd) * 2:
            dst[...] = 0
            self.assertIs(context.run("binary", self.x, self.y, dst=dst), dst)
            assert_array_equal(dst, self.x + self.y)
        self.assertFalse(wide[:, 1::2].any())

    def test_a_layout_that_the_line_states_is_the_devices(self) -> None:
        a, b = integers(5, 7), integers(7, 3)
        for _ in range(2):
            assert_array_equal(context.run("gemm a_strides=1,5 dst_offset=4", a, b), a @ b)

    def test_inputs_are_read_before_an_output_over_them_is_written(self) -> None:
        for shift in (0, 1, 2):
            memory = integers(ROWS + 2, 2)
            a, dst = memory[:ROWS], memory[shift : ROWS + shift]
            expected = a + memory[2:]
            context.run("binary", a, memory[2:], dst=dst)
            assert_array_equal(dst, expected)
        doubled = self.x.copy()
        assert_array_equal(context.run("binary", doubled, doubled, dst=doubled), 2 * self.x)
        square = integers(4, 4)
        expected = square @ square
        assert_array_equal(context.run("gemm", square, square, dst=square), expected)

    def test_outputs_may_not_overlap(self) -> None:
        indices = np.zeros((2, 2), np.int64)
        values = indices.view(np.float32).reshape(2, 2, 2)[0]
        with self.assertRaisesRegex(tessera.InvalidArgumentError, "overlaps the output dst"):
            context.run("top_k", integers(2, 4), k=2, dst=values, indices=indices)

    def test_arrays_are_done_with_when_a_call_returns(self) -> None:
        y = context.tensor(self.y)
        calls: list[Callable[[Any], Any]] = [
            lambda x: context.run("binary", x, y),
            lambda x: context.run("binary", x, self.y),
        ]
        for call in calls * 10:
            x = fenced(self.x)
            result = call(x)
            protect(x.base.reshape(-1), 0)
            assert_array_equal(result, self.x + self.y)
            self.assertFalse(np.may_share_memory(result, x))

    def test_and_when_it_fails(self) -> None:
        model = tessera.Model.from_bytes(gather_model(), context)
        calls: list[Callable[[Any, Any], Any]] = [
            lambda table, i: context.run("gather", table, i),
            lambda table, i: model.run(table=table, i=i)["z"],
        ]
        picks = np.arange(ROWS)[::-1].copy()
        for call in calls:
            table = fenced(self.x)
            with self.assertRaisesRegex(tessera.InvalidArgumentError, "index 10001 is out"):
                call(table, picks + 1)
            protect(table.base.reshape(-1), 0)
            assert_array_equal(call(self.y, picks), self.y[::-1])

    def test_and_when_a_loop_is_cancelled(self) -> None:
        model = tessera.Model.from_bytes(endless_loop(), context)
        x, calls = fenced(self.x), itertools.count()
        with self.assertRaises(tessera.CancelledError):
            model.run({"go": True, "x": x}, lambda: next(calls) > 2)
        passed_through = model.run(go=False, x=x)["z"]
        protect(x.base.reshape(-1), 0)
        context.finish()
        assert_array_equal(passed_through, self.x)

    def test_a_models_results_are_its_callers_own(self) -> None:
        model = tessera.Model.from_bytes(subtraction(), context)
        inputs = [fenced(self.x), self.y[::-1], fenced(2 * self.x, alignment=4), self.y]
        results = [model.run({X: x, "y": self.y})["z"] for x in inputs]
        del model
        gc.collect()
        for x, z in zip(inputs, results, strict=True):
            z += 1
            assert_array_equal(z, x - self.y + 1, strict=True)

    def test_a_model_keeps_no_input_that_decides_its_shapes(self) -> None:
        node = field(1, "x") + field(1, "shape") + field(2, "z") + field(4, "Reshape")
        shape = field(1, "shape") + field(2, field(1, field(1, 7)))
        graph = field(1, node) + field(11, port("x")) + field(11, shape) + field(12, port("z"))
        graph += field(12, field(1, "shape"))
        model = tessera.Model.from_bytes(field(1, 7) + field(7, graph) + field(8, field(2, 14)))
        for _ in range(2):
            given = fenced(np.int64([2, ROWS]))
            outputs = model.run(x=self.x, shape=given)
            protect(given.base.reshape(-1), 0)
            assert_array_equal(outputs["z"], self.x.reshape(2, ROWS))
            self.assertEqual(outputs["shape"].tolist(), [2, ROWS])


class RoutesTest(unittest.TestCase):
    def test_only_the_rows_that_are_picked_are_touched(self) -> None:
        if not context.device.shares_host_memory:
            self.assertNotEqual(context.device.kind, "cpu")
            return
        table = pages(64).view(np.float32)
        table[...] = np.arange(64)[:, None]
        protect(table[2:], 0)  # A copy would end the process.
        model = tessera.Model.from_bytes(gather_model(), context)
        picks = np.array([1, 0])
        assert_array_equal(model.run(table=table, i=picks)["z"], table[picks])
        # Intel's runtime copies what is less aligned than its own buffers.
        start = 1 if context.device.platform == "Portable Computing Language" else 32
        for part in (table, table[:, start:]):
            for indices in (picks, context.tensor(picks)):
                assert_array_equal(context.run("gather", part, indices), part[picks])

    def test_the_results_are_the_same_with_copies(self) -> None:
        script = """
import unittest, in_place_test
assert not in_place_test.context.device.shares_host_memory
unittest.main(in_place_test, "ResultsTest")
"""
        environment = {"TESSERA_IN_PLACE": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
        done = subprocess.run(
            [sys.executable, "-c", script],
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stderr[-3000:])
