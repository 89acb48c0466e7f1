"""The errors that a module raises for its user to read."""

from __future__ import annotations

from typing import Any


class SaltException(Exception):
    def __init__(self, message: object = "") -> None:
        super().__init__(message)
        self.message = self.strerror = str(message)


class CommandExecutionError(SaltException):
    def __init__(self, message: object = "", info: Any = None) -> None:
        super().__init__(f"{message} Additional info follows:\n\n{info}" if info else message)
        self.error, self.info = str(message), info


class ArgumentValueError(CommandExecutionError):
    pass


class CommandNotFoundError(SaltException):
    pass


class SaltInvocationError(SaltException, TypeError):
    pass


class MinionError(SaltException):
    pass


class SaltClientError(SaltException):
    pass


class SaltConfigurationError(SaltException):
    pass


class SaltRenderError(SaltException):
    pass


class SaltRunnerError(SaltException):
    pass


class TimeoutError(SaltException):
    pass


def __getattr__(name: str) -> type[SaltException]:
    """Salt's other exceptions differ only in their names."""
    if not name.endswith(("Error", "Exception", "Exit", "Timeout", "Failure", "NotFound", "Found")):
        raise AttributeError(f"'salt.exceptions.{name}' is not supported, being a part of Python Salt")
    made = globals()[name] = type(name, (SaltException,), {})
    return made
