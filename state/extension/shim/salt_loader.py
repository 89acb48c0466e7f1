"""Loads a tree's Python files, and describes them."""

from __future__ import annotations

import json
import linecache
import os
import sys
from types import FunctionType, ModuleType
from typing import Any, Dict, NamedTuple

import salt_dunders
from salt_link import link

Reference = Dict[str, str]  # a module's kind, name, path, and how it is shown


class Loaded(NamedTuple):
    module: ModuleType
    name: str
    declined: str | None  # why __virtual__ said no


loaded: dict[str, Loaded] = {}


def execute(reference: Reference, source: bytes, variables: dict[str, Any]) -> ModuleType:
    module = ModuleType(f"salt.loaded.ext.{reference['kind']}.{reference['name']}")
    module.__file__ = reference["path"]
    if os.path.basename(reference["path"]) == "__init__.py":
        module.__package__, module.__path__ = module.__name__, [os.path.dirname(reference["path"])]
    vars(module).update(salt_dunders.module_globals(), **variables)
    sys.modules[module.__name__] = module
    shown = reference["shown"]
    linecache.cache[shown] = (len(source), None, source.decode(errors="replace").splitlines(True), shown)
    exec(compile(source, shown, "exec", dont_inherit=True), vars(module))
    return module


def load(reference: Reference) -> Loaded:
    """Runs a module once in this process. One that declines is asked again each time."""
    path = reference["path"]
    if path in loaded:
        return loaded[path]
    folder = os.path.dirname(path)
    sys.path.append(folder)  # as in Salt, a module can import its neighbours while it loads
    try:
        module = execute(reference, link.ask("source", path=path), {})
    finally:
        sys.path.remove(folder)
    if callable(vars(module).get("__init__")):
        vars(module)["__init__"](salt_dunders.opts.value())
    verdict, reason = getattr(module, "__virtual__", lambda: True)(), "no reason was given"
    if isinstance(verdict, tuple):
        verdict, reason = verdict[0], str(verdict[1])
    if not verdict:
        return Loaded(module, reference["name"], reason)
    name = verdict if isinstance(verdict, str) else getattr(module, "__virtualname__", reference["name"])
    loaded[path] = Loaded(module, name, None)
    return loaded[path]


def load_utility(folders: list[str], name: str) -> ModuleType | None:
    for folder in reversed(folders):
        path = os.path.join(folder, name + ".py")
        if path not in loaded and os.path.isfile(path):
            reference = {"kind": "utils", "name": name, "path": path, "shown": f"_utils/{name}.py"}
            with open(path, "rb") as file:
                loaded[path] = Loaded(execute(reference, file.read(), {}), name, None)
        if path in loaded:
            return loaded[path].module
    return None


def public_functions(module: ModuleType) -> dict[str, FunctionType]:
    """The functions that a module defines or wraps, but not those that it merely imports."""
    chosen = getattr(module, "__load__", None)
    return {
        name: item
        for name, item in sorted(vars(module).items())
        if isinstance(item, FunctionType)
        and not name.startswith("_")
        and (chosen is None or name in chosen)
        and (item.__module__.startswith(module.__name__) or item.__name__ != name)
    }


def parameters(function: FunctionType) -> list[dict[str, Any]]:
    import inspect

    described: list[dict[str, Any]] = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.VAR_POSITIONAL:
            described.append({"name": "*"})
        elif parameter.kind is parameter.VAR_KEYWORD:
            described.append({"name": "**"})
        elif parameter.default is parameter.empty:
            described.append({"name": parameter.name, "required": True})
        elif parameter.default is None:
            described.append({"name": parameter.name})
        else:
            described.append({"name": parameter.name, "default": json.dumps(parameter.default, default=repr, skipkeys=True)})
    return described


def describe(reference: Reference) -> dict[str, Any]:
    import inspect

    module, name, declined = load(reference)
    if declined is not None:
        return {"declined": declined}
    aliases = getattr(module, "__func_alias__", {})
    return {
        "name": name,
        "functions": {
            aliases.get(attribute, attribute): {
                "attribute": attribute,
                "doc": inspect.getdoc(function) or "",
                "params": parameters(function),
            }
            for attribute, function in public_functions(module).items()
        },
    }
