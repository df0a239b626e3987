"""Machine-learning operators and ONNX models on any OpenCL device, on arrays or device tensors.

>>> Context().run("gemm", a, b, activation="relu")
>>> reference("gemm", a, b, activation="relu")
>>> check("gemm", a, b, dst=a @ b)
>>> Model("model.onnx").run({"image": image})
"""

from ._check import CheckResult, Element, check
from ._context import Context, Device, devices
from ._errors import (
    CancelledError,
    Error,
    InvalidArgumentError,
    NotFoundError,
    ResourceExhaustedError,
    UnimplementedError,
)
from ._library import library as _c
from ._model import Model, Port
from ._operators import Operator, operators, reference
from ._tensor import Tensor

__version__: str = _c.tessera_version().decode()

__all__ = [
    "CancelledError",
    "CheckResult",
    "Context",
    "Device",
    "Element",
    "Error",
    "InvalidArgumentError",
    "Model",
    "NotFoundError",
    "Operator",
    "Port",
    "ResourceExhaustedError",
    "Tensor",
    "UnimplementedError",
    "check",
    "devices",
    "operators",
    "reference",
]
