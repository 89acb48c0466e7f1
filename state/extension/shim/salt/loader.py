"""The loaders that modules call for themselves."""

from __future__ import annotations

from typing import Any, Callable, Mapping

from salt_dunders import Functions, functions, grains as own_grains
from salt_link import link

KINDS = ("compound", "glob", "grain", "grain_pcre", "ipcidr", "list", "nodegroup", "pcre", "pillar", "pillar_exact", "pillar_pcre")


def matchers(opts: Mapping[str, Any], **_: object) -> dict[str, Callable[..., bool]]:
    def matcher(kind: str) -> Callable[..., bool]:
        def match(tgt: Any, delimiter: str = ":", opts: Mapping[str, Any] = opts, minion_id: str | None = None) -> bool:
            minion = {key: opts[key] for key in ("id", "grains", "pillar") if key in opts}
            if minion_id:
                minion["id"] = minion_id
            return bool(link.ask("match", name=kind, target=tgt, delimiter=delimiter, minion=minion))

        return match

    return {f"{kind}_match.match": matcher(kind) for kind in KINDS}


def minion_mods(*_: object, **__: object) -> Functions:
    return functions


def grains(*_: object, **__: object) -> dict[Any, Any]:
    return own_grains.copy()
