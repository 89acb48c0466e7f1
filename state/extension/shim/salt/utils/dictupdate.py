"""Laying one dict over another."""

from __future__ import annotations

from collections.abc import Mapping, MutableMapping
from typing import Any

from salt_dunders import functions


def update(dest: Any, upd: Any, recursive_update: bool = True, merge_lists: bool = False) -> Any:
    for key, incoming in upd.items():
        present = dest.get(key) if recursive_update else None
        if isinstance(present, MutableMapping) and isinstance(incoming, Mapping):
            update(present, incoming, merge_lists=merge_lists)
        elif merge_lists and isinstance(present, list) and isinstance(incoming, list):
            dest[key] = present + [item for item in incoming if item not in present]
        else:
            dest[key] = incoming
    return dest


def merge(obj_a: Any, obj_b: Any, strategy: str = "smart", renderer: str = "yaml", merge_lists: bool = False) -> Any:
    return functions["slsutil.merge"](obj_a, obj_b, strategy, renderer, merge_lists)
