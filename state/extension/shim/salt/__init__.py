"""The few parts of Python Salt that custom modules import most, written anew."""

from __future__ import annotations

import importlib
from typing import Any, Callable


def _submodules(package: str) -> Callable[[str], Any]:
    """Makes a package's __getattr__. In Salt most submodules are already imported, and modules rely on it."""

    def find(name: str) -> Any:
        try:
            return importlib.import_module(f"{package}.{name}")
        except ModuleNotFoundError:
            raise AttributeError(f"'{package}.{name}' is not supported, being a part of Python Salt") from None

    return find


__getattr__ = _submodules(__name__)
