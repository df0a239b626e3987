"""Ranks timed rows by their distance from the roofline, from PyTorch and from their unfused parts.

Each ratio is the other's time over Tessera's, so a cliff is a ratio far under 1.
"""

import statistics
from collections.abc import Callable
from dataclasses import dataclass

from comparison import Comparison, Row
from report import aligned, as_text

_LARGE_BYTES = 256 << 20
# On a CPU, a shorter time is mostly that of waking threads.
_LEAST_CPU_US = 1000


@dataclass
class Ranking:
    title: str
    rows: list[tuple[float, Row]]  # With their ratios, the worst first.

    def summary(self) -> list[str]:
        ratios = [ratio for ratio, _ in self.rows]
        mean, middle = statistics.geometric_mean(ratios), statistics.median(ratios)
        figures = mean, ratios[0], ratios[len(ratios) // 10], middle, ratios[-1]
        return [self.title, str(len(ratios)), *(f"{figure:.2f}" for figure in figures)]

    def worst(self, count: int) -> list[str]:
        body = [
            [
                f"`{row.ours['case']}`" + ("" if row.ours["verified"] else " (not verified)"),
                f"{row.ours['median_us']:.1f}",
                f"{ratio * row.ours['median_us']:.1f}",
                f"{ratio:.2f}",
            ]
            for ratio, row in self.rows[:count]
        ]
        header = ["Case", "Tessera us", "Other us", "Ratio"]
        return [f"### {self.title}", "", *aligned(header, body), ""]


def _is_large_and_memory_bound(row: Row) -> bool:
    moved = row.ours["gigabytes_per_s"] * 1e3 * row.ours["median_us"]
    return bool(moved >= _LARGE_BYTES and not row.ours["tera_ops_per_s"])


def rank(comparison: Comparison) -> list[Ranking]:
    """Leaves out a ranking that has no rows."""

    def pytorch(row: Row) -> float | None:
        us = row.peer_us.get("PyTorch", 0)
        return None if comparison.on_cpu and us < _LEAST_CPU_US else us

    def copy(row: Row) -> float | None:
        return row.ours.get("roofline_us") if _is_large_and_memory_bound(row) else None

    others: dict[str, Callable[[Row], float | None]] = {
        "PyTorch, where it takes 1 ms or more" if comparison.on_cpu else "PyTorch": pytorch,
        "The roofline": lambda row: row.ours.get("roofline_us"),
        "A copy, for rows of 256 MiB or more without products": copy,
        "The unfused parts": lambda row: row.ours.get("unfused_us"),
    }
    timed = [row for row in comparison.rows if row.ours["median_us"] > 0]
    rankings = []
    for title, other_us in others.items():
        rows = [(us / row.ours["median_us"], row) for row in timed if (us := other_us(row))]
        if rows:
            rankings.append(Ranking(title, sorted(rows, key=lambda pair: pair[0])))
    return rankings


def markdown(comparison: Comparison, worst: int) -> str:
    rankings = rank(comparison)
    header = ["Against", "Rows", "Geometric mean", "Worst", "Tenth percentile", "Median", "Best"]
    peered = sum(bool(row.peer_us) for row in comparison.rows)
    return "\n".join(
        [
            f"{as_text(comparison.device)}, driver {as_text(comparison.rows[0].ours['driver'])}."
            " A ratio is the other's time over Tessera's.",
            "",
            *(f"- {peer} {as_text(note)}" for peer, note in comparison.notes.items()),
            f"- {len(comparison.rows)} rows were timed, {peered} of them with PyTorch too",
            "",
            *aligned(header, [ranking.summary() for ranking in rankings]),
            "",
            *(line for ranking in rankings for line in ranking.worst(worst)),
        ]
    )
