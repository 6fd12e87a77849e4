"""What every API route shares."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

from rest_framework import serializers
from rest_framework.exceptions import ParseError, UnsupportedMediaType
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.pagination import PageNumberPagination
from rest_framework.parsers import BaseParser, JSONParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.utils.json import strict_constant

from lookupsite.engine.names import suggest_name

# What `curl -d` and `fetch` call any body, unless they are told otherwise.
_HABITUAL = ("application/x-www-form-urlencoded", "text/plain", "")


class ExactJSONParser(JSONParser):
    """For cells. A number with a fraction stays the text that was sent, so no digit is lost."""

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        try:
            return json.load(stream, parse_float=str, parse_constant=strict_constant)
        except ValueError as error:
            raise ParseError(f"JSON parse error - {error}") from None


class Negotiation(DefaultContentNegotiation):
    """Requests are taken for what they hold, whatever headers a client sends by habit."""

    def select_parser(self, request: Request, parsers: Any) -> BaseParser:
        kind = request.content_type.partition(";")[0].strip().lower()
        if kind in _HABITUAL and request._request.body.lstrip().startswith(b"{"):
            return next((each for each in parsers if isinstance(each, JSONParser)), JSONParser())
        if parser := super().select_parser(request, parsers):
            return parser
        hint = "Send JSON, or a multipart form with any file as its `file`."
        raise UnsupportedMediaType(kind, f"This route does not take a body of that type. {hint}")

    def select_renderer(
        self, request: Request, renderers: Any, *_: Any
    ) -> tuple[BaseRenderer, str]:
        """A route has one kind of answer, be it a file, and errors are always JSON."""
        return renderers[0], renderers[0].media_type


class Paging(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000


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
        hint = "It takes none."
        problems = {
            key[:100]: [f"This route does not take that key. {suggest_name(key, known) or hint}"]
            for key in sorted(keys)[:10]
        }
        raise serializers.ValidationError(problems)


class TextsField(serializers.ListField):
    child = serializers.CharField()


class TextMapField(serializers.DictField):
    child = serializers.CharField()


class OptionalText(serializers.CharField):
    """In an answer. Empty text is given as null."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_null=True, **options)

    def to_representation(self, value: Any) -> Any:
        return value or None


class PageSerializer(serializers.Serializer[Any]):
    count = serializers.IntegerField()
    next = serializers.CharField(allow_null=True)
    previous = serializers.CharField(allow_null=True)


class ErrorSerializer(serializers.Serializer[Any]):
    """Every error has this shape. Some add keys of their own, such as `used_by`."""

    error = serializers.CharField(help_text="What went wrong and how to fix it.")
    code = serializers.CharField(help_text="The kind of error, for programs.")
    fields = serializers.DictField(  # type: ignore[assignment]
        child=TextsField(),
        required=False,
        help_text="What is wrong with each field of the request.",
    )
