"""Between what NumPy's users have and dense tensors. An array's values are never changed."""

import contextlib
import ctypes
import functools
import importlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from . import _library
from ._errors import InvalidArgumentError, ResourceExhaustedError, UnimplementedError
from ._library import Handle, from_c, items, library, to_c

Array: TypeAlias = npt.NDArray[Any]


class DataType(NamedTuple):
    code: int  # In c_api.h.
    name: str  # In a case line.
    numpy_name: str
    size: int  # In bytes.


DATA_TYPES = (
    DataType(1, "bool", "bool", 1),
    DataType(2, "u8", "uint8", 1),
    DataType(3, "s8", "int8", 1),
    DataType(4, "u16", "uint16", 2),
    DataType(5, "s16", "int16", 2),
    DataType(6, "u32", "uint32", 4),
    DataType(7, "s32", "int32", 4),
    DataType(8, "u64", "uint64", 8),
    DataType(9, "s64", "int64", 8),
    DataType(10, "f16", "float16", 2),
    DataType(11, "bf16", "bfloat16", 2),
    DataType(12, "f32", "float32", 4),
    DataType(13, "f64", "float64", 8),
)
_DEEPEST_LIST = 8
LEAST_BYTES_IN_PLACE = 64 << 10  # As in c_api.h. A smaller array is as quickly copied.
BY_CODE = {dtype.code: dtype for dtype in DATA_TYPES}
BY_NUMPY_NAME = {dtype.numpy_name: dtype for dtype in DATA_TYPES}


def numpy_dtype(name: str) -> Any:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        return np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    except ImportError as error:
        raise UnimplementedError("NumPy has no bf16 of its own; install ml_dtypes") from error


@contextlib.contextmanager
def _allocating() -> Iterator[None]:
    """NumPy's lack of memory is the same error as the library's."""
    try:
        yield
    except MemoryError as error:
        raise ResourceExhaustedError(str(error) or "the host ran out of memory") from error


def empty(shape: Sequence[int], dtype: DataType) -> Array:
    try:
        return np.empty(shape, numpy_dtype(dtype.numpy_name))
    except MemoryError:
        with _allocating():  # Entering it would double the cost of a small array.
            raise


@functools.lru_cache(maxsize=64)
def data_type_of(dtype: Any) -> DataType | None:
    """NumPy takes microseconds to name a type."""
    return BY_NUMPY_NAME.get(dtype.name)


def plain_bools(array: Array) -> Array:
    """To NumPy any byte but 0 is true, as in a view of other data. Kernels need 0 and 1."""
    bytes_ = array.view(np.uint8)
    if bytes_.max(initial=0) <= 1:
        return array
    with _allocating():
        return np.asarray(bytes_ != 0, order="C")


@functools.lru_cache(maxsize=256)
def _is_pyopencl_type(kind: Any) -> bool:
    return any(base.__module__.partition(".")[0] == "pyopencl" for base in kind.__mro__)


def is_pyopencl(value: object) -> bool:
    """Without importing that package."""
    kind: Any = type(value)
    return _is_pyopencl_type(kind)


def _types_in(value: object, depth: int = 0) -> set[type]:
    # NumPy refuses what is deeper, such as a list that holds itself.
    if not isinstance(value, list | tuple) or depth > _DEEPEST_LIST:
        return {type(value)}
    types: set[type] = set(map(type, value))
    if not any(issubclass(kind, list | tuple) for kind in types):
        return types
    return set().union(*(_types_in(item, depth + 1) for item in value))


