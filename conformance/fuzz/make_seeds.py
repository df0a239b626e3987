"""Writes a first corpus for each fuzz target, in folders named after the targets."""

import argparse
import re
import struct
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LARGEST_MODEL = 4096
LARGEST_CONSTANT = 80


def case_lines() -> Iterator[bytes]:
    """Every string in the tests that looks like a case line."""
    for source in sorted(ROOT.glob("[cr]*/**/*_test.cc")):
        text = re.sub(rb'"\s+"', b"", source.read_bytes())
        yield from re.findall(rb'"(\w+(?: \w+=[\w,.:=-]+)+)"', text)


def sweep_files() -> Iterator[bytes]:
    """The paragraphs of the project's own sweeps."""
    for path in sorted(ROOT.parent.glob("[ce]*/**/*.sweep")):
        yield from path.read_bytes().split(b"\n\n")


def tuning_files() -> Iterator[bytes]:
    yield (
        b'{"tessera_tuning":1}\n{"device":"d","driver":"7","problem":"gemm a=2x2 b=2x2",'
        b'"variant":"native:m0=4,n0=2","median_us":2,"heuristic_us":3.5}\n'
    )


def npy_files() -> Iterator[bytes]:
    for code in ("|b1", "|u1", ">i2", "<i8", "<u8", "<f2", ">f4", "<f8"):
        for fortran in (False, True):
            header = repr({"descr": code, "fortran_order": fortran, "shape": (2, 3)}).encode()
            data = bytes(6 * int(code[2]) - 1) + b"\1"
            yield b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + data


def models(testdata: Path) -> Iterator[bytes]:
    """ONNX's examples, with their small inputs as initializers, which give axes and sizes."""
    for path in sorted(testdata.glob("*/*/model.onnx")):
        model = path.read_bytes()
        if len(model) > LARGEST_MODEL:
            continue
        for tensor in sorted(path.parent.glob("test_data_set_0/input_*.pb"))[1:]:
            data = tensor.read_bytes()
            if len(data) <= LARGEST_CONSTANT:
                # Joined messages merge. The fields are ModelProto.graph and its initializer.
                model += bytes([7 << 3 | 2, len(data) + 2, 5 << 3 | 2, len(data)]) + data
        yield model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--testdata", type=Path, default=Path("/usr/share/libonnx-testdata/data"))
    arguments = parser.parse_args()
    if not arguments.testdata.is_dir():
        parser.error(f"{arguments.testdata} is missing; install libonnx-testdata")
    corpora = {
        "case": case_lines(),
        "sweep": sweep_files(),
        "tuning": tuning_files(),
        "npy": npy_files(),
        "onnx": models(arguments.testdata),
    }
    for target, seeds in corpora.items():
        folder = arguments.directory / target
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / f"seed{number}").write_bytes(seed)


if __name__ == "__main__":
    main()
