"""Packs the Python package and its library into a wheel that brings its own Abseil and protobuf."""

import argparse
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

DISTRIBUTION = "tessera_opencl"
METADATA = """\
Metadata-Version: 2.1
Name: tessera-opencl
Version: {version}
Summary: Machine-learning operators and ONNX models on any OpenCL device
Classifier: Operating System :: POSIX :: Linux
Classifier: Programming Language :: Python :: 3
Classifier: Typing :: Typed
Requires-Python: >=3.10
Requires-Dist: numpy>=1.24
Provides-Extra: bf16
Requires-Dist: ml_dtypes; extra == "bf16"
Description-Content-Type: text/markdown

{description}"""
WHEEL = """\
Wheel-Version: 1.0
Generator: tessera
Root-Is-Purelib: false
Tag: py3-none-{platform}
"""


def run(*command: str | Path) -> str:
    """Returns what it printed, and shows that only if it fails."""
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        raise SystemExit(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def copy_into(folder: Path, files: list[Path]) -> None:
    folder.mkdir(parents=True)
    for file in files:
        shutil.copyfile(file, folder / file.name)


def lay_out(tree: Path, arguments: argparse.Namespace) -> None:
    copy_into(tree / "tessera", arguments.package)
    run("strip", tree / "tessera/libtessera.so")
    info = tree / f"{DISTRIBUTION}-{arguments.version}.dist-info"
    copy_into(info / "licenses", arguments.licenses)
    description = arguments.description.read_text()
    (info / "METADATA").write_text(
        METADATA.format(version=arguments.version, description=description)
    )
    (info / "WHEEL").write_text(WHEEL.format(platform=sysconfig.get_platform().replace("-", "_")))


def rename_private_symbols(tree: Path, renames: Path) -> None:
    """Private file names are not enough: the loader binds a symbol to any global namesake."""
    copies = sorted((tree / f"{DISTRIBUTION}.libs").iterdir())
    symbols = run("nm", "--dynamic", "--defined-only", "--just-symbols", *copies).split()
    private = {name for name in symbols if re.search("absl|protobuf", name, re.IGNORECASE)}
    renames.write_text("".join(f"{name} tessera_private_{name}\n" for name in sorted(private)))
    for library in [tree / "tessera/libtessera.so", *copies]:
        run("patchelf", "--rename-dynamic-symbols", renames, library)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", required=True)
    parser.add_argument("--description", type=Path, required=True)
    parser.add_argument("--package", type=Path, nargs="+", required=True)
    parser.add_argument("--licenses", type=Path, nargs="+", required=True)
    parser.add_argument("--shared", type=Path, nargs="+", required=True, help="what was linked")
    parser.add_argument("--output", type=Path, required=True, help="a folder")
    arguments = parser.parse_args()

    # The same inputs give the same wheel.
    os.environ.update(SOURCE_DATE_EPOCH="946684800", PYTHONHASHSEED="0")
    folders = sorted({str(library.resolve().parent) for library in arguments.shared})
    os.environ["AUDITWHEEL_LD_LIBRARY_PATH"] = os.pathsep.join(folders)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        lay_out(scratch / "tree", arguments)
        run("wheel", "pack", scratch / "tree", "--dest-dir", scratch)
        # This copies the libraries in, and gives the oldest platform tag that their symbols allow.
        repair = ["auditwheel", "repair", "--exclude", "libOpenCL.so.1", "--wheel-dir"]
        run(*repair, scratch / "repaired", *scratch.glob("*.whl"))
        run("wheel", "unpack", *scratch.glob("repaired/*.whl"), "--dest", scratch / "unpacked")
        (tree,) = scratch.glob("unpacked/*")
        rename_private_symbols(tree, scratch / "renames")
        run("wheel", "pack", tree, "--dest-dir", arguments.output)


if __name__ == "__main__":
    main()
