"""Devices, and running operators on one."""

import contextlib
import ctypes
import dataclasses
import os
import warnings
from collections.abc import Sequence
from operator import index
from typing import Any

import numpy.typing as npt

from . import _arrays, _library
from ._cache import Cache
from ._check import CheckResult, result_of
from ._errors import Error, InvalidArgumentError
from ._library import Handle, from_c, items, library, path_to_c, to_c, use_driver
from ._operators import Call, Problem, returned
from ._tensor import Tensor

_CACHED_PLAN_BYTES = 128 << 20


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


def _address(opencl: Any) -> int:
    """Of an OpenCL object, given as a number or as PyOpenCL's."""
    return index(getattr(opencl, "int_ptr", opencl))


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
        self._plans: Cache[Handle] = Cache(_CACHED_PLAN_BYTES)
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

    def empty(self, shape: Sequence[int], dtype: npt.DTypeLike = "float32") -> Tensor:
        use_driver()
        info = _arrays.tensor_info(shape, dtype)
        return Tensor(Handle("tensor", library.tessera_tensor_allocate, self._handle, info))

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
        shape: Sequence[int],
        dtype: npt.DTypeLike = "float32",
        *,
        strides: Sequence[int] | None = None,
        offset: int = 0,
    ) -> Tensor:
        """Your cl_mem, retained and not copied: its address, or PyOpenCL's buffer.

        Unlike NumPy's, `strides` and `offset` count elements.
        """
        use_driver()
        info = _arrays.tensor_info(shape, dtype, strides, offset)
        wrap = library.tessera_tensor_wrap
        return Tensor(Handle("tensor", wrap, self._handle, _address(memory), info))

    def _view(self, tensor: Tensor) -> Tensor:
        """The same elements, with transfers on this queue."""
        wrap = library.tessera_tensor_wrap
        return Tensor(Handle("tensor", wrap, self._handle, tensor.memory, tensor._info))

    def run(self, operator: str, /, *inputs: npt.ArrayLike | None, **keywords: Any) -> Any:
        """Runs an operator, given by its name or by all or the start of a case line.

        Inputs come in the order of Operator.inputs, or by name. Any other keyword is a key of a
        case line: an attribute, or such as dst_dtype and a_scale. None leaves an argument out.
        Returns the array dst, or a named tuple if there are other outputs.
        """
        use_driver()
        call = Call(operator, inputs, keywords)
        slots = call.problem.slots
        plan = self._plan(call.problem)
        tensors = {
            name: Handle("tensor", library.tessera_tensor_allocate, self._handle, slot.info)
            for name, slot in slots.items()
        }
        outputs = {name: _arrays.empty(slot.info) for name, slot in slots.items() if slot.is_output}
        for name, array in call.inputs.items():
            library.tessera_tensor_upload(tensors[name], array.ctypes.data, array.nbytes)
        table = (ctypes.c_void_p * len(tensors))(*(t._as_parameter_ for t in tensors.values()))
        binding = Handle("binding", library.tessera_binding_create, plan, table, len(tensors))
        try:
            library.tessera_binding_run(binding)
            for name, array in outputs.items():
                library.tessera_tensor_download(tensors[name], array.ctypes.data, array.nbytes)
        except BaseException:
            # After Ctrl-C, this run's fault would be left for the next.
            with contextlib.suppress(Error):
                library.tessera_context_finish(self._handle)
            raise
        return returned(outputs)

    def check(
        self, operator: str, /, *inputs: npt.ArrayLike | None, **keywords: Any
    ) -> CheckResult:
        """Runs an operator as run() does, between guards, and judges it as tessera.check does."""
        use_driver()
        call = Call(operator, inputs, keywords)
        given = _arrays.host_tensors(call.inputs)
        return result_of(library.tessera_problem_check, call.problem.handle, self._handle, *given)

    def _plan(self, problem: Problem) -> Handle:
        plan = self._plans.get(problem.line)
        if plan is None:
            create = library.tessera_plan_create
            plan = Handle("plan", create, self._handle, problem.handle, self._tuning)
            for warning in items(library.tessera_plan_warning, plan):
                warnings.warn(from_c(warning), RuntimeWarning, stacklevel=3)
            size = library.tessera_plan_host_bytes(plan) + len(problem.line)
            self._plans.put(problem.line, plan, size)
        return plan
