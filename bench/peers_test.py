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
from comparison import Comparison, Row

_GEMM = "gemm dtype=f32 transpose_b=1 a=5x2x4 b=5x3x4"


def _row(name: str, case: str = _GEMM, **peer_us: float) -> Row:
    ours = {"name": name, "case": case, "dtype": "f32", "median_us": 10.0, "verified": True}
    ours |= {"tera_ops_per_s": 1.0, "runs_per_sample": 1, "samples": 1}
    return Row(ours | {"device": "Card", "driver": "1"}, peer_us)


class PeersTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_shapes_come_from_the_case_line(self) -> None:
        self.assertEqual(_row("x").gemm_shape(), (5, 2, 3, 4))
        self.assertEqual(_row("x", "gemm a=2x4 b=3x4").gemm_shape(), (1, 2, 3, 4))
        convolution = _row("x", "conv2d src=1x8x8x4 pad=2,2,2,2")
        self.assertEqual(convolution.integers("pad"), [2, 2, 2, 2])
        self.assertEqual(convolution.integers("stride", 1), [1])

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

    def run_peers(self, clblast: str) -> tuple[int, Comparison]:
        os.environ["XDG_CACHE_HOME"] = os.environ["TEST_TMPDIR"]
        os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"
        table, output = self.folder / "gemm.csv", self.folder / "peers.json"
        table.write_text("name,batch,m,n,k\nsmall,1,8,16,32\n")
        arguments = ["--workloads", str(table), "--json", str(output), "--dtype", "f32"]
        arguments += ["--runs", "2", "--tessera", "tools/tessera", "--clblast", clblast]
        with contextlib.redirect_stdout(io.StringIO()):
            return peers.main(arguments), Comparison.load(output)

    def test_clblast_is_timed_beside_tessera(self) -> None:
        status, comparison = self.run_peers("bench/clblast_gemm")
        self.assertEqual(status, 0)
        self.assertEqual(list(comparison.rows[0].peer_us), ["CLBlast"], comparison)
        self.assertIn("tuned parameters", comparison.notes["CLBlast"])

    def test_a_missing_peer_does_not_lose_tesseras_results(self) -> None:
        status, comparison = self.run_peers("nonesuch")
        self.assertEqual(status, 1)
        self.assertTrue(comparison.rows[0].ours["verified"])
        self.assertIn("nonesuch", comparison.notes["CLBlast"])


if __name__ == "__main__":
    unittest.main()
