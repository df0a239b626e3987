"""Tests the rankings, that the layers cover the operators, and cliffs.py on the test device."""

import contextlib
import io
import os
import re
import subprocess
import tempfile
import unittest
from collections import defaultdict
from pathlib import Path

import cliffs
import rankings
from case_words import Words
from comparison import Comparison, Row


def _row(case: str, us: float, *, mib: int = 1, pytorch: float = 0, **more: object) -> Row:
    ours = {"name": case, "case": case, "median_us": us, "verified": True, "tera_ops_per_s": 0}
    ours |= {"gigabytes_per_s": mib * 2**20 / us / 1e3, "device": "Card", "driver": "1"}
    return Row(ours | more, {"PyTorch": pytorch} if pytorch else {})


def _tessera(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["tools/tessera", *arguments], capture_output=True, text=True, check=True)


class CliffsTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        os.environ["XDG_CACHE_HOME"] = os.environ["TEST_TMPDIR"]
        os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"
        os.environ["TESSERA_REUSE_PROGRAMS"] = "1"

    def ranked(self, rows: list[Row]) -> dict[str, list[tuple[float, str]]]:
        found = rankings.rank(Comparison("", rows))
        return {r.title: [(ratio, row.ours["case"]) for ratio, row in r.rows] for r in found}

    def test_the_worst_row_of_each_ranking_comes_first(self) -> None:
        rows = [
            _row("a", 10, pytorch=40, roofline_us=5),
            _row("b", 100, mib=300, pytorch=25, roofline_us=90, unfused_us=50),
        ]
        expected = {
            "PyTorch": [(0.25, "b"), (4, "a")],
            "The roofline": [(0.5, "a"), (0.9, "b")],
            "A copy, for rows of 256 MiB or more without products": [(0.9, "b")],
            "The unfused parts": [(0.5, "b")],
        }
        self.assertEqual(self.ranked(rows), expected)
        text = " ".join(rankings.markdown(Comparison("", rows), worst=1).split())
        self.assertIn("| PyTorch | 2 | 1.00 | 0.25 |", text)
        self.assertIn("| `b` | 100.0 | 25.0 | 0.25 |", text)

    def test_short_calls_do_not_count_on_a_cpu(self) -> None:
        rows = [_row(name, 500, pytorch=us, target="cpu") for name, us in [("a", 999), ("b", 1000)]]
        self.assertEqual(list(self.ranked(rows).values()), [[(2, "b")]])

    def test_the_layers_have_every_operator_type_and_layout(self) -> None:
        drawn: dict[str, set[str]] = defaultdict(set)
        listing = _tessera("bench", "--cases=bench/layers.sweep", "--draw=30000", "--list")
        for words in map(Words, listing.stdout.splitlines()):
            first = words.text("layout", "nhwc")[1] == "c"
            drawn[words.operator] |= {words.text("dtype"), "first" if first else "last"}
        page = _tessera("ops", "--markdown").stdout
        rows = re.findall(
            r"^\| `(\w+)` \| ((?:[fsub]\w+, )*[fsub]\w+) \| (-|n[\w, ]+) \|", page, re.M
        )
        self.assertEqual({name for name, _, _ in rows}, set(drawn))
        for name, types, layouts in rows:
            wanted = {*types.split(", "), *(["first", "last"] if layouts != "-" else [])}
            self.assertEqual(wanted - drawn[name], set(), name)

    def test_a_draw_is_timed_with_its_baselines(self) -> None:
        cases, output = self.folder / "own.sweep", self.folder / "cliffs.json"
        cases.write_text("expression src0=64..4096+64 steps=abs(src0);exp(t0)\n")
        arguments = ["--tessera=tools/tessera", f"--cases={cases}", f"--json={output}"]
        arguments += ["--draw=3", "--samples=1", "--runs=1", "--skip=PyTorch"]
        with contextlib.redirect_stdout(io.StringIO()) as text:
            self.assertEqual(cliffs.main(arguments), 0)
        self.assertRegex(text.getvalue(), r"\| The roofline +\| +3 \|")
        self.assertRegex(text.getvalue(), r"\| The unfused parts +\| +3 \|")
        self.assertTrue(all(row.ours["verified"] for row in Comparison.load(output).rows))

    def test_a_models_steps_are_timed_and_verified(self) -> None:
        model = "../onnx_testdata/files/data/node/test_sub/model.onnx"
        output = self.folder / "steps.json"
        arguments = ["--tessera=tools/tessera", f"--model={model}", f"--json={output}"]
        with contextlib.redirect_stdout(io.StringIO()):
            self.assertEqual(cliffs.main([*arguments, "--samples=1", "--skip=PyTorch"]), 0)
        (row,) = Comparison.load(output).rows
        self.assertEqual((row.operator, row.ours["verified"]), ("binary", True))


if __name__ == "__main__":
    unittest.main()
