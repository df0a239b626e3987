"""Tessera's timings beside its peers', and the JSON file that holds them.

A ratio is the peer's time over Tessera's, so above 1 Tessera is faster. A row that a peer did not
run keeps the reason, and stays out of that peer's mean. PyTorch has no 8-bit convolution on a GPU,
so the peer of those rows is Tessera's own f16.
"""

import json
import math
import statistics
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from case_words import Words

FORMAT_VERSION = 1
OWN_F16 = "Tessera f16"
BANDWIDTH = "Bandwidth"


@dataclass
class Row:
    """One object of `tessera bench --json`, and what each peer did with the same case."""

    ours: dict[str, Any]
    peer_us: dict[str, float] = field(default_factory=dict)
    peer_errors: dict[str, str] = field(default_factory=dict)

    @property
    def operator(self) -> str:
        return str(self.ours["case"].split()[0])

    @property
    def from_table(self) -> bool:
        """Whether it is from a workload table. Any other row is named by its case line."""
        return bool(self.ours["name"] != self.ours["case"])

    @property
    def family(self) -> str:
        if not self.from_table:
            return self.operator.capitalize() if self.ours.get("tera_ops_per_s") else BANDWIDTH
        return "GEMM" if self.operator.endswith("gemm") else "Convolution"

    @property
    def is_copy(self) -> bool:
        words = Words(self.ours["case"])
        return self.operator == "unary" and "function" not in words and "quantized" not in words

    @property
    def quantized_convolution(self) -> bool:
        return self.family == "Convolution" and self.ours["dtype"] in ("s8", "u8")

    @property
    def depthwise(self) -> bool:
        return self.operator == "depthwise_conv2d"

    @property
    def groups(self) -> int:
        return self.integers("src")[-1] if self.depthwise else self.integers("groups", 1)[0]

    def filter_shape(self) -> list[int]:
        """Of a convolution: the outputs, the kernel's sizes, and the inputs of one group."""
        first, *kernel, last = self.integers("weights")
        return [last, *kernel, first] if self.depthwise else [first, *kernel, last]

    def integers(self, key: str, default: int = 0) -> list[int]:
        """The numbers of a shape or list in the case line."""
        return Words(self.ours["case"]).integers(key, str(default))

    def gemm_shape(self) -> tuple[int, int, int, int]:
        """The batch, m, n and k of a row of a GEMM table."""
        *batch, m, k = self.integers("a")
        return (batch[0] if batch else 1), m, self.integers("b")[-2], k

    def faults(self) -> list[str]:
        """The keys that a report needs, but whose values it cannot use."""
        texts = ("name", "case", "dtype", "device", "driver")
        if missing := [key for key in texts if not isinstance(self.ours.get(key), str)]:
            return missing
        rate = "gigabytes_per_s" if self.family == BANDWIDTH else "tera_ops_per_s"
        numbers = {key: self.ours.get(key) for key in ("median_us", rate)}
        return [
            key
            for key, value in (numbers | self.peer_us).items()
            if not (isinstance(value, int | float) and 0 < value < math.inf)
        ]

    def ratio(self, peer: str) -> float:
        return self.peer_us[peer] / float(self.ours["median_us"])


def _is_wide(row: Row) -> bool:
    outputs, *_, inputs = row.filter_shape()
    return row.groups == 1 and min(inputs, outputs) >= 128


# The kinds of convolution that get a mean of their own.
_KINDS: dict[str, Callable[[Row], bool]] = {
    "depthwise": lambda row: row.depthwise,
    "ungrouped, 128 or more channels in and out": _is_wide,
}


def _summary(label: str, peer: str, rows: list[Row]) -> str:
    ratios = [(row.ratio(peer), row.ours["name"]) for row in rows if peer in row.peer_us]
    if not ratios:
        return f"{label}: ran no row"
    mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
    worst, name = min(ratios)
    return (
        f"{label}: geometric mean {mean:.2f}x, minimum {worst:.2f}x ({name}),"
        f" over {len(ratios)} of {len(rows)} rows"
    )


