"""What the lookup routes give."""

from functools import cached_property
from typing import Any

import msgspec
from rest_framework import serializers

from enrichment.api.inputs import CellsField, Serializer
from enrichment.filters import STATUSES
from enrichment.models import NOTES, Export, Lookup, LookupVersion, Refresh, Status, Tag
from enrichment.previews import Preview
from enrichment.studies import CHANGES
from lookupsite.files.api.serializers import LayoutSerializer
from lookupsite.jobs.queue import progress_of
from lookupsite.tabular.values.types import TYPES

LOOKUP_STATUSES = [status.value for status in STATUSES]


def _words(**more: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), **more)


def _count(source: str) -> serializers.IntegerField:
    return serializers.IntegerField(source=source, allow_null=True)


class ErrorField(serializers.CharField):
    def __init__(self) -> None:
        super().__init__(allow_null=True)

    def to_representation(self, value: str) -> Any:
        return value or None


class LookupSerializer(serializers.ModelSerializer[Lookup]):
    key = _words()
    tags: Any = serializers.SlugRelatedField("name", many=True, read_only=True)
    status = serializers.ChoiceField(LOOKUP_STATUSES)
    active_version = _count("active.number")
    latest_version = _count("latest.number")
    rows = _count("active.rows")
    size = _count("active.size")
    empty_values = _words(source="current.empty_values")
    duplicates = serializers.SerializerMethodField()
    file_options = serializers.DictField(help_text="Those that were chosen, for its next files.")

    class Meta:
        model = Lookup
        fields = [
            *("id", "name", "description", "key", "tags", "status", "active_version"),
            *("latest_version", "rows", "size", "duplicates", "empty_values"),
            *("file_options", "created_at", "updated_at", "removed_at"),
        ]

    def get_duplicates(self, lookup: Lookup) -> str | None:
        return lookup.current.duplicates or None


class LookupsSerializer(Serializer):
    lookups = LookupSerializer(many=True)


class ColumnSerializer(Serializer):
    name = serializers.CharField()
    type = serializers.ChoiceField(TYPES)


class VersionSerializer(serializers.ModelSerializer[LookupVersion]):
    parent = _count("parent.number")  # type: ignore[assignment]
    error = ErrorField()
    key = _words()
    empty_values = _words()
    columns = ColumnSerializer(many=True)
    file = serializers.CharField(source="file.name", allow_null=True)
    notes = serializers.DictField(
        child=serializers.IntegerField(),
        help_text=f"Counts of what was left out or is unusual: {', '.join(NOTES)}.",
    )
    progress = serializers.SerializerMethodField()

    class Meta:
        model = LookupVersion
        fields = [
            *("number", "status", "activating", "error", "progress", "rows", "size", "columns"),
            *("key", "empty_values", "notes", "parent", "author", "description", "file"),
            "created_at",
        ]

    def get_progress(self, version: LookupVersion) -> float:
        return self._progress.get(version.id, 0) if version.status == Status.PROCESSING else 1

    @cached_property
    def _progress(self) -> dict[str, float]:
        """One query, however many versions are listed."""
        waiting = LookupVersion.objects.filter(status=Status.PROCESSING)
        return progress_of(waiting.values_list("id", flat=True))


class PageSerializer(Serializer):
    count = serializers.IntegerField()
    next = serializers.CharField(allow_null=True)
    previous = serializers.CharField(allow_null=True)


class RowsSerializer(PageSerializer):
    results = serializers.ListField(child=CellsField())
    ids = serializers.ListField(
        child=serializers.IntegerField(), help_text="One for each row, to name it in an edit."
    )


class DifferenceSerializer(Serializer):
    change = serializers.ChoiceField(CHANGES)
    before = CellsField(allow_null=True)
    after = CellsField(allow_null=True)
    columns = _words(help_text="Those whose cells changed.")


class DiffSerializer(PageSerializer):
    against = serializers.IntegerField(allow_null=True)
    added = serializers.IntegerField()
    removed = serializers.IntegerField()
    changed = serializers.IntegerField()
    results = DifferenceSerializer(many=True)


class PendingSerializer(Serializer):
    """A worker is at it, since the table is large. Ask again shortly."""

    status = serializers.CharField(default="processing")


class FindingSerializer(Serializer):
    id = serializers.CharField()
    title = serializers.CharField()
    effect = serializers.CharField()
    rows = serializers.IntegerField(source="rows.__len__")


class UseSerializer(Serializer):
    pipeline_id = serializers.CharField()
    pipeline = serializers.CharField()
    rule = serializers.CharField()


class PreviewColumnSerializer(ColumnSerializer):
    is_new = serializers.BooleanField()
    is_unique = serializers.BooleanField()


class PreviewSerializer(LayoutSerializer):
    columns = PreviewColumnSerializer(many=True)
    rows = serializers.ListField(child=_words())
    likely_key = _words(help_text="Columns that would make a key.")
    likely_empty = _words(help_text="Words that may belong in `empty_values`.")
    problems = _words(help_text="What would fail the version.")

    def to_representation(self, instance: Preview) -> dict[str, Any]:
        layout = instance.layout
        both = (
            msgspec.structs.asdict(layout) | vars(instance) | {"records_path": layout.records_path}
        )
        return super().to_representation(both)


class TotalsSerializer(Serializer):
    lookups = serializers.IntegerField()
    rows = serializers.IntegerField()
    size = serializers.IntegerField()
    enriched = serializers.DictField(child=serializers.IntegerField(), help_text="Records, by day.")


class ExportSerializer(serializers.ModelSerializer[Export]):
    lookup = serializers.CharField(source="version.lookup_id")
    version = serializers.IntegerField(source="version.number")
    error = ErrorField()
    notify = _words()

    class Meta:
        model = Export
        fields = [
            *("id", "lookup", "version", "raw", "notify", "status", "error"),
            *("created_at", "finished_at"),
        ]


class RefreshSerializer(serializers.ModelSerializer[Refresh]):
    mode = serializers.CharField(source="recipe.mode")
    error = ErrorField()

    class Meta:
        model = Refresh
        fields = ["address", "minutes", "mode", "checked_at", "due_at", "error"]


class TagSerializer(serializers.ModelSerializer[Tag]):
    class Meta:
        model = Tag
        fields = ["name"]
