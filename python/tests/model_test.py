"""Models: ONNX's own, and one with symbolic dimensions."""

import copy
import gc
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import tessera
from tessera import Port

DATA = Path("../onnx_testdata/files/data")


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, value: int | str | bytes) -> bytes:
    """Protobuf's encoding."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def port(name: str, *dimensions: bytes) -> bytes:
    shape = field(2, b"".join(field(1, size) for size in dimensions)) if dimensions else b""
    return field(1, name) + field(2, field(1, field(1, 1) + shape))


def subtraction() -> bytes:
    """z[...] = größe:0[N, 2] - y[N, ?], in f32."""
    node = field(1, "größe:0") + field(1, "y") + field(2, "z") + field(4, "Sub")
    inputs = port("größe:0", field(2, "N"), field(1, 2)), port("y", field(2, "N"), b"")
    graph = field(1, node) + field(11, inputs[0]) + field(11, inputs[1]) + field(12, port("z"))
    return field(1, 7) + field(7, graph) + field(8, field(2, 14))


class ModelTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name, "mein modèle.onnx")
        self.path.write_bytes(subtraction())
        self.model = tessera.Model(self.path)

    def test_onnx_example(self) -> None:
        folder = DATA / "pytorch-converted/test_Conv2d"
        model = tessera.Model(folder / "model.onnx", tessera.Context(0))
        gc.collect()
        self.assertEqual(model.inputs, [Port("0", "float32", (2, 3, 7, 5))])

        # These files end with their raw data.
        def tail(name: str, *shape: int) -> np.ndarray:
            data = (folder / "test_data_set_0" / name).read_bytes()
            return np.frombuffer(data[-4 * np.prod(shape) :], "<f4").reshape(shape)

        (result,) = model.run({"0": tail("input_0.pb", 2, 3, 7, 5)}).values()
        del model
        assert_allclose(result, tail("output_0.pb", 2, 4, 5, 4), rtol=1e-5, atol=1e-6)

    def test_ports(self) -> None:
        inputs = [Port("größe:0", "float32", ("N", 2)), Port("y", "float32", ("N", None))]
        self.assertEqual(self.model.inputs, inputs)
        self.assertEqual(self.model.outputs, [Port("z", "float32", None)])

    def test_symbolic_dimensions_from_threads(self) -> None:
        def check(rows: int) -> None:
            x = np.arange(2 * rows, dtype=">f4").reshape(2, rows).T
            outputs = self.model.run({"größe:0": x}, y=np.ones((rows, 2), np.float32))
            assert_array_equal(outputs["z"], x - np.float32(1), strict=True)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(check, [0, 3, 5] * 8))

    def test_overrides_an_initializer(self) -> None:
        default = field(2, 7) + field(7, 5) + field(8, "k")
        node = field(1, "k") + field(2, "z") + field(4, "Neg")
        ports = field(11, field(1, "k")) + field(12, field(1, "z"))
        graph = field(1, node) + field(5, default) + ports
        self.path.write_bytes(field(1, 7) + field(7, graph) + field(8, field(2, 14)))
        model = tessera.Model(self.path)
        self.assertEqual((model.inputs, model.optional_inputs), ([], [Port("k", "int64", None)]))
        self.assertEqual(model.outputs, [Port("z", None, None)])
        self.assertEqual([model.run()["z"], model.run(k=2)["z"], model.run()["z"]], [-5, -2, -5])

    def test_f16_and_lists(self) -> None:
        inputs = {"größe:0": [[2049, 1]], "y": [[0, 0.5]]}
        assert_array_equal(self.model.run(inputs)["z"], np.float32([[2049, 0.5]]), strict=True)
        half = tessera.Model(str(DATA / "node/test_matmul_2d/model.onnx"), f16=True)
        ones = np.ones((4, 3), np.float32)
        with self.assertRaisesRegex(ValueError, "node 'a'.*overflows f16"):
            half.run(a=1e5 * ones.T, b=ones)
        assert_array_equal(half.run(a=2049 * ones.T, b=ones)["c"], 8192 * ones[:3], strict=True)

    def test_wrong_inputs(self) -> None:
        x = np.ones((3, 2), np.float32)
        for inputs, cause in [
            ({}, "'y' is missing"),
            ({"yy": x}, "did you mean 'y'"),
            ({"y\0": x}, "null character"),
            ({"y": x[:2]}, "Sub node"),
            ({"y": x[0]}, "'y' is 2, but the model takes"),
            ({"y": x.astype(np.int64)}, "'y' is s64, but the model takes f32"),
            ({"y": x.astype(np.float64)}, "'y' is f64, but the model takes f32"),
            ({"größe:0": x}, "given twice"),
        ]:
            with self.assertRaisesRegex(tessera.InvalidArgumentError, cause):
                self.model.run({"größe:0": x}, **inputs)
        with self.assertRaisesRegex(TypeError, "by name.*'y'"):
            self.model.run([x, x])  # type: ignore[arg-type]
        with self.assertRaisesRegex(TypeError, "cannot be pickled"):
            copy.deepcopy(self.model)

    def test_wrong_files(self) -> None:
        with self.assertRaisesRegex(tessera.NotFoundError, "none.onnx"):
            tessera.Model("none.onnx")
        with self.assertRaisesRegex(tessera.InvalidArgumentError, "null character"):
            tessera.Model(f"{self.path}\0.txt")
        with self.assertRaisesRegex(tessera.UnimplementedError, "Det"):
            tessera.Model(DATA / "node/test_det_2d/model.onnx")
        self.path.write_bytes(subtraction()[:20])
        with self.assertRaisesRegex(tessera.InvalidArgumentError, "onnx"):
            tessera.Model(self.path)
