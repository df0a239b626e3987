"""Draws mutants, and tries each against the cases that run its program.

with Servers(work) as servers:
    trials = Trials(servers, work)
    [population] = trials.draw("fft", seeds=[1], count=5, wanted=[])
    outcomes = [trials.outcome(mutant) for mutant in population["drawn"]]
"""

import contextlib
import gzip
import hashlib
import json
import math
import signal
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from server import MUTATOR, BadInput, Json, Servers

# These change values, and no address or order that Oclgrind could object to.
_ARITHMETIC_KINDS = ("rounding", "zero_point", "f16_sum")
# Oclgrind interprets, so it gets the smallest cases until its time is up. Few addresses depend on
# the data, so one pass of many cases finds more than all passes of a few.
_GLANCE: Json = {"processor": 1.5, "passes": 1}
_SEARCHES: tuple[Json, ...] = ({"processor": 20, "passes": 1}, {"processor": 10})
_GPU_SECONDS = 20
# These only open a race, which shows under load if at all. So they get the largest cases first.
_RACE_KINDS = ("wait", "fence")
_HANGS = "it hangs"


@dataclass(frozen=True)
class Outcome:
    verdict: str  # The device that caught it, "survived", "invalid" or "untried".
    message: str = ""
    case: str = ""  # The one that failed.

    @property
    def caught(self) -> bool:
        return self.verdict in ("pocl", "oclgrind", "gpu")


class Trials:
    """Keeps draws and outcomes in `work`, keyed by the mutator's binary and the request."""

    def __init__(
        self, servers: Servers, work: Path, ptx: bool = False, seconds: float = math.inf
    ) -> None:
        self._deadline = time.monotonic() + seconds
        self._servers = servers
        self._work = work
        self._ptx = ptx
        work.mkdir(parents=True, exist_ok=True)
        self._device = self._answer("gpu" if ptx else "tier", {"task": "describe"})["device"]
        if ptx and not self._device["nvidia_compute_capability"]:
            raise BadInput(f"{self._device['name']} runs no inline PTX")
        self._version = [hashlib.sha256(MUTATOR.read_bytes()).hexdigest(), self._device]
        self._lock = threading.Lock()
        self._journal = work / "outcomes.jsonl"
        self._journal.touch()
        self._known: dict[str, Outcome] = {}
        for line in self._journal.read_text().splitlines():
            with contextlib.suppress(ValueError):  # A killed run may leave half a line.
                entry = json.loads(line)
                self._known[entry["key"]] = Outcome(**entry["outcome"])

    def draw(
        self, family: str, seeds: Sequence[int], count: int, wanted: Sequence[str]
    ) -> list[Json]:
        """For each seed all `ids`, and the mutants `drawn`: the first `count`, and those wanted."""
        request = {"family": family, "seeds": seeds, "count": count, "wanted": wanted}
        request |= {"task": "draw", "ptx": self._ptx, "device": self._device}
        path = self._work / f"{family}.{self._key(request)}.json.gz"
        populations: list[Json]
        try:
            populations = json.loads(gzip.decompress(path.read_bytes()))
        except (OSError, EOFError, ValueError):
            populations = self._answer("tier", request)["populations"]
            path.write_bytes(gzip.compress(json.dumps(populations).encode(), compresslevel=1))
        return populations

    def outcome(self, mutant: Json, search: bool = True) -> Outcome:
        """With `search`, Oclgrind gets more than a glance at a survivor."""
        if mutant["mutated"] == mutant["original"]:
            return Outcome("invalid", "the fault changes nothing in the text")
        steps: list[tuple[str, Json]] = [("gpu", {"wall": _GPU_SECONDS})]
        kind = mutant["id"].split("/")[1]
        if kind in _RACE_KINDS:
            mutant = mutant | {"cases": mutant["cases"][::-1]}
            steps = [("gpu", {"wall": _GPU_SECONDS / 2})]
        if not self._ptx:
            steps = [("pocl", {"processor_for_a_pass": 1})]
            if kind not in _ARITHMETIC_KINDS:
                steps += [("oclgrind", limits) for limits in (_GLANCE, *(_SEARCHES * search))]
        for device, limits in steps:
            outcome = self._remembered(self._try, mutant, device, limits)
            if outcome.verdict != "survived":
                break
        return outcome

    def _remembered(
        self, run: Callable[[Json, str, Json], Outcome], mutant: Json, device: str, limits: Json
    ) -> Outcome:
        key = self._key([mutant, device, limits])
        if key in self._known:
            return self._known[key]
        start = time.monotonic()
        if start > self._deadline:
            return Outcome("untried")
        outcome = self._known[key] = run(mutant, device, limits)
        entry = {"id": mutant["id"], "device": device, "outcome": vars(outcome), "key": key}
        with self._lock, self._journal.open("a") as journal:
            journal.write(
                json.dumps(entry | {"seconds": round(time.monotonic() - start, 2)}) + "\n"
            )
        return outcome

    def _try(self, mutant: Json, device: str, limits: Json) -> Outcome:
        case, message = self._last_case(mutant, device, limits)
        # Oclgrind's time is a budget, and the mutant has ended on pocl.
        if not message or (device == "oclgrind" and message == _HANGS):
            whole = not message and case == mutant["cases"][-1]
            ran = f"{device} had time for {mutant['cases'].index(case) + 1} of the cases"
            return Outcome("survived", "" if whole else ran)
        if "clBuildProgram" in message:
            return Outcome("invalid", f"it does not build on {device}: {message}", case["line"])
        # A hang counts only if the case is far quicker without the fault.
        control = limits | {"processor": 0}
        if device == "pocl":
            control["processor_for_a_pass"] /= 4 if message == _HANGS else 0.01
        unmutated = mutant | {"mutated": mutant["original"], "cases": [case]}
        innocent = self._last_case(unmutated, device, control)[1]
        if innocent == message == _HANGS and limits["processor_for_a_pass"] < 16:
            slower = {"processor_for_a_pass": 4 * limits["processor_for_a_pass"]}
            return self._try(mutant, device, slower)
        if innocent:
            why = f"on {device} the case fails without the fault too: {innocent}"
            return Outcome("invalid", why, case["line"])
        return Outcome(device, message, case["line"])

    def _last_case(self, mutant: Json, device: str, limits: Json) -> tuple[Json, str]:
        """The last case that started, and its failure, if any."""
        request = {"task": "check", "mutant": mutant, "device": self._device, "limits": limits}
        reply = self._servers.ask(device, request)
        started = sum("started" in answer for answer in reply.answers)
        if device == "gpu" and reply.status == -signal.SIGALRM:
            self._deadline = 0
            raise BadInput(f"{mutant['id']}: a case did not end on the GPU, so no more are tried")
        if not started:
            raise BadInput(f"{mutant['id']}: the mutator ended with {reply.status}")
        message = reply.answers[-1].get("failure", "")
        if not message and -reply.status in (signal.SIGPROF, signal.SIGALRM):
            message = _HANGS
        elif not message and reply.status != 0:
            cause = signal.Signals(-reply.status).name if reply.status < 0 else reply.status
            message = f"it crashes with {cause}"
        return mutant["cases"][started - 1], message

    def _answer(self, device: str, request: Json) -> Json:
        reply = self._servers.ask(device, request)
        if reply.status != 0:
            raise BadInput(f"the mutator ended with {reply.status} at the task {request['task']}")
        return reply.answers[0]

    def _key(self, question: object) -> str:
        return hashlib.sha256(json.dumps([self._version, question]).encode()).hexdigest()[:24]
