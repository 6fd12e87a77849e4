from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from lookupsite.api.serializers import QuerySerializer, StrictSerializer
from rules.api.schema import RULE
from rules.engine.document import to_data
from rules.models import Pipeline


def _texts(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), **options)


def _cells(**options: Any) -> serializers.DictField:
    return serializers.DictField(child=serializers.CharField(), **options)


class DocumentSerializer(serializers.Serializer[Pipeline]):
    """Stands for the engine's document. Saving checks it, so there are no fields here."""


class PipelineSerializer(DocumentSerializer):
    id = serializers.CharField(read_only=True)
    paused = serializers.BooleanField(read_only=True)
    paused_reason = serializers.CharField(read_only=True, allow_blank=True)
    preparing = serializers.BooleanField(
        read_only=True, help_text="A rule waits for a large index. Events use the earlier rules."
    )
    preparing_error = serializers.CharField(read_only=True)
    updated_at = serializers.DateTimeField(read_only=True)

    def to_representation(self, instance: Pipeline) -> dict[str, Any]:
        return (
            {"id": instance.id} | to_data(instance.document) | super().to_representation(instance)
        )


class PipelineFilterSerializer(QuerySerializer):
    name = serializers.CharField(default="", allow_blank=True, help_text="Part of it, in any case.")
    tags = _texts(default=list, max_length=50, help_text="Pipelines that have all of these.")
    paused = serializers.BooleanField(default=None, allow_null=True)


class PipelineUsageSerializer(serializers.Serializer[Any]):
    days = serializers.IntegerField(help_text="How many days are counted, today among them.")
    records = serializers.IntegerField(help_text="Rows of runs, and events.")


class RuleReportSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    outcome = serializers.CharField(help_text="matched, unmatched, skipped or applied.")
    reason = serializers.CharField(allow_blank=True)
    lookup = serializers.CharField(allow_null=True)
    version = serializers.IntegerField(allow_null=True)
    inputs = _texts(help_text="What was looked up: one value for each match.")
    row = _cells(allow_null=True, help_text="The row that matched.")
    losers = serializers.ListField(child=_cells(), help_text="Rows that matched too, and lost.")


class ExplanationSerializer(serializers.Serializer[Any]):
    record = serializers.DictField(allow_null=True, help_text="Null if a rule dropped it.")
    rules = RuleReportSerializer(many=True)


class SampleSerializer(serializers.Serializer[Any]):
    fields = _texts()  # type: ignore[assignment]
    origin = serializers.CharField(help_text="Where the sample records came from.")
    records = serializers.IntegerField(source="size")


@extend_schema_field(RULE)
class RuleField(serializers.JSONField):
    pass


class TrialSerializer(StrictSerializer):
    rule = RuleField()
    position = serializers.IntegerField(
        min_value=0, required=False, help_text="How many rules run before it. By default, all."
    )


class ExampleSerializer(serializers.Serializer[Any]):
    outcome = serializers.CharField()
    before = _cells()
    after = _cells()


class OfferSerializer(serializers.Serializer[Any]):
    option = serializers.CharField()
    more = serializers.IntegerField(help_text="How many more records would match.")
    rule = RuleField()


class RulePreviewSerializer(serializers.Serializer[Any]):
    records = serializers.IntegerField()
    matched = serializers.IntegerField(help_text="Found a row, or a part to extract.")
    unmatched = serializers.IntegerField()
    skipped = serializers.IntegerField()
    ambiguous = serializers.IntegerField()
    applied = serializers.IntegerField()
    examples = ExampleSerializer(many=True)
    offers = OfferSerializer(many=True)
