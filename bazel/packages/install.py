"""Installs environments of the lock file into the cache, and prints the folder of each.

It runs on the machine's own Python, 3.8 or later, with nothing but pip.
"""

from __future__ import annotations

import argparse
import fcntl
import hashlib
import os
import shutil
import sys
from pathlib import Path
from typing import NoReturn

import lock
from lock import Package, PackageError

# Written last. A folder without it was interrupted, and is made again.
_COMPLETE = ".complete"


def cache_folder() -> Path:
    chosen, base = os.environ.get("TESSERA_TOOLS_DIR"), os.environ.get("XDG_CACHE_HOME", "")
    base = base if os.path.isabs(base) else os.path.expanduser("~/.cache")
    if not chosen and not os.path.isabs(base):
        raise PackageError("there is no home directory. Set TESSERA_TOOLS_DIR to a cache folder")
    folder = Path(chosen or os.path.join(base, "tessera")).resolve()
    checkout = lock.PATH.parents[1]
    if checkout in [folder, *folder.parents] and checkout / ".cache" not in [
        folder,
        *folder.parents,
    ]:
        raise PackageError(
            f"Bazel would take the packages in '{folder}' for sources. Within the checkout, "
            "TESSERA_TOOLS_DIR must be in .cache"
        )
    # Packages have their folder written into scripts, search paths and compiler specs.
    if any(c.isspace() or c in ":,$'\"\\" for c in str(folder)):
        raise PackageError(
            f"the toolchain cannot work in '{folder}'. Set TESSERA_TOOLS_DIR to a folder with no "
            "space, colon, comma, quote, backslash or dollar sign in its path"
        )
    return folder / "packages"


def _fill(prefix: Path, name: str, locked: list[Package]) -> None:
    import fetch  # Its imports would double the time of a run that installs nothing.

    packages = [package for package in locked if package.environment == name]
    print(f"tessera: installing {name} into {prefix}", file=sys.stderr, flush=True)
    if prefix.exists():
        shutil.rmtree(prefix)
    prefix.mkdir()
    if packages[0].format == "whl":
        fetch.wheels(packages, prefix)
    elif packages[0].origin == "pypi":
        fetch.sdists(packages, prefix)
    else:
        fetch.conda(packages, prefix)
    fetch.flush(prefix)
    (prefix / _COMPLETE).touch()


def install(name: str, locked: list[Package]) -> Path:
    """Returns the environment's folder, whose name changes whenever one of its packages does."""
    lines = sorted(" ".join(package) for package in locked if package.environment == name)
    if not lines:
        known = ", ".join(sorted({package.environment for package in locked}))
        raise PackageError(f"the lock file has no environment '{name}'; it has {known}")
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]
    prefix = cache_folder() / f"{name}-{digest}"
    if (prefix / _COMPLETE).exists():
        return prefix

    if name != "installer":
        sys.path.insert(0, str(install("installer", locked)))
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with open(prefix.parent / "lock", "w") as mutex:
        fcntl.flock(mutex, fcntl.LOCK_EX)
        if not (prefix / _COMPLETE).exists():
            _fill(prefix, name, locked)
    return prefix


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environments", nargs="+")
    parser.add_argument("--lock", type=Path, default=lock.PATH)
    arguments = parser.parse_args()
    try:
        locked = lock.read(arguments.lock)
        print(*(install(name, locked) for name in arguments.environments), sep="\n")
    except (PackageError, OSError) as error:
        unwritable = isinstance(error, OSError) and error.filename is not None
        advice = ". TESSERA_TOOLS_DIR chooses another cache folder." if unwritable else ""
        print(f"tessera: {error}{advice}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def leave(status: int) -> NoReturn:
    """Skips Python's shutdown, which now and then crashes on rattler's threads."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    leave(main())
