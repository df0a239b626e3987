"""Devices, and running operators on one."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import numpy.typing as npt

from . import _arrays, _library, _pyopencl, _tensor
from ._borrowing import Borrowing
from ._check import CheckResult, result_of
from ._dispatch import Dispatcher
from ._errors import InvalidArgumentError
from ._library import Handle, from_c, items, library, path_to_c, to_c, use_driver
from ._operators import Call
from ._tensor import Tensor


@dataclasses.dataclass(frozen=True)
class Device:
    """`kind` is "gpu", "cpu" or "other". `target` says whose heuristics the device gets."""

    name: str
    vendor: str
    platform: str
    version: str
    driver_version: str
    kind: str
    target: str
    memory_bytes: int
    shares_host_memory: bool  # Whether arrays are used in place.
    _id: int = dataclasses.field(repr=False)  # Tells two cards of one kind apart.


def _device(device: _library.Device) -> Device:
    return Device(
        name=from_c(device.name),
        vendor=from_c(device.vendor),
        platform=from_c(device.platform),
        version=from_c(device.version),
        driver_version=from_c(device.driver_version),
        kind=from_c(device.kind),
        target=from_c(device.target),
        memory_bytes=device.memory_bytes,
        shares_host_memory=bool(device.shares_host_memory),
        _id=device.id,
    )


def devices() -> list[Device]:
    """Every OpenCL device. Raises NotFoundError, with advice, if there is none."""
    use_driver()
    found = Handle("devices", library.tessera_devices_list)
    return [_device(pointer.contents) for pointer in items(library.tessera_devices_get, found)]


def _selector(device: Device | int | str | None) -> bytes:
    if isinstance(device, Device):
        return to_c(str(devices().index(device)))
    return to_c("" if device is None else str(device))


def _address(queue: Any) -> int:
    return _pyopencl.address_of(queue, "CommandQueue")


def _load_tuning(path: str | os.PathLike[str] | None) -> Handle | None:
    return None if path is None else Handle("tuning", library.tessera_tuning_load, path_to_c(path))


class Context:
    """A device with its compiled kernels. Threads may share one.

    `device` is one of devices(), its index, "gpu", "cpu" or part of a name. The default is
    $TESSERA_DEVICE, or else a GPU if there is one. `tuning` is a file that `tessera tune` wrote.
    """

    def __init__(
        self,
        device: Device | int | str | None = None,
        *,
        tuning: str | os.PathLike[str] | None = None,
    ) -> None:
        use_driver()
        handle = Handle("context", library.tessera_context_create, _selector(device))
        self._start(handle, _load_tuning(tuning))

    def _start(self, handle: Handle, tuning: Handle | None) -> "Context":
        self._handle, self._tuning = handle, tuning
        self._dispatcher = Dispatcher(handle, tuning)
        return self

    @classmethod
    def from_queue(cls, queue: Any, *, tuning: str | os.PathLike[str] | None = None) -> "Context":
        """Around your cl_command_queue, which is retained: its address, or PyOpenCL's object."""
        use_driver()
        handle = Handle("context", library.tessera_context_wrap, _address(queue))
        return cls.__new__(cls)._start(handle, _load_tuning(tuning))

    def with_queue(self, queue: Any = None) -> "Context":
        """The same device, memory and programs with another queue: yours, or else a new one."""
        use_driver()
        address = None if queue is None else _address(queue)
        handle = Handle("context", library.tessera_context_with_queue, self._handle, address)
        return Context.__new__(Context)._start(handle, self._tuning)

    @property
    def device(self) -> Device:
        return _device(library.tessera_context_device(self._handle).contents)

    @property
    def queue(self) -> int:
        """Its cl_command_queue, which is not retained for you."""
        return int(library.tessera_context_queue(self._handle))

    def finish(self) -> None:
        """Waits for everything on the queue, and raises the error of any kernel."""
        use_driver()
        library.tessera_context_finish(self._handle)
        _pyopencl.return_loans()

    def empty_cache(self) -> None:
        """Frees the device memory of collected results, which is otherwise kept for new ones."""
        use_driver()
        library.tessera_context_empty_cache(self._handle)

    def empty(self, shape: Sequence[int], dtype: npt.DTypeLike = "float32") -> Tensor:
        use_driver()
        return _tensor.allocate(self._handle, _arrays.tensor_info(shape, dtype))

    def tensor(self, values: npt.ArrayLike, dtype: npt.DTypeLike | None = None) -> Tensor:
        """A copy on the device. An array keeps its type; Python's numbers take `dtype`, or f32."""
        given = _arrays.Input("values", values, "argument")
        wanted = _arrays.data_type(dtype) if dtype is not None else given.dtype
        if wanted and given.dtype not in (None, wanted):
            raise InvalidArgumentError(
                f"the values are {given.array.dtype.name}, but dtype is {wanted.numpy_name}"
            )
        return self._upload(given.dense(wanted.numpy_name if wanted else "float32"))

    def _upload(self, dense: _arrays.Array) -> Tensor:
        tensor = self.empty(dense.shape, dense.dtype)
        library.tessera_tensor_upload(tensor._handle, dense.ctypes.data, dense.nbytes)
        return tensor

    def wrap(
        self,
        memory: Any,
        shape: Sequence[int] | None = None,
        dtype: npt.DTypeLike | None = None,
        *,
        strides: Sequence[int] | None = None,
        offset: int = 0,
    ) -> Tensor:
        """Your memory as a Tensor on this queue, retained and not copied.

        A pyopencl.array.Array, or a Tensor of another queue, describes itself, and this queue waits
        for what is now pending on it. A cl_mem, as its address or PyOpenCL's buffer, needs `shape`,
        and is f32 by default. Unlike NumPy's, `strides` and `offset` count elements.
        """
        use_driver()
        if not (isinstance(memory, Tensor) or _pyopencl.is_array(memory)):
            if shape is None:
                raise TypeError("a cl_mem needs a shape")
            info = _arrays.tensor_info(
                shape, "float32" if dtype is None else dtype, strides, offset
            )
            return _tensor.wrap(self._handle, memory, info)
        if offset or any(given is not None for given in (shape, dtype, strides)):
            raise TypeError("an array or a Tensor has its own layout; to give one, wrap its memory")
        if isinstance(memory, Tensor):
            return memory._view(memory._layout, self._handle)
        return Borrowing(self._handle).view("the array", memory)

    def run(self, operator: str, /, *inputs: Any, **keywords: Any) -> Any:
        """Runs an operator, given by its name or by all or the start of a case line.

        Inputs come in the order of Operator.inputs, or by name. An output that is given by name is
        written. Any other keyword is a key of a case line: an attribute, or such as dst_dtype and
        a_scale. None leaves an argument out. Returns dst, or a named tuple if there are other
        outputs.

        New outputs are arrays, unless an operand is a Tensor or PyOpenCL's. They are then Tensors,
        and the call only enqueues.
        """
        return self._dispatcher.run(operator, inputs, keywords, False)

    def run_on_device(self, operator: str, /, *inputs: Any, **keywords: Any) -> Any:
        """As run(), but new outputs are always Tensors."""
        return self._dispatcher.run(operator, inputs, keywords, True)

    def check(
        self, operator: str, /, *inputs: npt.ArrayLike | None, **keywords: Any
    ) -> CheckResult:
        """Runs an operator as run() does, between guards, and judges it as tessera.check does."""
        use_driver()
        call = Call(operator, inputs, keywords)
        given = _arrays.host_tensors(call.inputs)
        return result_of(library.tessera_problem_check, call.problem.handle, self._handle, *given)
