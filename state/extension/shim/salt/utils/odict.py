"""Salt's old home for OrderedDict."""

from collections import OrderedDict

__all__ = ["OrderedDict"]
