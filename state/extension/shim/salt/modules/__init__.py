"""Execution modules that custom grains import."""

import salt

__getattr__ = salt._submodules(__name__)
