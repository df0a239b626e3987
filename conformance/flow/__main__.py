"""Writes a test directory for each model of this folder, with ONNX Runtime's outputs.

The models are in ONNX's text syntax, of opset 18 unless they say otherwise. Each starts with a line
"# model NAME", and has a line such as "# run N=5 k=[1,2]" for each run. That gives named sizes,
which are otherwise 3, and inputs, which are otherwise random.
"""

import argparse
import json
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

_HEADER = '<ir_version: 8, opset_import: ["" : 18, "local" : 1]>\n'


def _parse(text: str) -> onnx.ModelProto:
    return onnx.parser.parse_model(text if "ir_version" in text else _HEADER + text)


def _inputs(model: onnx.ModelProto, line: str) -> dict[str, np.ndarray]:
    given = {name: json.loads(value) for name, value in re.findall(r"(\w+)=(\S+)", line)}
    random = np.random.default_rng(0)
    inputs = {}
    for port in model.graph.input:
        declared = port.type.tensor_type
        shape = [size.dim_value or given.get(size.dim_param, 3) for size in declared.shape.dim]
        value = given.get(port.name, random.uniform(-1, 1, shape))
        dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
        inputs[port.name] = np.asarray(value, dtype)
    return inputs


def _write(text: str, folder: Path) -> None:
    model = _parse(text)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for index, line in enumerate(re.findall(r"^# run(.*)", text, re.MULTILINE)):
        data_set = folder / f"test_data_set_{index}"
        data_set.mkdir(parents=True, exist_ok=True)
        inputs = _inputs(model, line)
        for kind, arrays in ("input", inputs.values()), ("output", session.run(None, inputs)):
            for number, array in enumerate(arrays):
                tensor = onnx.numpy_helper.from_array(array)
                onnx.save_tensor(tensor, data_set / f"{kind}_{number}.pb")
    onnx.save(model, folder / "model.onnx")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    onnxruntime.set_default_logger_severity(3)
    for file in sorted(Path(__file__).parent.glob("*.onnxtxt")):
        _, *parts = re.split(r"^# model (\w+).*", file.read_text(), flags=re.MULTILINE)
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            _write(text, folder / name)


if __name__ == "__main__":
    main()
