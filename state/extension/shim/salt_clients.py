"""Salt's clients and event bus, for code that runs inside a daemon. They reach it over the link, never by a socket."""

from __future__ import annotations

import fnmatch
import re
import time
from typing import Any, Callable, Iterator, Sequence, TypeVar

from salt_dunders import functions, runners
from salt_link import link

Self = TypeVar("Self")


class Client:
    def __init__(self, *_: object, **__: object) -> None:
        """The daemon is the one that runs this code, whatever config is named."""

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        return None

    def destroy(self) -> None:
        return None


class LocalClient(Client):
    def cmd(
        self,
        tgt: Any,
        fun: str,
        arg: Sequence[Any] = (),
        timeout: float | None = None,
        tgt_type: str = "glob",
        kwarg: dict[str, Any] | None = None,
    ) -> Any:
        return runners["salt.execute"](tgt, fun, arg=arg, timeout=timeout, tgt_type=tgt_type, kwarg=kwarg)

    def cmd_iter(self, *args: Any, **kwargs: Any) -> Iterator[dict[str, Any]]:
        return ({minion: {"ret": returned}} for minion, returned in self.cmd(*args, **kwargs).items())


class Caller(Client):
    def cmd(self, fun: str, *args: Any, **kwargs: Any) -> Any:
        return functions[fun](*args, **kwargs)


class RunnerClient(Client):
    def cmd(self, fun: str, arg: Sequence[Any] | None = None, kwarg: dict[str, Any] | None = None, **_: object) -> Any:
        return runners[fun](*arg or (), **kwarg or {})


MATCHERS: dict[str, Callable[[str, str], object]] = {
    "startswith": str.startswith,
    "endswith": str.endswith,
    "find": str.__contains__,
    "fnmatch": fnmatch.fnmatch,
    "regex": lambda tag, pattern: re.match(pattern, tag),
}


class Event(Client):
    def fire_event(self, data: dict[str, Any], tag: str, timeout: object = None) -> bool:
        if tag == "fire_master":
            data, tag = data["data"], data["tag"]
        link.ask("fire", name=tag, data=data)
        return True

    fire_master = fire_event

    def get_event(
        self, wait: float = 5, tag: str = "", full: bool = False, match_type: str | None = None, no_block: bool = False, **_: object
    ) -> Any:
        deadline = time.monotonic() + (0 if no_block else wait or float("inf"))
        while True:
            # A short wait at a time leaves the link free for the module's other threads.
            event = link.ask("event", wait=min(max(deadline - time.monotonic(), 0), 1))
            if event and MATCHERS[match_type or "startswith"](event["tag"], tag):
                return event if full else event["data"]
            if not event and time.monotonic() >= deadline:
                return None

    def get_event_block(self) -> Any:
        return self.get_event(wait=0, full=True)

    def iter_events(self, tag: str = "", full: bool = False, match_type: str | None = None, **_: object) -> Iterator[Any]:
        while True:
            yield self.get_event(wait=0, tag=tag, full=full, match_type=match_type)
