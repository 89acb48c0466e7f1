"""Makes the embedded sources importable, and starts the worker."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

SOURCES: dict[str, str]  # set by the command line that runs this file


class Embedded:
    """Finds the shim's modules. Its stand-in comes ahead of any Python Salt on this machine, unless that is to be used."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if "borrow" in sys.argv and name.partition(".")[0] == "salt":
            return None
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


def prepare_python_salt() -> None:
    try:
        import salt.exceptions  # noqa: F401
    except Exception as error:
        sys.exit(f"{sys.executable} cannot import Salt ({type(error).__name__}: {error}); mend python_salt in the config")
    import salt_patches

    sys.meta_path.insert(0, salt_patches.Patcher())
    for name, patch in salt_patches.PATCHES.items():
        if name in sys.modules:
            patch(sys.modules[name])


def main() -> None:
    if sys.version_info < (3, 8):
        sys.exit("custom modules need Python 3.8 or later")
    sys.meta_path.insert(0, Embedded())
    if "borrow" in sys.argv:
        prepare_python_salt()
    import salt_worker

    salt_worker.serve()


main()
