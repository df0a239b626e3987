"""Talks to the mutator, a server that forks for each request. mutator.cc lists the requests.

with Servers(work) as servers:
    device = servers.ask("tier", {"task": "describe"}).answers[0]["device"]
"""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

Json = dict[str, Any]

MUTATOR = Path(__file__).parent / "mutator"
_OCLGRIND_DRIVER = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
_POCL = "Portable Computing Language"


class BadInput(Exception):
    """The run cannot start, or cannot go on."""


@dataclass(frozen=True)
class Reply:
    answers: list[Json]
    status: int  # The exit status, or minus the signal.


def _setup(device: str, scratch: Path) -> tuple[list[str], dict[str, str]]:
    """The mutator's arguments and environment."""
    if device == "gpu":
        # The driver's own cache would only fill with mutants.
        return ["gpu"], {"CUDA_CACHE_PATH": str(scratch)}
    if device == "oclgrind":
        if not _OCLGRIND_DRIVER.exists():
            raise BadInput(f"{_OCLGRIND_DRIVER} is missing: install the Debian package oclgrind")
        return ["oclgrind"], {
            "OCL_ICD_VENDORS": str(_OCLGRIND_DRIVER),
            "OCLGRIND_LOG": str(scratch / "oclgrind.log"),
            # It cannot run all that the optimiser makes. A shared cache may hold such programs.
            "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable",
            "TESSERA_CACHE_DIR": str(scratch),
            "OCLGRIND_DATA_RACES": "1",
            "OCLGRIND_MAX_ERRORS": "1",
            "OCLGRIND_NUM_THREADS": "1",
            # Room for whatever was planned for pocl.
            "OCLGRIND_LOCAL_MEM_SIZE": str(2**22),
            "OCLGRIND_MAX_WGSIZE": "4096",
        }
    pocl = {"POCL_CACHE_DIR": str(scratch), "POCL_WORK_GROUP_SPECIALIZATION": "0"}
    if device == "tier":
        # The tier depends on the number of compute units.
        return [_POCL], pocl | {"POCL_CPU_MAX_CU_COUNT": "2"}
    # This device of pocl's has no threads, so it survives a fork.
    return [_POCL, "--warm"], pocl | {"POCL_DEVICES": "basic"}


class Servers(contextlib.ExitStack):
    """One for each thread and device: "pocl", "oclgrind", "gpu", or "tier" to describe pocl."""

    def __init__(self, work: Path) -> None:
        super().__init__()
        self._work = work
        self._running: dict[tuple[int, str], subprocess.Popen[str]] = {}

    def __enter__(self) -> Self:
        return self

    def ask(self, device: str, request: Json) -> Reply:
        key = (threading.get_ident(), device)
        if key not in self._running:
            self._running[key] = self._start(device)
        server = self._running[key]
        assert server.stdin and server.stdout
        with contextlib.suppress(BrokenPipeError):  # Its last answer says why.
            server.stdin.write(json.dumps(request) + "\n")
            server.stdin.flush()
        answers: list[Json] = []
        for line in server.stdout:
            if not (line.startswith("{") and line.endswith("}\n")):  # Drivers print here too.
                continue
            answer = json.loads(line)
            if "exit" not in answer:
                answers.append(answer)
            elif not answers or "error" not in answers[-1]:
                return Reply(answers, answer["exit"])
            else:
                break
        raise BadInput(answers[-1].get("error") if answers else f"the mutator ended on {device}")

    def _start(self, device: str) -> "subprocess.Popen[str]":
        scratch = Path(tempfile.mkdtemp(prefix="tessera-mutation-"))
        self.callback(shutil.rmtree, scratch, ignore_errors=True)
        arguments, variables = _setup(device, scratch)
        server = subprocess.Popen(
            [MUTATOR, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"TESSERA_CACHE_DIR": str(self._work / "programs")} | os.environ | variables,
            text=True,
            errors="replace",
        )
        # It ends with its input.
        self.callback(server.communicate)
        return server
