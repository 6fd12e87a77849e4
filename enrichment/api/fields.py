"""Serializer fields that take a value from JSON and from a multipart form alike."""

from typing import Any

import msgspec
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.fields import empty


class OptionalList(serializers.ListField):
    """A form that leaves it blank has not given it."""

    def __init__(self, **more: Any) -> None:
        super().__init__(required=False, **more)

    def get_value(self, dictionary: Any) -> Any:
        given = super().get_value(dictionary)
        return empty if hasattr(dictionary, "getlist") and given == [""] else given


class Words(serializers.ListField):
    """A list, or one word alone. In a form it is repeated, or given once as a JSON array."""

    def __init__(self, longest: int = 1000, **more: Any) -> None:
        child = serializers.CharField(allow_blank=True, max_length=longest)
        super().__init__(**{"child": child, "required": False, "max_length": 2000, **more})

    def get_value(self, dictionary: Any) -> Any:
        given = super().get_value(dictionary)
        if hasattr(dictionary, "getlist") and isinstance(given, list) and len(given) == 1:
            try:
                return msgspec.json.decode(str(given[0]), type=list[str])
            except msgspec.DecodeError:
                return given
        return given

    def to_internal_value(self, data: Any) -> list[str]:
        words = super().to_internal_value([data] if isinstance(data, str) else data)
        return list(dict.fromkeys(filter(None, words)))


@extend_schema_field({"type": "object", "additionalProperties": {"type": "string"}})
class Names(serializers.JSONField):
    """An object of texts. In a form it is given as JSON."""

    def to_internal_value(self, data: Any) -> dict[str, str]:
        texts = serializers.DictField(child=serializers.CharField(allow_blank=True))
        return dict(texts.run_validation(super().to_internal_value(data)))


class CellField(serializers.CharField):
    """It takes null and booleans too, which `table.jsonl` gives."""

    def run_validation(self, data: Any = empty) -> Any:
        if isinstance(data, bool):
            data = str(data).lower()
        return super().run_validation("" if data is None else data)


class CellsField(serializers.DictField):
    child = CellField(allow_blank=True)


@extend_schema_field(
    {"oneOf": [{"type": "boolean"}, {"type": "array", "items": {"type": "string"}}]}
)
class Notify(Words):
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, bool) or data in (["true"], ["false"]):
            return data in (True, ["true"])
        return super().to_internal_value([data] if isinstance(data, str) else data)
