"""Firing events, and in a master's engine listening to them."""

from salt_clients import Event

get_event = get_master_event = get_minion_event = Event


def tagify(suffix: object = "", prefix: str = "", base: str = "salt") -> str:
    parts = [base, prefix, *(suffix if isinstance(suffix, (list, tuple)) else [suffix])]
    return "/".join(str(part) for part in parts if part)