class Input:
    """An array, which has its own type, or Python's numbers, which take the type that is wanted."""

    @_allocating()
    def __init__(self, name: str, value: object, kind: str = "input") -> None:
        self._subject = f"the {kind} {name!r}"
        # What the lists hold, at any depth. NumPy would hide a mixture.
        self._types = _types_in(value)
        if any(issubclass(kind, np.ma.MaskedArray) for kind in self._types):
            raise self._refusal("is a masked array, whose mask would be lost; use its filled()")
        if any(map(_is_pyopencl_type, self._types)):
            raise self._refusal("is PyOpenCL's, but must be on the host; use its get()")
        try:
            self.array: Array = np.asarray(value)
        except ValueError as error:
            raise self._refusal(f"is not an array: {error}") from error
        self.dtype: DataType | None = None
        if isinstance(value, list | tuple | range | int | float):
            if self.array.dtype.kind not in "biuf":
                raise self._refusal("must hold only real numbers of at most 64 bits, in even rows")
            if self.array.dtype.kind == "f" and self._types == {int}:
                raise self._refusal("holds integers that no one type of 64 bits can hold")
        elif dtype := data_type_of(self.array.dtype):
            self.dtype = dtype
        else:
            raise self._refusal(
                f"is {self.array.dtype.name}, a type that Tessera lacks; convert it, as with "
                "astype(numpy.float32)"
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def is_list_of_arrays(self) -> bool:
        return self.dtype is None and any(
            hasattr(kind, "__array__") and not issubclass(kind, np.generic) for kind in self._types
        )

    @property
    def holds_bools(self) -> bool:
        """Whether it is Python's numbers, and any of them is True or False."""
        return self.dtype is None and (
            self.array.dtype.kind == "b" or not self._types.isdisjoint({bool, np.bool_})
        )

    @_allocating()
    def dense(self, numpy_name: str) -> Array:
        """Row-major, in the machine's byte order. `numpy_name` is the type for Python's numbers."""
        if self.dtype is None:
            return self._converted(numpy_dtype(numpy_name))
        array = np.asarray(self.array, numpy_dtype(self.dtype.numpy_name), order="C")
        return plain_bools(array) if self.dtype.name == "bool" else array

    def _converted(self, dtype: Any) -> Array:
        with np.errstate(all="ignore"):
            converted = self.array.astype(dtype, order="C")
        if dtype.kind in "biu":
            # NumPy makes floats of a list that mixes kinds of numbers, which rounds large integers.
            if self.array.dtype.kind == "f" and np.any(np.abs(self.array) >= 2.0**53):
                raise self._refusal(f"holds a number from 2^53 on; give an array of {dtype.name}")
            lost = converted.astype(object) != self.array.astype(object)
        else:
            lost = np.isfinite(converted) != np.isfinite(self.array)
        if np.any(lost):
            raise self._refusal(f"holds {self.array[lost][0]}, but must be {dtype.name}")
        return converted

    def _refusal(self, cause: str) -> InvalidArgumentError:
        return InvalidArgumentError(f"{self._subject} {cause}")


def _int64s(name: str, numbers: Sequence[int]) -> Any:
    array = (ctypes.c_int64 * len(numbers))(*numbers)
    if list(array) != list(numbers):
        raise InvalidArgumentError(f"{name} holds a number that does not fit 64 bits")
    return array


def data_type(dtype: npt.DTypeLike) -> DataType:
    name = dtype if isinstance(dtype, str) and dtype in BY_NUMPY_NAME else np.dtype(dtype).name
    if name not in BY_NUMPY_NAME:
        raise InvalidArgumentError(f"{name} is a type that Tessera lacks")
    return BY_NUMPY_NAME[name]


def tensor_info(
    shape: Sequence[int],
    dtype: npt.DTypeLike,
    strides: Sequence[int] | None = None,
    offset: int = 0,
) -> _library.TensorInfo:
    if strides is not None and len(strides) != len(shape):
        raise InvalidArgumentError(f"there are {len(strides)} strides for {len(shape)} axes")
    return _library.TensorInfo(
        dtype=data_type(dtype).code,
        rank=len(shape),
        shape=_int64s("shape", shape),
        strides=None if strides is None else _int64s("strides", strides),
        offset=_int64s("offset", [offset])[0],
    )


def host_tensors(arrays: Mapping[str, Array]) -> tuple[Any, int]:
    """A C array that points into the dense arrays, and its length."""
    tensors = [
        _library.HostTensor(
            name=to_c(name),
            dtype=BY_NUMPY_NAME[array.dtype.name].code,
            rank=array.ndim,
            shape=(ctypes.c_int64 * array.ndim)(*array.shape),
            data=array.ctypes.data,
            bytes=array.nbytes,
        )
        for name, array in arrays.items()
    ]
    return (_library.HostTensor * len(tensors))(*tensors), len(tensors)


class _OutputBytes:
    """The memory of one output, which NumPy keeps alive as an array's base."""

    def __init__(self, outputs: Handle, index: int) -> None:
        self._handle = Handle("outputs", library.tessera_outputs_take, outputs, index)
        output = library.tessera_outputs_get(self._handle, 0).contents
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (output.bytes,),
            "data": (output.data, False),
        }


def run_on_host_tensors(
    run: Any, handle: Handle, inputs: Mapping[str, Array], *more: Any
) -> dict[str, Array]:
    """Gives dense arrays to a model or a reference, and returns its outputs."""
    outputs = Handle("outputs", run, handle, *host_tensors(inputs), *more)
    results: dict[str, Array] = {}
    for index, pointer in enumerate(items(library.tessera_outputs_get, outputs)):
        output = pointer.contents
        name, shape, dtype = from_c(output.name), output.shape[: output.rank], BY_CODE[output.dtype]
        if name in results:  # A model may list it twice.
            continue
        if output.bytes < LEAST_BYTES_IN_PLACE:
            results[name] = empty(shape, dtype)
            ctypes.memmove(results[name].ctypes.data, output.data, output.bytes)
        else:
            taken = np.asarray(_OutputBytes(outputs, index))
            results[name] = taken.view(numpy_dtype(dtype.numpy_name)).reshape(shape)
    return results
