"""Models on device tensors, from several threads, cancelled, and on a terminal."""

import io
import itertools
import os
import signal
import threading
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock

import numpy as np
from model_test import field, port, subtraction
from numpy.testing import assert_array_equal

import tessera
from tessera import _progress

X = "größe:0"


def endless_loop() -> bytes:
    """z = x, negated again and again while `go` holds."""

    def typed(name: str, element_type: int) -> bytes:
        return field(1, name) + field(2, field(1, field(1, element_type)))

    def node(kind: str, inputs: list[str], output: str, more: bytes = b"") -> bytes:
        names = b"".join(field(1, name) for name in inputs)
        return field(1, names + field(2, output) + field(4, kind) + more)

    body = node("Neg", ["a"], "b") + node("Identity", ["c"], "d")
    body += field(11, typed("i", 7)) + field(11, typed("c", 9)) + field(11, port("a"))
    body += field(12, typed("d", 9)) + field(12, port("b"))
    attribute = field(5, field(1, "body") + field(6, body) + field(20, 5))
    graph = node("Loop", ["", "go", "x"], "z", attribute)
    graph += field(11, typed("go", 9)) + field(11, port("x")) + field(12, port("z"))
    return field(1, 7) + field(7, graph) + field(8, field(2, 14))


class DeviceTensorTest(unittest.TestCase):
    def setUp(self) -> None:
        self.context = tessera.Context()
        self.model = tessera.Model.from_bytes(subtraction(), self.context)
        self.ones = self.context.tensor([[1, 1]])

    def test_tensors(self) -> None:
        array = np.arange(6, dtype=">i2").reshape(2, 3).T
        tensor = self.context.tensor(array)
        self.assertEqual(repr(tensor), "Tensor(shape=(3, 2), dtype='int16')")
        assert_array_equal(tensor.numpy(), array.astype(np.int16), strict=True)
        tensor.upload([[1, 2]] * 3)
        self.assertEqual(np.asarray(tensor).tolist(), [[1, 2]] * 3)
        self.assertEqual(self.context.tensor(7, np.int64).numpy(), 7)
        self.assertEqual(self.context.empty((0, 2), bool).numpy().shape, (0, 2))
        calls: list[tuple[Callable[[], object], str]] = [
            (lambda: tensor.upload(array.T), r"int16 \(2, 3\), but the tensor is int16 \(3, 2\)"),
            (lambda: self.context.tensor(array, np.float32), "are int16, but dtype is float32"),
            (lambda: self.context.empty([2**64]), "does not fit 64 bits"),
            (lambda: self.context.empty([-1]), "negative"),
            (lambda: self.context.empty([1], complex), "complex128 is a type that Tessera lacks"),
            (lambda: self.context.wrap(tensor.memory, [4]), "needs 16 bytes"),
            (lambda: self.context.wrap(tensor.memory, [1], strides=[1, 1]), "2 strides for 1"),
        ]
        for wrong, cause in calls:
            with self.assertRaisesRegex(tessera.InvalidArgumentError, cause):
                wrong()

    def test_outputs_are_fed_back_and_keep_their_values(self) -> None:
        states = [self.context.tensor([[10, 20]])]
        for _ in range(3):
            states.append(self.model.run_on_device({X: states[-1], "y": [[1, 2]]})["z"])
        self.assertEqual(
            [z.numpy()[0].tolist() for z in states], [[10, 20], [9, 18], [8, 16], [7, 14]]
        )

    def test_updates_part_of_the_callers_buffer_in_place(self) -> None:
        whole = self.context.tensor([10, 20, 30, 40, 50])
        context = tessera.Context.from_queue(self.context.queue)
        model = tessera.Model.from_bytes(bytearray(subtraction()), context)
        state = context.wrap(whole.memory, (1, 2), strides=(4, 2), offset=1)
        for _ in range(3):
            outputs = model.run_on_device({X: state, "y": [[1, 2]]}, {"z": state})
        self.assertIs(outputs["z"], state)
        self.assertEqual(whole.numpy().tolist(), [10, 17, 30, 34, 50])

    def test_threads_with_their_own_queues(self) -> None:
        def count_down(start: int) -> list[list[float]]:
            context = self.context.with_queue()
            self.assertNotEqual(context.queue, self.context.queue)
            z = context.tensor([[start, -start]] * (1 + start % 2))
            for _ in range(20):
                z = self.model.run_on_device({X: z, "y": self.ones}, context=context)["z"]
            return list(z.numpy().tolist())

        with ThreadPoolExecutor(4) as pool:
            for start, z in enumerate(pool.map(count_down, range(8))):
                self.assertEqual(z, [[start - 20, -start - 20]] * (1 + start % 2))

    def test_a_bound_output_comes_back_on_the_runs_queue(self) -> None:
        queue = self.context.with_queue()
        mine = self.context.tensor([[7, 7]])
        inputs = {X: self.ones, "y": self.ones}
        z = self.model.run_on_device(inputs, {"z": mine}, context=queue)["z"]
        self.assertIsNot(z, mine)
        self.assertEqual(z.memory, mine.memory)
        self.assertEqual(z.numpy().tolist(), [[0, 0]])

    def test_wrong_arguments(self) -> None:
        inputs = {X: self.ones, "y": self.ones}
        stranger = tessera.Context()
        changes: list[tuple[dict[str, Any], str]] = [
            ({"inputs": {X: self.ones}}, "'y' is missing"),
            ({"inputs": inputs | {"y": self.context.tensor([[1, 1]], np.int32)}}, "'y' is s32"),
            ({"inputs": inputs | {"y": stranger.tensor([[1, 1]])}}, "context"),
            ({"outputs": {"w": self.ones}}, "no output 'w'; the model has 'z'"),
            ({"outputs": {"z": self.context.empty((2, 2))}}, "'z'"),
            ({"context": stranger}, "context"),
        ]
        for wrong, cause in changes:
            wrong.setdefault("inputs", inputs)
            with self.subTest(cause), self.assertRaisesRegex(tessera.InvalidArgumentError, cause):
                self.model.run_on_device(**wrong)
        with self.assertRaisesRegex(TypeError, "must be a tessera.Tensor, not list"):
            self.model.run_on_device(inputs, {"z": [0]})
        for data in b"", subtraction()[:20]:
            with self.assertRaises(tessera.InvalidArgumentError):
                tessera.Model.from_bytes(data, self.context)

    @mock.patch.dict(os.environ, TERM="xterm")
    @mock.patch.multiple(_progress, _QUIET_SECONDS=0, _TICK_SECONDS=0.001)
    def test_only_a_terminal_shows_compiling(self) -> None:
        for rows, is_terminal in (1, False), (2, True):
            with (
                mock.patch("sys.stderr", io.StringIO()) as stderr,
                mock.patch.object(stderr, "isatty", return_value=is_terminal),
                # Keeps the line up after the run, for as long as the clock needs.
                _progress.progress(self.model._handle),
            ):
                self.model.run({X: [[1, 2]] * rows, "y": [[1, 2]]})
                while is_terminal and not stderr.getvalue():
                    os.sched_yield()
            self.assertRegex(stderr.getvalue(), r"tessera: .* s\r\x1b\[K$" if is_terminal else "^$")


