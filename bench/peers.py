#!/usr/bin/env python3
"""Times tables or cases with Tessera, then with its peers on the same device, and prints ratios.

Every option not listed here goes to `tessera bench`: --dtype, --rows and the rest.
Build both programs first: ./bazelw build //tools:tessera //bench:clblast_gemm
"""

import argparse
import importlib.util
import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import tessera_flags
from comparison import Comparison, Row
from report import markdown

# CLBlast's table of tuned devices holds their names padded to this length.
_CLBLAST_NAME_LENGTH = 50


def time_tessera(program: Path, arguments: list[str]) -> tuple[list[Row], int]:
    """The rows that `tessera bench` timed, and its exit status."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "bench.json"
        command = [str(program), "bench", *arguments, "--json", str(output)]
        status = subprocess.run(command, stdout=sys.stderr, check=False).returncode
        results = json.loads(output.read_bytes()) if output.exists() else []
    return [Row(result) for result in results], status


def _time_torch(comparison: Comparison) -> None:
    import torch_peers  # Slow to import, and absent from most machines.

    torch_peers.time_rows(comparison)


def pytorch_for(comparison: Comparison) -> dict[str, Callable[[], None]]:
    """On an NVIDIA card PyTorch is expected. On a CPU it is timed if it is installed."""
    if comparison.on_cpu:
        usable = importlib.util.find_spec("torch") is not None
    else:
        usable = "NVIDIA" in comparison.rows[0].ours["vendor"]
    return {"PyTorch": lambda: _time_torch(comparison)} if usable else {}


def time_peers(
    comparison: Comparison, peers: dict[str, Callable[[], None]], json_file: Path | None
) -> int:
    """Saves the results before and after each peer. Returns 1 if any failed."""

    def save() -> None:
        if json_file:
            comparison.save(json_file)

    status = 0
    save()
    for name, time_peer in peers.items():
        print(f"Timing {name}", file=sys.stderr)
        try:
            time_peer()
        except Exception as error:  # The other results are still worth having.
            comparison.notes[name] = f"failed: {error}"
            status = 1
        save()
    return status


def time_clblast(comparison: Comparison, program: Path, timeout_s: float) -> None:
    rows = [r for r in comparison.rows if r.from_table]
    rows = [r for r in rows if r.operator == "gemm" and r.ours["dtype"] == "f32"]
    if not rows:
        return
    command = [str(program.absolute()), comparison.device]
    for row in rows:
        numbers = (*row.gemm_shape(), row.ours["runs_per_sample"], row.ours["samples"])
        command.append("x".join(map(str, numbers)))
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, timeout=timeout_s, check=False)
        output, unfinished = done.stdout, f"{program.name} ended with status {done.returncode}"
    except subprocess.TimeoutExpired as error:
        output, unfinished = error.stdout or b"", f"{program.name} ran past {timeout_s:g} s"

    # One line about the library, then one for each row as it finishes.
    lines = [json.loads(line) for line in output.splitlines() if line.startswith(b"{")]
    if not lines:
        raise RuntimeError(unfinished)
    about, *results = lines
    tuned = comparison.device.ljust(_CLBLAST_NAME_LENGTH).encode() in program.read_bytes()
    comparison.notes["CLBlast"] = (
        f"{about['version']}, which {'has' if tuned else 'has no'} tuned parameters for this device"
    )
    results += [{"error": unfinished}] * (len(rows) - len(results))
    for row, result in zip(rows, results, strict=True):
        if "error" in result:
            row.peer_errors["CLBlast"] = result["error"]
        else:
            row.peer_us["CLBlast"] = result["median_us"]


def parse_arguments(argv: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = tessera_flags.parser(__doc__)
    parser.add_argument("--workloads", action="extend", nargs="+", default=[], metavar="CSV")
    parser.add_argument("--cases", action="extend", nargs="+", default=[], metavar="FILE")
    parser.add_argument(
        "--json", type=tessera_flags.new_file, help="write the results here, for report.py"
    )
    parser.add_argument("--skip", action="append", default=[], choices=["PyTorch", "CLBlast"])
    parser.add_argument(
        "--clblast", type=Path, default=tessera_flags.BINARIES / "bench/clblast_gemm"
    )
    parser.add_argument("--clblast-timeout", type=float, default=1800, metavar="SECONDS")
    options, rest = parser.parse_known_args(argv)
    rest += [f"--device={options.device}"] if options.device else []
    rest += [f"--cases={file}" for file in options.cases]
    return options, rest + [f"--workloads={table}" for table in options.workloads]


def main(argv: list[str]) -> int:
    options, bench_arguments = parse_arguments(argv)
    rows, status = time_tessera(options.tessera, bench_arguments)
    if not rows:
        return status or 2
    comparison = Comparison(shlex.join(["bench/peers.py", *argv]), rows)

    peers = pytorch_for(comparison)
    peers["CLBlast"] = lambda: time_clblast(comparison, options.clblast, options.clblast_timeout)
    wanted = {name: time_peer for name, time_peer in peers.items() if name not in options.skip}
    failed = time_peers(comparison, wanted, options.json)
    print(markdown(comparison))
    return status or failed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
