"""The pipe to the Salt process: one line of JSON for each message."""

from __future__ import annotations

import json
import os
import sys
import threading
from typing import Any

from salt.exceptions import CommandExecutionError
from salt_wire import tag, untag

# Whether "salt" is an installed Python Salt, rather than our stand-in.
BORROWING = "borrow" in sys.argv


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