class CancellingTest(unittest.TestCase):
    def setUp(self) -> None:
        self.model = tessera.Model.from_bytes(endless_loop())
        self.endless = {"go": True, "x": [1, 2]}

    def tearDown(self) -> None:
        self.assertEqual(self.model.run(go=False, x=[1, 2])["z"].tolist(), [1, 2])

    def test_by_a_function(self) -> None:
        calls = itertools.count()
        with self.assertRaises(tessera.CancelledError):
            self.model.run(self.endless, lambda: next(calls) > 50)
        with self.assertRaises(ZeroDivisionError):
            self.model.run_on_device(self.endless, cancelled=lambda: 1 / 0)
        with self.assertRaisesRegex(TypeError, "cancelled must be a function"):
            self.model.run(self.endless, True)  # type: ignore[arg-type]

    def test_two_runs_are_in_progress_at_once(self) -> None:
        def run(mine: threading.Event, other: threading.Event) -> None:
            def cancelled() -> bool:
                mine.set()
                return other.is_set()

            with self.assertRaises(tessera.CancelledError):
                self.model.run(self.endless, cancelled)

        events = [threading.Event(), threading.Event()]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(run, events, reversed(events)))

    def test_by_ctrl_c(self) -> None:
        self.addCleanup(
            signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler)
        )
        calls, looping = itertools.count(), threading.Event()

        def interrupt() -> None:
            looping.wait()
            os.kill(os.getpid(), signal.SIGINT)

        def never() -> None:
            if next(calls) > 50:
                looping.set()

        threading.Thread(target=interrupt).start()
        with self.assertRaises(KeyboardInterrupt):
            self.model.run(self.endless, never)
