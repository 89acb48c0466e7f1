"""How a runner reaches minions."""

from __future__ import annotations

from typing import Any, Sequence

from salt_dunders import functions


class LocalClient:
    def __init__(self, c_path: str | None = None, mopts: object = None) -> None:
        """The master is the one that runs this code, whatever config is named."""

    def __enter__(self) -> LocalClient:
        return self

    def __exit__(self, *_: object) -> None:
        return None

    def cmd(
        self,
        tgt: Any,
        fun: str,
        arg: Sequence[Any] = (),
        timeout: float | None = None,
        tgt_type: str = "glob",
        kwarg: dict[str, Any] | None = None,
    ) -> Any:
        return functions["salt.execute"](tgt, fun, arg=arg, timeout=timeout, tgt_type=tgt_type, kwarg=kwarg)


def get_local_client(c_path: str | None = None, mopts: object = None) -> LocalClient:
    return LocalClient(c_path, mopts)
