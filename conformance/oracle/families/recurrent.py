"""Recurrent layers, by PyTorch's modules, and by ONNX Runtime for what those lack."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from .. import data
from ..case import Case, Measure, oracle
from ..data import Array
from ..peers import Tensor, onnx_runtime, pytorch
from . import layers

State = tuple[Tensor, ...]


def _unrolled(
    step: Callable[[Tensor, State], State],
    src: Tensor,
    state: State,
    lengths: Tensor | None = None,
    reverse: bool = False,
) -> State:
    """Returns the outputs and the last state. The oracles on ONNX Runtime confirm this loop."""
    dst = src.new_zeros(len(src), *state[0].shape)
    for time in range(len(src))[:: -1 if reverse else 1]:
        live = torch.tensor(True) if lengths is None else (time < lengths)[:, None]
        state = tuple(map(torch.where, [live] * 2, step(src[time], state), state))
        dst[time] = torch.where(live, state[0], 0)
    return dst, *state


def _first(state: Tensor | None, src: Tensor, width: int) -> Tensor:
    return src.new_zeros(src.shape[1], width) if state is None else state


def _reordered(stacked: Tensor | None, ours: str, theirs: str) -> Tensor | None:
    """Each letter names a gate."""
    if stacked is None:
        return None
    gates = dict(zip(ours, stacked.chunk(len(ours)), strict=True))
    return torch.cat([gates[gate] for gate in theirs])


def _draw_layer(case: Case, gates: int, dtype: str, width: int | None = None) -> tuple[int, int]:
    """Returns the batch and the units. `width` is that of the state, if it is projected."""
    quantized = dtype in data.BYTES
    steps, batch = case.integer(1, 2 if quantized else 6), case.integer(1, 4)
    inputs, units = case.integers(2, 3, 20)
    case.reals("src", (steps, batch, inputs), dtype, ("normal", "ties", "tiny", "constant"))
    for slot, columns in (("weights", inputs), ("recurrence", width or units)):
        case.input(slot, (gates * units, columns), dtype, gain=columns**-0.5)
        if quantized:
            case.quantize(slot, dtype, case.scale(0.004 / columns**0.5), 128 * (dtype == "u8"))
    _draw_vector(case, "bias", gates * units)
    if case.flip():
        case.reals("hidden", (batch, width or units), dtype)
    if case.flip():
        case.array("lengths", case.data_rng.integers(1, steps + 1, batch), "s32")
    case.maybe(reverse=True)
    # The state is rounded after each step, as it is by peers in the same type.
    case.unit = max(case.unit, data.epsilon(dtype) / 2) if not quantized else case.unit
    if quantized:
        case.quantize("dst", dtype, 1 / 32, 128 * (dtype == "u8"))
        case.keep_quantization("dst", ["last_hidden"])
        if "hidden" in case.inputs:
            case.quantize("hidden", dtype, 1 / 32, 128 * (dtype == "u8"))
        case.steps = 1.5
    return batch, units


def _draw_vector(case: Case, slot: str, size: int) -> None:
    dtype = data.type_name(case.inputs["src"])
    if case.flip():
        case.input(slot, (size,), dtype if dtype in data.FLOATS else "f32", gain=0.5)


@pytorch
def rnn(
    src: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    hidden: Tensor | None = None,
    lengths: Tensor | None = None,
    reverse: bool = False,
    activation: str = "tanh",
    **numbers: float,
) -> State:
    def step(x: Tensor, state: State) -> State:
        gate = F.linear(x, weights, bias) + F.linear(state[0], recurrence)
        return (layers.activated(gate, activation, **numbers),)

    return _unrolled(step, src, (_first(hidden, src, len(weights)),), lengths, reverse)


@oracle("rnn", rnn, Measure.SUM, weight=2)
def draw_rnn(case: Case) -> None:
    dtype = case.pick("f32", "f32", "f16", *data.BYTES)
    _draw_layer(case, 1, dtype)
    if dtype in data.FLOATS:
        layers.draw_activation(case)
        if not case.get("activation"):
            case.maybe(activation="identity")


@pytorch
def gru(
    src: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    linear_before_reset: bool,
    bias: Tensor | None = None,
    hidden: Tensor | None = None,
    recurrence_bias: Tensor | None = None,
    **order: Any,
) -> State:
    parameters = [_reordered(x, "zrc", "rzc") for x in (weights, recurrence, bias, recurrence_bias)]
    first = (_first(hidden, src, recurrence.shape[1]),)
    return _unrolled(
        lambda x, state: (torch.gru_cell(x, state[0], *parameters),), src, first, **order
    )


@oracle("gru", gru, Measure.SUM)
def draw_gru(case: Case) -> None:
    _, units = _draw_layer(case, 3, case.pick("f32", "f16", *data.BYTES))
    _draw_vector(case, "recurrence_bias", 3 * units)
    case.given(linear_before_reset=True)


def _draw_cell(case: Case, batch: int, units: int) -> None:
    dtype = data.type_name(case.inputs["src"])
    if case.flip():
        case.input("cell", (batch, units), dtype if dtype in data.FLOATS else "s16")
    if dtype in data.BYTES:
        if "cell" in case.inputs:
            case.inputs["cell"] //= 256
        # Finer steps or a larger cell would show that the peer does not round the hidden state.
        for slot in {"cell"} & set(case.inputs) | {"last_cell"}:
            case.quantize(slot, "s16", 2.0**-6, zero_point=0)


@pytorch
def lstm(
    src: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    hidden: Tensor | None = None,
    cell: Tensor | None = None,
    projection: Tensor | None = None,
    projection_bias: Tensor | None = None,
    norm_scale: Tensor | None = None,
    cell_clip: float | None = None,
    projection_clip: float | None = None,
    epsilon: float = 1e-8,
    **order: Any,
) -> State:
    """No peer has the norm or the limits, so they are put around PyTorch's cell."""
    units = len(weights) // 4

    def limited(x: Tensor, limit: float | None) -> Tensor:
        return x if limit is None else x.clamp(-limit, limit)

    def step(x: Tensor, state: State) -> State:
        gates = F.linear(x, weights) + F.linear(state[0], recurrence)
        if norm_scale is not None:
            gates = F.group_norm(gates, 4, norm_scale, eps=epsilon)
        gates = gates if bias is None else gates + bias
        # The cell's own products only put the gates in its order.
        ordering = _reordered(torch.eye(4 * units, dtype=x.dtype), "iofg", "ifgo")
        h, c = torch.lstm_cell(gates, (state[1], state[1]), ordering, x.new_zeros(4 * units, units))
        if cell_clip is not None:
            c = limited(c, cell_clip)
            h = gates.chunk(4, 1)[1].sigmoid() * c.tanh()
        if projection is not None:
            h = limited(F.linear(h, projection, projection_bias), projection_clip)
        return h, c

    first = _first(hidden, src, recurrence.shape[1]), _first(cell, src, units)
    return _unrolled(step, src, first, **order)


