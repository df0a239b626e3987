"""Devices, and running operators on one."""

import contextlib
import ctypes
import dataclasses
import os
import warnings
from typing import Any

import numpy.typing as npt

from . import _arrays, _library
from ._cache import Cache
from ._check import CheckResult, result_of
from ._errors import Error
from ._library import Handle, from_c, items, library, path_to_c, to_c, use_driver
from ._operators import Call, Problem, returned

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
        self._handle = Handle("context", library.tessera_context_create, _selector(device))
        self._tuning: Handle | None = None
        if tuning is not None:
            self._tuning = Handle("tuning", library.tessera_tuning_load, path_to_c(tuning))
        self._plans: Cache[Handle] = Cache(_CACHED_PLAN_BYTES)

    @property
    def device(self) -> Device:
        return _device(library.tessera_context_device(self._handle).contents)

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
