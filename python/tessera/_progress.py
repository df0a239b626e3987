"""A line on a terminal, while a model's run is slow because it compiles."""

import contextlib
import ctypes
import dataclasses
import os
import sys
import threading
import time
from collections.abc import Iterator

from ._library import Handle, library

_QUIET_SECONDS = 1
_TICK_SECONDS = 0.25


@dataclasses.dataclass(eq=False)
class _Run:
    model: Handle
    start: float
    graphs_before: int
    shown: bool = False


_lock = threading.Lock()
_runs: list[_Run] = []
_clock: threading.Thread | None = None  # It lives while runs keep coming.


def _write(text: str) -> None:
    with contextlib.suppress(OSError, ValueError):  # The terminal may have gone.
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def _show(run: _Run) -> bool:
    seconds = time.monotonic() - run.start
    done, total = ctypes.c_int32(), ctypes.c_int32()
    graphs = library.tessera_model_progress(run.model, done, total)
    compiling = done.value < total.value
    if seconds < _QUIET_SECONDS or not (compiling or graphs > run.graphs_before):
        return False
    # Some drivers finish compiling a kernel only as it first runs.
    stage = (
        f"compiling, {done.value} of {total.value} steps" if compiling else "running new kernels"
    )
    _write(f"tessera: {stage}, {seconds:.0f} s")
    run.shown = True
    return True


def _tick() -> None:
    global _clock
    while True:
        time.sleep(_TICK_SECONDS)
        with _lock:
            if not _runs:
                _clock = None
                return
            any(map(_show, _runs))


def _is_terminal() -> bool:
    try:
        return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    except (AttributeError, ValueError):  # It is None, or closed.
        return False


@contextlib.contextmanager
def progress(model: Handle) -> Iterator[None]:
    global _clock
    if not _is_terminal():
        yield
        return
    run = _Run(model, time.monotonic(), library.tessera_model_progress(model, None, None))
    with _lock:
        _runs.append(run)
        if _clock is None:
            _clock = threading.Thread(target=_tick, name="tessera progress", daemon=True)
            _clock.start()
    try:
        yield
    finally:
        with _lock:
            _runs.remove(run)
            if run.shown:
                _write("")
