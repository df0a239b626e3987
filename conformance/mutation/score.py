"""Plants faults in real kernels, one at a time, and lists those that the default tier misses.

Exit status: 0 success, 1 a low score or a survivor that is not explained, 2 bad input.
"""

import argparse
import os
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from survivors import Explanation, Score, read_explanations
from trials import BadInput, Json, Outcome, Trials

SURVIVORS = Path(__file__).parent / "survivors.toml"
_BUILT_TOGETHER = 10


def measure(
    trials: Trials,
    counts: Mapping[str, int],
    wanted: Sequence[str],
    explanations: Mapping[str, Explanation],
    seed: int = 1,
    jobs: int = 1,
) -> Score:
    """Tries so many mutants of each family, and the wanted ones."""
    families = sorted({*counts, *(name.split("/")[0] for name in wanted)})

    def draw(family: str) -> Json:
        own = [name for name in wanted if name.split("/")[0] == family]
        population = trials.draw(family, seed, counts.get(family, 0), own)
        if missing := set(own) - set(population["ids"]):
            raise BadInput(f"there is no mutant {', '.join(sorted(missing))}")
        return population

    def run(mutants: Sequence[Json]) -> list[tuple[Json, Outcome]]:
        trials.build(mutants)
        results = []
        for mutant in mutants:
            results.append((mutant, trials.outcome(mutant)))
            sys.stderr.write(f"{mutant['id']}: {results[-1][1].verdict}\n")
        return results

    with ThreadPoolExecutor(jobs) as pool:
        populations = list(pool.map(draw, families))
        drawn = [mutant for population in populations for mutant in population["drawn"]]
        shares = [drawn[i : i + _BUILT_TOGETHER] for i in range(0, len(drawn), _BUILT_TOGETHER)]
        results = [result for some in pool.map(run, shares) for result in some]
    ids = {family: each["ids"] for family, each in zip(families, populations, strict=True)}
    return Score(results, explanations, ids)


def _between(least: int, most: int, text: str) -> int:
    if not text.isdecimal() or not least <= int(text) <= most:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
    return int(text)


def main(arguments: Sequence[str]) -> int:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    parser = argparse.ArgumentParser(prog="score", description=__doc__)
    add = parser.add_argument
    add("ids", nargs="*", metavar="ID", help="Only these mutants, each shown in full")
    add("--families", required=True, metavar="NAME,...", help="Bazel's target gives them all")
    add("--count", type=lambda text: _between(1, 10**6, text), default=20, help="Of each family")
    add("--seed", type=lambda text: _between(0, 2**64 - 1, text), default=1, help="Of the draw")
    add(
        "--jobs",
        type=lambda text: _between(1, 1024, text),
        default=os.cpu_count(),
        help="Processes at a time",
    )
    add("--survivors", type=Path, default=SURVIVORS, metavar="FILE", help="Explains survivors")
    add(
        "--work",
        type=Path,
        default=cache / "tessera-mutation",
        metavar="DIR",
        help="Keeps results, so that a run can resume",
    )
    flags = parser.parse_args(arguments)
    # `bazel run` starts programs in a directory of its own, but paths are relative to the user's.
    here = Path(os.environ.get("BUILD_WORKING_DIRECTORY", ""))
    counts = {} if flags.ids else dict.fromkeys(flags.families.split(","), flags.count)
    try:
        explanations = read_explanations(here / flags.survivors)
        trials = Trials(here / flags.work)
        score = measure(trials, counts, flags.ids, explanations, flags.seed, flags.jobs)
    except (BadInput, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(score.report(everything=bool(flags.ids)))
    return 0 if score.success() else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
