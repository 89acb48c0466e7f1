"""Decorators for a module's functions."""

import functools

import salt

memoize = functools.lru_cache(maxsize=None)
__getattr__ = salt._submodules(__name__)