@oracle("lstm", lstm, Measure.SUM, weight=2)
def draw_lstm(case: Case) -> None:
    dtype = case.pick("f32", "f32", "f16", *data.BYTES)
    width = case.integer(2, 9) if dtype in data.FLOATS and case.flip() else None
    batch, units = _draw_layer(case, 4, dtype, width)
    _draw_cell(case, batch, units)
    case.maybe(cell_clip=0.5)
    if dtype in data.FLOATS:
        _draw_vector(case, "norm_scale", 4 * units)
    if "norm_scale" in case.inputs:
        case.maybe(epsilon=2.0**-7)
    if width:
        case.input("projection", (width, units), dtype, gain=units**-0.5)
        _draw_vector(case, "projection_bias", width)
        case.maybe(projection_clip=0.25)


# ONNX's name of each gate function.
_FUNCTIONS = {
    "logistic": "Sigmoid",
    "tanh": "Tanh",
    "relu": "Relu",
    "softsign": "Softsign",
    "soft_relu": "Softplus",
    "leaky_relu(0.25)": "LeakyRelu",
    "thresholded_relu(0.3)": "ThresholdedRelu",
    "elu(0.75)": "Elu",
    "linear(0.5,0.125)": "Affine",
    "hard_sigmoid(0.375,0.4)": "HardSigmoid",
    "scaled_tanh(1.5,0.625)": "ScaledTanh",
}


