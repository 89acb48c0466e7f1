"""The version of Salt that the Salt process follows."""

from salt_dunders import grains

__version__ = str(grains["saltversion"])
__version_info__ = tuple(grains["saltversioninfo"])
