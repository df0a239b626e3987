"""Runs a small sample of mutants, and tests what counts as caught and how a score is kept."""

import contextlib
import io
import os
import tempfile
import unittest
from pathlib import Path

import score
from survivors import Explanation, Score, read_explanations
from trials import BadInput, Json, Outcome, Trials

_WORK = Path(os.environ["TEST_TMPDIR"], "work")
_SAMPLE = {"fft": 5, "pooling": 9}


def _any_mutant() -> Json:
    mutant: Json = Trials(_WORK).draw("fft", 1, _SAMPLE["fft"], [])["drawn"][0]
    return mutant


class SampleTest(unittest.TestCase):
    def test_every_mutant_is_caught_or_explained(self) -> None:
        result = score.measure(Trials(_WORK), _SAMPLE, [], read_explanations(score.SURVIVORS))
        self.assertTrue(result.success(), result.report())
        self.assertEqual(result.stale(), {})
        kinds = {mutant["id"].split("/")[1] for mutant, _ in result.results}
        self.assertGreaterEqual(len(kinds), 8)

    def test_the_seed_orders_the_same_mutants(self) -> None:
        first, second = (Trials(_WORK).draw("fft", seed, 0, [])["ids"] for seed in (1, 2))
        self.assertNotEqual(first, second)
        self.assertCountEqual(first, second)

    def test_unknown_names_are_bad_input(self) -> None:
        for words, cause in (
            (["--families=ftt"], "fft"),
            (["--families=fft", "fft/tail/0"], "no mutant fft/tail/0"),
        ):
            with contextlib.redirect_stderr(io.StringIO()) as errors:
                self.assertEqual(score.main([f"--work={_WORK}", *words]), 2)
            self.assertIn(cause, errors.getvalue())


class VerdictTest(unittest.TestCase):
    def outcome_of_starting_with(self, statement: str) -> Outcome:
        mutant = _any_mutant()
        mutant["cases"] = mutant["cases"][:1]
        body = mutant["original"].index(") {\n", mutant["original"].index("__kernel")) + 4
        mutant["mutated"] = mutant["original"][:body] + statement + mutant["original"][body:]
        trials = Trials(_WORK, case_seconds=2)
        trials.build([mutant])
        return trials.outcome(mutant)

    def test_a_harmless_change_survives(self) -> None:
        self.assertEqual(self.outcome_of_starting_with("// Nothing.\n"), Outcome("survived"))

    def test_a_stray_read_that_changes_no_result_is_caught(self) -> None:
        outcome = self.outcome_of_starting_with(
            "int few[2] = {0, 0}; volatile int past = 2; volatile int unused = few[past];"
        )
        self.assertEqual(outcome.verdict, "oclgrind")
        self.assertIn("Invalid read", outcome.message)

    def test_a_read_just_past_a_temporary_is_caught(self) -> None:
        # The test of a position in the table of multipliers lets one more through.
        result = score.measure(Trials(_WORK), {}, ["output_stage/bound/dc76f5d0"], {})
        self.assertEqual([outcome.verdict for _, outcome in result.results], ["oclgrind"])

    def test_a_build_error_is_no_kill(self) -> None:
        outcome = self.outcome_of_starting_with("nonsense;")
        self.assertEqual(outcome.verdict, "invalid")
        self.assertIn("does not build", outcome.message)

    def test_a_hang_is_caught(self) -> None:
        outcome = self.outcome_of_starting_with("for (volatile int spin = 1; spin;) {}")
        self.assertEqual((outcome.verdict, outcome.message), ("pocl", "it hangs"))

    def test_a_case_that_fails_anyway_is_no_kill(self) -> None:
        mutant = _any_mutant()
        mutant["cases"] = [{"line": "fft1d src=2x8x2 variant=missing", "elements": 64}]
        outcome = Trials(_WORK).outcome(mutant)
        self.assertEqual(outcome.verdict, "invalid")
        self.assertIn("without the fault too", outcome.message)


def _score(verdicts: list[str], labels: dict[int, str]) -> Score:
    mutant: Json = {
        "change": "",
        "original": "a\nb\n",
        "mutated": "a\nc\n",
        "cases": [{"line": "x"}],
    }
    results = [(mutant | {"id": f"fft/tail/{i}"}, Outcome(v)) for i, v in enumerate(verdicts)]
    explanations = {f"fft/tail/{i}": Explanation(label, "Why.") for i, label in labels.items()}
    return Score(results, explanations, {"fft": [mutant["id"] for mutant, _ in results]})


class ScoreTest(unittest.TestCase):
    def test_only_gaps_count_against_the_score(self) -> None:
        labels = {0: "gap", 1: "equivalent", 2: "within_bounds"}
        enough = _score(["survived"] * 3 + ["oclgrind"] + ["pocl"] * 48, labels)
        self.assertEqual((enough.fraction(), enough.success()), ((49, 50), True))
        self.assertFalse(_score(["survived"] * 3 + ["pocl"] * 48, labels).success())

    def test_every_survivor_needs_a_reason(self) -> None:
        result = _score(["survived"] + ["pocl"] * 99, {})
        self.assertFalse(result.success())
        self.assertRegex(result.report(), r"unexplained: fft/tail/0\n(.*\n)* +-b\n +\+c\n")
        self.assertFalse(_score(["invalid"] + ["pocl"] * 99, {}).success())

    def test_stale_reasons_are_shown(self) -> None:
        result = _score(["pocl", "survived"], {0: "gap", 1: "gap", 7: "gap"})
        self.assertEqual(list(result.stale()), ["fft/tail/0", "fft/tail/7"])
        self.assertIn("stale: fft/tail/0: it is caught", result.report())

    def test_reads_the_list_as_editors_save_it(self) -> None:
        entry = '[[survivors]]\nids = ["a"]\nlabel = "gap"\nreason = "Why."\n'
        good = "version = 1\n\n" + entry
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "list.toml")
            path.write_text(good, encoding="utf-8-sig", newline="\r\n")
            self.assertEqual(read_explanations(path), {"a": Explanation("gap", "Why.")})
            for text, cause in (
                (entry, "'version' is missing"),
                (good + entry, "listed twice"),
                (good.replace("gap", "fine"), "label 'fine'"),
                (good.replace("Why.", ""), "a reason"),
                (good + "[", "list.toml"),
            ):
                path.write_text(text)
                self.assertRaisesRegex(BadInput, cause, read_explanations, path)


if __name__ == "__main__":
    unittest.main()
