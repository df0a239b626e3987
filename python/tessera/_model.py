"""ONNX models."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

import numpy.typing as npt

from . import _arrays, _library
from ._arrays import Array, Input
from ._context import Context
from ._errors import InvalidArgumentError
from ._library import Handle, from_c, items, library, path_to_c, use_driver


@dataclasses.dataclass(frozen=True)
class Port:
    """An input or output of a model.

    `dtype` is NumPy's name for its type, or None for an output that declares none. A dimension
    that takes any size is its name, or None. `shape` is None if not even the rank is declared.
    """

    name: str
    dtype: str | None
    shape: tuple[int | str | None, ...] | None


def _port(pointer: Any) -> Port:
    port: _library.Port = pointer.contents
    shape = tuple(
        port.shape[axis] if port.shape[axis] >= 0 else from_c(port.symbols[axis]) or None
        for axis in range(port.rank)
    )
    dtype = _arrays.BY_CODE[port.dtype].numpy_name if port.dtype else None
    return Port(from_c(port.name), dtype, shape if port.rank >= 0 else None)


class Model:
    """An ONNX file on a device: that of `context`, or else the default one.

    `f16` computes f32 tensors in f16; the inputs and outputs keep their types. Threads may share
    a model, and their runs take turns.
    """

    def __init__(
        self, path: str | os.PathLike[str], context: Context | None = None, *, f16: bool = False
    ) -> None:
        use_driver()
        if not isinstance(context, Context | None):
            raise TypeError(f"context must be a tessera.Context, not {type(context).__name__}")
        if f16 not in (True, False):
            raise TypeError(f"f16 must be True or False, not {f16!r}")
        context = context or Context()
        flags = _library.MODEL_F16 if f16 else 0
        load = library.tessera_model_load
        self._handle = Handle(
            "model", load, context._handle, path_to_c(path), flags, context._tuning
        )

    @property
    def inputs(self) -> list[Port]:
        return list(map(_port, items(library.tessera_model_input, self._handle)))

    @property
    def optional_inputs(self) -> list[Port]:
        """The inputs that have an initializer, which holds unless `run` is given them."""
        return list(map(_port, items(library.tessera_model_optional_input, self._handle)))

    @property
    def outputs(self) -> list[Port]:
        return list(map(_port, items(library.tessera_model_output, self._handle)))

    def run(
        self, inputs: Mapping[str, npt.ArrayLike] | None = None, /, **keywords: npt.ArrayLike
    ) -> dict[str, Array]:
        """Takes the inputs by name, and returns every output. New input shapes compile first."""
        use_driver()
        if not isinstance(inputs, Mapping | None):
            names = ", ".join(repr(port.name) for port in self.inputs)
            raise TypeError(f"give the inputs by name, in a dict or as keywords: {names}")
        for name in keywords.keys() & (inputs or {}).keys():
            raise InvalidArgumentError(f"the input {name!r} is given twice")
        dtypes = {port.name: port.dtype for port in self.inputs}
        if not dtypes.keys() >= {*(inputs or {}), *keywords}:
            dtypes |= {port.name: port.dtype for port in self.optional_inputs}
        # The library refuses a name that it does not know, and suggests another.
        arrays = {
            name: Input(name, value).dense(dtypes.get(name) or "float32")
            for name, value in {**(inputs or {}), **keywords}.items()
        }
        return _arrays.run_on_host_tensors(library.tessera_model_run, self._handle, arrays)
