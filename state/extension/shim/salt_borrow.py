"""Modules of an installed Python Salt, loaded by its own loader but wired to the Salt process."""

from __future__ import annotations

import copy
import functools
import importlib
import os
from typing import Any, Callable

import salt_dunders
from salt_link import link

Function = Callable[..., Any]

# Each kind's folder in Salt, and its loader's tag.
KINDS = {
    "modules": ("modules", "module"),
    "states": ("states", "states"),
    "runners": ("runners", "runners"),
    "grains": ("grains", "grains"),
    "pillar": ("pillar", "pillar"),
    "returners": ("returners", "returner"),
    "renderers": ("renderers", "render"),
    "beacons": ("beacons", "beacons"),
    "engines": ("engines", "engines"),
    "sdb": ("sdb", "sdb"),
    "output": ("output", "output"),
    "tops": ("tops", "top"),
    "serializers": ("serializers", "serializers"),
    "utils": ("utils", "utils"),
}

loaders: dict[str, Any] = {}


def with_defaults(own: dict[Any, Any]) -> dict[Any, Any]:
    """The daemon's config, over the defaults that Salt's code takes for granted."""
    config = importlib.import_module("salt.config")
    defaults = config.DEFAULT_MASTER_OPTS if own.get("__role") == "master" else config.DEFAULT_MINION_OPTS
    return {**copy.deepcopy({**config.DEFAULT_MINION_OPTS, **defaults}), **own}


@functools.lru_cache(maxsize=None)
def loader_opts() -> dict[Any, Any]:
    opts = {key: item for key, item in salt_dunders.opts.items() if not key.endswith("_dirs") and key != "providers"}
    # The tree's own modules are ours to load, and its files reach Salt's code through the cache.
    opts.update(extension_modules=os.path.join(opts["cachedir"], "no_extmods"), file_client="remote")
    return {**opts, "grains": salt_dunders.grains.copy(), "pillar": salt_dunders.Fetched("pillar")}


def loader(kind: str) -> Any:
    if kind not in loaders:
        import salt_patches

        lazy, (folder, tag) = importlib.import_module("salt.loader"), KINDS[kind]
        pack = {**salt_dunders.module_globals(), "__proxy__": {}, "__file_client__": salt_patches.FileClient()}
        del pack["__opts__"], pack["__low__"]
        if kind == "states":
            pack["__serializers__"] = loader("serializers")
        if kind == "runners":
            pack["__salt__"] = salt_dunders.runners
        opts = loader_opts()
        loaders[kind] = lazy.LazyLoader(lazy._module_dirs(opts, folder, tag), opts, tag=tag, pack=pack)
    return loaders[kind]


def begin(request: dict[str, Any]) -> None:
    """Tells the loaded modules what varies from one request to the next."""
    for one in loaders.values():
        for opts in (one.opts, one.pack["__opts__"]):
            opts["test"] = request["test"]
    if "states" in loaders:
        user = loaders["states"].opts.get("user")
        loaders["states"].inject_globals = {"__low__": salt_dunders.low, "__env__": request["saltenv"], "__user__": user}


def find(kind: str, name: str) -> Function | None:
    try:
        found: Function = loader(kind)[name]
    except KeyError:
        return None
    begin(link.request)
    module = importlib.import_module(found.__module__)
    if isinstance(getattr(module, "__opts__", None), dict):  # its own copy, from when it was loaded
        module.__opts__["test"] = link.request["test"]
    return found


def functions_of(kind: str, module: str, sought: str) -> tuple[dict[str, Function], str | None]:
    """All that a module has, or why it has nothing. Looking for one function is what loads it."""
    if module in loader(kind).missing_modules:  # asked again, so what it needs may have been installed since
        loaders.clear()
        importlib.invalidate_caches()
    one = loader(kind)
    find(kind, f"{module}.{sought}")
    names = [name for name in one._dict if name.startswith(module + ".")]
    if names or module not in one.missing_modules:
        return {name[len(module) + 1 :]: one[name] for name in sorted(names)}, None
    return {}, str(one.missing_modules[module] or "no reason was given")


def gather_grains() -> dict[str, Any]:
    """Every grain of Salt's and its extensions', and which functions of the extensions gave any."""
    import inspect

    one = loader("grains")
    grains: dict[Any, Any] = {}
    extensions: list[str] = []
    for name in sorted(one, key=lambda name: (not name.startswith("core."), name)):
        function = one[name]
        try:
            offered = {"grains": grains, "proxy": None}
            result = function(**{key: offered[key] for key in inspect.signature(function).parameters if key in offered})
        except Exception as error:
            link.send({"log": f"Python Salt's grains of {name} were not gathered: {error}", "level": "warning"})
            continue
        if isinstance(result, dict) and result:
            grains.update(result)
            if ".int." not in function.__module__:
                extensions.append(name)
    return {"grains": grains, "extensions": extensions}
