"""Makes the embedded sources importable, and starts the worker."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

SOURCES: dict[str, str]  # set by the command line that runs this file


class Embedded:
    """Finds the shim's modules, ahead of any Python Salt on this machine."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for path in (stem + ".py", stem + "/__init__.py"):
            if path in SOURCES and name != "boot":
                return ModuleSpec(name, self, origin=path, is_package=path != stem + ".py")  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ and module.__spec__.origin
        path = module.__spec__.origin
        exec(compile(SOURCES[path], "<shim>/" + path, "exec"), vars(module))


def main() -> None:
    if sys.version_info < (3, 8):
        sys.exit("custom modules need Python 3.8 or later")
    sys.meta_path.insert(0, Embedded())
    import salt_worker

    salt_worker.serve()


main()
