"""Python's values as the words of a case line. No value can become a second word."""

import numbers
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import BY_NUMPY_NAME
from ._errors import InvalidArgumentError

_SPACES = " \t\r\n"


def split(line: str) -> list[str]:
    """As the library does."""
    return re.findall(f"[^{_SPACES}]+", line)


def shape_word(slot: str, shape: Sequence[int]) -> str:
    return f"{slot}={'x'.join(map(str, shape)) or 'scalar'}"


def word(key: str, value: Any) -> str:
    if not key.isidentifier():
        raise InvalidArgumentError(f"{key!r} cannot be a key")
    if key == "dtype" or key.endswith("_dtype"):
        value = type_name(key, value)
    if isinstance(value, str):
        if any(space in value for space in _SPACES):
            raise InvalidArgumentError(f"{key}: {value!r} must be one word, without spaces")
        return f"{key}=" + value
    if isinstance(value, np.ndarray):
        value = value.tolist()
    values = value if isinstance(value, list | tuple | range) else [value]
    return f"{key}={','.join(_number(key, number) for number in values)}"


def type_name(key: str, value: Any) -> str:
    """Text is never given to NumPy, to which "u8" and "f16" mean far wider types."""
    try:
        name = value if isinstance(value, str) else np.dtype(value).name
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"{key}: {value!r} is not a type") from error
    return BY_NUMPY_NAME[name].name if name in BY_NUMPY_NAME else name


def _number(key: str, value: Any) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value))
    raise InvalidArgumentError(
        f"{key} must be a word, a number or a flat list of numbers, but holds a "
        f"{type(value).__name__}"
    )
