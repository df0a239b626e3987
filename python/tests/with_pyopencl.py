"""Memory, queues and events, shared with PyOpenCL in both directions.

The wheel's test lacks that package, so `.ci/run pyopencl` runs these.
"""

import contextlib
import gc
import re
import subprocess
import sys
import threading
import unittest
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pyopencl.tools
from model_test import subtraction
from numpy.testing import assert_array_equal

import tessera

X = np.arange(32, dtype=np.float32).reshape(4, 8)
Y = X[::-1] * 100

context = tessera.Context()
queue = cl.CommandQueue.from_int_ptr(context.queue)


def add(*inputs: Any, **keywords: Any) -> Any:
    return context.run("binary", *inputs, **keywords)


@contextlib.contextmanager
def held(*queues: Any) -> Iterator[Any]:
    """An event that completes when the block ends, and holds back the queues until then."""
    gate, late = cl.UserEvent(queue.context), threading.Event()
    for each in queues:
        cl.enqueue_barrier(each, [gate])

    def rescue() -> None:
        late.set()
        gate.set_status(cl.command_execution_status.COMPLETE)

    timer = threading.Timer(60, rescue)
    timer.start()
    try:
        yield gate
    finally:
        timer.cancel()
        assert not late.is_set(), "the block waited for a queue"
        gate.set_status(cl.command_execution_status.COMPLETE)


def is_held(each: Any) -> bool:
    """Whether a queue that has had time to finish has not."""
    marker = cl.enqueue_marker(each)
    each.flush()
    free = cl.CommandQueue(queue.context)
    for _ in range(20):
        cl_array.to_device(free, X).get()
    return bool(marker.command_execution_status != cl.command_execution_status.COMPLETE)