@dataclass
class Table:
    """The rows of one family and type, or all the memory-bound ones."""

    title: str
    rows: list[Row]

    @property
    def peers(self) -> list[str]:
        return list(dict.fromkeys(p for row in self.rows for p in row.peer_us | row.peer_errors))

    @property
    def copy(self) -> Row | None:
        """The first plain copy, whose bandwidth the other rows are compared with."""
        return next((row for row in self.rows if row.is_copy), None)

    def summaries(self, peer: str) -> list[str]:
        lines = [_summary(peer, peer, self.rows)]
        for kind, belongs in _KINDS.items():
            if rows := [r for r in self.rows if r.family == "Convolution" and belongs(r)]:
                lines.append(_summary(f"{peer}, {kind}", peer, rows))
        return lines


@dataclass
class Comparison:
    command: str  # One a line, if several runs were merged.
    rows: list[Row]
    notes: dict[str, str] = field(default_factory=dict)  # By peer: its version and settings.

    @property
    def device(self) -> str:
        return str(self.rows[0].ours["device"])

    @property
    def on_cpu(self) -> bool:
        return bool(self.rows[0].ours.get("target") == "cpu")

    def _beside_own_f16(self, row: Row) -> Row:
        def layer(of: Row) -> tuple[object, ...]:
            keys = ("src", "weights", "stride", "pad", "dilation")
            return of.ours["name"], *map(of.integers, keys)

        for other in self.rows:
            if other.ours["dtype"] == "f16" and layer(other) == layer(row):
                return replace(row, peer_us=row.peer_us | {OWN_F16: other.ours["median_us"]})
        return row

    def tables(self) -> list[Table]:
        groups: dict[str, list[Row]] = {}
        for row in self.rows:
            shown = self._beside_own_f16(row) if row.quantized_convolution else row
            title = BANDWIDTH if row.family == BANDWIDTH else f"{row.family} {row.ours['dtype']}"
            groups.setdefault(title, []).append(shown)
        return [Table(title, rows) for title, rows in groups.items()]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"version": FORMAT_VERSION} | asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Comparison":
        try:
            data = json.loads(path.read_bytes())
        except ValueError as error:
            raise ValueError(f"{path} is not JSON: {error}") from error
        if not isinstance(data, dict) or data.get("version") != FORMAT_VERSION:
            raise ValueError(f"{path} is not version {FORMAT_VERSION} of peers.py's JSON")
        try:
            rows = [Row(**row) for row in data["rows"]]
            comparison = Comparison(data["command"], rows, data["notes"])
        except (KeyError, TypeError) as error:
            raise ValueError(f"{path} is damaged: {error!r}") from error
        if not rows:
            raise ValueError(f"{path} has no rows")
        for number, row in enumerate(rows, 1):
            if faults := row.faults():
                raise ValueError(f"{path}: row {number} has no valid {', '.join(faults)}")
        return comparison


def merge(runs: Iterable[Comparison]) -> list[Comparison]:
    """One comparison for each device and driver. A later run's row replaces an earlier one's."""
    merged: dict[tuple[str, str], Comparison] = {}
    for run in runs:
        key = run.device, run.rows[0].ours["driver"]
        earlier = merged.get(key, Comparison("", []))
        rows: dict[tuple[str, str], list[Row]] = {}
        for each in (earlier, run):
            variants: dict[tuple[str, str], list[Row]] = {}
            for row in each.rows:
                variants.setdefault((row.ours["name"], row.ours["case"]), []).append(row)
            rows |= variants
        merged[key] = Comparison(
            f"{earlier.command}\n{run.command}".strip(),
            [row for variants in rows.values() for row in variants],
            earlier.notes | run.notes,
        )
    return list(merged.values())
