"""The installed files, and how they behave in a process with others."""

import importlib.metadata
import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

import tessera

LIBRARY = Path(tessera.__file__).with_name("libtessera_c.so")
RELU = "../onnx_testdata/files/data/simple/test_single_relu_model/model.onnx"


def run(*command: str | Path, **environment: str) -> str:
    result = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=200
    )
    assert result.returncode == 0, result.stderr[-2000:]
    return result.stdout + result.stderr


class PackageTest(unittest.TestCase):
    def test_metadata(self) -> None:
        self.assertTrue(LIBRARY.is_relative_to(sys.prefix))
        self.assertTrue(LIBRARY.with_name("py.typed").exists())
        installed = importlib.metadata.distribution("tessera-opencl")
        self.assertEqual(installed.version, tessera.__version__)
        self.assertRegex(installed.read_text("WHEEL") or "", r"Tag: py3-none-manylinux_2_28_")

    def test_exports_are_the_c_api(self) -> None:
        declared = re.findall(r"\b(tessera_\w+)\(", Path("tessera/c_api.h").read_text())
        exported = run("nm", "--dynamic", "--defined-only", "--just-symbols", LIBRARY).split()
        self.assertCountEqual(exported, declared)

    def test_needs_little_from_the_system(self) -> None:
        headers = run("objdump", "-p", LIBRARY)
        for name in re.findall(r"NEEDED +(\S+)", headers):
            self.assertRegex(name, r"^(ld-linux.*|lib(c|m|dl|pthread|OpenCL))\.so\.\d$")
        self.assertLessEqual(max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))), 28)

    def test_takes_no_symbol_from_another_protobuf_or_runtime(self) -> None:
        taken = run("nm", "--dynamic", "--undefined-only", "--just-symbols", LIBRARY).split()
        self.assertIn("clFinish", taken)
        # _ZTH is a weak hook for initialising a thread's variable, and no Abseil defines it.
        shared = [name for name in taken if re.search("^(?!_ZTH).*(absl|protobuf|^_ZN?St)", name)]
        self.assertEqual(shared, [])

    def test_fork(self) -> None:
        script = f"""
import os, sys, tessera
model = tessera.Model({RELU!r})
if os.fork() == 0:
    try:
        model.run(x=[[-1, 2]])
    except tessera.Error as error:
        print(error, tessera.reference("unary", -3, function="abs"))
    sys.exit()
assert os.wait()[1] == 0
print(model.run(x=[[-1, 2]])["y"].tolist())
"""
        self.assertRegex(run(sys.executable, "-c", script), r"'spawn'.* 3\n\[\[0.0, 2.0\]\]")

    def test_without_a_driver(self) -> None:
        script = """
import tessera
try:
    tessera.devices()
except tessera.NotFoundError as error:
    print(error, tessera.reference("unary", -3, function="abs"))
"""
        hidden = dict.fromkeys(["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"], "/nonexistent")
        output = run(sys.executable, "-c", script, **hidden)
        self.assertRegex(output, "no OpenCL driver was found.* 3\n")

    def test_the_manual(self) -> None:
        examples = re.findall(
            r"```python\n(.*?)```", Path("docs/guide/python.md").read_text(), re.S
        )
        self.assertGreater(len(examples), 2)
        script = "".join(example for example in examples if "pyopencl" not in example)
        exec(script.replace('"model.onnx"', repr(RELU)), {})
