"""The master's event bus."""

from __future__ import annotations

import fnmatch
import os
import queue
import re
import threading
import time
import weakref
from typing import IO, Any, Callable, Iterator, Mapping

from salt import _bridge

MATCHERS: dict[str, Callable[[str, str], object]] = {
    "startswith": str.startswith,
    "endswith": str.endswith,
    "find": str.__contains__,
    "fnmatch": fnmatch.fnmatch,
    "regex": lambda tag, pattern: re.match(pattern, tag),
}


def relay(lines: IO[bytes], into: queue.Queue[bytes]) -> None:
    with lines:
        for line in lines:
            into.put(line)
    into.put(b'{"error": "the connection to the master has ended", "code": ""}')


class SaltEvent(_bridge.Client):
    def __init__(
        self,
        node: str = "master",
        sock_dir: str | None = None,
        opts: Mapping[str, Any] | None = None,
        listen: bool = True,
        **_: object,
    ) -> None:
        if node != "master":
            raise _bridge.exceptions.SaltClientError("a minion has no event bus of its own; use Caller().cmd('event.send', ...)")
        super().__init__(None, opts)
        self._overrides = {"sock_dir": os.path.abspath(sock_dir), "root_dir": "/"} if sock_dir else None
        self._lines: queue.Queue[bytes] | None = None
        self._stop: Callable[[], object] = lambda: None
        if listen:
            self._listening()

    def _listening(self) -> queue.Queue[bytes]:
        if self._lines is None:
            process = _bridge.start(self.config, {"do": "listen", "overrides": self._overrides})
            self._stop = weakref.finalize(self, lambda: (process.terminate(), process.wait()))  # type: ignore[func-returns-value]
            # The bound leaves it to the master to cut off a listener that has fallen behind.
            self._lines = queue.Queue(10_000)
            threading.Thread(target=relay, args=(process.stdout, self._lines), daemon=True).start()
            self._next(self._lines.get())  # which says that no later event will be missed
        return self._lines

    def _next(self, line: bytes) -> _bridge.Message:
        try:
            return _bridge.parse(line)
        except Exception:
            self.destroy()
            raise

    def destroy(self) -> None:
        self._stop()
        self._lines = None

    def get_event(
        self,
        wait: float = 5,
        tag: str = "",
        full: bool = False,
        match_type: str | None = None,
        no_block: bool = False,
        auto_reconnect: bool = False,
    ) -> Any:
        deadline = time.monotonic() + (0 if no_block else wait or float("inf"))
        while True:
            try:
                event = self._next(self._listening().get(timeout=min(max(deadline - time.monotonic(), 0), 1)))
                if MATCHERS[match_type or "startswith"](event["tag"], tag):
                    return event if full else event["data"]
                continue
            except queue.Empty:
                pass
            except _bridge.exceptions.SaltClientError:
                if not auto_reconnect:
                    raise
                time.sleep(0.25)
            if time.monotonic() >= deadline:
                return None

    def iter_events(self, tag: str = "", full: bool = False, match_type: str | None = None, auto_reconnect: bool = False) -> Iterator[Any]:
        while True:
            yield self.get_event(0, tag, full, match_type, auto_reconnect=auto_reconnect)

    def fire_event(self, data: Mapping[str, Any], tag: str) -> bool:
        _bridge.ask(self.config, {"do": "fire", "overrides": self._overrides, "tag": tag, "kwarg": data})
        return True


get_event = SaltEvent


def get_master_event(opts: Mapping[str, Any], sock_dir: str | None = None, listen: bool = True, **_: object) -> SaltEvent:
    return SaltEvent("master", sock_dir, opts, listen)


def MasterEvent(sock_dir: str | None = None, opts: Mapping[str, Any] | None = None, listen: bool = True) -> SaltEvent:
    return SaltEvent("master", sock_dir, opts, listen)
