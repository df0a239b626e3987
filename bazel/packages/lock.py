"""The lock file: one line for each package of each environment."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

PATH = Path(__file__).resolve().parents[2] / "third_party/packages.lock"
_HEADER = "# Written by bazel/packages/update.py, from packages.toml.\n# {}\n"


class PackageError(Exception):
    """Its text is all that the user needs to see."""


class Package(NamedTuple):
    environment: str
    name: str
    version: str
    build: str
    origin: str  # One of conda-forge's subdirectories, or "pypi".
    format: str
    sha256: str

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


def read(path: Path) -> list[Package]:
    packages = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        words = line.partition("#")[0].split()
        if not words:
            continue
        if len(words) != len(Package._fields) or len(words[-1]) != 64:
            raise PackageError(f"{path}:{number}: expected {' '.join(Package._fields)}")
        packages.append(Package(*words))
    return packages


def write(path: Path, packages: list[Package]) -> None:
    lines = "".join(" ".join(package) + "\n" for package in sorted(packages))
    path.write_text(_HEADER.format(" ".join(Package._fields)) + lines)
