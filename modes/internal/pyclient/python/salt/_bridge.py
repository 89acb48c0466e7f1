"""Starts the salt binary for one request, and reads its answers."""

from __future__ import annotations

import importlib
import json
import os
import subprocess
import threading
from concurrent import futures
from typing import Any, Dict, Iterator, Mapping

# These three are written out with the package.
PROGRAM: str = importlib.import_module("salt._program").PROGRAM
wire = importlib.import_module("salt._wire")
exceptions = importlib.import_module("salt.exceptions")

Message = Dict[str, Any]


def start(config: str | None, request: Mapping[str, Any]) -> subprocess.Popen[bytes]:
    environment = dict(os.environ, SALT_PYTHON_BRIDGE="1")
    if config:
        environment.update(SALT_MASTER_CONFIG=config, SALT_MINION_CONFIG=config)
    process = subprocess.Popen([PROGRAM], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
    assert process.stdin
    with process.stdin:
        process.stdin.write(json.dumps(wire.tag({key: item for key, item in request.items() if item is not None})).encode())
    return process


def parse(line: bytes) -> Message:
    message: Message = json.loads(line, object_hook=wire.untag)
    if "error" in message:
        kinds = {"denied": "AuthorizationError", "unauthenticated": "EauthAuthenticationError"}
        raise getattr(exceptions, kinds.get(message["code"], "SaltClientError"))(message["error"])
    return message


def stream(config: str | None, request: Mapping[str, Any]) -> Iterator[Message]:
    with start(config, request) as process:
        assert process.stdout
        try:
            yield from map(parse, process.stdout)
        except BaseException:
            process.terminate()
            raise
    if process.returncode:
        raise exceptions.SaltClientError(f"{PROGRAM} ended with status {process.returncode}")


def ask(config: str | None, request: Mapping[str, Any]) -> Message:
    """The one answer, or an empty one."""
    return {key: item for message in stream(config, request) for key, item in message.items()}


def ask_within(seconds: float, config: str | None, request: Mapping[str, Any]) -> Message:
    """Stops waiting, but as in Salt leaves the function to run on."""
    answer: futures.Future[Message] = futures.Future()

    def wait() -> None:
        try:
            answer.set_result(ask(config, request))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=wait, daemon=True).start()
    try:
        return answer.result(seconds)
    except futures.TimeoutError:
        raise exceptions.SaltClientTimeout(f"{request['fun']} is still running after {seconds} s") from None


class Client:
    def __init__(self, config: str | None, opts: Mapping[str, Any] | None) -> None:
        self.config: str | None = opts.get("conf_file", config) if opts else config

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        self.destroy()

    def destroy(self) -> None:
        return None


class MasterClient(Client):
    """Runs functions on the master itself."""

    kind = ""
    tag = ""

    def __init__(self, opts: Mapping[str, Any] | None = None) -> None:
        super().__init__(None, opts)

    def cmd(
        self,
        fun: str,
        arg: Any = None,
        pub_data: object = None,
        kwarg: Mapping[str, Any] | None = None,
        print_event: bool = True,
        full_return: bool = False,
    ) -> Any:
        return self.cmd_sync({"fun": fun, "arg": arg, "kwarg": kwarg}, full_return=full_return)

    def _request(self, low: Mapping[str, Any]) -> Message:
        own = ("fun", "arg", "token", "eauth", "username", "password")
        kwarg = {key: item for key, item in low.items() if key not in (*own, "kwarg", "client")}
        return {"do": self.kind, **{key: low.get(key) for key in own}, "kwarg": {**kwarg, **(low.get("kwarg") or {})}}

    def cmd_sync(self, low: Mapping[str, Any], timeout: float | None = None, full_return: bool = False) -> Any:
        request = self._request(low)
        answer = ask_within(timeout, self.config, request) if timeout else ask(self.config, request)
        if answer["raised"] and not full_return:
            raise exceptions.SaltClientError(answer["record"]["return"])
        return answer["record"] if full_return else answer["record"]["return"]

    def cmd_async(self, low: Mapping[str, Any]) -> Message:
        jid = ask(self.config, {**self._request(low), "async": True})["jid"]
        return {"jid": jid, "tag": self.tag + jid}

    def asynchronous(self, fun: str, low: Mapping[str, Any]) -> Message:
        return self.cmd_async({**low, "fun": fun})
