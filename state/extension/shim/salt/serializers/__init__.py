"""Data as text."""

import salt
from salt.exceptions import SaltRenderError


class SerializationError(SaltRenderError):
    pass


class DeserializationError(SaltRenderError):
    pass


__getattr__ = salt._submodules(__name__)
