"""A returner's settings."""

from __future__ import annotations

from typing import Any, Mapping

from salt_dunders import functions


def get_returner_options(
    virtualname: str, ret: Mapping[str, Any] | None = None, attrs: Mapping[str, str] | None = None, **kwargs: Any
) -> dict[str, Any]:
    ret, defaults = ret or {}, kwargs.get("defaults") or {}
    prefixes = [f"{ret['ret_config']}.{virtualname}", virtualname] if ret.get("ret_config") else [virtualname]
    options: dict[str, Any] = {}
    for name, key in (attrs or {}).items():
        found = (functions["config.option"](f"{prefix}.{key}") for prefix in prefixes)
        options[name] = next((item for item in found if item not in ("", None)), defaults.get(name, ""))
    return {**options, **(ret.get("ret_kwargs") or {})}
