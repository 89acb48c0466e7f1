"""Which system this is."""

import sys
from typing import Callable

from salt_dunders import opts


def _on(prefix: str) -> Callable[[], bool]:
    return lambda: sys.platform.startswith(prefix)


is_linux = _on("linux")
is_windows = _on("win")
is_darwin = _on("darwin")
is_freebsd = _on("freebsd")
is_netbsd = _on("netbsd")
is_openbsd = _on("openbsd")
is_sunos = _on("sunos")
is_aix = _on("aix")


def is_proxy() -> bool:
    return bool(opts.get("proxy"))
