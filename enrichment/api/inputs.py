"""What the lookup routes take."""

from typing import Any

import msgspec
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from enrichment.models import NAME_LENGTH, TAG_LENGTH
from enrichment.recipes import DUPLICATES, MODES, Changeset, Recipe
from enrichment.studies import CHANGES
from lookupsite.api.serializers import QuerySerializer, StrictSerializer
from lookupsite.files.api.serializers import FileInputSerializer
from lookupsite.files.forms import file_options

Serializer = serializers.Serializer[Any]
_RECIPE_FIELDS = ("key", "types", "mode", "duplicates", "duplicates_once", "empty_values", "hold")
_LARGEST = 2**31 - 1


def _text(**more: Any) -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, **more)


def _flag(help_text: str) -> serializers.BooleanField:
    return serializers.BooleanField(default=False, help_text=help_text)


def _number(help_text: str) -> serializers.IntegerField:
    return serializers.IntegerField(
        required=False, allow_null=True, min_value=1, max_value=_LARGEST, help_text=help_text
    )


class Words(serializers.ListField):
    """A list. In a form it is repeated, or given once as a JSON array."""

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
        return list(dict.fromkeys(filter(None, super().to_internal_value(data))))


@extend_schema_field({"type": "object", "additionalProperties": {"type": "string"}})
class Names(serializers.JSONField):
    """An object of texts. In a form it is given as JSON."""

    def to_internal_value(self, data: Any) -> dict[str, str]:
        texts = serializers.DictField(child=serializers.CharField(allow_blank=True))
        return dict(texts.run_validation(super().to_internal_value(data)))


class CellsField(serializers.DictField):
    child = serializers.CharField(allow_blank=True)


class WithEmptyValues(StrictSerializer):
    empty_values = Words(help_text="Words that count as empty, such as `NULL`.")

    def to_internal_value(self, data: Any) -> Any:
        given = super().to_internal_value(data)
        # DRF takes its own `validate_empty_values` for this field's validator. It gives a pair.
        if "empty_values" in given:
            _, given["empty_values"] = given["empty_values"]
        return given


class RecipeSerializer(WithEmptyValues):
    key = Words(help_text="The key columns. By default, those of the active version.")
    types = Names(required=False, help_text="Column to type, where it is not to be inferred.")
    duplicates = serializers.ChoiceField(
        DUPLICATES, required=False, help_text="Which rows stay where a key is repeated."
    )
    duplicates_once = _flag("That choice is for this file, and later versions do not inherit it.")

    def recipe(self) -> Recipe:
        given = self.validated_data
        said = {name: given[name] for name in _RECIPE_FIELDS if name in given}
        return Recipe(**said, options=file_options(given))


class NewLookupSerializer(RecipeSerializer, FileInputSerializer):
    name = serializers.CharField(max_length=NAME_LENGTH)
    key = Words(required=True, help_text="The column, or columns, that tell rows apart.")
    description = _text()
    tags = Words(TAG_LENGTH)
    version_description = _text()


class LookupChangeSerializer(WithEmptyValues):
    name = serializers.CharField(max_length=NAME_LENGTH, required=False)
    description = _text()
    tags = Words(TAG_LENGTH)
    empty_values = Words(help_text="A change to these makes a new version.")
    key = Words()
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


class NewVersionSerializer(RecipeSerializer, FileInputSerializer):
    description = _text()
    mode = serializers.ChoiceField(MODES, default="replace")
    hold = _flag("Build the version, and leave the active one as it is.")


class PreviewRequestSerializer(RecipeSerializer, FileInputSerializer):
    lookup = _text(help_text="The id of the lookup that the file is a new version of.")


class RetrySerializer(RecipeSerializer, FileInputSerializer):
    """What is to be different this time. The failed version's file is read again."""

    file = upload = object = None  # type: ignore[assignment]
    overwrite = _flag("For row edits: also write over what somebody else has since changed.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        return attrs


class TemplateSerializer(RecipeSerializer, FileInputSerializer):
    types = None  # type: ignore[assignment]
    key = Words(help_text="Custom columns that join Lookup Key in the key.")
    default_type = _text(max_length=NAME_LENGTH, help_text="For a file with no Lookup Type column.")
    mode = serializers.ChoiceField(MODES, default="merge")
    mapping = Names(required=False, help_text="Template column to file column.")
    custom = Words(help_text="The other columns to keep. By default, all.")


class RefreshRequestSerializer(RetrySerializer):
    overwrite = key = None  # type: ignore[assignment]
    address = serializers.CharField(help_text="`s3://bucket/key`, in a granted bucket.")
    minutes = serializers.IntegerField(default=60, help_text="Between checks for a change.")
    mode = serializers.ChoiceField(MODES, default="replace")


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


class RestoreSerializer(StrictSerializer):
    name = _text(max_length=NAME_LENGTH, help_text="If another lookup has taken the old one.")


@extend_schema_field(
    {"oneOf": [{"type": "boolean"}, {"type": "array", "items": {"type": "string"}}]}
)
class Notify(Words):
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, bool) or data in (["true"], ["false"]):
            return data in (True, ["true"])
        return super().to_internal_value([data] if isinstance(data, str) else data)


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


class DiffQuery(QuerySerializer):
    against = _number("By default, the version that this one came from.")
    change = serializers.ChoiceField(CHANGES, required=False, help_text="List only these rows.")
