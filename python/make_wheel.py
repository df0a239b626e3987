"""Packs the Python package and its library into a wheel."""

import argparse
import os
import re
import shutil
import subprocess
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


def platform_tag(library: Path) -> str:
    """The processor, and the oldest glibc that the library's symbols allow."""
    headers = run("readelf", "--file-header", "--version-info", library)
    glibc = max(28, *map(int, re.findall(r"GLIBC_2\.(\d+)", headers)))
    return f"manylinux_2_{glibc}_{'aarch64' if 'AArch64' in headers else 'x86_64'}"


def lay_out(tree: Path, arguments: argparse.Namespace) -> None:
    copy_into(tree / "tessera", arguments.package)
    library = tree / "tessera/libtessera_c.so"
    run(arguments.strip, library)
    info = tree / f"{DISTRIBUTION}-{arguments.version}.dist-info"
    copy_into(info / "licenses", arguments.licenses)
    description = arguments.description.read_text()
    (info / "METADATA").write_text(
        METADATA.format(version=arguments.version, description=description)
    )
    (info / "WHEEL").write_text(WHEEL.format(platform=platform_tag(library)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", required=True)
    parser.add_argument("--description", type=Path, required=True)
    parser.add_argument("--package", type=Path, nargs="+", required=True)
    parser.add_argument("--licenses", type=Path, nargs="+", required=True)
    parser.add_argument("--strip", required=True, help="the toolchain's program")
    parser.add_argument("--output", type=Path, required=True, help="a folder")
    arguments = parser.parse_args()

    # The same inputs give the same wheel.
    os.environ["SOURCE_DATE_EPOCH"] = "946684800"
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as tree:
        lay_out(Path(tree), arguments)
        run("wheel", "pack", tree, "--dest-dir", arguments.output)


if __name__ == "__main__":
    main()
