"""Tensors on a device."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy.typing as npt

from . import _arrays, _pyopencl
from ._arrays import Array, Input
from ._errors import InvalidArgumentError
from ._layout import Layout
from ._library import Handle, library, use_driver


def _unpacked(sizes: tuple[Any, ...]) -> Sequence[int]:
    """As in NumPy, f(2, 3) is f((2, 3))."""
    return sizes[0] if len(sizes) == 1 and isinstance(sizes[0], tuple | list) else sizes


class Tensor:
    """Memory on a device, from a Context or from Model.run_on_device.

    Its transfers run on the queue that it was made on, and wait for all that is before them there.
    Indexing, transpose and reshape give views, which share its memory.
    """

    def __init__(self, context: Handle, handle: Handle, loan: _pyopencl.Loan | None = None) -> None:
        self._context, self._handle, self._loan = context, handle, loan

    # A KV cache's tensors are only passed on, and never asked for these.
    @functools.cached_property
    def _layout(self) -> Layout:
        info = library.tessera_tensor_describe(self._handle).contents
        return Layout.from_c(info, library.tessera_tensor_alignment(self._handle))

    @functools.cached_property
    def _signature(self) -> str:
        return self._layout.signature()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def dtype(self) -> str:
        """NumPy's name for it."""
        return self._layout.dtype.numpy_name

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
        return self._layout.strides

    @property
    def offset(self) -> int:
        """In elements, from the start of its memory."""
        return self._layout.offset

    @property
    def memory(self) -> int:
        """Its cl_mem, which is not retained for you."""
        return int(library.tessera_tensor_memory(self._handle) or 0)

    @property
    def T(self) -> "Tensor":
        return self.transpose()

    def transpose(self, *axes: Any) -> "Tensor":
        """With its axes in this order, or else reversed."""
        order = _unpacked(axes) if axes else range(len(self.shape))[::-1]
        return self._view(self._layout.transposed(order))

    def reshape(self, *shape: Any) -> "Tensor":
        """Of a dense tensor. One size may be -1."""
        return self._view(self._layout.reshaped(_unpacked(shape)))

    def __getitem__(self, key: Any) -> "Tensor":
        return self._view(self._layout.indexed(key))

    def _view(self, layout: Layout, context: Handle | None = None) -> "Tensor":
        """With `context`, the view is on that queue, which waits for what is on this one."""
        use_driver()
        loan = _pyopencl.Loan(context, self._loan.memory) if context and self._loan else self._loan
        context = context or self._context
        view = Handle("tensor", library.tessera_tensor_view, context, self._handle, layout.to_c())
        return Tensor(context, view, loan)

    def numpy(self) -> Array:
        """Downloads a copy. Raises the error of any kernel that it waits for."""
        use_driver()
        array = _arrays.empty(self.shape, self._layout.dtype)
        library.tessera_tensor_download(self._handle, array.ctypes.data, array.nbytes)
        _pyopencl.return_loans()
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

    def to_pyopencl(self, queue: Any = None) -> Any:
        """A pyopencl.array.Array over the same memory, on this tensor's queue or on yours.

        Its events cover all that is now on the tensor's queue.
        """
        use_driver()
        return _pyopencl.array_over(self._context, self.memory, self._layout, self._loan, queue)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a tessera.Tensor is on a device, so an array of it is a copy")
        return self.numpy().astype(self.dtype if dtype is None else dtype, copy=False)

    def __repr__(self) -> str:
        return f"Tensor(shape={self.shape}, dtype={self.dtype!r})"


def allocate(context: Handle, info: Any) -> Tensor:
    return Tensor(context, Handle("tensor", library.tessera_tensor_allocate, context, info))


def wrap(context: Handle, memory: Any, info: Any) -> Tensor:
    """Over a cl_mem, given as its address or as PyOpenCL's object."""
    address = _pyopencl.address_of(memory, "MemoryObjectHolder")
    handle = Handle("tensor", library.tessera_tensor_wrap, context, address, info)
    return Tensor(context, handle, _pyopencl.loan_of(context, memory))
