"""A case line, read as PyTorch's tensors and functions."""

from collections.abc import Callable
from typing import Any

import torch
from case_words import Words
from torch.nn import functional

Launch = Callable[[], object]

DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "s8": torch.int8,
    "u8": torch.uint8,
    "s16": torch.int16,
    "s32": torch.int32,
    "s64": torch.int64,
    "f64": torch.float64,
    "bool": torch.bool,
}

# Functions that PyTorch spells differently. It has the others under their own names, or not at all.
_SPELLINGS = {
    "identity": "clone",
    "logistic": "sigmoid",
    "swish": "silu",
    "hard_swish": "hardswish",
    "soft_relu": "softplus",
    "equal": "eq",
    "power": "pow",
    "and": "bitwise_and",
    "not": "bitwise_not",
    "min": "minimum",
    "max": "maximum",
}


def random_tensor(shape: list[int], dtype: str, device: str = "cuda") -> Any:
    tensor = torch.empty(shape, dtype=DTYPES[dtype], device=device)
    if tensor.is_floating_point():
        return tensor.uniform_(-1, 1)
    return tensor.random_(-128, 128) if dtype == "s8" else tensor.random_()


def function_named(name: str) -> Any:
    if name == "gelu_tanh":
        return lambda x: functional.gelu(x, approximate="tanh")
    name = _SPELLINGS.get(name, name)
    return getattr(torch, name, None) or getattr(functional, name)


class Case(Words):
    def __init__(self, line: str, device: str) -> None:
        super().__init__(line)
        self.dtype, self.device = self.text("dtype"), device

    def tensor(self, slot: str, implied_dtype: str = "") -> Any:
        """None if the slot is empty."""
        if slot not in self:
            return None
        dtype = self.text(f"{slot}_dtype", implied_dtype or self.dtype)
        shape, strides = self.shape(slot), self.integers(f"{slot}_strides")
        self.flag(f"{slot}_constant")
        if not strides:
            return random_tensor(shape, dtype, self.device)
        offset = int(self.text(f"{slot}_offset", "0"))
        last = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        memory = random_tensor([offset + last + 1], dtype, self.device)
        return memory.as_strided(shape, strides, offset)

    def shape(self, slot: str) -> list[int]:
        return [] if self.text(slot) == "scalar" else self.integers(slot)

    def indices(self, limit: int, shape: list[int] | None = None) -> Any:
        return torch.randint(limit, shape or self.shape("indices"), device=self.device)

    def function(self, default: str) -> Any:
        name = self.text("function", default)
        if name in ("leaky_relu", "elu"):
            self.text("alpha")
        return function_named(name)

    def axis(self, default: int) -> int:
        return int(self.text("axis", str(default)))

    def channels_last(self) -> bool:
        return self.text("layout", "nhwc").endswith("c")

    def images(self, slot: str = "src") -> Any:
        """With channels last, this is PyTorch's channels-last format."""
        tensor = self.tensor(slot)
        return tensor.movedim(-1, 1) if self.channels_last() else tensor

    def with_epilogue(self, layer: Callable[[], Any], residual: Any = None) -> Launch:
        """The layer, and then the addition and the activation that eager PyTorch runs apart."""
        added = layer if residual is None else lambda: layer().add_(residual)
        if "activation" not in self:
            return added
        function = function_named(self.text("activation"))
        return lambda: function(added())


Calls = dict[str, Callable[[Case], Launch]]
