"""What the tests ask of OpenCL itself."""

import contextlib
import ctypes
import threading
from collections.abc import Iterator

import tessera

_opencl = ctypes.CDLL("libOpenCL.so.1")
_opencl.clCreateUserEvent.restype = ctypes.c_void_p
_CL_QUEUE_CONTEXT = 0x1090
_DEADLOCK_SECONDS = 60


@contextlib.contextmanager
def held(context: tessera.Context) -> Iterator[None]:
    """Nothing on the queue runs until the block ends, so the block fails if it waits for that."""
    queue, owner = ctypes.c_void_p(context.queue), ctypes.c_void_p()
    size = ctypes.c_size_t(ctypes.sizeof(owner))
    assert not _opencl.clGetCommandQueueInfo(
        queue, _CL_QUEUE_CONTEXT, size, ctypes.byref(owner), None
    )
    gate = ctypes.c_void_p(_opencl.clCreateUserEvent(owner, None))
    assert not _opencl.clEnqueueBarrierWithWaitList(queue, 1, ctypes.byref(gate), None)
    rescue = threading.Timer(_DEADLOCK_SECONDS, _opencl.clSetUserEventStatus, (gate, 0))
    rescue.start()
    try:
        yield
    finally:
        rescue.cancel()
        opened_before = _opencl.clSetUserEventStatus(gate, 0)
        _opencl.clReleaseEvent(gate)
    assert not opened_before, "the block waited for the queue"
