"""Paths and programs."""

from __future__ import annotations

import os
import shutil
from typing import Iterable

os_walk = os.walk
islink = os.path.islink
readlink = os.readlink


def which(exe: str | None = None) -> str | None:
    usual = ["/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin", "/usr/local/bin"]
    return shutil.which(exe, path=os.pathsep.join(os.get_exec_path() + usual)) if exe else None


def which_bin(exes: Iterable[str]) -> str | None:
    return next(filter(None, map(which, exes)), None)


def join(*parts: str) -> str:
    """Unlike os.path.join, a later absolute part does not start afresh."""
    return os.path.normpath(os.path.join(parts[0], *(part.lstrip(os.sep) for part in parts[1:]))) if parts else ""
