"""Where a tensor's elements lie in its memory, and the views that need no copy."""

import math
from collections.abc import Sequence
from operator import index
from typing import Any, NamedTuple

import numpy as np

from . import _arrays, _library
from ._arrays import Array, DataType
from ._errors import InvalidArgumentError

KERNEL_ALIGNMENT = 16  # In bytes. No kernel assumes more.

_STORAGES = ("buffer", "image2d", "image1d", "image2d_buffer")
# A plan also takes a buffer that lies any multiple of this many bytes further on.
_RELOCATION_BYTES = 128
# From here on, kernels may need wider offsets than they would at the start of the memory.
_MOST_RELOCATED_SPAN = 1 << 30


def _dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Layout(NamedTuple):
    """As tessera_tensor_info, so strides and the offset count elements."""

    dtype: DataType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0
    storage: int = 0
    alignment: int = KERNEL_ALIGNMENT  # Of the start of the memory.

    @classmethod
    def from_c(cls, info: _library.TensorInfo, alignment: int = KERNEL_ALIGNMENT) -> "Layout":
        return cls(
            _arrays.BY_CODE[info.dtype],
            tuple(info.shape[: info.rank]),
            tuple(info.strides[: info.rank]),
            info.offset,
            info.storage,
            min(alignment, KERNEL_ALIGNMENT),
        )

    @classmethod
    def of_array(cls, array: Array, dtype: DataType) -> "Layout | None":
        """From the array's first element on, or None if kernels cannot read it as it lies."""
        alignment = math.gcd(array.ctypes.data, KERNEL_ALIGNMENT)
        steps = [step * (size > 1) for size, step in zip(array.shape, array.strides, strict=True)]
        if (
            not array.dtype.isnative
            or alignment < dtype.size
            or any(step < 0 or step % dtype.size for step in steps)
        ):
            return None
        strides = tuple(step // dtype.size for step in steps)
        return cls(dtype, array.shape, strides, alignment=alignment)

    def to_c(self) -> _library.TensorInfo:
        info = _arrays.tensor_info(self.shape, self.dtype.numpy_name, self.strides, self.offset)
        info.storage = self.storage
        return info

    @property
    def span(self) -> int:
        """The elements from the start of the memory to just past the last one."""
        if 0 in self.shape:
            return 0
        return self.offset + 1 + sum((size - 1) * stride for size, stride in self._axes())

    @property
    def is_dense(self) -> bool:
        dense = zip(self._axes(), _dense_strides(self.shape), strict=True)
        return 0 in self.shape or all(size == 1 or given == row for (size, given), row in dense)

    def planned(self) -> "Layout":
        """The layout to plan for, which many share: every row of a matrix, for one."""
        offset = self.offset
        if not self.storage and self.span < _MOST_RELOCATED_SPAN:
            offset = offset % (_RELOCATION_BYTES // self.dtype.size) if self.span else 0
        strides = _dense_strides(self.shape) if self.is_dense else self.strides
        return self._replace(strides=strides, offset=offset)

    def signature(self) -> str:
        """Equal for the layouts that share a plan. Unlike a tuple, text remembers its hash."""
        return repr(tuple(self.planned()))

    def keys(self) -> dict[str, Any]:
        """What a case line must say of it after `SLOT_`, beside its type and shape."""
        planned = self.planned()
        said = {
            "strides": None if self.is_dense else self.strides,
            "offset": planned.offset,
            "storage": self.storage and _STORAGES[self.storage],
            "alignment": self.alignment % KERNEL_ALIGNMENT,
        }
        return {key: value for key, value in said.items() if value}

    def indexed(self, key: Any) -> "Layout":
        items = list(key) if isinstance(key, tuple) else [key]
        used = sum(item is not None and item is not Ellipsis for item in items)
        ellipses = [place for place, item in enumerate(items) if item is Ellipsis] or [len(items)]
        if len(ellipses) > 1:
            raise IndexError("an index can have only one ellipsis")
        if used > len(self.shape):
            raise IndexError(f"there are {used} indices for {len(self.shape)} axes")
        items[ellipses[0] : ellipses[0] + 1] = [slice(None)] * (len(self.shape) - used)
        axes, kept, offset = iter(self._axes()), [], self.offset
        for item in items:
            size, stride = (1, 0) if item is None else next(axes)
            if item is None or isinstance(item, slice):
                start, stop, step = (item or slice(None)).indices(size)
                if step < 0:
                    raise InvalidArgumentError("a view cannot go backwards; run 'slice' for a copy")
                count = len(range(start, stop, step))
                kept.append((count, stride * step if count > 1 else stride))
            else:
                start = _position(item, size)
            offset += start * stride
        return self._with_axes(kept)._replace(offset=offset if all(n for n, _ in kept) else 0)

    def transposed(self, order: Sequence[int]) -> "Layout":
        rank, axes = len(self.shape), self._axes()
        if sorted(axis + rank * (axis < 0) for axis in map(index, order)) != list(range(rank)):
            raise InvalidArgumentError(f"{tuple(order)} is not an order of {rank} axes")
        return self._with_axes([axes[axis] for axis in order])

    def reshaped(self, shape: Sequence[int]) -> "Layout":
        sizes, count = list(map(index, shape)), math.prod(self.shape)
        if sizes.count(-1) == 1 and math.prod(sizes) < 0:
            sizes[sizes.index(-1)] = count // -math.prod(sizes)
        if math.prod(sizes) != count or any(size < 0 for size in sizes):
            raise InvalidArgumentError(f"the shape {self.shape} cannot become {tuple(shape)}")
        if not self.is_dense:
            raise InvalidArgumentError(
                "only a dense tensor has such a view; run 'reshape' for a copy"
            )
        return self._replace(shape=tuple(sizes), strides=_dense_strides(sizes))

    def _axes(self) -> list[tuple[int, int]]:
        return list(zip(self.shape, self.strides, strict=True))

    def _with_axes(self, axes: Sequence[tuple[int, int]]) -> "Layout":
        return self._replace(
            shape=tuple(size for size, _ in axes), strides=tuple(stride for _, stride in axes)
        )


def _position(item: Any, size: int) -> int:
    if isinstance(item, bool) or not isinstance(item, int | np.integer):
        raise TypeError(
            f"a tensor takes integers, slices, None and ... as indices, not {type(item).__name__}; "
            "run 'gather' to pick elements"
        )
    if not -size <= item < size:
        raise IndexError(f"index {item} is out of range for an axis of size {size}")
    return int(item) % size
