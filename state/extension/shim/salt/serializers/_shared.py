"""Serializers whose work the Salt process does."""

from __future__ import annotations

from typing import Any, Callable

from salt.exceptions import CommandExecutionError
from salt.serializers import DeserializationError, SerializationError
from salt_dunders import functions


def serializer(name: str) -> Callable[..., Any]:
    def serialize(obj: Any, **options: Any) -> Any:
        try:
            return functions["slsutil.serialize"](name, obj, **options)
        except CommandExecutionError as error:
            raise SerializationError(error) from None

    return serialize


def deserializer(name: str) -> Callable[..., Any]:
    def deserialize(stream_or_string: Any, **options: Any) -> Any:
        text = stream_or_string.read() if hasattr(stream_or_string, "read") else stream_or_string
        try:
            return functions["slsutil.deserialize"](name, text, **options)
        except CommandExecutionError as error:
            raise DeserializationError(error) from None

    return deserialize