class SharingTest(unittest.TestCase):
    def setUp(self) -> None:
        self.a, self.b = cl_array.to_device(queue, X), cl_array.to_device(queue, Y)
        self.other = cl.CommandQueue(queue.context)
        add(self.a, self.b).numpy()  # A first run may wait.

    def test_arrays_are_operands_and_tensors_are_arrays(self) -> None:
        total = add(self.a, self.b)
        self.assertIsInstance(total, tessera.Tensor)
        array = total.to_pyopencl()
        self.assertEqual((array.queue, array.base_data.int_ptr), (queue, total.memory))
        array *= 2
        assert_array_equal(add(total, Y).numpy(), 2 * X + 3 * Y)
        self.assertIs(add(array, 1, dst=array), array)
        assert_array_equal((array - self.a).get(), X + 2 * Y + 1, strict=True)

    def test_around_pyopencls_own_context(self) -> None:
        out_of_order = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        cl_context = cl.Context([queue.device])
        for properties in (0, queue.device.queue_properties & out_of_order):
            own = cl.CommandQueue(cl_context, properties=properties)
            shared, array = tessera.Context.from_queue(own), cl_array.to_device(own, X)
            for _ in range(10):
                shared.run("binary", array, array, dst=array)
                array = shared.run("binary", array.copy(), array).to_pyopencl()
            assert_array_equal(array.get(), X * 4**10)

    def test_offsets_and_strides(self) -> None:
        views: list[Callable[[Any], Any]] = [
            lambda v: v[1:3],
            lambda v: v[1:, 1::2].T,
            lambda v: v[::-1, 6:0:-2],
            lambda v: v[2, 3],
        ]
        for view in views:
            assert_array_equal(add(view(self.a), view(Y)).numpy(), view(X + Y), strict=True)
        add(X[1:3], Y[1:3], dst=self.b[2:])
        assert_array_equal(self.b.get(), np.concatenate([Y[:2], (X + Y)[1:3]]))
        empty = cl_array.empty(queue, (0, 8), np.float32)
        self.assertEqual(add(empty, empty).to_pyopencl().get().shape, (0, 8))

    def test_views_pass_in_both_directions(self) -> None:
        view = context.wrap(self.a[1:, 1::2].T)
        self.assertEqual((view.shape, view.strides, view.offset), ((4, 3), (2, 8), 9))
        back = view[1:].to_pyopencl()
        self.assertEqual((back.shape, back.strides, back.offset), ((3, 3), (8, 32), 44))
        assert_array_equal(context.wrap(back).numpy(), X[1:, 3::2].T)
        assert_array_equal(context.tensor(X)[2].to_pyopencl().get(), X[2])
        assert_array_equal(context.tensor(X).T.to_pyopencl().get(), X.T)

    def test_buffers_take_their_shapes_from_the_line(self) -> None:
        buffer = cl.Buffer(queue.context, cl.mem_flags.WRITE_ONLY, X.nbytes)
        for b, expected in ((self.b, X + Y), (self.a, 2 * X)):
            self.assertIs(context.run("binary a=4x8", self.a.data, b, dst=buffer), buffer)
            result = np.empty_like(X)
            cl.enqueue_copy(queue, result, buffer)
            assert_array_equal(result, expected)
        rows = context.run("binary a=2x8 a_offset=8", self.a.data, Y[1:3])
        assert_array_equal(rows.numpy(), (X + Y)[1:3])

    def test_one_of_several_outputs(self) -> None:
        indices = cl_array.empty(queue, (4, 2), np.int64)
        result = context.run("top_k", self.a, k=2, indices=indices)
        self.assertIs(result.indices, indices)
        self.assertEqual(indices.get().tolist(), [[7, 6]] * 4)
        assert_array_equal(result.dst.numpy(), X[:, :5:-1])

    def test_pending_events_are_waited_for_on_the_device(self) -> None:
        with held() as gate:
            self.a.add_event(cl.enqueue_copy(self.other, self.a.data, self.b.data, wait_for=[gate]))
            total = add(self.a, self.b)
            self.assertTrue(is_held(queue))
        assert_array_equal(total.numpy(), 2 * Y)

    def test_an_arrays_own_queue_is_ordered_both_ways(self) -> None:
        a, spare = self.a.with_queue(self.other), cl_array.to_device(queue, X)
        with held(self.other):
            cl.enqueue_copy(self.other, a.data, self.b.data)  # The array does not know of it.
            total, wrapped = add(a, self.b), context.wrap(a)
            self.assertTrue(is_held(queue))
        assert_array_equal(total.numpy(), 2 * Y)
        assert_array_equal(wrapped.numpy(), Y)
        with held(queue):
            total = add(a, self.b)
            cl.enqueue_copy(self.other, a.data, spare.data)
            self.assertTrue(is_held(self.other))
        assert_array_equal(total.numpy(), 2 * Y)

    def test_results_carry_their_events(self) -> None:
        homeless = self.a.with_queue(None)
        with held(queue):
            for _ in range(30):
                add(homeless, self.b, dst=homeless)
            exported = add(homeless, self.b).to_pyopencl(self.other)
            for array in (homeless, exported):
                self.assertEqual([e.command_execution_status > 0 for e in array.events], [True])
        assert_array_equal(homeless.get(cl.CommandQueue(queue.context)), X + 30 * Y)
        assert_array_equal(exported.get(), X + 31 * Y)

    def test_an_array_outlives_its_tensor_and_context(self) -> None:
        own = context.with_queue()
        array = own.run_on_device("binary", X, Y).to_pyopencl()
        own.run_on_device("binary", Y, Y)
        del own
        gc.collect()
        assert_array_equal(array.get(), X + Y)

    def test_the_hosts_memory_under_a_buffer_outlives_the_kernels(self) -> None:
        for through in (lambda array: array, context.wrap):
            host = X.copy()
            life = weakref.ref(host)
            flags = cl.mem_flags.USE_HOST_PTR
            buffer = cl.Buffer(queue.context, flags, hostbuf=host)
            array = cl_array.Array(queue, X.shape, X.dtype, data=buffer)
            with held(queue):
                total = add(through(array), self.b)
                del host, buffer, array
                gc.collect()
                self.assertIsNotNone(life())
            assert_array_equal(total.numpy(), X + Y)
            context.finish()
            self.assertIsNone(life())

    def test_a_pool_gets_its_memory_back_only_after_the_kernels(self) -> None:
        pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(self.other))
        tensor = context.wrap(cl_array.to_device(self.other, X, allocator=pool))
        with held(queue):
            total = add(tensor, self.b)
            del tensor
            cl_array.to_device(self.other, Y, allocator=pool)
        assert_array_equal(total.numpy(), X + Y)
        context.finish()
        self.assertEqual(pool.active_blocks, 0)

    def test_models(self) -> None:
        model = tessera.Model.from_bytes(subtraction(), context)
        x, y = X.reshape(-1, 2), Y.reshape(-1, 2)
        left, right = cl_array.to_device(self.other, x), cl_array.to_device(queue, y)
        assert_array_equal(model.run({"größe:0": left, "y": y})["z"], x - y)
        z = model.run_on_device({"größe:0": left[::-1], "y": right})["z"]
        assert_array_equal(z.numpy(), x[::-1] - y)
        with held(queue):
            self.assertIs(model.run_on_device({"größe:0": left, "y": z}, {"z": left})["z"], left)
        assert_array_equal(left.get(), x - x[::-1] + y)
        with self.assertRaisesRegex(tessera.InvalidArgumentError, "'y' is .* which has no shape"):
            model.run({"größe:0": left, "y": right.data})

    def test_a_fault_is_left_for_tesseras_next_wait(self) -> None:
        context.run("gather", self.a, [4]).to_pyopencl().get()
        with self.assertRaisesRegex(tessera.InvalidArgumentError, "index 4 is out of range"):
            context.finish()

    def test_wrong_arguments(self) -> None:
        a, b = self.a, self.b
        cl_context = cl.Context([queue.device])
        foreign = cl_array.to_device(cl.CommandQueue(cl_context), X)
        read_only = cl.Buffer(queue.context, cl.mem_flags.READ_ONLY, X.nbytes)
        split = cl_array.Array(queue, (4,), np.float32, data=a.data, offset=2)
        calls: list[tuple[Callable[[], object], str]] = [
            (lambda: add(a, foreign), "input 'b' belongs to another OpenCL context.*from_queue"),
            (lambda: add(a, b, dst=foreign.data), "output 'dst' belongs to another OpenCL context"),
            (lambda: context.wrap(foreign), "another OpenCL context"),
            (lambda: context.wrap(foreign.data, (4,)), "another context"),
            (lambda: add(a, b).to_pyopencl(foreign.queue), "queue belongs to another"),
            (lambda: add(a.data, b), "'a' is a buffer, which has no shape"),
            (lambda: context.run("binary a=8x8", a.data, 1), "input 'a': .* needs 256 bytes"),
            (lambda: add(a, b, dst=read_only), "read-only"),
            (lambda: add(a, b, dst=b[::-1]), "'dst' has a negative stride"),
            (lambda: add(a[1:], b[1:], dst=a[:3]), "dst overlaps a"),
            (lambda: add(split, 1), "split its elements"),
            (lambda: add(cl_array.empty(queue, 2, np.complex64), 1), "complex64, a type"),
            (lambda: context.run("concat", [a, b]), "is PyOpenCL's"),
            (lambda: tessera.reference("softmax", a), r"use its get\(\)"),
        ]
        for wrong, cause in calls:
            with self.subTest(cause), self.assertRaisesRegex(tessera.InvalidArgumentError, cause):
                wrong()
        self.assertRaisesRegex(TypeError, "queue, not", tessera.Context.from_queue, queue.context)
        self.assertRaisesRegex(TypeError, "buffer or image, not", add, a, queue)
        self.assertRaisesRegex(TypeError, "its own layout", context.wrap, a, (32,))

    def test_python_exits_cleanly_while_kernels_use_the_hosts_memory(self) -> None:
        script = """
import numpy as np, pyopencl as cl, tessera
context = tessera.Context()
queue = cl.CommandQueue.from_int_ptr(context.queue)
buffer = cl.Buffer(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=np.ones(1 << 22, "f"))
tensor = context.wrap(buffer, (1 << 19, 8))
del buffer
for _ in range(20):
    context.run("binary", tensor, tensor, dst=tensor)
"""
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_the_manual(self) -> None:
        manual = Path(__file__).parents[2].joinpath("docs/guide/python.md").read_text()
        (example,) = (
            e for e in re.findall(r"```python\n(.*?)```", manual, re.S) if "pyopencl" in e
        )
        exec(example, {"np": np, "tessera": tessera})
