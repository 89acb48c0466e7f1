"""The config of a master or a minion, with its defaults and includes."""

from __future__ import annotations

from typing import Any

from salt._bridge import ask


def master_config(path: str | None = None) -> Any:
    return ask(path, {"do": "master_config"})["return"]


def minion_config(path: str | None = None) -> Any:
    return ask(path, {"do": "minion_config"})["return"]


client_config = master_config
