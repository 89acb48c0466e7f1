"""__salt__, __grains__ and the other names that Salt gives to a module."""

from __future__ import annotations

import importlib
from typing import Any, Callable, Iterator, Mapping, MutableMapping

from salt_link import link

Function = Callable[..., Any]


class Fetched(MutableMapping[Any, Any]):
    """A dict that is asked for when a request first uses it."""

    def __init__(self, what: str) -> None:
        self.what = what
        self.held: dict[Any, Any] | None = None

    def value(self) -> dict[Any, Any]:
        if self.held is None:
            self.held = link.ask(self.what)
        return self.held

    def copy(self) -> dict[Any, Any]:
        return self.value().copy()

    def __getitem__(self, key: Any) -> Any:
        return self.value()[key]

    def __setitem__(self, key: Any, item: Any) -> None:
        self.value()[key] = item

    def __delitem__(self, key: Any) -> None:
        del self.value()[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.value())

    def __len__(self) -> int:
        return len(self.value())

    def __repr__(self) -> str:
        return repr(self.value())


grains, pillar, opts, low = map(Fetched, ("grains", "pillar", "opts", "low"))
context: dict[Any, Any] = {}


def forget() -> None:
    for fetched in (grains, pillar, opts, low):
        fetched.held = None


class Prefixed:
    """Lets __salt__.cmd.run stand for __salt__["cmd.run"]."""

    def __init__(self, functions: Mapping[str, Function], module: str) -> None:
        self._functions, self._module = functions, module

    def __getattr__(self, name: str) -> Function:
        try:
            return self._functions[f"{self._module}.{name}"]
        except KeyError as missing:
            raise AttributeError(f"{missing} is not available") from None


class Functions(Mapping[str, Function]):
    """Built-in functions are called over the link, and other Python ones directly."""

    def __init__(self, states: bool) -> None:
        self._states = states

    def __getitem__(self, name: str) -> Function:
        found = link.ask("locate", name=name, state=self._states)
        if not found:
            raise KeyError(name)
        if found is not True:
            import salt_loader

            direct: Function = getattr(salt_loader.load(found["module"]).module, found["function"])
            return direct

        def remote(*args: Any, **kwargs: Any) -> Any:
            kwargs = {key: item for key, item in kwargs.items() if not key.startswith("__pub_")}
            test = bool(opts.held and opts.held.get("test"))
            result = link.ask("state" if self._states else "call", name=name, args=args, kwargs=kwargs, test=test)
            if name.startswith(("grains.", "saltutil.")):
                grains.held = pillar.held = None
            return result

        return remote

    def __getattr__(self, module: str) -> Prefixed:
        if module.startswith("_"):
            raise AttributeError(module)
        return Prefixed(self, module)

    def __iter__(self) -> Iterator[str]:
        return iter(link.ask("states" if self._states else "functions"))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Utilities:
    """__utils__: the tree's _utils, and then the shim's salt.utils."""

    def __init__(self) -> None:
        self.folders: list[str] = []

    def __getitem__(self, name: str) -> Function:
        import salt_loader

        module, _, function = name.partition(".")
        try:
            found = salt_loader.load_utility(self.folders, module) or importlib.import_module("salt.utils." + module)
            result: Function = getattr(found, function)
        except (ModuleNotFoundError, AttributeError):
            raise KeyError(name) from None
        return result

    def __contains__(self, name: str) -> bool:
        try:
            self[name]
        except KeyError:
            return False
        return True


functions, states, utilities = Functions(states=False), Functions(states=True), Utilities()


def module_globals() -> dict[str, Any]:
    return {
        "__salt__": functions,
        "__states__": states,
        "__utils__": utilities,
        "__grains__": grains,
        "__pillar__": pillar,
        "__opts__": opts,
        "__low__": low,
        "__context__": context,
    }
