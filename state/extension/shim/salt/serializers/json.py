"""JSON."""

from salt.serializers._shared import deserializer, serializer

available = True
serialize, deserialize = serializer("json"), deserializer("json")
