"""Downloads and unpacks locked packages. Each is checked against its SHA-256 before it is used."""

from __future__ import annotations

import ast
import asyncio
import hashlib
import os
import shutil
import ssl
import subprocess
import sys
import sysconfig
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path

from lock import Package, PackageError


def channel() -> str:
    """A name or an address."""
    return os.environ.get("TESSERA_CONDA_MIRROR") or "conda-forge"


def flush(prefix: Path) -> None:
    """Waits until the folder is on its disk. Other disks, which may be slow, are left alone."""
    subprocess.run(["sync", "--file-system", prefix], check=True)


def pip(*arguments: str | Path) -> str:
    # Where pip is not installed, Python often has it as a wheel for its virtual environments.
    folders = [sysconfig.get_config_var("WHEEL_PKG_DIR"), "ensurepip/_bundled"]
    library = Path(sysconfig.get_path("stdlib"))
    spares = [str(file) for name in folders if name for file in (library / name).glob("pip-*.whl")]
    script = (
        f"import runpy, sys, importlib.util; sys.path += {spares!r}\n"
        "if not importlib.util.find_spec('pip'): sys.exit('this Python has no pip; install "
        "python3-pip, or put a Python that has it first on PATH')\n"
        "runpy.run_module('pip', run_name='__main__')"
    )
    options = ["--no-cache-dir", "--disable-pip-version-check"]
    command = [sys.executable, "-B", "-E", "-c", script, *arguments, *options]
    environment = {**os.environ, "PIP_REQUIRE_VIRTUALENV": "0"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    if result.returncode != 0:
        raise PackageError(f"{sys.executable} could not download the installer:\n{result.stderr}")
    return result.stdout


def wheels(packages: list[Package], prefix: Path) -> None:
    requirements = prefix / "requirements.txt"
    requirements.write_text(
        "".join(f"{p.name}=={p.version} --hash=sha256:{p.sha256}\n" for p in packages)
    )
    # Unlike `pip install`, this heeds no setting about where packages go.
    pip("download", "--no-deps", "--only-binary=:all:", "-r", requirements, "--dest", prefix)
    for wheel in list(prefix.glob("*.whl")):
        shutil.unpack_archive(wheel, prefix, "zip")
        wheel.unlink()


def _pip_settings() -> dict[str, str]:
    """Those of pip.conf and of the PIP_ variables, by their names without the section."""
    lines = pip("config", "list").splitlines()
    return {
        line.partition("=")[0][len(section) :]: ast.literal_eval(line.partition("=")[2])
        for section in ("global.", "download.", ":env:.")
        for line in lines
        if line.startswith(section)
    }


def download_sdist(name: str, version: str, file: Path) -> str:
    """Returns its SHA-256. pip would run the package's setup.py, so only its settings are used."""
    from distlib import locators

    settings = _pip_settings()
    index = settings.get("index-url") or locators.default_locator.locators[0].base_url
    url = urllib.parse.urlsplit(index)
    bare = url._replace(netloc=url.netloc.rpartition("@")[2])
    passwords = urllib.request.HTTPPasswordMgrWithPriorAuth()
    if url.username:
        user, password = map(urllib.parse.unquote, [url.username, url.password or ""])
        passwords.add_password(None, bare._replace(path="/").geturl(), user, password, True)
    proxy = settings.get("proxy")
    locator = locators.SimpleScrapingLocator(bare.geturl(), timeout=120)
    locator.opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({"http": proxy, "https": proxy} if proxy else None),
        urllib.request.HTTPSHandler(
            context=ssl.create_default_context(cafile=settings.get("cert"))
        ),
        urllib.request.HTTPBasicAuthHandler(passwords),
    )
    for address in locator.get_project(name).get("urls", {}).get(version, []):
        if address.endswith(".tar.gz"):
            with locator.opener.open(address, timeout=120) as response:
                file.write_bytes(response.read())
            return hashlib.sha256(file.read_bytes()).hexdigest()
    raise PackageError(f"the source of {name} {version} could not be had from {bare.geturl()}")


def sdists(packages: list[Package], prefix: Path) -> None:
    for package in packages:
        with tempfile.TemporaryDirectory(dir=prefix) as scratch:
            file = Path(scratch, "source.tar.gz")
            found = download_sdist(package.name, package.version, file)
            if found != package.sha256:
                raise PackageError(f"{package} has the SHA-256 {found}, not {package.sha256}")
            shutil.unpack_archive(file, scratch)
            Path(scratch, f"{package.name}-{package.version}").rename(prefix / package.name)


def conda(packages: list[Package], prefix: Path) -> None:
    import rattler
    from rattler.exceptions import InstallerError

    # No other run's downloads are trusted, since it may have been interrupted.
    downloads = prefix / "downloads"
    base = rattler.Channel(channel()).base_url
    stems = [f"{p.name}-{p.version}-{p.build}" for p in packages]
    records = []
    for p, stem in zip(packages, stems):
        record = rattler.PackageRecord(
            p.name, p.version, p.build, 0, p.origin, sha256=bytes.fromhex(p.sha256)
        )
        file = f"{stem}.{p.format}"
        records.append(rattler.RepoDataRecord(record, file, f"{base}{p.origin}/{file}", base))
    try:
        asyncio.run(rattler.install(records, prefix, cache_dir=downloads, show_progress=False))
    except InstallerError as error:
        raise PackageError(f"a package could not be installed: {error}") from error
    for package, stem in zip(packages, stems):
        licenses = downloads / stem / "info/licenses"
        if licenses.is_dir():
            shutil.copytree(licenses, prefix / "licenses" / package.name)
    shutil.rmtree(downloads)
