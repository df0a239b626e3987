#!/usr/bin/env python3
"""Prints the JSON of peers.py as Markdown tables, and draws its ratios as an SVG chart."""

import argparse
import math
import re
import sys
import textwrap
import xml.etree.ElementTree as ET
from pathlib import Path

from comparison import BANDWIDTH, OWN_F16, Comparison, Row, Table, merge

_COLOURS = {"cuBLAS": "#2a6fb0", "cuDNN": "#2a6fb0", "CLBlast": "#c9771a", OWN_F16: "#3d8b4f"}
_LINE, _LABEL_WIDTH, _BAR_WIDTH, _PANEL_WIDTH, _COLUMNS = 16, 170, 240, 470, 2


def as_text(text: str) -> str:
    """Keeps Markdown from reading any markup in it."""
    return re.sub(r"[\\`*<>|\[\]&]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def _rates(row: Row, table: Table) -> dict[str, str]:
    """By the title of the column."""
    if table.title != BANDWIDTH:
        return {"TOP/s": f"{row.ours['tera_ops_per_s']:.3g}"}
    rate, copy = row.ours["gigabytes_per_s"], table.copy
    share = f"{rate / copy.ours['gigabytes_per_s']:.0%}" if copy else "-"
    return {"GB/s": f"{rate:.0f}", "Of copy": share}


def _copy_note(table: Table) -> list[str]:
    if not (copy := table.copy):
        return []
    rate = copy.ours["gigabytes_per_s"]
    peers = "".join(f"; {peer}'s moves {rate / copy.ratio(peer):.0f} GB/s" for peer in copy.peer_us)
    return [f"- Shares are of Tessera's copy, which moves {rate:.0f} GB/s{peers}"]


def _cells(row: Row, table: Table) -> list[str]:
    ours = row.ours
    cells = [
        as_text(ours["name"]) + ("" if ours.get("verified") else " (not verified)"),
        f"{ours['median_us']:.1f}",
        *_rates(row, table).values(),
    ]
    for peer in table.peers:
        ran = peer in row.peer_us
        cells += [f"{row.peer_us[peer]:.1f}", f"{row.ratio(peer):.2f}"] if ran else ["-", "-"]
    return cells


def aligned(header: list[str], body: list[list[str]]) -> list[str]:
    """The lines of a table whose first column is text, and whose others are numbers."""
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    rule = ["-" * widths[0]] + ["-" * (width - 1) + ":" for width in widths[1:]]

    def line(cells: list[str]) -> str:
        numbers = [cell.rjust(width) for cell, width in zip(cells[1:], widths[1:], strict=True)]
        return "| " + " | ".join([cells[0].ljust(widths[0]), *numbers]) + " |"

    return [line(cells) for cells in (header, rule, *body)]


def _markdown_table(table: Table) -> list[str]:
    peers = table.peers
    header = ["Row", "Tessera us", *_rates(table.rows[0], table)]
    header += [column for peer in peers for column in (f"{peer} us", "Ratio")]
    return [
        f"### {table.title}",
        "",
        *aligned(header, [_cells(row, table) for row in table.rows]),
        "",
        *_copy_note(table),
        *(f"- {as_text(summary)}" for peer in peers for summary in table.summaries(peer)),
        *(
            as_text(f"- {peer} did not run {row.ours['name']}: {error}")
            for row in table.rows
            for peer, error in row.peer_errors.items()
        ),
        "",
    ]


def markdown(comparison: Comparison) -> str:
    return "\n".join(
        [
            f"{comparison.device}, driver {comparison.rows[0].ours['driver']}."
            " A ratio is the peer's time over Tessera's.",
            "",
            textwrap.indent(comparison.command, "    "),
            "",
            *(f"- {peer} {note}" for peer, note in comparison.notes.items()),
            "",
            *(line for table in comparison.tables() for line in _markdown_table(table)),
        ]
    )


def _add(parent: ET.Element, tag: str, text: str = "", **attributes: object) -> ET.Element:
    names = {key.replace("_", "-"): str(value) for key, value in attributes.items()}
    element = ET.SubElement(parent, tag, names)
    element.text = text
    return element


def _draw_panel(panel: ET.Element, title: str, peer: str, rows: list[Row]) -> None:
    _add(panel, "text", f"{title} against {peer}", x=10, y=_LINE, font_weight="bold")
    scale = _BAR_WIDTH / max(1.25, *(row.ratio(peer) for row in rows))
    parity = round(_LABEL_WIDTH + scale)
    bottom = (len(rows) + 2) * _LINE
    _add(panel, "text", "1x", x=parity, y=bottom + 12, text_anchor="middle")
    for index, row in enumerate(rows):
        y, width = (index + 2) * _LINE, round(row.ratio(peer) * scale)
        _add(panel, "text", row.ours["name"], x=_LABEL_WIDTH - 6, y=y + 10, text_anchor="end")
        _add(panel, "rect", x=_LABEL_WIDTH, y=y, width=width, height=12, fill=_COLOURS[peer])
        _add(panel, "text", f"{row.ratio(peer):.2f}", x=_LABEL_WIDTH + _BAR_WIDTH + 8, y=y + 10)
    _add(panel, "line", x1=parity, x2=parity, y1=2 * _LINE - 4, y2=bottom, stroke="black")


def chart(*comparisons: Comparison) -> str:
    """One panel of bars for each device, table and peer. Case lines are too long for labels."""
    several = len(comparisons) > 1
    panels = [
        (f"{comparison.device}: {table.title}" if several else table.title, peer, rows)
        for comparison in comparisons
        for table in comparison.tables()
        for peer in table.peers
        if (rows := [row for row in table.rows if row.from_table and peer in row.peer_us])
    ]
    height = (max((len(rows) for _, _, rows in panels), default=0) + 4) * _LINE
    svg = ET.Element(
        "svg",
        {"font-family": "sans-serif", "font-size": "11"},
        xmlns="http://www.w3.org/2000/svg",
        width=str(_COLUMNS * _PANEL_WIDTH),
        height=str(2 * _LINE + math.ceil(len(panels) / _COLUMNS) * height),
    )
    _add(svg, "rect", width="100%", height="100%", fill="white")
    devices = ", ".join(comparison.device for comparison in comparisons)
    heading = f"{devices}: the peer's time over Tessera's. Past 1x, Tessera is faster."
    _add(svg, "text", heading, x=10, y=20, font_size=13)
    for index, panel in enumerate(panels):
        x, y = index % _COLUMNS * _PANEL_WIDTH, 2 * _LINE + index // _COLUMNS * height
        _draw_panel(_add(svg, "g", transform=f"translate({x} {y})"), *panel)
    ET.indent(svg)
    return ET.tostring(svg, encoding="unicode") + "\n"


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, nargs="+", help="written by peers.py --json")
    parser.add_argument("--svg", type=Path, help="write the chart here")
    options = parser.parse_args(argv)
    try:
        comparisons = merge(map(Comparison.load, options.json))
        if options.svg:
            options.svg.write_text(chart(*comparisons), encoding="utf-8")
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print("\n".join(map(markdown, comparisons)))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
