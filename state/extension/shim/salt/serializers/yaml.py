"""YAML."""

from salt.serializers._shared import deserializer, serializer

available = True
serialize, deserialize = serializer("yaml"), deserializer("yaml")
