"""Loads a tree's Python files or an installed Salt's modules, and describes them."""

from __future__ import annotations

import json
import linecache
import os
import sys
from types import FunctionType, ModuleType
from typing import Any, Callable, Dict, NamedTuple

import salt_dunders
from salt_link import BORROWING, link

Reference = Dict[str, Any]  # a module's kind, name, path, how it is shown, and whether it is borrowed
Function = Callable[..., Any]


class Loaded(NamedTuple):
    module: ModuleType
    name: str
    declined: str | None  # why __virtual__ said no


loaded: dict[str, Loaded] = {}


def package_of(reference: Reference) -> str:
    """Makes the folder of a module a package, so that it can import its neighbours relatively."""
    name, folder = f"salt.loaded.ext.{reference['kind']}", os.path.dirname(reference["path"])
    package = sys.modules.setdefault(name, ModuleType(name))
    if folder not in vars(package).setdefault("__path__", []):
        package.__path__.append(folder)
    return name


def execute(reference: Reference, source: bytes, variables: dict[str, Any]) -> ModuleType:
    package = package_of(reference)
    module = ModuleType(f"{package}.{reference['name']}")
    module.__file__, module.__package__ = reference["path"], package
    if os.path.basename(reference["path"]) == "__init__.py":
        module.__package__, module.__path__ = module.__name__, [os.path.dirname(reference["path"])]
    dunders = salt_dunders.module_globals()
    vars(module).update(dunders, **variables)
    sys.modules[module.__name__] = module
    shown = reference["shown"]
    linecache.cache[shown] = (len(source), None, source.decode(errors="replace").splitlines(True), shown)
    exec(compile(source, shown, "exec", dont_inherit=True), vars(module))
    for name, neighbour in list(sys.modules.items()):
        if name.startswith(package + ".") and "__salt__" not in vars(neighbour):
            vars(neighbour).update(dunders)
    if BORROWING:
        import salt_inspect

        link.ask("imported", args=salt_inspect.beyond_stand_in(source))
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
    name = verdict if isinstance(verdict, str) else str(getattr(module, "__virtualname__", reference["name"]))
    loaded[path] = Loaded(module, name, None)
    return loaded[path]


def function_of(reference: Reference, name: str) -> Function | None:
    """A module's function, if it has one of that name. A module that cannot be had is an error."""
    from salt.exceptions import SaltException

    found: Function | None
    if reference.get("borrowed"):
        import salt_borrow

        found = salt_borrow.find(reference["kind"], f"{reference['name']}.{name}")
        if found:
            return found
        functions, declined = salt_borrow.functions_of(reference["kind"], reference["name"], name)
        if not functions and declined is None:
            raise NoSuchModule
    else:
        module, _, declined = load(reference)
        attributes = {alias: attribute for attribute, alias in getattr(module, "__func_alias__", {}).items()}
        found = getattr(module, attributes.get(name, name), None)
    if declined is not None:
        raise SaltException(f"'{reference['name']}' __virtual__ returned False: {declined}")
    return found


class NoSuchModule(Exception):
    """Python Salt has no module of the name."""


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


def parameters(function: Function) -> list[dict[str, Any]]:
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


def document(attribute: str, function: Function) -> dict[str, Any]:
    import inspect

    return {"attribute": attribute, "doc": inspect.getdoc(function) or "", "params": parameters(function)}


def describe(reference: Reference, sought: str) -> dict[str, Any]:
    if reference.get("borrowed"):
        import salt_borrow

        functions, declined = salt_borrow.functions_of(reference["kind"], reference["name"], sought)
        return {"declined": declined, "functions": {name: document(name, item) for name, item in functions.items()}}
    module, name, declined = load(reference)
    if declined is not None:
        return {"declined": declined}
    aliases = getattr(module, "__func_alias__", {})
    own = public_functions(module).items()
    return {"name": name, "functions": {aliases.get(key, key): document(key, item) for key, item in own}}
