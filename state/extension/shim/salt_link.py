"""The pipe to the Salt process: one line of JSON for each message."""

from __future__ import annotations

import binascii
import json
import math
import os
import sys
import threading
from collections.abc import Iterable, Mapping
from typing import Any

from salt.exceptions import CommandExecutionError

# Whether "salt" is an installed Python Salt, rather than our stand-in.
BORROWING = "borrow" in sys.argv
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


class Link:
    """Takes the standard input and output for itself, so that no print or child process can disturb it."""

    def __init__(self) -> None:
        # The command line that started us read from this copy, which may already hold the first request.
        self.input, sys.stdin = sys.stdin, sys.__stdin__
        self.writer = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.writing = threading.RLock()
        self.asking = threading.RLock()
        self.request: dict[str, Any] = {}  # the one in hand

    def send(self, message: dict[str, Any]) -> None:
        line = json.dumps(tag(message)).encode() + b"\n"
        with self.writing:
            self.writer.write(line)
            self.writer.flush()

    def receive(self) -> dict[str, Any]:
        line = self.input.buffer.readline()
        if not line:
            os._exit(0)  # the job is over, whatever threads a module left
        message: dict[str, Any] = json.loads(line, object_hook=untag)
        return message

    def ask(self, what: str, **details: Any) -> Any:
        with self.asking:
            self.send({"ask": what, **details})
            reply = self.receive()
        if "error" in reply:
            raise CommandExecutionError(reply["error"])
        return reply["return"]


link = Link()
