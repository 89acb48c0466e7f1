"""Comparing version numbers."""

from __future__ import annotations

import functools
import re


@functools.total_ordering
class Version:
    """Compares part by part. Letters mark a pre-release, so 1.0rc1 comes before 1.0."""

    def __init__(self, text: object) -> None:
        self.vstring = str(text)
        self.version: list[int | str] = [
            int(part) if part.isdigit() else part for part in re.findall(r"\d+|[a-z]+", self.vstring.lower().lstrip("v"))
        ]

    def _key(self, length: int) -> list[tuple[bool, int | str]]:
        return [(isinstance(part, int), part) for part in self.version + [0] * (length - len(self.version))]

    def _compare(self, other: object) -> int:
        theirs = Version(other)
        length = max(len(self.version), len(theirs.version))
        return (self._key(length) > theirs._key(length)) - (self._key(length) < theirs._key(length))

    def __eq__(self, other: object) -> bool:
        return self._compare(other) == 0

    def __lt__(self, other: object) -> bool:
        return self._compare(other) < 0

    def __str__(self) -> str:
        return self.vstring


LooseVersion = Version


def version_cmp(pkg1: object, pkg2: object) -> int:
    return Version(pkg1)._compare(pkg2)


def compare(ver1: object = "", oper: str = "==", ver2: object = "") -> bool:
    wanted = {"<": (-1,), "<=": (-1, 0), "==": (0,), "!=": (-1, 1), ">=": (0, 1), ">": (1,)}
    return version_cmp(ver1, ver2) in wanted[oper]
