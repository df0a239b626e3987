"""Lets Ctrl-C, or the caller's function, end a model's run."""

import contextlib
import threading
from collections.abc import Callable, Generator, Iterator

from . import _library


def _answers(
    cancelled: Callable[[], object] | None, caught: list[BaseException]
) -> Generator[bool, object, None]:
    """Python runs signal handlers as soon as the library calls back, and ctypes would drop what
    they raise. A generator resumes inside its `try`, which a function has yet to enter."""
    try:
        yield False
        while True:
            yield cancelled is not None and bool(cancelled())
    except GeneratorExit:
        return
    except BaseException as error:
        caught.append(error)
    while True:
        yield True


@contextlib.contextmanager
def cancellation(cancelled: Callable[[], object] | None) -> Iterator[_library.Cancel | None]:
    """The argument for a run. What `cancelled` or a signal handler raises is raised after it."""
    if cancelled is None and threading.current_thread() is not threading.main_thread():
        yield None  # No signal handler runs here, so the run need never take the GIL.
        return
    if not (cancelled is None or callable(cancelled)):
        raise TypeError(f"cancelled must be a function, not {type(cancelled).__name__}")
    caught: list[BaseException] = []
    answers = _answers(cancelled, caught)
    next(answers)
    try:
        yield _library.Cancel(_library.CancelFunction(answers.send), None)
    finally:
        if caught:
            raise caught.pop() from None
