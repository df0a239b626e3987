"""The flags that the benchmark scripts share. They are spelt as those of `tessera`."""

import argparse
from collections.abc import Iterable
from pathlib import Path

BINARIES = Path(__file__).resolve().parent.parent / "bazel-bin"


def _program(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is missing: build //tools:tessera")
    return Path(text).absolute()


def new_file(text: str) -> Path:
    """Refuses now what could not be written after a long run."""
    if not Path(text).parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no directory {Path(text).parent}")
    return Path(text)


def parser(description: str | None) -> argparse.ArgumentParser:
    """With --device and --tessera, which gives an absolute path."""
    flags = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    flags.add_argument("--device", help="as for tessera")
    flags.add_argument(
        "--tessera",
        type=_program,
        default=str(BINARIES / "tools/tessera"),
        help="by default the one that Bazel built",
    )
    return flags


def add_rows(flags: argparse.ArgumentParser, names: Iterable[str]) -> None:
    """--rows, which gives a list of some of the names, by default all."""
    known = list(names)

    def chosen(text: str) -> list[str]:
        rows = list(dict.fromkeys(text.split(",")))
        if unknown := [row for row in rows if row not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(known)}")
        return rows

    flags.add_argument(
        "--rows", type=chosen, default=known, metavar="NAME,...", help="of:\n" + "\n".join(known)
    )
