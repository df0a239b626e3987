#!/usr/bin/env python3
"""Finds slow cases: times a random draw of layers, or a model's steps, and prints the worst.

Rows are ranked against the device's roofline, against PyTorch if it is installed, and against
their unfused parts. Every option not listed here goes to `tessera bench`: --op, --min-mib,
--max-mib, --max-gflop, --no-verify and the rest.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import peers
import rankings
import tessera_flags
from comparison import Comparison, Row

_LAYERS = Path(__file__).resolve().parent / "layers.sweep"
# Unless they are given. These keep a row to about a second on a CPU.
_LIMITS = {"--max-mib": "1024", "--max-gflop": "100"}


def parse_arguments(argv: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = tessera_flags.parser(__doc__)
    parser.add_argument("--draw", default="200", metavar="N", help="how many cases; by default 200")
    parser.add_argument("--seed", default="1", metavar="N", help="of the draw; by default 1")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--cases", type=Path, default=_LAYERS, metavar="FILE", help="draw from it")
    source.add_argument("--model", metavar="FILE", help="time this model's steps, and draw nothing")
    parser.add_argument("--dim", action="append", default=[], metavar="SYMBOL=N", help="its sizes")
    parser.add_argument("--dtype", metavar="T,...", help="only these types, or the model's")
    parser.add_argument("--worst", type=int, default=15, metavar="N", help="rows of each ranking")
    parser.add_argument("--json", type=tessera_flags.new_file, help="write all rows here")
    parser.add_argument("--skip", choices=["PyTorch"])
    options, rest = parser.parse_known_args(argv)
    if options.dim and not options.model:
        parser.error("--dim needs --model")
    if options.worst < 0:
        parser.error("--worst cannot be negative")
    return options, rest


def _flags(**values: object) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items() if value]


def _time_draw(options: argparse.Namespace, rest: list[str]) -> tuple[list[Row], int]:
    given = {word.partition("=")[0] for word in rest}
    flags = [f"{flag}={value}" for flag, value in _LIMITS.items() if flag not in given]
    flags += _flags(cases=options.cases, draw=options.draw, seed=options.seed)
    flags += _flags(device=options.device, dtype=options.dtype)
    return peers.time_tessera(options.tessera, [*flags, "--baselines", *rest])


def _time_steps(options: argparse.Namespace, rest: list[str]) -> tuple[list[Row], int]:
    """The steps are verified within the model, as random data may mean nothing to one alone."""
    model = _flags(device=options.device, dtype=options.dtype)
    model += [*(f"--dim={dim}" for dim in options.dim), "--", options.model]
    with tempfile.NamedTemporaryFile(suffix=".cases") as steps:
        if failed := subprocess.call([options.tessera, "bench", "--list", *model], stdout=steps):
            return [], failed
        flags = [*_flags(cases=steps.name, device=options.device), "--baselines", *rest]
        verifies = "--no-verify" not in rest
        rows, status = peers.time_tessera(options.tessera, flags + ["--no-verify"] * verifies)
    if verifies and rows:
        failed = subprocess.call([options.tessera, "conform", *model], stdout=sys.stderr)
        for row in rows:
            row.ours["verified"] = not failed
    return rows, status or failed


def main(argv: list[str]) -> int:
    options, rest = parse_arguments(argv)
    rows, status = (_time_steps if options.model else _time_draw)(options, rest)
    if not rows:
        return status or 2
    comparison = Comparison(shlex.join(["bench/cliffs.py", *argv]), rows)
    others = {} if options.skip else peers.pytorch_for(comparison)
    failed = peers.time_peers(comparison, others, options.json)
    print(rankings.markdown(comparison, options.worst))
    return status or failed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
