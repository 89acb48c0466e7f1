"""Between text and bytes."""

from __future__ import annotations

import contextlib


def to_bytes(s: str | bytes, encoding: str | None = None, errors: str = "strict") -> bytes:
    return s.encode(encoding or "utf-8", errors) if isinstance(s, str) else bytes(s)


def to_str(s: str | bytes, encoding: str | None = None, errors: str = "strict") -> str:
    return s if isinstance(s, str) else s.decode(encoding or "utf-8", errors)


to_unicode = to_str


def to_num(text: str) -> int | float | str:
    for number in (int, float):
        with contextlib.suppress(ValueError):
            converted: int | float = number(text)
            return converted
    return text
