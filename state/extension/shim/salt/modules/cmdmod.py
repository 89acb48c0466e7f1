"""Commands for custom grains, which in Salt have no __salt__."""

from __future__ import annotations

from typing import Any, Callable

from salt_dunders import functions


def _forward(name: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: functions[name](*args, **kwargs)


run = _run_quiet = _forward("cmd.run")
run_all = _run_all_quiet = _forward("cmd.run_all")
retcode = _retcode_quiet = _forward("cmd.retcode")
run_stdout = _forward("cmd.run_stdout")
shell = _forward("cmd.shell")
