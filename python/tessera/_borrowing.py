"""PyOpenCL's arrays as the tensors of one call."""

from collections.abc import Callable
from typing import Any

from . import _pyopencl, _tensor
from ._errors import InvalidArgumentError
from ._library import Handle
from ._tensor import Tensor


class Borrowing:
    """A `with` block, whose call comes after the arrays' earlier uses and before later ones."""

    def __init__(self, context: Handle) -> None:
        self._context = context
        self._queue: Any = None
        self._read: list[Any] = []
        self._written: list[Any] = []

    def __enter__(self) -> "Borrowing":
        return self

    def __exit__(self, *_: object) -> None:
        if self._queue is not None:
            _pyopencl.publish(self._queue, self._read, self._written)

    def check(self, subject: str, value: Any) -> None:
        """That an array, a buffer or an image is of this context."""
        self._queue = self._queue or _pyopencl.queue_of(self._context)
        _pyopencl.check_context(subject, value, self._queue)

    def input(self, subject: str, array: Any, run: Callable[..., Tensor]) -> Tensor:
        """`run` runs an operator. It copies an array that goes backwards, as no tensor can."""
        tensor, axes = self._wrap(subject, array)
        self._read.append(array)
        if not axes:
            return tensor
        ends, backwards = [-tensor.shape[axis] - 1 for axis in axes], [-1] * len(axes)
        return run("slice", tensor, starts=backwards, ends=ends, steps=backwards, axes=axes)

    def output(self, subject: str, array: Any) -> Tensor:
        tensor = self.view(subject, array)
        self._written.append(array)
        return tensor

    def view(self, subject: str, array: Any) -> Tensor:
        tensor, axes = self._wrap(subject, array)
        if axes:
            raise InvalidArgumentError(f"{subject} has a negative stride, as only an input may")
        return tensor

    def _wrap(self, subject: str, array: Any) -> tuple[Tensor, list[int]]:
        if not _pyopencl.is_array(array):
            raise InvalidArgumentError(
                f"{subject} is PyOpenCL's {type(array).__name__}, which has no shape; give an "
                "Array, or a Tensor from Context.wrap"
            )
        self.check(subject, array)
        layout, axes = _pyopencl.layout_of(subject, array)
        if not array.size:
            return _tensor.allocate(self._context, layout.planned().to_c()), []
        tensor = _tensor.wrap(self._context, array.base_data, layout.to_c())
        _pyopencl.wait_for(self._context, self._queue, array)
        return tensor, axes
