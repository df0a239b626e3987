"""Reads a case line as `tessera` prints it, which leaves out every default."""

import itertools


class Words:
    """Hands out the values by key, and remembers the keys that nobody asked for."""

    def __init__(self, line: str) -> None:
        self.operator, *words = line.split()
        self._values = dict(word.split("=", 1) for word in words)
        self._read: set[str] = set()

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def text(self, key: str, default: str = "") -> str:
        self._read.add(key)
        return self._values.get(key, default)

    def integers(self, key: str, default: str = "") -> list[int]:
        """The numbers of a shape or list."""
        return [int(part) for part in self.text(key, default).replace("x", ",").split(",") if part]

    def numbered(self, prefix: str) -> list[str]:
        """The keys such as src0, src1 and so on."""
        keys = (f"{prefix}{number}" for number in itertools.count())
        return list(itertools.takewhile(self.__contains__, keys))

    def flag(self, key: str) -> bool:
        return self.text(key) == "1"

    def unread(self) -> list[str]:
        return [f"{key}={value}" for key, value in self._values.items() if key not in self._read]
