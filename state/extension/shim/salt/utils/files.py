"""Opening and removing files."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from typing import IO, Any


def fopen(path: Any, mode: str = "r", *args: Any, **kwargs: Any) -> IO[Any]:
    if "b" not in mode:
        kwargs.setdefault("encoding", "utf-8")
    return open(path, mode, *args, **kwargs)


def mkstemp(*args: Any, **kwargs: Any) -> Any:
    descriptor, path = tempfile.mkstemp(*args, **kwargs)
    os.close(descriptor)
    return path


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


def safe_rm(tgt: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(tgt)


def rm_rf(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        os.remove(path)
