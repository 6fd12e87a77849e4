from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

from rest_framework import serializers

from lookupsite.tabular.names import suggest_name


class StrictSerializer(serializers.Serializer[Any]):
    """For a request's body. An unknown key is refused, or a misspelt `hold` would go live."""

    passed_over: Collection[str] = ()  # keys of an answer, so that it can be sent back

    @classmethod
    def check(cls, data: Any) -> dict[str, Any]:
        return dict(cls.checked(data).validated_data)

    @classmethod
    def checked(cls, data: Any) -> Self:
        given = cls(data=data)
        given.is_valid(raise_exception=True)
        return given

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping):
            known = [name for name, field in self.fields.items() if not field.read_only]
            refuse_unknown(data.keys() - {*self.fields, *self.passed_over}, known)
        return super().to_internal_value(data)


class QuerySerializer(StrictSerializer):
    """For the parameters of a request that only reads, to which clients add their own."""

    def to_internal_value(self, data: Any) -> Any:
        return serializers.Serializer.to_internal_value(self, data)


def refuse_unknown(keys: Collection[str], known: Sequence[str]) -> None:
    if keys:
        mend = "It takes none."
        problems = {
            key[:100]: [f"This route does not take that key. {suggest_name(key, known) or mend}"]
            for key in sorted(keys)[:10]
        }
        raise serializers.ValidationError(problems)


class ErrorSerializer(serializers.Serializer[Any]):
    """Every error has this shape. Some add keys of their own, such as `used_by`."""

    error = serializers.CharField(help_text="The cause and the mend, for people.")
    code = serializers.CharField(help_text="The kind of error, for programs.")
    fields = serializers.DictField(  # type: ignore[assignment]
        child=serializers.ListField(child=serializers.CharField()),
        required=False,
        help_text="What is wrong with each field of the request.",
    )
