"""Tests the comparison and its reports, then peers.py with the real programs on the test device."""

import contextlib
import io
import os
import tempfile
import unittest
import xml.etree.ElementTree as ET
from pathlib import Path

import peers
import report
import tessera_flags
from case_words import Words
from comparison import Comparison, Row, merge

_GEMM = "gemm dtype=f32 transpose_b=1 a=5x2x4 b=5x3x4"
_LAYERS = {
    "wide": "conv3d src=1x4x8x8x128 weights=256x3x3x3x128",
    "narrow": "conv2d src=1x8x8x128 weights=64x3x3x128",
    "grouped": "conv2d groups=2 src=1x8x8x256 weights=256x3x3x128",
    "single": "depthwise_conv2d depth_multiplier=2 src=1x8x8x128 weights=1x3x5x256",
}


def _row(name: str, case: str = _GEMM, **peer_us: float) -> Row:
    ours = {"name": name, "case": case, "dtype": "f32", "median_us": 10.0, "verified": True}
    ours |= {"tera_ops_per_s": 1.0, "runs_per_sample": 1, "samples": 1}
    return Row(ours | {"device": "Card", "driver": "1"}, peer_us)


def _layer(name: str, case: str, dtype: str, us: float, **peer_us: float) -> Row:
    row = _row(name, case, **peer_us)
    row.ours |= {"dtype": dtype, "median_us": us}
    return row


def _case(line: str, gigabytes_per_s: float, tera_ops_per_s: float = 0, **peer_us: float) -> Row:
    row = _row(line, line, **peer_us)
    row.ours |= {"gigabytes_per_s": gigabytes_per_s, "tera_ops_per_s": tera_ops_per_s}
    return row


class PeersTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_shapes_come_from_the_case_line(self) -> None:
        self.assertEqual(_row("x").gemm_shape(), (5, 2, 3, 4))
        self.assertEqual(_row("x", "gemm a=2x4 b=3x4").gemm_shape(), (1, 2, 3, 4))
        convolution = _row("x", "conv2d src=1x8x8x4 pad=2,2,2,2")
        self.assertEqual(convolution.integers("pad"), [2, 2, 2, 2])
        self.assertEqual(convolution.integers("stride", 1), [1])
        depthwise = _row("x", _LAYERS["single"])
        self.assertEqual((depthwise.filter_shape(), depthwise.groups), ([256, 3, 5, 1], 128))

    def test_convolutions_have_means_by_kind_and_s8_is_held_against_f16(self) -> None:
        halves, quantized = [], []
        for (name, case), ratio in zip(_LAYERS.items(), [4, 1, 2, 2], strict=True):
            halves.append(_layer(name, case, "f16", 8, cuDNN=8 * ratio))
            quantized.append(_layer(name, f"{case} dtype=s8", "s8", 2 * ratio))
        (both,) = merge([Comparison("first", halves), Comparison("second", quantized)])
        text = report.markdown(both)
        for line in [
            "cuDNN: geometric mean 2.00x, minimum 1.00x (narrow), over 4 of 4 rows",
            "cuDNN, depthwise: geometric mean 2.00x, minimum 2.00x (single), over 1 of 1 rows",
            "Tessera f16, ungrouped, 128 or more channels in and out: geometric mean 1.00x,"
            " minimum 1.00x (wide), over 1 of 1 rows",
            "    first\n    second",
        ]:
            self.assertIn(line, text)
        self.assertIn("Convolution s8 against Tessera f16", report.chart(both))

    def test_words_that_nobody_read_are_named(self) -> None:
        words = Words("pool dtype=f16 src=1x8x8x4 kernel=3,2 ceil=1 src_offset=4")
        self.assertEqual((words.integers("kernel"), words.integers("axes")), ([3, 2], []))
        self.assertEqual((words.flag("ceil"), words.flag("count_padding")), (True, False))
        self.assertEqual(words.unread(), ["dtype=f16", "src=1x8x8x4", "src_offset=4"])

    def test_cases_are_held_against_the_copy_and_attention_stands_apart(self) -> None:
        rows = [
            _case("unary dtype=f32 src=8 function=exp", 1500, PyTorch=30),
            _case("unary dtype=f32 src=8", 2000, PyTorch=8),
            _case("attention dtype=f32", 100, 250, PyTorch=6),
        ]
        Comparison("", rows).save(self.folder / "peers.json")
        text = " ".join(report.markdown(Comparison.load(self.folder / "peers.json")).split())
        self.assertIn("function=exp | 10.0 | 1500 | 75% | 30.0 | 3.00 |", text)
        self.assertIn("copy, which moves 2000 GB/s; PyTorch's moves 2500 GB/s", text)
        self.assertIn("### Attention f32", text)
        self.assertIn("| attention dtype=f32 | 10.0 | 250 | 6.0 | 0.60 |", text)

    def test_a_later_run_replaces_rows_of_its_own_device_only(self) -> None:
        elsewhere = _row("a", cuBLAS=4)
        elsewhere.ours["device"] = "Other"
        runs = [[_row("a", cuBLAS=1), _row("b", cuBLAS=2)], [_row("a", cuBLAS=3)], [elsewhere]]
        merged = merge(Comparison("", rows) for rows in runs)
        self.assertEqual([[r.peer_us["cuBLAS"] for r in c.rows] for c in merged], [[3, 2], [4]])

    def test_a_refused_row_is_named_and_left_out_of_the_mean(self) -> None:
        refused = _row("tiny")
        refused.peer_errors["cuBLAS"] = "too small"
        rows = [_row("slow", cuBLAS=5), _row("fast", cuBLAS=80), refused]
        text = report.markdown(Comparison("peers.py", rows))
        self.assertIn("cuBLAS: geometric mean 2.00x, minimum 0.50x (slow), over 2 of 3 rows", text)
        self.assertIn("cuBLAS did not run tiny: too small", text)

    def test_names_stay_text_in_the_chart(self) -> None:
        svg = ET.fromstring(report.chart(Comparison("", [_row("<a&b>", cuBLAS=15)])))
        self.assertLessEqual({"<a&b>", "1.50"}, set(svg.itertext()))

    def test_names_stay_text_in_the_tables(self) -> None:
        text = report.markdown(Comparison("", [_row("<b>|\n_x_y", cuBLAS=15)]))
        self.assertEqual(text.count(r"\<b\>\| \_x_y"), 2)

    def test_a_damaged_row_is_named(self) -> None:
        Comparison("", [_row("a"), _row("b", cuBLAS=0)]).save(self.folder / "peers.json")
        with self.assertRaisesRegex(ValueError, "row 2 has no valid cuBLAS"):
            Comparison.load(self.folder / "peers.json")

    def test_other_json_is_refused(self) -> None:
        (self.folder / "bench.json").write_text("[]")
        with self.assertRaisesRegex(ValueError, "not version 1"):
            Comparison.load(self.folder / "bench.json")

    def test_rows_before_a_crash_are_kept(self) -> None:
        program = self.folder / "crashes"
        program.write_text("""#!/bin/sh\necho '{"version":"1"}\n{"median_us":7}'\nexit 3\n""")
        program.chmod(0o700)
        first, second = _row("first"), _row("second")
        peers.time_clblast(Comparison("", [first, second]), program, timeout_s=60)
        self.assertEqual(first.peer_us, {"CLBlast": 7})
        self.assertEqual(second.peer_errors, {"CLBlast": "crashes ended with status 3"})

    def test_shared_flags_refuse_what_would_fail_late(self) -> None:
        parser = tessera_flags.parser(None)
        tessera_flags.add_rows(parser, ["a", "b"])
        parser.add_argument("--json", type=tessera_flags.new_file)
        found = ["--tessera", "tools/tessera"]
        self.assertEqual(parser.parse_args(found).rows, ["a", "b"])
        self.assertEqual(parser.parse_args([*found, "--rows", "b,b"]).rows, ["b"])
        for flag, cause in [("--rows=c", "'c' is none of a, b"), ("--json=no/x", "directory no")]:
            with contextlib.redirect_stderr(io.StringIO()) as text, self.assertRaises(SystemExit):
                parser.parse_args([*found, flag])
            self.assertIn(cause, text.getvalue())

    def run_peers(self, clblast: str, *more: str) -> tuple[int, Comparison]:
        os.environ["XDG_CACHE_HOME"] = os.environ["TEST_TMPDIR"]
        os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"
        os.environ["TESSERA_REUSE_PROGRAMS"] = "1"
        table, output = self.folder / "gemm.csv", self.folder / "peers.json"
        table.write_text("Name;Batch;M;N;K\r\n;;;;\r\nsmall;1;8;16,0;32\r\n", "utf-8-sig")
        arguments = ["--workloads", str(table), "--json", str(output), "--dtype", "f32"]
        arguments += ["--skip", "PyTorch"]  # It runs only on some machines.
        arguments += ["--runs", "2", "--tessera", "tools/tessera", "--clblast", clblast, *more]
        with contextlib.redirect_stdout(io.StringIO()):
            return peers.main(arguments), Comparison.load(output)

    def test_clblast_is_timed_beside_tessera(self) -> None:
        status, comparison = self.run_peers("bench/clblast_gemm")
        self.assertEqual(status, 0)
        self.assertEqual(list(comparison.rows[0].peer_us), ["CLBlast"], comparison)
        self.assertIn("tuned parameters", comparison.notes["CLBlast"])

    def test_a_file_of_cases_is_timed_with_the_tables(self) -> None:
        cases = self.folder / "small.cases"
        cases.write_text("unary function=identity src=4096\ngemm a=8x8 b=8x8\n")
        status, comparison = self.run_peers("bench/clblast_gemm", "--cases", str(cases))
        self.assertEqual(status, 0)
        self.assertEqual([list(row.peer_us) for row in comparison.rows], [[], [], ["CLBlast"]])
        self.assertRegex(report.markdown(comparison), r"src=4096 .* 100% ")

    def test_a_missing_peer_does_not_lose_tesseras_results(self) -> None:
        status, comparison = self.run_peers("nonesuch")
        self.assertEqual(status, 1)
        self.assertTrue(comparison.rows[0].ours["verified"])
        self.assertIn("nonesuch", comparison.notes["CLBlast"])


if __name__ == "__main__":
    unittest.main()
