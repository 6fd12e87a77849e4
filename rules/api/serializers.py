"""What the pipeline routes take and give."""

from typing import Any

import msgspec
from drf_spectacular.extensions import OpenApiSerializerExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent
from drf_spectacular.utils import (
    Direction,
    OpenApiExample,
    extend_schema_field,
    extend_schema_serializer,
)
from rest_framework import serializers

from lookupsite.common.api import QuerySerializer, StrictSerializer, TextMapField, TextsField
from lookupsite.engine.documents.document import RULE_TYPES, Document, to_data
from lookupsite.engine.matching.registry import OPERATORS
from lookupsite.engine.steps.filters import CONDITIONS
from rules.models import Pipeline, Revision, Snapshot

_REFERENCE = "#/components/schemas/{name}"
RULE = {"anyOf": [{"$ref": _REFERENCE.format(name=each.__name__)} for each in RULE_TYPES.values()]}


class DocumentSchema(OpenApiSerializerExtension):
    target_class = "rules.api.serializers.DocumentSerializer"
    match_subclasses = True

    def map_serializer(self, auto_schema: AutoSchema, direction: Direction) -> dict[str, Any]:
        _, parts = msgspec.json.schema_components([Document], ref_template=_REFERENCE)
        document: dict[str, Any] = parts.pop("Document")
        parts["LookupRule"]["required"].remove("type")
        for name, operators in (("Match", OPERATORS), ("Filter", CONDITIONS)):
            parts[name]["properties"]["op"]["anyOf"][0]["enum"] = list(operators)
        for name, schema in parts.items():
            _inline_choices(schema["properties"])
            component = ResolvedComponent(name, ResolvedComponent.SCHEMA, schema, name)
            auto_schema.registry.register_on_missing(component)
        state = auto_schema._map_serializer(self.target, direction, bypass_extensions=True)
        document["properties"] |= {"rules": {"type": "array", "items": RULE}}
        document["properties"] |= (state or {}).get("properties", {})
        required = [] if self.target.partial else document["required"]
        required += (state or {}).get("required", [])
        return {"type": "object", "properties": document["properties"], "required": required}


def _inline_choices(properties: dict[str, Any]) -> None:
    """drf-spectacular would make a component of each `enum`, and has no names for these."""
    for name, schema in properties.items():
        if choices := schema.pop("enum", None):
            properties[name] = schema | {"anyOf": [{"const": choice} for choice in choices]}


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
    revision = serializers.IntegerField(read_only=True, help_text="The number of its latest save.")
    updated_at = serializers.DateTimeField(read_only=True)

    def to_representation(self, instance: Pipeline) -> dict[str, Any]:
        return (
            {"id": instance.id} | to_data(instance.document) | super().to_representation(instance)
        )


class PipelineFilterSerializer(QuerySerializer):
    name = serializers.CharField(default="", allow_blank=True, help_text="Part of it, in any case.")
    tags = TextsField(default=list, max_length=50, help_text="Pipelines that have all of these.")
    paused = serializers.BooleanField(default=None, allow_null=True)


class UsedVersionSerializer(serializers.Serializer[Any]):
    lookup = serializers.CharField(source="lookup_id")
    name = serializers.CharField(source="lookup")
    number = serializers.IntegerField()
    pinned = serializers.BooleanField()


class SnapshotQuerySerializer(QuerySerializer):
    pipeline = serializers.CharField(max_length=200, help_text="Its id, or its name.")


class SnapshotSerializer(serializers.Serializer[Snapshot]):
    document = serializers.SerializerMethodField()
    versions = UsedVersionSerializer(many=True)

    @extend_schema_field(DocumentSerializer)
    def get_document(self, snapshot: Snapshot) -> dict[str, Any]:
        return to_data(snapshot.document)


class KeyChangeSerializer(serializers.Serializer[Any]):
    key = serializers.CharField()
    before = serializers.CharField(allow_blank=True, help_text="As YAML. Empty if it was not set.")
    after = serializers.CharField(allow_blank=True)


