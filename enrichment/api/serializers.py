"""What the lookup routes take and give."""

from functools import cached_property
from typing import Any

import msgspec
from rest_framework import serializers

from enrichment.api.fields import CellsField, Names, Notify, OptionalList, Words
from enrichment.filters import STATUSES
from enrichment.models import (
    NAME_LENGTH,
    NOTES,
    TAG_LENGTH,
    Export,
    Lookup,
    LookupVersion,
    Tag,
    VersionStatus,
)
from enrichment.services.diffs import CHANGES
from enrichment.services.previews import ImportPreview
from lookupsite.common.api import (
    OptionalText,
    PageSerializer,
    QuerySerializer,
    StrictSerializer,
    TextMapField,
    TextsField,
)
from lookupsite.engine.tables.specs import DUPLICATES, MODES, Changeset, ImportSpec
from lookupsite.engine.values.types import TYPES
from lookupsite.files.api.serializers import (
    FileInputSerializer,
    FileOptionsSerializer,
    LayoutSerializer,
)
from lookupsite.files.forms import file_options
from lookupsite.jobs.queue import progress_of

# What the lookup routes take.


Serializer = serializers.Serializer[Any]
_SPEC_FIELDS = ("key", "types", "mode", "duplicates", "duplicates_once", "empty_values", "hold")
_LARGEST = 2**31 - 1


def _text(**more: Any) -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, **more)


def _flag(help_text: str) -> serializers.BooleanField:
    return serializers.BooleanField(default=False, help_text=help_text)


def _number(help_text: str) -> serializers.IntegerField:
    return serializers.IntegerField(
        required=False, allow_null=True, min_value=1, max_value=_LARGEST, help_text=help_text
    )


class WithEmptyValues(StrictSerializer):
    empty_values = Words(help_text="Words that count as empty, such as `NULL`.")

    def to_internal_value(self, data: Any) -> Any:
        given = super().to_internal_value(data)
        # DRF takes its own `validate_empty_values` for this field's validator. It gives a pair.
        if "empty_values" in given:
            _, given["empty_values"] = given["empty_values"]
        return given


class ImportSpecSerializer(WithEmptyValues):
    key = Words(help_text="The key columns. By default, those of the active version.")
    types = Names(required=False, help_text="Column to type, where it is not to be inferred.")
    duplicates = serializers.ChoiceField(
        DUPLICATES, required=False, help_text="Which rows stay where a key is repeated."
    )
    duplicates_once = _flag("That choice is for this file, and later versions do not inherit it.")

    def spec(self) -> ImportSpec:
        given = self.validated_data
        said = {name: given[name] for name in _SPEC_FIELDS if name in given}
        return ImportSpec(**said, options=file_options(given))


