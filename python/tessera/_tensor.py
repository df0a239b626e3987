"""Tensors on a device."""

import functools
from typing import Any

import numpy.typing as npt

from . import _arrays
from ._arrays import Array, Input
from ._errors import InvalidArgumentError
from ._library import Handle, library, use_driver


class Tensor:
    """Memory on a device, from a Context's tensor, empty or wrap, or from Model.run_on_device.

    Its transfers run on the queue that it was made on, and wait for all that is before them there.
    """

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    # A KV cache's tensors are only passed on, and never asked for this.
    @functools.cached_property
    def _info(self) -> Any:
        return library.tessera_tensor_describe(self._handle).contents

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._info.shape[: self._info.rank])

    @property
    def dtype(self) -> str:
        """NumPy's name for it."""
        return _arrays.BY_CODE[self._info.dtype].numpy_name

    @property
    def memory(self) -> int:
        """Its cl_mem, which is not retained for you."""
        return int(library.tessera_tensor_memory(self._handle) or 0)

    def numpy(self) -> Array:
        """Downloads a copy. Raises the error of any kernel that it waits for."""
        use_driver()
        array = _arrays.empty(self._info)
        library.tessera_tensor_download(self._handle, array.ctypes.data, array.nbytes)
        return array

    def upload(self, values: npt.ArrayLike) -> None:
        """Overwrites it with an array of its own type and shape, or with Python's numbers."""
        array = Input("values", values, "argument").dense(self.dtype)
        if (array.dtype.name, array.shape) != (self.dtype, self.shape):
            raise InvalidArgumentError(
                f"the values are {array.dtype.name} {array.shape}, but the tensor is "
                f"{self.dtype} {self.shape}"
            )
        use_driver()
        library.tessera_tensor_upload(self._handle, array.ctypes.data, array.nbytes)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a tessera.Tensor is on a device, so an array of it is a copy")
        return self.numpy().astype(self.dtype if dtype is None else dtype, copy=False)

    def __repr__(self) -> str:
        return f"Tensor(shape={self.shape}, dtype={self.dtype!r})"
