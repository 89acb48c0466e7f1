"""YAML, read and written by the Salt process, so that PyYAML need not be installed."""

from __future__ import annotations

from typing import IO, Any

from salt.exceptions import CommandExecutionError
from salt_dunders import functions

YAMLError = CommandExecutionError


def safe_load(stream: Any) -> Any:
    return functions["slsutil.deserialize"]("yaml", stream.read() if hasattr(stream, "read") else stream)


def safe_dump(data: Any, stream: IO[str] | None = None, **options: Any) -> str | None:
    text: str = functions["slsutil.serialize"]("yaml", data, **{"allow_unicode": True, **options}) + "\n"
    if stream is None:
        return text
    stream.write(text)
    return None


load = safe_load
dump = safe_dump
