"""Finds what would keep a file from loading, without running it."""

from __future__ import annotations

import ast
import contextlib
import importlib
import importlib.util
import sys
from types import ModuleType
from typing import Any, Iterator


def lacking(name: str) -> str:
    return f"'{name}' is not supported, being a part of Python Salt; use __salt__ or the standard library, or set python_salt"


def provided(name: str) -> bool:
    """Whether a dotted name under "salt" leads somewhere here."""
    found: object = importlib.import_module("salt")
    for part in name.split(".")[1:]:
        if isinstance(found, ModuleType) and hasattr(found, "__path__"):
            with contextlib.suppress(ImportError):
                importlib.import_module(f"{found.__name__}.{part}")
        if not hasattr(found, part):
            return False
        found = getattr(found, part)
    return True


def dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else "?"


def needs(node: ast.AST, uses_salt: bool) -> Iterator[tuple[int, str]]:
    """The names that a file imports outside any "try", and those of Salt's that it uses."""
    if isinstance(node, ast.Import):
        yield from ((node.lineno, alias.name) for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        yield from ((node.lineno, f"{node.module}.{alias.name}".rstrip(".*")) for alias in node.names)
    elif isinstance(node, ast.Attribute) and uses_salt and dotted(node).startswith("salt."):
        yield node.lineno, dotted(node)
    elif not isinstance(node, ast.Try):
        for child in ast.iter_child_nodes(node):
            yield from needs(child, uses_salt)


def imports_salt(tree: ast.AST) -> bool:
    """In a "#!py" file that does not, "salt" is the functions."""
    return any(name.partition(".")[0] == "salt" for _, name in needs(tree, False))


def beyond_stand_in(source: bytes) -> list[str]:
    """The parts of Python Salt that a file imports, and that we do not have without it."""
    import salt_patches

    sources: dict[str, str] = sys.modules["__main__"].SOURCES
    tree = ast.parse(source)
    names = {name for _, name in needs(tree, imports_salt(tree)) if name.startswith("salt.")}
    return sorted(name for name in names if not salt_patches.in_stand_in(name, sources))


def faults(source: bytes) -> list[dict[str, Any]]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError) as error:
        return [{"line": getattr(error, "lineno", 0), "message": f"Python syntax error: {error.args[0]}", "syntax": True}]
    found: list[dict[str, Any]] = []
    reported: list[str] = []
    for line, name in needs(tree, imports_salt(tree)):
        top = name.partition(".")[0]
        if any(f"{name}.".startswith(f"{earlier}.") for earlier in reported):
            continue
        if top == "salt" and not provided(name):
            reported.append(name)
            found.append({"line": line, "message": lacking(name)})
        elif top != "salt" and importlib.util.find_spec(top) is None:
            reported.append(top)
            found.append({"line": line, "message": f"the Python library '{top}' is not installed here", "local": True, "library": top})
    return found
