"""Runs the mutator's processes: draws mutants, builds them, and tries each against its cases."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

MUTATOR = Path(__file__).parent / "mutator"
_POCL_DRIVER = Path("/etc/OpenCL/vendors/pocl.icd")
_OCLGRIND_DRIVER = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")

# For a process that waits, and so never uses up a case's processor time.
_WALL_SECONDS = 3600
# Oclgrind interprets, so it gets the smallest cases until they add up to this many elements.
_OCLGRIND_ELEMENTS = 150_000
_ELEMENTS_FOR_A_CASE = 1_000
_HANGS = "it hangs"


class BadInput(Exception):
    """The run cannot start, or cannot go on."""


@dataclass(frozen=True)
class Outcome:
    verdict: str  # "pocl" or "oclgrind" for the one that caught it, "survived" or "invalid".
    message: str = ""
    case: str = ""  # The one that failed.

    @property
    def caught(self) -> bool:
        return self.verdict in ("pocl", "oclgrind")


def _affordable(cases: Sequence[Json]) -> Iterator[Json]:
    spent = 0
    for case in cases:
        spent += case["elements"] + _ELEMENTS_FOR_A_CASE
        if spent > _OCLGRIND_ELEMENTS and case is not cases[0]:
            return
        yield case


class Trials:
    """Caches each answer in `directory`, keyed by the mutator's binary and the request."""

    def __init__(self, directory: Path, case_seconds: int = 30) -> None:
        for driver, package in ((_POCL_DRIVER, "pocl-opencl-icd"), (_OCLGRIND_DRIVER, "oclgrind")):
            if not driver.exists():
                raise BadInput(f"{driver} is missing: install the Debian package {package}")
        self._directory = directory.absolute()
        self._directory.mkdir(parents=True, exist_ok=True)
        self._case_seconds = case_seconds
        self._version = hashlib.sha256(MUTATOR.read_bytes()).hexdigest()

    def draw(self, family: str, seed: int, count: int, wanted: Sequence[str]) -> Json:
        """All of a family's `ids`, and the mutants `drawn`: the first `count`, and those wanted."""
        request = {"task": "draw", "family": family, "seed": seed, "count": count, "wanted": wanted}
        population = self._recall(request)
        if population is None:
            population = self._ask(request)[0]
            self._keep(request, population)
        return population

    def build(self, mutants: Sequence[Json]) -> None:
        """Saves time, as a process's first compilation costs several later ones."""
        new = [mutant for mutant in mutants if self._recall(mutant) is None]
        answers = self._ask({"task": "build", "mutants": new}) if new else []
        for mutant, answer in zip(new, answers, strict=True):
            if answer["error"]:
                self._keep(
                    mutant, vars(Outcome("invalid", f"it does not build: {answer['error']}"))
                )

    def outcome(self, mutant: Json) -> Outcome:
        """Of a mutant that `build` has seen."""
        if known := self._recall(mutant):
            return Outcome(**known)
        outcome = self._try(mutant, "pocl", mutant["cases"])
        if outcome.verdict == "survived":
            outcome = self._try(mutant, "oclgrind", list(_affordable(mutant["cases"])))
        self._keep(mutant, vars(outcome))
        return outcome

    def _try(self, mutant: Json, device: str, cases: Sequence[Json]) -> Outcome:
        if mutant["mutated"] == mutant["original"]:
            return Outcome("invalid", "the fault changes nothing in the text")
        failure = self._first_failure(mutant | {"cases": cases}, device)
        if failure is None:
            return Outcome("survived")
        case, message = failure
        if device == "oclgrind" and message == _HANGS:  # Too slow to tell, as it ended on pocl.
            return Outcome("survived")
        if "clBuildProgram" in message:
            return Outcome("invalid", f"it does not build on {device}: {message}", case["line"])
        unmutated = mutant | {"mutated": mutant["original"], "cases": [case]}
        if innocent := self._first_failure(unmutated, device):
            why = f"on {device} the case fails without the fault too: {innocent[1]}"
            return Outcome("invalid", why, case["line"])
        return Outcome(device, message, case["line"])

    def _first_failure(self, mutant: Json, device: str) -> tuple[Json, str] | None:
        selector = "Portable Computing Language" if device == "pocl" else device
        request = {
            "task": "check",
            "mutant": mutant,
            "device": selector,
            "seconds": self._case_seconds,
        }
        process = self._run(request, with_oclgrind=device == "oclgrind")
        answers = [json.loads(line) for line in process.stdout.splitlines()]
        started = sum("started" in answer for answer in answers)
        if process.returncode > 0 or not started:
            raise BadInput(f"{mutant['id']}: the mutator failed: {process.stderr.strip()}")
        message = answers[-1].get("failure")
        if not message and process.returncode < 0:
            cause = signal.Signals(-process.returncode)
            message = _HANGS if cause == signal.SIGPROF else f"it crashes with {cause.name}"
        return (mutant["cases"][started - 1], message) if message else None

    def _ask(self, request: Json) -> list[Json]:
        process = self._run(request)
        if process.returncode != 0:
            raise BadInput(f"the mutator ended with {process.returncode}: {process.stderr.strip()}")
        return [json.loads(line) for line in process.stdout.splitlines()]

    def _run(self, request: Json, with_oclgrind: bool = False) -> subprocess.CompletedProcess[str]:
        with tempfile.TemporaryDirectory(dir=self._directory) as scratch:
            shutil.copy(_POCL_DRIVER, scratch)
            environment = {"TESSERA_CACHE_DIR": str(self._directory / "programs")} | os.environ
            if with_oclgrind:
                Path(scratch, "oclgrind.icd").write_text(f"{_OCLGRIND_DRIVER}\n")
                # A shared cache may hold its programs as built with other options.
                environment["TESSERA_CACHE_DIR"] = f"{scratch}/programs"
            environment |= {
                "OCL_ICD_VENDORS": scratch,
                "POCL_CACHE_DIR": f"{scratch}/pocl",
                "POCL_WORK_GROUP_SPECIALIZATION": "0",
                "OCLGRIND_LOG": f"{scratch}/oclgrind.log",
                # It cannot run all that the optimiser makes.
                "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable",
                "OCLGRIND_DATA_RACES": "1",
                "OCLGRIND_MAX_ERRORS": "1",
                "OCLGRIND_NUM_THREADS": "1",
                # Room for whatever was planned for pocl.
                "OCLGRIND_LOCAL_MEM_SIZE": str(2**22),
                "OCLGRIND_MAX_WGSIZE": "4096",
            }
            try:
                return subprocess.run(
                    [MUTATOR],
                    input=json.dumps(request),
                    env=environment,
                    capture_output=True,
                    text=True,
                    errors="replace",
                    timeout=_WALL_SECONDS,
                )
            except subprocess.TimeoutExpired as expired:
                so_far = (expired.stdout or b"").decode()
                return subprocess.CompletedProcess([MUTATOR], -signal.SIGPROF, so_far, _HANGS)

    def _path(self, question: Json) -> Path:
        digest = hashlib.sha256(json.dumps([self._version, question]).encode()).hexdigest()
        return self._directory / f"{digest[:32]}.json"

    def _recall(self, question: Json) -> Json | None:
        try:
            answer: Json = json.loads(self._path(question).read_text())
        except (FileNotFoundError, ValueError):  # A killed run may leave half a file.
            return None
        return answer

    def _keep(self, question: Json, answer: Json) -> None:
        self._path(question).write_text(json.dumps(answer))
