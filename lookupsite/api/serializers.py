from typing import Any

from rest_framework import serializers


class ErrorSerializer(serializers.Serializer[Any]):
    """Every error has this shape. Some add keys of their own, such as `used_by`."""

    error = serializers.CharField(help_text="The cause and the mend, for people.")
    code = serializers.CharField(help_text="The kind of error, for programs.")
    fields = serializers.DictField(  # type: ignore[assignment]
        child=serializers.ListField(child=serializers.CharField()),
        required=False,
        help_text="What is wrong with each field of the request.",
    )
