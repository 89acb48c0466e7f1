"""__salt__, __grains__ and the other names that Salt gives to a module."""

from __future__ import annotations

import copy
import importlib
from typing import Any, Callable, Iterator, Mapping, MutableMapping

from salt_link import BORROWING, link

Function = Callable[..., Any]


class Fetched(MutableMapping[Any, Any]):
    """A dict that is asked for when a request first uses it."""

    def __init__(self, what: str) -> None:
        self.what = what
        self.held: dict[Any, Any] | None = None

    def value(self) -> dict[Any, Any]:
        if self.held is None:
            self.held = link.ask(self.what)
            if BORROWING and self.what == "opts":
                import salt_borrow

                self.held = salt_borrow.with_defaults(self.held)
        return self.held

    def copy(self) -> dict[Any, Any]:
        return self.value().copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Fetched:
        """Stays lazy, since Salt's loader copies the pillar whether or not anything reads it."""
        copied = Fetched(self.what)
        copied.held = copy.deepcopy(self.held, memo)
        return copied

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

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __getitem__(self, name: str) -> Function:
        found = link.ask("locate", name=name, kind=self._kind)
        if "module" in found:
            import salt_loader

            direct: Function = getattr(salt_loader.load(found["module"]).module, found["function"])
            return direct
        if found["borrow"]:
            import salt_borrow

            borrowed = salt_borrow.find(found["borrow"], name)
            if borrowed:
                return borrowed
        if not found["built_in"]:
            raise KeyError(name)

        def remote(*args: Any, **kwargs: Any) -> Any:
            kwargs = {key: item for key, item in kwargs.items() if not key.startswith("__pub_")}
            test = bool(opts.held and opts.held.get("test"))
            what = "state" if self._kind == "states" else "call"
            result = link.ask(what, name=name, kind=self._kind, args=args, kwargs=kwargs, test=test)
            if name.startswith(("grains.", "saltutil.")):
                grains.held = pillar.held = None
            return result

        return remote

    def __getattr__(self, module: str) -> Prefixed:
        if module.startswith("_"):
            raise AttributeError(module)
        return Prefixed(self, module)

    def __iter__(self) -> Iterator[str]:
        return iter(link.ask("states" if self._kind == "states" else "functions", kind=self._kind))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Utilities:
    """__utils__: the tree's _utils, and then salt.utils."""

    def __init__(self) -> None:
        self.folders: list[str] = []

    def __getitem__(self, name: str) -> Function:
        import salt_loader

        module, _, function = name.partition(".")
        try:
            found = salt_loader.load_utility(self.folders, module)
            if BORROWING and not found:
                import salt_borrow

                borrowed: Function = salt_borrow.loader("utils")[name]
                return borrowed
            result: Function = getattr(found or importlib.import_module("salt.utils." + module), function)
        except (ModuleNotFoundError, AttributeError):
            raise KeyError(name) from None
        return result

    def __contains__(self, name: str) -> bool:
        try:
            self[name]
        except KeyError:
            return False
        return True


# With no kind, __salt__ is what it is for the module in hand: the runners for a runner, and else the execution functions.
functions, states, runners, utilities = Functions(""), Functions("states"), Functions("runners"), Utilities()


def module_globals() -> dict[str, Any]:
    return {
        "__salt__": functions,
        "__states__": states,
        "__runners__": runners,
        "__utils__": utilities,
        "__grains__": grains,
        "__pillar__": pillar,
        "__opts__": opts,
        "__low__": low,
        "__context__": context,
    }
