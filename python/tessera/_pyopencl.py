"""PyOpenCL's queues, memory and events. It is imported only once one of its objects is in play."""

import collections
import ctypes
from collections.abc import Callable, Sequence
from operator import index
from typing import Any

from . import _arrays
from ._errors import InvalidArgumentError, UnimplementedError
from ._layout import Layout
from ._library import Handle, Process, library


def _cl() -> Any:
    try:
        import pyopencl
        import pyopencl.array
    except ImportError as error:
        raise UnimplementedError("this needs PyOpenCL; install pyopencl") from error
    return pyopencl


def is_array(value: object) -> bool:
    return _arrays.is_pyopencl(value) and isinstance(value, _cl().array.Array)


def address_of(value: Any, kind: str) -> int:
    """Of an OpenCL object, given as a number or as PyOpenCL's class `kind`."""
    # A driver may crash on an object of another kind.
    if _arrays.is_pyopencl(value) and not isinstance(value, getattr(_cl(), kind)):
        wanted = "queue" if kind == "CommandQueue" else "buffer or image"
        raise TypeError(f"this needs a {wanted}, not PyOpenCL's {type(value).__name__}")
    return index(getattr(value, "int_ptr", value))


def queue_of(context: Handle) -> Any:
    return _cl().CommandQueue.from_int_ptr(library.tessera_context_queue(context))


def _is_pending(event: Any) -> bool:
    return bool(event.command_execution_status > 0)


class _InUse:
    """Memory that kernels may use until an event. Its end waits for that, as at Python's exit."""

    def __init__(self, memory: Any, event: Any) -> None:
        self.memory, self.event, self._forks = memory, event, Process.forks

    def __del__(self, process: type[Process] = Process) -> None:
        if process.forks == self._forks and self.event.command_execution_status > 0:
            self.event.wait()


_in_use: collections.deque[_InUse] = collections.deque()


def return_loans() -> None:
    """Lets go of the memory that kernels are done with. It takes no lock, as finalizers call it."""
    while _in_use:
        try:
            oldest = _in_use.popleft()
        except IndexError:
            return
        if _is_pending(oldest.event):
            _in_use.appendleft(oldest)
            return


class Loan:
    """Keeps a PyOpenCL object alive for its tensors, and then for the kernels that they leave.

    Retaining the cl_mem is not enough if the object holds the host's memory under it, or gives it
    back to a pool.
    """

    def __init__(self, context: Handle, memory: Any) -> None:
        self.memory, self._queue, self._forks = memory, queue_of(context), Process.forks
        # Intel's runtime refuses a queue whose context has no other reference.
        self._marker, self._context = _cl().enqueue_marker, self._queue.context

    # The defaults are bound now, because modules may be gone when the interpreter exits.
    def __del__(
        self,
        process: type[Process] = Process,
        keep: Callable[[_InUse], None] = _in_use.append,
        in_use: type[_InUse] = _InUse,
    ) -> None:
        if process.forks == self._forks:
            keep(in_use((self.memory, self._context), self._marker(self._queue)))
            self._queue.flush()


def loan_of(context: Handle, memory: Any) -> Loan | None:
    if not _arrays.is_pyopencl(memory):
        return None
    return_loans()
    cl = _cl()
    owns = isinstance(memory, cl.MemoryObject) and not memory.flags & cl.mem_flags.USE_HOST_PTR
    return None if owns else Loan(context, memory)


def check_context(subject: str, value: Any, queue: Any) -> None:
    if value.context is not None and value.context != queue.context:
        raise InvalidArgumentError(
            f"{subject} belongs to another OpenCL context; to share one, make Tessera's with "
            "Context.from_queue"
        )


def layout_of(subject: str, array: Any) -> tuple[Layout, list[int]]:
    """An array's elements, with its backward axes turned forwards, and which those are."""
    dtype = _arrays.data_type_of(array.dtype)
    if dtype is None or not array.dtype.isnative:
        raise InvalidArgumentError(f"{subject} is {array.dtype}, a type that Tessera lacks")
    if array.size and not isinstance(array.base_data, _cl().MemoryObjectHolder):
        kind = type(array.base_data).__name__
        raise UnimplementedError(f"{subject} lies in a {kind}, but Tessera needs a Buffer")
    shape, offset = tuple(map(int, array.shape)), int(array.offset)
    steps = [int(step) * (size > 1) for size, step in zip(shape, array.strides, strict=True)]
    if any(number % dtype.size for number in (offset, *steps)):
        raise InvalidArgumentError(f"{subject} has an offset or strides that split its elements")
    backward = [axis for axis, step in enumerate(steps) if step < 0]
    offset += sum((shape[axis] - 1) * steps[axis] for axis in backward)
    strides = tuple(abs(int(step)) // dtype.size for step in array.strides)
    return Layout(dtype, shape, strides, offset // dtype.size), backward


def _other_queues(arrays: Sequence[Any], queue: Any) -> set[Any]:
    return {array.queue for array in arrays if array.queue is not None and array.queue != queue}


def wait_for(context: Handle, queue: Any, array: Any) -> None:
    """Orders the queue after the array's events, and after the array's own queue, where a kernel
    of the user's may be writing to it with no event."""
    events = [*array.events, *map(_cl().enqueue_marker, _other_queues([array], queue))]
    if events:
        addresses = (ctypes.c_void_p * len(events))(*(event.int_ptr for event in events))
        library.tessera_context_wait_for(context, addresses, len(events))


def publish(queue: Any, read: Sequence[Any], written: Sequence[Any]) -> None:
    """Orders the arrays' later uses after all that is on the queue."""
    others = _other_queues([*read, *written], queue)
    if not (others or written):
        return
    cl = _cl()
    done = cl.enqueue_marker(queue)
    queue.flush()
    for other in others:
        cl.enqueue_barrier(other, [done])
    for array in written:
        # `done` follows them all. add_event would wait, and so does dropping a pending NannyEvent.
        held = [e for e in array.events if isinstance(e, cl.NannyEvent) and _is_pending(e)]
        array.events[:] = [*held, done]


def array_over(context: Handle, memory: int, layout: Layout, loan: Loan | None, queue: Any) -> Any:
    cl, own = _cl(), queue_of(context)
    if layout.storage:
        raise InvalidArgumentError("the tensor is an image, which PyOpenCL's arrays cannot hold")
    if queue is not None:
        if not isinstance(queue, cl.CommandQueue):
            raise TypeError(f"queue must be a pyopencl.CommandQueue, not {type(queue).__name__}")
        check_context("the queue", queue, own)
    size = layout.dtype.size
    array = cl.array.Array(
        own if queue is None else queue,
        layout.shape,
        _arrays.numpy_dtype(layout.dtype.numpy_name),
        data=loan.memory if loan else cl.Buffer.from_int_ptr(memory),
        offset=layout.offset * size,
        strides=None if layout.is_dense else [stride * size for stride in layout.strides],
    )
    publish(own, [], [array])
    return array
