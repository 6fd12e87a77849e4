"""What the runs API takes."""

from typing import Any

from rest_framework import exceptions, serializers

from ingestion.actions.starting import Choices
from ingestion.models import Format
from lookupsite.api.serializers import QuerySerializer, StrictSerializer
from lookupsite.errors import Refusal
from lookupsite.files.api.serializers import SOURCES, FileInputSerializer
from lookupsite.files.forms import file_options
from lookupsite.jobs.models import Status
from lookupsite.tabular.options import FileOptions
from rules.finding import find_pipeline
from rules.models import Pipeline


class PipelineField(serializers.CharField):
    def run_validation(self, *args: Any, **kwargs: Any) -> Pipeline:
        try:
            return find_pipeline(super().run_validation(*args, **kwargs))
        except Refusal as refusal:
            raise exceptions.NotFound(refusal.message) from None


def _format() -> serializers.ChoiceField:
    help_text = "Of the result. By default, that of the file."
    return serializers.ChoiceField(
        Format.values, required=False, allow_blank=True, allow_null=True, help_text=help_text
    )


class ChoicesSerializer(FileInputSerializer):
    format = _format()
    raw = serializers.BooleanField(
        required=False,
        allow_null=True,
        help_text="Leave out the apostrophe that keeps a looked-up formula as text.",
    )

    def choices(self, base: Choices) -> Choices:
        """`base`, with what was given laid over it."""
        given = {name: value for name, value in self.validated_data.items() if value is not None}
        options = {name: getattr(base.options, name) for name in FileOptions.__struct_fields__}
        return Choices(
            file_options(options | given),
            given.get("format", base.format),
            given.get("raw", base.raw),
        )


class NewRunSerializer(ChoicesSerializer):
    pipeline = PipelineField(help_text="Its id, or its name.")


class RerunSerializer(ChoicesSerializer):
    file = upload = object = None  # type: ignore[assignment]

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        return attrs


class RunFilterSerializer(QuerySerializer):
    name = serializers.CharField(default="", allow_blank=True, help_text="Part of the file's name.")
    pipeline = serializers.CharField(default="", allow_blank=True, help_text="Its id, or its name.")
    status = serializers.ListField(child=serializers.ChoiceField(Status.values), default=list)
    stale = serializers.BooleanField(default=None, allow_null=True)


def _rule() -> serializers.CharField:
    help_text = "A lookup rule's name, or its position from 0."
    return serializers.CharField(default="", allow_blank=True, help_text=help_text)


class RuleFilterSerializer(QuerySerializer):
    rule = _rule()


class RowFilterSerializer(QuerySerializer):
    search = serializers.CharField(
        default="", allow_blank=True, max_length=1000, help_text="In any cell, in any case."
    )
    empty_for = serializers.CharField(
        default="", allow_blank=True, help_text="Only rows that gave this rule an empty value."
    )
    unmatched = serializers.CharField(
        default="", allow_blank=True, help_text="Only the rows of the value with this `number`."
    )
    cursor = serializers.CharField(default="", allow_blank=True, help_text="From `next`.")
    page_size = serializers.IntegerField(default=100, min_value=1, max_value=1000)


class RowsField(serializers.ListField):
    def to_internal_value(self, data: Any) -> list[Any]:
        """A form that sends a file has this field too, left empty."""
        return super().to_internal_value([] if data in ([""], ["[]"]) else data)


class NewFixSerializer(FileInputSerializer):
    rule = _rule()
    rows = RowsField(
        child=serializers.DictField(child=serializers.CharField(allow_blank=True)),
        required=False,
        help_text="Rows for the rule's lookup, by column. Or send the filled-in worksheet.",
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if bool(attrs.get("rows")) == any(attrs.get(name) for name in SOURCES):
            raise serializers.ValidationError("Send either rows or a file.")
        return attrs if attrs.get("rows") else super().validate(attrs)


class NewWatchSerializer(StrictSerializer):
    pipeline = PipelineField(help_text="Its id, or its name.")
    source = serializers.CharField(max_length=1000, help_text="`s3://bucket/folder/` to watch.")  # type: ignore[assignment]
    destination = serializers.CharField(max_length=1000, help_text="The folder for results.")
    format = _format()
    existing = serializers.BooleanField(
        default=None, allow_null=True, help_text="False passes over what is there already."
    )


class WatchFilterSerializer(QuerySerializer):
    pipeline = serializers.CharField(default="", allow_blank=True, help_text="Its id.")
