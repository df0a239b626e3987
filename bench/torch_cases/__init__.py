"""The PyTorch call that does the work of a case line.

A line with a word that its call does not read is refused, so that no other problem is timed.
"""

from torch_cases import elementwise, images, layers, movement, rows
from torch_cases.case import Case, Launch

_CALLS = elementwise.CALLS | images.CALLS | layers.CALLS | movement.CALLS | rows.CALLS


def prepare(line: str, device: str = "cuda") -> Launch:
    """Makes random inputs. Raises, with the reason, if there is no such call."""
    case = Case(line, device)
    if case.operator not in _CALLS:
        raise ValueError(f"no PyTorch call is listed for {case.operator}")
    try:
        launch = _CALLS[case.operator](case)
    except KeyError as error:
        raise ValueError(f"no PyTorch call is listed for {error}") from error
    if unread := case.unread():
        raise ValueError(f"PyTorch's call has nothing like {' '.join(unread)}")
    return launch
