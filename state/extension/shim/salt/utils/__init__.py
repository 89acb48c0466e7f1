"""Helpers for custom modules."""

import salt

__getattr__ = salt._submodules(__name__)
