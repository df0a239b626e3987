"""The list that explains each surviving mutant, and the mutation score that follows from it."""

import difflib
import textwrap
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from server import BadInput, Json
from trials import Outcome

GOAL_PERCENT = 99
# A gap is a real fault that the tier misses, and lowers the score. The other labels mark mutants
# that are not faults.
_HARMLESS = ("equivalent", "within_bounds")
_LABELS = (*_HARMLESS, "gap")
_MISSED = (*_LABELS, "unexplained", "invalid", "untried")
_COLUMNS = ("pocl", "oclgrind", "gpu", *_MISSED)
_MOST_CHANGED_LINES = 8


@dataclass(frozen=True)
class Explanation:
    label: str
    reason: str


def read_explanations(path: Path) -> dict[str, Explanation]:
    """By the mutants' ids."""
    explanations: dict[str, Explanation] = {}
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if document["version"] != 1:
            raise ValueError(f"its version is {document['version']}, and only 1 is known")
        for entry in document.get("survivors", []):
            if entry["label"] not in _LABELS:
                raise ValueError(f"the label {entry['label']!r} is none of {', '.join(_LABELS)}")
            if not isinstance(entry["ids"], list) or not entry["reason"].strip():
                raise ValueError(f"{entry['ids']} needs a list of ids and a reason")
            for name in entry["ids"]:
                if name in explanations:
                    raise ValueError(f"{name} is listed twice")
                explanations[name] = Explanation(entry["label"], " ".join(entry["reason"].split()))
    except KeyError as error:
        raise BadInput(f"{path}: the key {error} is missing") from error
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise BadInput(f"{path}: {error}") from error
    return explanations


def changed_lines(mutant: Json) -> list[str]:
    original, mutated = (mutant[text].splitlines() for text in ("original", "mutated"))
    return list(difflib.unified_diff(original, mutated, lineterm="", n=0))[2:]


@dataclass(frozen=True)
class Score:
    results: Sequence[tuple[Json, Outcome]]
    explanations: Mapping[str, Explanation]
    ids: Mapping[str, Sequence[str]]  # All of each family that was drawn from.

    def column(self, mutant: Json, outcome: Outcome) -> str:
        if outcome.verdict != "survived":
            return outcome.verdict
        explanation = self.explanations.get(mutant["id"])
        return explanation.label if explanation else "unexplained"

    def counts(self) -> Counter[str]:
        return Counter(self.column(*result) for result in self.results)

    def fraction(self) -> tuple[int, int]:
        """Those caught, and the faults."""
        counts = self.counts()
        caught = sum(outcome.caught for _, outcome in self.results)
        return caught, caught + counts["gap"] + counts["unexplained"]

    def success(self) -> bool:
        caught, faults = self.fraction()
        counts = self.counts()
        open_questions = counts["unexplained"] + counts["invalid"] + counts["untried"]
        return 100 * caught >= GOAL_PERCENT * faults and not open_questions

    def stale(self) -> dict[str, str]:
        """The explanations that no longer hold, and why."""
        caught = {mutant["id"] for mutant, outcome in self.results if outcome.caught}
        stale = {}
        for name in self.explanations:
            if name in caught:
                stale[name] = "it is caught"
            elif name not in self.ids.get(name.split("/")[0], [name]):
                stale[name] = "no kernel has its line any more"
        return stale

    def report(self, everything: bool = False) -> str:
        parts = [
            self._entry(mutant, outcome)
            for mutant, outcome in self.results
            if everything or outcome.verdict in ("survived", "invalid")
        ]
        parts += [f"stale: {name}: {why}" for name, why in self.stale().items()]
        parts += [self._table("Family", 0), self._table("Kind", 1)]
        caught, faults = self.fraction()
        share = f" ({100 * caught / faults:.1f}%)" if faults else ""
        counts = self.counts()
        others = ", ".join(f"{counts[column]} {column}" for column in _MISSED if counts[column])
        summary = (
            f"{len(self.results)} mutants: {caught} of {faults} faults caught{share}; {others}"
        ).rstrip("; ")
        return "\n\n".join([*parts, summary])

    def _entry(self, mutant: Json, outcome: Outcome) -> str:
        lines = changed_lines(mutant)
        if len(lines) > _MOST_CHANGED_LINES:
            lines[_MOST_CHANGED_LINES:] = ["..."]
        cases = mutant["cases"]
        lines.insert(0, mutant["change"])
        lines.append(f"case, of {len(cases)}: {outcome.case or cases[0]['line']}")
        explanation = self.explanations.get(mutant["id"])
        lines += filter(None, [outcome.message, explanation.reason if explanation else ""])
        column = self.column(mutant, outcome)
        title = f"caught by {column}" if outcome.caught else column
        return f"{title}: {mutant['id']}\n" + textwrap.indent("\n".join(lines).rstrip(), "    ")

    def _table(self, title: str, part_of_id: int) -> str:
        groups: dict[str, Counter[str]] = {}
        for mutant, outcome in self.results:
            group = groups.setdefault(mutant["id"].split("/")[part_of_id], Counter())
            group[self.column(mutant, outcome)] += 1
        columns = [column for column in _COLUMNS if self.counts()[column]]
        rows = [f"{title:14}" + "".join(f"  {column}" for column in columns)]
        for name, group in sorted(groups.items()):
            rows.append(f"{name:14}" + "".join(f"  {group[c]:{len(c)}}" for c in columns))
        return "\n".join(rows)
