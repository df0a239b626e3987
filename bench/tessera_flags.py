"""The flags with which a script that runs models finds the command and its device."""

import argparse
from pathlib import Path

_BUILT = Path(__file__).resolve().parent.parent / "bazel-bin/tools/tessera"


def _program(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is missing: build //tools:tessera")
    return Path(text).absolute()


def parser(description: str | None) -> argparse.ArgumentParser:
    """With --device and --tessera, which gives an absolute path."""
    flags = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    flags.add_argument("--device", help="as for tessera")
    flags.add_argument(
        "--tessera", type=_program, default=str(_BUILT), help="by default the one that Bazel built"
    )
    return flags