def _onnx_activations(functions: str | None) -> dict[str, Any]:
    if functions is None:
        return {}
    numbers = [list(map(float, re.findall(r"[\d.]+", name))) for name in functions.split(";")]
    lists = {
        "activations": [_FUNCTIONS[name] for name in functions.split(";")],
        "activation_alpha": [own[0] for own in numbers if own],
        "activation_beta": [own[1] for own in numbers if len(own) > 1],
    }
    return {key: values for key, values in lists.items() if values}


def _onnx_layer(
    op_type: str,
    extra: list[Array | None],
    attributes: dict[str, Any],
    src: Array,
    weights: Array,
    recurrence: Array,
    bias: Array | None = None,
    recurrence_bias: Array | None = None,
    hidden: Array | None = None,
    lengths: Array | None = None,
    reverse: bool = False,
    functions: str | None = None,
    **same: Any,
) -> tuple[Array, ...]:
    def directed(*arrays: Array | None) -> list[Array | None]:
        return [None if array is None else array[None] for array in arrays]

    biases = [np.zeros(len(weights)) if x is None else x for x in (bias, recurrence_bias)]
    dst, *states = onnx_runtime(
        op_type,
        src,
        *directed(weights, recurrence, np.concatenate(biases)),
        lengths,
        *directed(hidden, *extra),
        outputs=3 if op_type == "LSTM" else 2,
        hidden_size=recurrence.shape[1],
        direction="reverse" if reverse else "forward",
        **attributes,
        **_onnx_activations(functions),
        **same,
    )
    return dst[:, 0], *(state[0] for state in states)


def _draw_onnx_layer(case: Case, gates: int, functions: int) -> tuple[int, int]:
    sizes = _draw_layer(case, gates, "f32")
    case.maybe(functions=";".join(case.pick(*_FUNCTIONS) for _ in range(functions)), clip=0.75)
    # The peer has only f32, and approximates its activations.
    case.unit *= 8
    return sizes


def onnx_rnn(**layer: Any) -> tuple[Array, ...]:
    return _onnx_layer("RNN", [], {}, **layer)


@oracle("rnn", onnx_rnn, Measure.SUM)
def draw_onnx_rnn(case: Case) -> None:
    _, units = _draw_onnx_layer(case, 1, 1)
    # The peer's tanh has an absolute error, which would swamp tiny sums.
    case.input("bias", (units,), "f32")


def onnx_gru(**layer: Any) -> tuple[Array, ...]:
    return _onnx_layer("GRU", [], {}, **layer)


@oracle("gru", onnx_gru, Measure.SUM)
def draw_onnx_gru(case: Case) -> None:
    _, units = _draw_onnx_layer(case, 3, 2)
    _draw_vector(case, "recurrence_bias", 3 * units)


def onnx_lstm(
    cell: Array | None = None,
    peephole: Array | None = None,
    coupled: bool = False,
    input_forget: bool = False,
    **layer: Any,
) -> tuple[Array, ...]:
    def with_input_gate(stacked: Array, gates: int) -> Array:
        """ONNX derives f from i, and Tessera i from f, as LiteRT does: 1 - σ(x) is σ(-x)."""
        return np.concatenate([-np.split(stacked, gates)[1], stacked])

    if coupled:
        for slot in {"weights", "recurrence", "bias"} & set(layer):
            layer[slot] = with_input_gate(layer[slot], 3)
        peephole = None if peephole is None else with_input_gate(peephole, 2)
    return _onnx_layer(
        "LSTM", [cell, peephole], {"input_forget": int(coupled or input_forget)}, **layer
    )


@oracle("lstm", onnx_lstm, Measure.SUM)
def draw_onnx_lstm(case: Case) -> None:
    case.maybe(coupled=True)
    gates = 3 if case.get("coupled") else 4
    batch, units = _draw_onnx_layer(case, gates, 3)
    if case.get("coupled"):
        case.attributes.pop("functions", None)  # Its peer relies on the symmetry of σ.
    else:
        case.maybe(input_forget=True)
    _draw_cell(case, batch, units)
    _draw_vector(case, "peephole", (gates - 1) * units)
