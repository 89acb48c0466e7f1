"""Looking into and comparing data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def traverse_dict_and_list(data: Any, key: str, default: Any = None, delimiter: str = ":") -> Any:
    for part in key.split(delimiter):
        if isinstance(data, list):
            data = next((item for item in data if isinstance(item, Mapping) and part in item), data)
        try:
            data = data[part] if isinstance(data, Mapping) and part in data else data[int(part)]
        except (LookupError, TypeError, ValueError):
            return default
    return data


traverse_dict = traverse_dict_and_list


def compare_dicts(old: Any = None, new: Any = None) -> dict[Any, Any]:
    old, new = old or {}, new or {}
    return {
        key: {"old": old.get(key, ""), "new": new.get(key, "")}
        for key in {**old, **new}
        if key not in old or key not in new or old[key] != new[key]
    }


def compare_lists(old: Any = None, new: Any = None) -> dict[str, list[Any]]:
    sides = {"new": [item for item in new if item not in old], "old": [item for item in old if item not in new]}
    return {side: items for side, items in sides.items() if items}


def is_list(value: object) -> bool:
    return isinstance(value, list)


def is_true(value: Any = None) -> bool:
    try:
        return float(value) > 0
    except (TypeError, ValueError):
        return value.lower() == "true" if isinstance(value, str) else bool(value)


def decode(data: Any, encoding: str | None = None, errors: str = "strict") -> Any:
    if isinstance(data, Mapping):
        return {decode(key, encoding, errors): decode(item, encoding, errors) for key, item in data.items()}
    if isinstance(data, (list, tuple)):
        return [decode(item, encoding, errors) for item in data]
    return data.decode(encoding or "utf-8", errors) if isinstance(data, bytes) else data
