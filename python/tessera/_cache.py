"""A cache that is bounded in bytes, as one plan may be a thousand times the size of another."""

import collections
import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Cache(Generic[Value]):
    """Drops the least recently used first. The latest stays even if it alone is over the limit."""

    def __init__(self, limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self.reset()

    def reset(self) -> None:
        """Also makes a new lock, as a forked child may have inherited one that is held."""
        self._bytes = 0
        self._entries: collections.OrderedDict[Hashable, tuple[Value, int]] = (
            collections.OrderedDict()
        )
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            entry = self._entries.get(key)
            if entry is None:
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def put(self, key: Hashable, value: Value, size_bytes: int) -> None:
        with self._lock:
            if key in self._entries:  # Another thread has made it too.
                return
            self._entries[key] = (value, size_bytes)
            self._bytes += size_bytes
            while self._bytes > self._limit_bytes and len(self._entries) > 1:
                _, (_, freed) = self._entries.popitem(last=False)
                self._bytes -= freed
