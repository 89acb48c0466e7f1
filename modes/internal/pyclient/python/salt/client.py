"""Jobs on minions, and functions on this machine."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, Sequence

from salt import _bridge, config
from salt._bridge import Message


def record(result: Message) -> Message:
    full = {key: result[key] for key in ("ret", "retcode", "jid")}
    return {**full, "out": result["out"]} if result["out"] else full


class LocalClient(_bridge.Client):
    def __init__(self, c_path: str | None = None, mopts: Mapping[str, Any] | None = None, **_: object) -> None:
        super().__init__(c_path, mopts)

    def _publish(
        self,
        tgt: Any,
        fun: str | Sequence[str],
        arg: Sequence[Any] = (),
        timeout: float | None = None,
        tgt_type: str = "glob",
        ret: str = "",
        **more: Any,
    ) -> Iterator[Message]:
        request = {"tgt": tgt, "fun": fun, "arg": arg, "timeout": timeout, "tgt_type": tgt_type, "ret": ret}
        return _bridge.stream(self.config, {"do": "publish", **request, **more})

    def cmd(self, *args: Any, full_return: bool = False, **kwargs: Any) -> Message:
        """Each minion's return, or False for one that gave none."""
        return {
            result["id"]: result["answered"] and (record(result) if full_return else result["ret"])
            for result in self._publish(*args, **kwargs)
        }

    def cmd_iter(self, *args: Any, expect_minions: bool = False, **kwargs: Any) -> Iterator[Message]:
        for result in self._publish(*args, **kwargs):
            if result["answered"] or expect_minions:
                yield {result["id"]: record(result) if result["answered"] else {"failed": True}}

    cmd_iter_no_block = cmd_iter

    def cmd_batch(
        self,
        tgt: Any,
        fun: str,
        arg: Sequence[Any] = (),
        tgt_type: str = "glob",
        ret: str = "",
        kwarg: Mapping[str, Any] | None = None,
        batch: str | int = "10%",
        **more: Any,
    ) -> Iterator[Message]:
        for result in self._publish(tgt, fun, arg, tgt_type=tgt_type, ret=ret, kwarg=kwarg, batch=str(batch), **more):
            yield {result["id"]: result["answered"] and result["ret"]}

    def cmd_subset(self, tgt: Any, fun: str, arg: Sequence[Any] = (), subset: int = 3, **more: Any) -> Message:
        return self.cmd(tgt, fun, arg, subset=subset, **more)

    def run_job(self, tgt: Any, fun: str, arg: Sequence[Any] = (), tgt_type: str = "glob", ret: str = "", **more: Any) -> Message:
        """The job's id and its minions, or nothing if no minion matched."""
        started = list(self._publish(tgt, fun, arg, tgt_type=tgt_type, ret=ret, **{**more, "async": True}))
        return started[0] if started else {}

    def cmd_async(self, *args: Any, **kwargs: Any) -> str | int:
        jid: str | int = self.run_job(*args, **kwargs).get("jid", 0)
        return jid


get_local_client = LocalClient


class Caller(_bridge.Client):
    def __init__(self, c_path: str | None = None, mopts: Mapping[str, Any] | None = None) -> None:
        super().__init__(c_path, mopts)
        self._saved = config.minion_config(self.config)
        self.opts = dict(mopts or self._saved)

    def cmd(self, fun: str, *args: Any, **kwargs: Any) -> Any:
        changed = {key: item for key, item in self.opts.items() if self._saved.get(key) != item}
        request = {"do": "call", "overrides": changed, "fun": fun, "arg": args, "kwarg": kwargs}
        return _bridge.ask(self.config, request)["return"]

    function = cmd