class RevisionChangeSerializer(serializers.Serializer[Any]):
    action = serializers.CharField(
        help_text="added, changed, deleted, moved, switched on or switched off."
    )
    rule = serializers.CharField(allow_null=True, help_text="Null for the pipeline's settings.")
    keys = KeyChangeSerializer(many=True)


class RevisionSerializer(serializers.ModelSerializer[Revision]):
    author = serializers.CharField(allow_blank=True, help_text="Empty if it was not recorded.")
    changes = RevisionChangeSerializer(many=True)
    document = serializers.SerializerMethodField()

    class Meta:
        model = Revision
        fields = ["number", "author", "created_at", "summary", "changes", "document"]

    @extend_schema_field(DocumentSerializer)
    def get_document(self, revision: Revision) -> dict[str, Any]:
        return to_data(revision.document)


class RuleUsageSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    matched = serializers.IntegerField()
    unmatched = serializers.IntegerField()


class PipelineUsageSerializer(serializers.Serializer[Any]):
    days = serializers.IntegerField(help_text="How many days are counted, today among them.")
    records = serializers.IntegerField(help_text="Rows of runs, and events.")
    rules = RuleUsageSerializer(many=True)


class SplitPartSerializer(serializers.Serializer[Any]):
    share = serializers.CharField()
    values = TextMapField(help_text="What the rule wrote to this part.")


class RuleReportSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    outcome = serializers.CharField(help_text="matched, unmatched, skipped or applied.")
    reason = serializers.CharField(allow_blank=True)
    lookup = serializers.CharField(allow_null=True)
    version = serializers.IntegerField(allow_null=True)
    inputs = TextsField(help_text="What was looked up: one value for each match.")
    row = TextMapField(allow_null=True, help_text="The row that matched.")
    losers = serializers.ListField(
        child=TextMapField(), help_text="Rows that matched too, and lost."
    )
    operands = TextMapField(help_text="The values of a formula's fields.")
    parts = SplitPartSerializer(many=True, help_text="The first 20 parts of a split.")


class ExplanationSerializer(serializers.Serializer[Any]):
    record = serializers.JSONField(allow_null=True, help_text="Null if dropped, an array if split.")
    rules = RuleReportSerializer(many=True)


class SampleSerializer(serializers.Serializer[Any]):
    fields = TextsField()  # type: ignore[assignment]
    origin = serializers.CharField(help_text="Where the sample records came from.")
    records = serializers.IntegerField(source="size")


@extend_schema_field(RULE)
class RuleField(serializers.JSONField):
    pass


@extend_schema_serializer(component_name="Trial")
class RuleToPreviewSerializer(StrictSerializer):
    rule = RuleField()
    position = serializers.IntegerField(
        min_value=0, required=False, help_text="How many rules run before it. By default, all."
    )


class ExampleSerializer(serializers.Serializer[Any]):
    outcome = serializers.CharField()
    before = TextMapField()
    after = TextMapField()
    parts = serializers.ListField(child=TextMapField(), required=False, help_text="If it is split.")
    more_parts = serializers.IntegerField(required=False, help_text="Than those listed.")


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
    added = serializers.IntegerField(help_text="Rows that a split adds.")
    examples = ExampleSerializer(many=True)
    offers = OfferSerializer(many=True)


JSON, JSON_LINES, YAML = "application/json", "application/x-ndjson", "application/yaml"


# What the API docs fill requests with. They name no lookup, so any tenant can send them.


def _requests(name: str, value: Any, *media_types: str) -> list[OpenApiExample]:
    return [OpenApiExample(name, value, request_only=True, media_type=t) for t in media_types]


_MARK = {"name": "Mark the source", "type": "set", "field": "Source", "value": "Web shop"}
_DROP = {
    "name": "No test orders",
    "type": "drop",
    "when": {"field": "Email", "op": "ends_with", "value": "@test.example"},
}

DOCUMENT = _requests("Orders", {"name": "Orders", "rules": [_MARK, _DROP]}, JSON, YAML)
SOME_KEYS = _requests("Description", {"description": "Orders of the web shop"}, JSON, YAML)
RULE_TO_PREVIEW = _requests("Constant", {"rule": _MARK}, JSON)
