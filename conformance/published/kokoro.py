"""Uses of Kokoro, whose waveform no two runtimes can agree on.

It takes the sine of a phase of many thousand radians, and then the angle of spectral bins that hold
only rounding error. So it runs unedited for a loose check, and cut at those two places for a tight
one.
"""

import json

import numpy as np
import onnx

from . import files
from .engines import Arrays, Load, Run, load_in_onnx_runtime
from .speech import HELLO

_GENERATOR = "/decoder/decoder/generator/"


def _inputs() -> Arrays:
    numbers = json.loads(files.path("kokoro/tokenizer.json").read_text())["model"]["vocab"]
    return {
        "input_ids": np.array([[numbers[symbol] for symbol in f"${HELLO}$"]]),
        # It stands in for a voice's file.
        "style": np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32),
        "speed": np.ones(1, np.float32),
    }


def speak(load: Load) -> str:
    return f"{load('kokoro/model.onnx')(_inputs())['waveform'].size} samples"


def _cut() -> None:
    """Writes a copy that takes the two values as inputs, and gives what leads up to each."""
    model = onnx.load(files.path("kokoro/model.onnx"))
    nodes = {node.name.removeprefix(_GENERATOR): node for node in model.graph.node}
    readers = {"phase": (nodes["m_source/l_sin_gen/Sin"], 0), "angle": (nodes["Concat_3"], 1)}
    values = {name: node.input[index] for name, (node, index) in readers.items()}

    def port(name: str) -> onnx.ValueInfoProto:
        return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)

    model.graph.output.extend(map(port, values.values()))
    onnx.save(model, files.path("kokoro/cut.onnx"))
    outputs = load_in_onnx_runtime("kokoro/cut.onnx")(_inputs())
    model.graph.output[-1].CopyFrom(port(nodes["STFT"].output[0]))
    for name, (node, index) in readers.items():
        node.input[index] = name
        model.graph.input.append(port(name))
    onnx.save(model, files.path("kokoro/cut.onnx"))
    np.savez(files.path("kokoro/cut.npz"), **{name: outputs[v] for name, v in values.items()})


def _cut_values() -> Arrays:
    if not files.path("kokoro/cut.npz").exists():
        _cut()
    return dict(np.load(files.path("kokoro/cut.npz")))


def speak_when_cut(load: Load) -> str:
    inputs = _inputs() | _cut_values()
    return f"{load('kokoro/cut.onnx')(inputs)['waveform'].size} samples"


def load_with_real_end_bins(_: str) -> Run:
    """ONNX Runtime, as if its STFT's first and last bins were real, as they should be.

    The sign of their imaginary parts' rounding error makes an angle pi or -pi. With none it is -pi.
    """
    values = _cut_values()
    values["angle"][:, [0, -1]] = -np.abs(values["angle"][:, [0, -1]])
    run = load_in_onnx_runtime("kokoro/cut.onnx")
    return lambda inputs: run(inputs | values)
