"""A beacon's settings."""

from __future__ import annotations

from typing import Any, Iterable, Mapping


def list_to_dict(config: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    return {key: item for pairs in config for key, item in pairs.items()}
