"""Turns an installed Python Salt's ways to a master towards the Salt process, as each is imported."""

from __future__ import annotations

import importlib.machinery
import re
from types import ModuleType
from typing import Any, Callable, NoReturn, Sequence

import salt_clients
from salt_dunders import functions, grains


class FileClient(salt_clients.Client):
    """salt.fileclient, by way of the cp functions."""

    def get_file(self, path: str, dest: str = "", makedirs: bool = False, saltenv: str = "base", **_: object) -> Any:
        if dest:
            return functions["cp.get_url"](path, dest, saltenv=saltenv, makedirs=makedirs)
        return self.cache_file(path, saltenv)

    get_url = get_file

    def cache_file(self, path: str, saltenv: str = "base", cachedir: object = None, **options: Any) -> Any:
        return functions["cp.cache_file"](path, saltenv=saltenv, **options)

    def cache_dir(self, path: str, saltenv: str = "base", cachedir: object = None, **options: Any) -> Any:
        return functions["cp.cache_dir"](path, saltenv=saltenv, **options)

    def file_list(self, saltenv: str = "base", prefix: str = "") -> Any:
        return functions["cp.list_master"](saltenv=saltenv, prefix=prefix)

    def dir_list(self, saltenv: str = "base", prefix: str = "") -> Any:
        return functions["cp.list_master_dirs"](saltenv=saltenv, prefix=prefix)

    def list_states(self, saltenv: str) -> Any:
        return functions["cp.list_states"](saltenv=saltenv)

    def hash_file(self, path: str, saltenv: str = "base") -> Any:
        return functions["cp.hash_file"](path, saltenv=saltenv)

    def envs(self) -> Any:
        return functions["cp.envs"]()


def refuse(*_: object, **__: object) -> NoReturn:
    import salt.exceptions

    raise salt.exceptions.SaltClientError("borrowed code cannot open a connection of its own to a master")


def refuse_channels(module: ModuleType) -> None:
    for name, item in vars(module).items():
        if name.endswith("Channel") and hasattr(item, "factory"):
            item.factory = staticmethod(refuse)


def replacing(**names: object) -> Callable[[ModuleType], None]:
    return lambda module: vars(module).update(names)


Event, LocalClient = salt_clients.Event, salt_clients.LocalClient
PATCHES: dict[str, Callable[[ModuleType], None]] = {
    "salt.channel.client": refuse_channels,
    "salt.transport": replacing(request_client=refuse, publish_client=refuse),
    "salt.fileclient": replacing(get_file_client=FileClient),
    "salt.client": replacing(LocalClient=LocalClient, get_local_client=LocalClient, Caller=salt_clients.Caller),
    "salt.runner": replacing(RunnerClient=salt_clients.RunnerClient),
    "salt.utils.event": replacing(get_event=Event, get_master_event=Event, get_minion_event=Event),
    "salt.loader": replacing(minion_mods=lambda *_, **__: functions, grains=lambda *_, **__: grains.copy()),
}


class Patcher:
    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name in PATCHES else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                PATCHES[name](module)

            spec.loader.exec_module = execute_and_patch  # type: ignore
        return spec


def in_stand_in(name: str, sources: dict[str, str]) -> bool:
    """Whether a dotted name under "salt" lies in a module that we have without Python Salt."""
    parts = name.split(".")
    for length in range(len(parts), 1, -1):
        stem = "/".join(parts[:length])
        source = sources.get(stem + ".py", sources.get(stem + "/__init__.py"))
        if source is not None:
            return stem == "salt/exceptions" or all(re.search(rf"\b{part}\b", source) for part in parts[length:][:1])
    return False
