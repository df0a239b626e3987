"""The exceptions. Each one's text is the library's message."""


class Error(Exception):
    """The base of all. Raised itself when the driver or the system fails."""


class CancelledError(Error):
    """The `cancelled` function of a run ended it."""


class InvalidArgumentError(Error, ValueError):
    """The request is wrong."""


class NotFoundError(Error, LookupError):
    """There is no such device or file."""


class ResourceExhaustedError(Error, MemoryError):
    """Memory ran out, on the host or the device."""


class UnimplementedError(Error, NotImplementedError):
    """This device or build cannot do it."""


BY_CODE: dict[int, type[Error]] = {
    1: CancelledError,
    3: InvalidArgumentError,
    5: NotFoundError,
    8: ResourceExhaustedError,
    12: UnimplementedError,
}
