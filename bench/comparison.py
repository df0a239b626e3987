"""Tessera's timings beside its peers', and the JSON file that holds them.

A ratio is the peer's time over Tessera's, so above 1 Tessera is faster. A row that a peer did not
run keeps the reason, and stays out of that peer's mean.
"""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1


@dataclass
class Row:
    """One object of `tessera bench --json`, and what each peer did with the same case."""

    ours: dict[str, Any]
    peer_us: dict[str, float] = field(default_factory=dict)
    peer_errors: dict[str, str] = field(default_factory=dict)

    @property
    def operator(self) -> str:
        return str(self.ours["case"].split()[0])

    def integers(self, key: str, default: int = 0) -> list[int]:
        """The numbers of a shape or list in the case line."""
        words = dict(word.split("=", 1) for word in self.ours["case"].split()[1:])
        return [int(part) for part in words.get(key, str(default)).replace("x", ",").split(",")]

    def gemm_shape(self) -> tuple[int, int, int, int]:
        """The batch, m, n and k of a row of a GEMM table."""
        *batch, m, k = self.integers("a")
        return (batch[0] if batch else 1), m, self.integers("b")[-2], k

    def ratio(self, peer: str) -> float:
        return self.peer_us[peer] / float(self.ours["median_us"])


@dataclass
class Table:
    """The rows of one operator and type."""

    title: str
    rows: list[Row]

    @property
    def peers(self) -> list[str]:
        return list(dict.fromkeys(p for row in self.rows for p in row.peer_us | row.peer_errors))

    def summary(self, peer: str) -> str:
        ratios = [(row.ratio(peer), row.ours["name"]) for row in self.rows if peer in row.peer_us]
        if not ratios:
            return f"{peer}: ran no row"
        mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
        worst, name = min(ratios)
        return (
            f"{peer}: geometric mean {mean:.2f}x, minimum {worst:.2f}x ({name}),"
            f" over {len(ratios)} of {len(self.rows)} rows"
        )


@dataclass
class Comparison:
    command: str
    rows: list[Row]
    notes: dict[str, str] = field(default_factory=dict)  # By peer: its version and settings.

    @property
    def device(self) -> str:
        return str(self.rows[0].ours["device"])

    def tables(self) -> list[Table]:
        groups: dict[str, list[Row]] = {}
        for row in self.rows:
            groups.setdefault(f"{row.operator} {row.ours['dtype']}", []).append(row)
        return [Table(title, rows) for title, rows in groups.items()]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"version": FORMAT_VERSION} | asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Comparison":
        data = json.loads(path.read_bytes())
        if not isinstance(data, dict) or data.get("version") != FORMAT_VERSION:
            raise ValueError(f"{path} is not version {FORMAT_VERSION} of peers.py's JSON")
        return Comparison(data["command"], [Row(**row) for row in data["rows"]], data["notes"])
