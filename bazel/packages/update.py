#!/usr/bin/env python3
"""Resolves third_party/packages.toml into packages.lock. It needs Python 3.11 or later."""

import argparse
import asyncio
import hashlib
import sys
import tempfile
import tomllib
from pathlib import Path

import fetch
import install
import lock
from lock import Package

# The oldest system that the build runs on.
_MACHINE = {"__glibc": "2.28", "__linux": "4.18", "__unix": "0"}


async def _conda(environment: str, specs: list[str], alone: list[str]) -> list[Package]:
    import rattler

    gateway = rattler.Gateway(cache_dir=install.cache_folder() / "index")
    channels, platforms = [fetch.channel()], ["linux-64", "noarch"]
    machine = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), "0")
        for name, version in _MACHINE.items()
    ]
    records = await rattler.solve(channels, specs, gateway, platforms, virtual_packages=machine)
    for spec in alone:
        found = await gateway.query(channels, platforms, [spec], recursive=False)
        records.append(max(sum(found, []), key=lambda r: (r.version, r.build_number, r.build)))
    return [
        Package(
            environment,
            r.name.source,
            r.file_name.rsplit("-", 2)[1],
            r.build,
            r.subdir,
            "conda" if r.file_name.endswith(".conda") else "tar.bz2",
            r.sha256.hex(),
        )
        for r in records
    ]


def _wheel(environment: str, name: str, version: str) -> Package:
    with tempfile.TemporaryDirectory() as scratch:
        fetch.pip("download", "--no-deps", f"{name}=={version}", "--dest", scratch)
        (file,) = Path(scratch).glob("*.whl")
        sha256 = hashlib.sha256(file.read_bytes()).hexdigest()
    return Package(environment, name, version, file.stem.split("-", 2)[2], "pypi", "whl", sha256)


def _sdist(environment: str, name: str, version: str) -> Package:
    with tempfile.NamedTemporaryFile() as file:
        sha256 = fetch.download_sdist(name, version, Path(file.name))
    return Package(environment, name, version, "source", "pypi", "tar.gz", sha256)


def _resolve(environment: str, wanted: dict[str, list[str]]) -> list[Package]:
    if "wheels" in wanted:
        return [_wheel(environment, *spec.split("==")) for spec in wanted["wheels"]]
    if "sdists" in wanted:
        return [_sdist(environment, *spec.split("==")) for spec in wanted["sdists"]]
    return asyncio.run(_conda(environment, wanted.get("conda", []), wanted.get("conda_alone", [])))


def main() -> None:
    wanted = tomllib.loads(lock.PATH.with_suffix(".toml").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environments", nargs="*", help="by default, all")
    chosen = set(parser.parse_args().environments or wanted)
    if unknown := chosen - wanted.keys():
        parser.error(f"there is no environment {min(unknown)}; choose from {', '.join(wanted)}")

    chosen.add("installer")
    packages = _resolve("installer", wanted["installer"])
    sys.path.insert(0, str(install.install("installer", packages)))
    for name in sorted(chosen - {"installer"}):
        packages += _resolve(name, wanted[name])
    if kept := wanted.keys() - chosen:
        packages += [package for package in lock.read(lock.PATH) if package.environment in kept]
    lock.write(lock.PATH, packages)


if __name__ == "__main__":
    try:
        main()
    except lock.PackageError as error:
        sys.exit(f"tessera: {error}")
    install.leave(0)