class NewLookupSerializer(ImportSpecSerializer, FileInputSerializer):
    takes_several = True
    name = serializers.CharField(max_length=NAME_LENGTH)
    key = Words(required=True, help_text="The column, or columns, that tell rows apart.")
    description = _text()
    tags = Words(TAG_LENGTH)
    version_description = _text()
    columns = OptionalList(
        child=serializers.CharField(), help_text="In place of a file: their names."
    )
    rows = OptionalList(child=CellsField(), help_text="With `columns`.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if not {"columns", "rows"} & attrs.keys():
            return super().validate(attrs)
        if "columns" not in attrs or any(attrs.get(name) for name in ("file", "upload", "object")):
            raise serializers.ValidationError("Send either a file, or columns and their rows.")
        return attrs


class LookupChangeSerializer(WithEmptyValues):
    name = serializers.CharField(max_length=NAME_LENGTH, required=False)
    description = _text()
    tags = Words(TAG_LENGTH)
    empty_values = Words(help_text="A change to these makes a new version.")
    key = Words()
    review = serializers.BooleanField(
        required=False,
        allow_null=True,
        help_text="Hold each change for a second member. It takes an admin.",
    )
    file_options = serializers.DictField(
        required=False, help_text="Replaces those that are remembered. `{}` forgets them."
    )
    duplicates = serializers.ChoiceField(DUPLICATES, required=False, allow_null=True)
    passed_over = (
        *("id", "status", "active_version", "latest_version", "rows", "size"),
        *("created_at", "updated_at", "removed_at"),
    )

    def validate_duplicates(self, choice: str | None) -> str:
        return choice or "fail"


class NewVersionSerializer(ImportSpecSerializer, FileInputSerializer):
    takes_several = True
    description = _text()
    mode = serializers.ChoiceField(MODES, default="replace")
    hold = _flag("Build the version, and leave the active one as it is.")


class PreviewRequestSerializer(ImportSpecSerializer, FileInputSerializer):
    takes_several = True
    lookup = _text(help_text="The id of the lookup that the file is a new version of.")
    mode = serializers.ChoiceField(MODES, default="replace")


class RetrySerializer(ImportSpecSerializer, FileOptionsSerializer):
    """What is to be different this time. The failed version's file is read again."""

    overwrite = _flag("For row edits: also write over what somebody else has since changed.")


class TemplateSerializer(ImportSpecSerializer, FileInputSerializer):
    types = None  # type: ignore[assignment]
    key = Words(help_text="Custom columns that join Lookup Key in the key.")
    default_type = _text(max_length=NAME_LENGTH, help_text="For a file with no Lookup Type column.")
    mode = serializers.ChoiceField(MODES, default="merge")
    mapping = Names(required=False, help_text="Template column to file column.")
    custom = Words(help_text="The other columns to keep. By default, all.")


class RowTargetSerializer(StrictSerializer):
    id = serializers.IntegerField(required=False, help_text="From `ids`, in the list of rows.")
    key = CellsField(required=False, help_text="In place of `id`: the row's key cells.")


class RowUpdateSerializer(RowTargetSerializer):
    cells = CellsField(help_text="Those that change.")


class EditSerializer(StrictSerializer):
    version = _number("The version that the ids are from. By default, the active one.")
    description = _text()
    add = serializers.ListField(child=CellsField(), required=False)
    update = RowUpdateSerializer(many=True, required=False)  # type: ignore[assignment]
    delete = RowTargetSerializer(many=True, required=False)
    put = serializers.ListField(
        child=CellsField(), required=False, help_text="Rows to update by key, or else to add."
    )
    add_columns = Words(help_text="Columns change first, so rows name them as they are afterwards.")
    rename_columns = Names(required=False, help_text="Old name to new. Rules follow.")
    drop_columns = Words()
    replaces = _number("A failed version of yours that these changes correct. It is withdrawn.")
    widen = Words(help_text="Columns to make text, for cells that do not fit their types.")
    overwrite = _flag("Also write over what somebody else has changed since that version.")
    resolved = serializers.DictField(
        child=serializers.ChoiceField(["mine", "theirs"]),
        required=False,
        help_text="Whose side to keep, by the `id` of each of a refusal's `clashes`.",
    )
    hold = _flag("Build the version, and leave the active one as it is.")

    def changeset(self) -> Changeset:
        given = self.validated_data
        return msgspec.convert({**given, "seen": given.get("version")}, Changeset)


class DecisionSerializer(StrictSerializer):
    comment = _text(max_length=2000, help_text="It is mailed to the version's author.")


class PruneSerializer(StrictSerializer):
    before = serializers.IntegerField(
        min_value=1, max_value=_LARGEST, help_text="Previous versions with a lower number go."
    )


class RestoreSerializer(StrictSerializer):
    name = _text(max_length=NAME_LENGTH, help_text="If another lookup has taken the old one.")


class NewExportSerializer(StrictSerializer):
    lookup = serializers.CharField(help_text="Its id.")
    version = _number("By default, the active one.")
    raw = _flag("Put no apostrophe before cells that a spreadsheet would run.")
    notify = Notify(
        max_length=None,
        help_text="Members to mail the link to, besides you; or false to mail nobody.",
    )


class ConfirmQuery(QuerySerializer):
    confirm = _flag("Remove it though pipelines use it. They are paused.")


class RemovedQuery(QuerySerializer):
    removed = _flag("List the removed lookups, which can be restored.")


class SearchQuery(QuerySerializer):
    search = _text(help_text="Text that some cell holds, in any case.")
    column = _text(help_text="With `value`: only the rows that have exactly that cell.")
    value = _text(trim_whitespace=False)


class TableQuery(QuerySerializer):
    version = _number("By default, the active one.")
    raw = _flag("Every cell as text, exactly as it is stored, even what a spreadsheet would run.")


class DiffQuery(QuerySerializer):
    against = _number("By default, the version that this one came from.")
    change = serializers.ChoiceField(CHANGES, required=False, help_text="List only these rows.")


# What the lookup routes give.


LOOKUP_STATUSES = [status.value for status in STATUSES]


def _count(source: str) -> serializers.IntegerField:
    return serializers.IntegerField(source=source, allow_null=True)


class LookupSerializer(serializers.ModelSerializer[Lookup]):
    key = TextsField()
    tags: Any = serializers.SlugRelatedField("name", many=True, read_only=True)
    status = serializers.ChoiceField(LOOKUP_STATUSES)
    active_version = _count("active.number")
    latest_version = _count("latest.number")
    rows = _count("active.rows")
    size = _count("active.size")
    empty_values = TextsField(source="current.empty_values")
    duplicates = serializers.SerializerMethodField()
    file_options = serializers.DictField(help_text="Those that were chosen, for its next files.")

    class Meta:
        model = Lookup
        fields = [
            *("id", "name", "description", "key", "tags", "status", "active_version"),
            *("latest_version", "rows", "size", "duplicates", "empty_values"),
            *("file_options", "review", "created_at", "updated_at", "removed_at"),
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
    error = OptionalText()
    key = TextsField()
    empty_values = TextsField()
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
            *("created_at", "approved_by", "comment"),
        ]

    def get_progress(self, version: LookupVersion) -> float:
        return (
            self._progress.get(version.id, 0) if version.status == VersionStatus.PROCESSING else 1
        )

    @cached_property
    def _progress(self) -> dict[str, float]:
        """One query, however many versions are listed."""
        waiting = LookupVersion.objects.filter(status=VersionStatus.PROCESSING)
        return progress_of(waiting.values_list("id", flat=True))


class ReviewSerializer(serializers.ModelSerializer[LookupVersion]):
    lookup_name = serializers.CharField(source="lookup.name")

    class Meta:
        model = LookupVersion
        fields = ["lookup", "lookup_name", "number", "author", "description", "rows", "created_at"]


class RowsSerializer(PageSerializer):
    results = serializers.ListField(child=CellsField())
    ids = serializers.ListField(
        child=serializers.IntegerField(), help_text="One for each row, to name it in an edit."
    )


class DifferenceSerializer(Serializer):
    change = serializers.ChoiceField(CHANGES)
    before = CellsField(allow_null=True)
    after = CellsField(allow_null=True)
    columns = TextsField(help_text="Those whose cells changed.")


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


class PruningSerializer(Serializer):
    deleted = serializers.ListField(child=serializers.IntegerField())
    kept = TextMapField(help_text="By number, why.")


class UseSerializer(Serializer):
    pipeline_id = serializers.CharField()
    pipeline = serializers.CharField()
    rule = serializers.CharField()


class PreviewColumnSerializer(ColumnSerializer):
    is_new = serializers.BooleanField()
    is_unique = serializers.BooleanField()


class PreviewSerializer(LayoutSerializer):
    columns = PreviewColumnSerializer(many=True)
    rows = serializers.ListField(child=TextsField())
    likely_key = TextsField(help_text="Columns that would make a key.")
    likely_empty = TextsField(help_text="Words that may belong in `empty_values`.")
    problems = TextsField(help_text="What would fail the version.")

    def to_representation(self, instance: ImportPreview) -> dict[str, Any]:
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
    error = OptionalText()
    notify = TextsField()

    class Meta:
        model = Export
        fields = [
            *("id", "lookup", "version", "raw", "notify", "status", "error"),
            *("created_at", "finished_at"),
        ]


class TagSerializer(serializers.ModelSerializer[Tag]):
    class Meta:
        model = Tag
        fields = ["name"]
