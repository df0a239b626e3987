"""Calls PyTorch and ONNX Runtime on NumPy arrays."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnxruntime
import torch

from .data import Array

Tensor: TypeAlias = Any

# Sums then have one order, and the workers do not compete.
torch.set_num_threads(1)
torch.set_grad_enabled(False)
onnxruntime.set_default_logger_severity(4)


def pytorch(peer: Callable[..., Any]) -> Callable[..., Any]:
    """Lets a function of tensors take arrays and return them."""

    def tensor(value: Any) -> Any:
        return torch.from_numpy(value.copy()) if isinstance(value, np.ndarray) else value

    @functools.wraps(peer)
    def on_arrays(*positional: Any, **keywords: Any) -> Any:
        result = peer(*map(tensor, positional), **{k: tensor(v) for k, v in keywords.items()})
        return tuple(x.numpy() for x in result) if isinstance(result, tuple) else result.numpy()

    return on_arrays


def onnx_runtime(
    op_type: str, *inputs: Array | None, outputs: int = 1, domain: str = "", **attributes: Any
) -> Any:
    """Runs one node. Most of ONNX Runtime's operators lack f64, so floats become f32."""
    feeds = {
        f"input{i}": np.array(array, np.float32 if array.dtype.kind == "f" else None, order="C")
        for i, array in enumerate(inputs)
        if array is not None
    }
    node = onnx.helper.make_node(
        op_type,
        [f"input{i}" if array is not None else "" for i, array in enumerate(inputs)],
        [f"output{i}" for i in range(outputs)],
        domain=domain,
        **attributes,
    )
    ports = [
        onnx.helper.make_tensor_value_info(
            name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )
        for name, array in feeds.items()
    ]
    results = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output]
    model = onnx.helper.make_model(
        onnx.helper.make_graph([node], op_type, ports, results),
        opset_imports=[onnx.helper.make_opsetid(domain, 1 if domain else 21)],
        ir_version=10,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    arrays = session.run(None, feeds)
    return arrays[0] if outputs == 1 else tuple(arrays)


def moved(src: Array, move: Callable[[Array], Array]) -> Array:
    """Applies a movement to any type, by moving the elements' positions, as floats."""
    numbers = np.arange(src.size, dtype=np.float32).reshape(src.shape)
    return src.reshape(-1)[move(numbers).astype(np.int64)]
