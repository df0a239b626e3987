"""Compares each operator's reference and kernel with PyTorch, ONNX Runtime or NumPy."""

import argparse
import concurrent.futures
import dataclasses
import functools
import math
import multiprocessing
import os
import sys
import traceback
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

import tessera

from . import coverage, families  # noqa: F401  Importing the families registers their oracles.
from .case import ORACLES, Case, Run
from .comparison import Comparison, Mismatch

# A kernel costs a compilation, so each runs on this many sets of data.
_FILLS = 4


@dataclasses.dataclass
class Tally:
    passed: int = 0
    insensitive: int = 0  # The passed cases that a slightly wrong result would pass too.
    failures: list[str] = dataclasses.field(default_factory=list)
    reached: set[str] = dataclasses.field(default_factory=set)


@functools.cache
def _context(device: str | None) -> tessera.Context:
    return tessera.Context(device)


def _check(case: Case, runs: dict[str, Run], tally: Tally) -> None:
    comparison = Comparison(case)
    for name, run in runs.items():
        is_reference = name == "reference"

        def recorded(operator: str, run: Run = run, **keywords: Any) -> Any:
            tally.reached.update(coverage.reached(operator, keywords))
            return run(operator, **keywords)

        try:
            result = case.oracle.call(recorded, case)
            comparison.check(result, is_reference=is_reference)
        except (Mismatch, tessera.Error) as error:
            # The reference refuses integers that f64 would round, which leaves the kernel.
            if not (isinstance(error, tessera.UnimplementedError) and "2^53" in str(error)):
                tally.failures.append(f"the {name} of {case.label}\n  {case}\n  {error}")
        else:
            tally.passed += 1
            tally.insensitive += not comparison.would_notice(result, is_reference=is_reference)


def _run_oracle(options: argparse.Namespace, name: str) -> Tally:
    oracle, tally = ORACLES[name], Tally()
    numbers: Iterable[int] = options.case or range(math.ceil(options.cases * oracle.weight))
    for number in numbers:
        runs: dict[str, Run] = {"reference": tessera.reference}
        if options.case or number < options.kernels * oracle.weight:
            runs["kernel"] = _context(options.device).run
        for fill in range(_FILLS if "kernel" in runs else 1):
            try:
                with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                    _check(oracle.case(options.seed, number, fill), runs, tally)
            except Exception:
                tally.failures.append(f"--oracle {name} --case {number}\n{traceback.format_exc()}")
    if not options.case and 2 * tally.insensitive > tally.passed:
        tally.failures.append(f"--oracle {name}: most of its cases would pass a wrong result")
    return tally


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("conformance.oracle", description=__doc__)
    add = parser.add_argument
    add("--oracle", nargs="+", choices=ORACLES, metavar="NAME", help="these oracles; default all")
    add("--seed", type=int, default=0)
    add("--cases", type=int, default=48, help="for each oracle, times its weight")
    add("--kernels", type=int, default=1, help="how many of those also run on the device")
    add("--case", type=int, nargs="+", help="only these, on the device too")
    add("--device", help="as for tessera.Context")
    add("--jobs", type=int, default=min(len(os.sched_getaffinity(0)), 8))
    return parser.parse_args()


def main() -> int:
    options = _options()
    total = Tally()
    # Forking shares the imports, which take seconds. Only the workers use OpenCL.
    with concurrent.futures.ProcessPoolExecutor(
        options.jobs, multiprocessing.get_context("fork")
    ) as pool:
        for tally in pool.map(functools.partial(_run_oracle, options), options.oracle or ORACLES):
            for failure in tally.failures:
                print("FAILED:", failure, flush=True)
            total.passed += tally.passed
            total.failures += tally.failures
            total.reached |= tally.reached
    if not options.oracle and not options.case:
        for complaint in coverage.complaints(total.reached):
            print("FAILED:", complaint)
            total.failures.append(complaint)
    print(f"{total.passed} passed, {len(total.failures)} failed")
    return 1 if total.failures or not total.passed else 0


if __name__ == "__main__":
    sys.exit(main())
