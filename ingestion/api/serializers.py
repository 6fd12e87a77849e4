"""What the run routes take and give."""

from collections.abc import Iterable
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import exceptions, serializers

from ingestion.models import Fix, Run, Watch
from ingestion.services.runs import Choices
from lookupsite.common.api import (
    OptionalText,
    QuerySerializer,
    StrictSerializer,
    TextMapField,
    TextsField,
)
from lookupsite.engine.formats.compression import EXTENSIONS
from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.formats.registry import RESULT_FORMATS
from lookupsite.errors import Refusal
from lookupsite.files.api.serializers import (
    SOURCES,
    FileInputSerializer,
    FileOptionsSerializer,
    LayoutSerializer,
)
from lookupsite.files.forms import file_options
from lookupsite.jobs.models import JobStatus
from rules.api.serializers import ExplanationSerializer, UsedVersionSerializer
from rules.models import Pipeline


class PipelineField(serializers.CharField):
    def run_validation(self, *args: Any, **kwargs: Any) -> Pipeline:
        try:
            return Pipeline.objects.find(super().run_validation(*args, **kwargs))
        except Refusal as refusal:
            raise exceptions.NotFound(refusal.message) from None


def _choice(choices: Iterable[str], help_text: str) -> serializers.ChoiceField:
    return serializers.ChoiceField(
        list(choices), required=False, allow_blank=True, allow_null=True, help_text=help_text
    )


class ResultSerializer(StrictSerializer):
    format = _choice(RESULT_FORMATS, "Of the result. By default, that of the file.")
    compression = _choice(EXTENSIONS, "Of a CSV or JSON Lines result. By default, none.")


class RerunSerializer(ResultSerializer, FileOptionsSerializer):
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
            given.get("compression", base.compression),
        )


class NewRunSerializer(RerunSerializer, FileInputSerializer):
    takes_several = True
    pipeline = PipelineField(help_text="Its id, or its name.")
    as_of = serializers.CharField(
        default=None,
        allow_blank=True,
        allow_null=True,
        help_text="The id of one of the pipeline's runs, whose rules and versions are used.",
    )

    def validate_as_of(self, run_id: str | None) -> Run | None:
        if run_id and (run := Run.objects.filter(id=run_id).first()) is None:
            raise exceptions.NotFound("There is no run with the id in as_of.")
        return run if run_id else None


class RunPreviewRequestSerializer(NewRunSerializer):
    part = serializers.IntegerField(
        default=None, allow_null=True, min_value=0, help_text="The one to show, from 0."
    )


class KeepSerializer(StrictSerializer):
    keep = serializers.BooleanField(help_text="Its input, result and details do not expire.")


