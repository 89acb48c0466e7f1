"""What JSON cannot carry, to and from the Salt process."""

from __future__ import annotations

import binascii
import math
from collections.abc import Iterable, Mapping
from typing import Any

TAGS = ("__bytes__", "__pairs__", "__float__")


def tag(value: Any) -> Any:
    """Rewrites what JSON cannot carry."""
    if isinstance(value, float) and not math.isfinite(value):
        return {"__float__": repr(value)}
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, (bytes, bytearray)):
        return {"__bytes__": binascii.b2a_base64(value, newline=False).decode()}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and key not in TAGS for key in value):
            return {key: tag(item) for key, item in value.items()}
        return {"__pairs__": [tag(part) for pair in value.items() for part in pair]}
    if isinstance(value, Iterable):
        return [tag(item) for item in value]
    return str(value)


def frozen(key: Any) -> Any:
    return tuple(map(frozen, key)) if isinstance(key, list) else key


def untag(fields: dict[str, Any]) -> Any:
    if "__bytes__" in fields:
        return binascii.a2b_base64(fields["__bytes__"])
    if "__float__" in fields:
        return float(fields["__float__"])
    if "__pairs__" in fields:
        parts = fields["__pairs__"]
        return dict(zip(map(frozen, parts[::2]), parts[1::2]))
    return fields
