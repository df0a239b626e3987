"""The installed files, and how they behave in a process with others."""

import importlib.metadata
import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

import tessera

LIBRARY = Path(tessera.__file__).with_name("libtessera.so")
COPIES = sorted(LIBRARY.parent.parent.glob("tessera_opencl.libs/*"))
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
        self.assertRegex(installed.read_text("WHEEL") or "", r"Tag: py3-none-manylinux_2_\d+_")

    def test_exports_are_the_c_api(self) -> None:
        declared = re.findall(r"\b(tessera_\w+)\(", Path("tessera/c_api.h").read_text())
        exported = run("nm", "--dynamic", "--defined-only", "--just-symbols", LIBRARY).split()
        self.assertCountEqual(exported, declared)

    def test_needs_little_from_the_system(self) -> None:
        needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", LIBRARY, *COPIES))
        for name in set(needed) - {copy.name for copy in COPIES}:
            self.assertRegex(name, r"^(ld-linux.*|lib(c|m|gcc_s|stdc\+\+|OpenCL))\.so\.\d$")

    def test_shares_no_symbol_with_another_protobuf(self) -> None:
        script = f"""
import ctypes, os
ctypes.CDLL(os.path.abspath(os.environ["PROTOBUF_LIBRARY"]), os.RTLD_GLOBAL)
import tessera
print(tessera.Model({RELU!r}).run(x=[[-1, 2]])["y"].tolist())
"""
        log = run(sys.executable, "-c", script, LD_DEBUG="bindings")
        self.assertIn("[[0.0, 2.0]]", log)
        pattern = r"binding file (\S+) \[0\] to (\S+) \[0\]: normal symbol `\w*(?:protobuf|absl)"
        ours = {path.name for path in [LIBRARY, *COPIES]}
        sides = {
            tuple(Path(file).name in ours for file in pair) for pair in re.findall(pattern, log)
        }
        self.assertEqual(sides, {(True, True), (False, False)})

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
        examples = re.findall(r"```python\n(.*?)```", Path("docs/python.md").read_text(), re.S)
        self.assertGreater(len(examples), 2)
        exec("".join(examples).replace('"model.onnx"', repr(RELU)), {})