class RunFilterSerializer(QuerySerializer):
    name = serializers.CharField(default="", allow_blank=True, help_text="Part of the file's name.")
    pipeline = serializers.CharField(default="", allow_blank=True, help_text="Its id, or its name.")
    status = serializers.ListField(child=serializers.ChoiceField(JobStatus.values), default=list)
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
    group = serializers.CharField(
        default="", allow_blank=True, help_text='Only a group of the totals: {"Team": "Shop"}.'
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


class NewWatchSerializer(ResultSerializer):
    pipeline = PipelineField(help_text="Its id, or its name.")
    source = serializers.CharField(max_length=1000, help_text="`s3://bucket/folder/` to watch.")  # type: ignore[assignment]
    destination = serializers.CharField(max_length=1000, help_text="The folder for results.")
    existing = serializers.BooleanField(
        default=None, allow_null=True, help_text="False passes over what is there already."
    )


Plain = serializers.Serializer[Any]


def _weight(help_text: str = "Null with no weight field.") -> serializers.FloatField:
    return serializers.FloatField(allow_null=True, help_text=help_text)


class WorkSerializer(Plain):
    status = serializers.CharField(help_text="queued, running, done, failed or cancelled.")
    error = OptionalText()


class RuleCountsSerializer(Plain):
    name = serializers.CharField()
    matched = serializers.IntegerField()
    unmatched = serializers.IntegerField()
    skipped = serializers.IntegerField(help_text="By a filter.")
    ambiguous = serializers.IntegerField(help_text="Among the matched.")
    applied = serializers.IntegerField(help_text="Of a rule that is not a lookup.")
    unreadable = serializers.IntegerField(
        default=0,
        help_text="With a number, a date or an address that it needed and could not read.",
    )


class RunPartSerializer(Plain):
    name = serializers.CharField()
    rows = serializers.IntegerField()


class RunSerializer(WorkSerializer, serializers.ModelSerializer[Run]):
    pipeline_name = serializers.CharField(source="pipeline_label")
    format = OptionalText(help_text="Null for the file's own.")
    compression = OptionalText()
    parts = RunPartSerializer(many=True, help_text="In the order read, once the run is done.")
    error_code = OptionalText()
    progress = serializers.FloatField(help_text="From 0 to 1.")
    rules = RuleCountsSerializer(many=True)
    notices = TextsField()
    stale = serializers.BooleanField(help_text="Its rules, or a version it follows, have changed.")
    delivered_to = OptionalText(help_text="The result's address, for a watched object.")

    class Meta:
        model = Run
        fields = [
            *("id", "status", "error", "error_code", "progress", "pipeline", "pipeline_name"),
            *("file_name", "file_size", "format", "raw", "author", "previous", "revision", "stale"),
            *("rows_in", "rows_added", "rows_out", "rows_dropped", "rows_rejected"),
            *("rules", "notices", "parts", "compression", "keep", "as_of"),
            *("delivered_to", "created_at", "finished_at"),
        ]


class ReadAsSerializer(LayoutSerializer):
    columns = TextsField(source="names")


class MappedSerializer(Plain):
    field = serializers.CharField()
    rows = serializers.IntegerField()
    weight = _weight()
    share = serializers.FloatField(help_text="Of the total weight, or else of the rows.")


class RunSummarySerializer(Plain):
    mapped = MappedSerializer(many=True, help_text="For each field that a lookup writes.")
    weight_field = OptionalText()
    total_weight = _weight()
    approximate = serializers.BooleanField(help_text="Too many values were missed to list all.")
    read_as = ReadAsSerializer()
    versions = UsedVersionSerializer(many=True)
    changes_since = TextsField(help_text="Why the run is stale.")
    document = serializers.DictField(help_text="The pipeline, as the run used it.")


class MissSerializer(Plain):
    rule = serializers.CharField()
    position = serializers.IntegerField(help_text="Of the rule, from 0.")
    values = TextsField(help_text="One for each of the rule's matches.")
    rows = serializers.IntegerField()
    weight = _weight("The sum of absolute values. Null with no weight field.")


class UnmatchedSerializer(MissSerializer):
    number = serializers.IntegerField(help_text="For `rows/?unmatched=`.")
    is_default = serializers.BooleanField(help_text="It is the default of an earlier rule.")
    mapped_row = TextMapField(
        allow_null=True, help_text="The row that has mapped it since the run."
    )
    suggestion = TextsField(source="suggestion.cells", default=None, allow_null=True)
    difference = OptionalText(source="suggestion.difference", default=None)
    suggested_row = TextMapField(source="suggestion.row", default=None, allow_null=True)
    blank = serializers.SerializerMethodField(help_text="A row matched, but its cell is empty.")

    def get_blank(self, entry: Any) -> bool:
        return entry.blank_row is not None


class AmbiguousSerializer(MissSerializer):
    tied = serializers.ListField(
        child=TextMapField(), help_text="The first of these rows was taken."
    )


class RunRowSerializer(Plain):
    id = serializers.CharField(help_text="For `rows/{row}/explain/`.")
    part = OptionalText(help_text="Its name, where the run has several.")
    line = serializers.IntegerField(help_text="In the file that was sent, or in that part.")
    cells = TextMapField()
    written = TextsField(help_text="The cells that rules wrote.")


class RowExplanationSerializer(ExplanationSerializer):
    part = OptionalText(help_text="Its name, where the run has several.")
    line = serializers.IntegerField()


class RunRowsSerializer(Plain):
    results = RunRowSerializer(many=True)
    next = OptionalText(help_text="A page of a long search may be short, or empty, and have one.")
    previous = OptionalText()
    stopped_at = serializers.IntegerField(allow_null=True, help_text="The line where time ran out.")


class RejectSerializer(Plain):
    line = serializers.IntegerField()
    reason = serializers.CharField()


class PreviewedPartSerializer(Plain):
    name = serializers.CharField()
    is_read = serializers.BooleanField(help_text="Only the first 50 are, and the one shown.")
    read_as = ReadAsSerializer(source="layout", allow_null=True)
    lacks = TextsField(help_text="Columns that other parts have.")


class RunPreviewSerializer(Plain):
    parts = PreviewedPartSerializer(many=True, help_text="If there are several.")
    part = serializers.IntegerField(help_text="The one that is shown, from 0.")
    is_too_large = serializers.BooleanField(help_text="An archive that takes too long to unpack.")
    error = OptionalText(help_text="What the run would fail with.")
    read_as = ReadAsSerializer(source="layout", allow_null=True)
    read = TextMapField(source="fields", help_text="The header that each field is read from.")
    written = TextsField()
    likely_empty = TextsField(help_text="Words that may belong in the pipeline's `empty_values`.")
    rows = serializers.SerializerMethodField()
    rejects = RejectSerializer(many=True)

    @extend_schema_field(serializers.ListField(child=TextMapField()))
    def get_rows(self, preview: Any) -> list[dict[str, str]]:
        return [row.cells for row in preview.rows.rows]


class FixSerializer(WorkSerializer, serializers.ModelSerializer[Fix]):
    version = serializers.IntegerField(source="version.number", default=None, allow_null=True)

    class Meta:
        model = Fix
        fields = ["id", "status", "error", "run", "rows", "version", "rerun", "created_at"]


class ChangedValueSerializer(Plain):
    field = serializers.CharField()
    before = serializers.CharField(allow_blank=True)
    after = serializers.CharField(allow_blank=True)


class ImpactExampleSerializer(Plain):
    line = serializers.IntegerField()
    weight = _weight()
    values = TextsField()
    differences = ChangedValueSerializer(many=True)


class ImpactGroupSerializer(Plain):
    records = serializers.IntegerField()
    weight = _weight()
    examples = ImpactExampleSerializer(many=True)


class MoveSerializer(Plain):
    values = TextsField()
    sums = TextsField(help_text="With the held version, in decimal text.")
    changes = TextsField()


class MovedMoneySerializer(Plain):
    by = TextsField()
    sum = TextsField()
    groups = serializers.IntegerField(help_text="How many groups' sums would change.")
    largest = MoveSerializer(many=True)


class EffectSerializer(Plain):
    records = serializers.IntegerField()
    weight = _weight()
    changed = ImpactGroupSerializer()
    gained = ImpactGroupSerializer()
    lost = ImpactGroupSerializer()
    moved = MovedMoneySerializer(allow_null=True, help_text="Null with no totals and no weight.")


class ImpactSerializer(WorkSerializer):
    pipeline = serializers.CharField(source="run.pipeline_id")
    run = serializers.CharField(source="run_id")
    progress = serializers.FloatField()
    effect = EffectSerializer(allow_null=True)


class RateSerializer(Plain):
    run = serializers.CharField()
    created_at = serializers.DateTimeField()
    rate = serializers.FloatField()


class RuleRatesSerializer(Plain):
    rule = serializers.CharField()
    runs = RateSerializer(many=True)


class WatchSerializer(serializers.ModelSerializer[Watch]):
    format = OptionalText()
    compression = OptionalText()
    error = OptionalText(source="problem", help_text="The last check failed, or a run did.")

    class Meta:
        model = Watch
        fields = [
            "id",
            "pipeline",
            "source",
            "destination",
            "format",
            "compression",
            "checked_at",
            "error",
        ]


class ArrivalSerializer(WorkSerializer):
    name = serializers.CharField(help_text="Of the period or the object, within the folder.")
    manifest = OptionalText(help_text="Of the latest delivery. Null for a single object.")
    arrived_at = serializers.DateTimeField(source="created_at")
    run = serializers.CharField(source="run.id", default=None, allow_null=True)
    result = OptionalText(help_text="Its address. It may be that of an earlier delivery.")
