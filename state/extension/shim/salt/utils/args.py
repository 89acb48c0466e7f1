"""Keyword arguments and command lines."""

from __future__ import annotations

import shlex
from typing import Any, Mapping

from salt.exceptions import SaltInvocationError

shlex_split = shlex.split


def clean_kwargs(**kwargs: Any) -> dict[str, Any]:
    return {key: item for key, item in kwargs.items() if not key.startswith("__")}


def invalid_kwargs(invalid_kwargs: Mapping[str, Any], raise_exc: bool = True) -> str:
    message = "The following keyword arguments are not valid: " + ", ".join(f"{k}={v}" for k, v in invalid_kwargs.items())
    if raise_exc:
        raise SaltInvocationError(message)
    return message


def split_input(val: Any) -> list[Any]:
    return val if isinstance(val, list) else [part.strip() for part in str(val).split(",")]
