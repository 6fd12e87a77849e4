from typing import Any

from django.http import QueryDict
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from lookupsite.common.api import StrictSerializer, TextsField
from lookupsite.engine.formats.file_sets import check_part_count
from lookupsite.engine.formats.options import FileOptions
from lookupsite.errors import Refusal
from lookupsite.files.fetches import file_at
from lookupsite.files.forms import file_options
from lookupsite.files.models import BucketGrant, Download, StoredFile
from lookupsite.files.secret_headers import check_headers, parse_headers
from lookupsite.files.sets import file_set, files_at
from lookupsite.files.uploads import finished_uploads, parts_of, receive

SOURCES = ("file", "upload", "object")


def _text(help_text: str) -> serializers.CharField:
    return serializers.CharField(
        required=False,
        allow_blank=True,
        allow_null=True,
        trim_whitespace=False,
        help_text=help_text,
    )


@extend_schema_field({"type": "object", "additionalProperties": {"type": "string"}})
class HeadersField(serializers.Field[Any, Any, Any, Any]):
    """An object of names and values. A form sends it as JSON text."""

    def __init__(self, help_text: str) -> None:
        super().__init__(required=False, write_only=True, help_text=help_text)

    def to_internal_value(self, data: Any) -> dict[str, str]:
        if isinstance(data, str):
            return parse_headers(data)
        if not isinstance(data, dict) or not all(isinstance(each, str) for each in data.values()):
            raise serializers.ValidationError("Give an object, with text for each value.")
        check_headers(data)
        return data


def _values(data: Any, name: str) -> list[Any]:
    if isinstance(data, QueryDict):
        return data.getlist(name)
    return given if isinstance(data, dict) and isinstance(given := data.get(name), list) else []


class FileOptionsSerializer(StrictSerializer):
    encoding = _text("Such as `utf-8` or `windows-1252`.")
    delimiter = _text("One character, or `tab` or `space`.")
    quote = _text('`"`, or `none` if quotes are just text.')
    escape = _text('What comes before a quote inside a cell: `"` or `\\`.')
    comment = _text("How a comment line starts, such as `#`; or `none`.")
    header = serializers.BooleanField(
        required=False, allow_null=True, help_text="Whether the first row names the columns."
    )
    skip_rows = serializers.IntegerField(
        required=False,
        allow_null=True,
        min_value=0,
        max_value=1_000_000,
        help_text="Lines above the header.",
    )
    skip_footer = serializers.IntegerField(
        required=False, allow_null=True, help_text="Last lines that are not records."
    )
    sheet = _text("The name of a workbook's sheet.")
    member = _text("The file to read in an archive, or a pattern such as `*Blocks*.csv`.")
    language = _text("Of the names in a MaxMind database. By default, `en`.")
    records = _text("The path of the array that holds a JSON document's records.")
    date_order = serializers.ChoiceField(["dmy", "mdy"], required=False, allow_null=True)
    decimal = serializers.ChoiceField([".", ","], required=False, allow_null=True)

    def file_options(self) -> FileOptions:
        return file_options(self.validated_data)


class FileInputSerializer(FileOptionsSerializer):
    takes_several = False  # `file` or `upload` several times, or a folder or manifest as `object`

    file = serializers.FileField(
        required=False,
        allow_empty_file=True,
        error_messages={"invalid": "That is text, and not a file. With curl, write file=@NAME."},
    )
    upload = _text("In place of `file`: the id of a finished resumable upload.")
    object = _text("In place of `file`: `s3://bucket/key` or a URL, within a grant.")
    headers = HeadersField("To send with a URL, such as `Authorization`. They are never shown.")

    def to_internal_value(self, data: Any) -> Any:
        several = {name: given for name in SOURCES if len(given := _values(data, name)) > 1}
        if several and not self.takes_several:
            raise Refusal("A request takes one file. Send each in a request of its own.")
        if "object" in several:
            raise Refusal("A request takes one object. Name their folder, or their manifest.")
        if not isinstance(data, QueryDict) and _values(data, "upload"):
            data = {**data, "upload": data["upload"][0]}
        values = super().to_internal_value(data)
        for name, given in several.items():
            values["several"] = [self.fields[name].run_validation(each) or "" for each in given]
        return values

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if sum(attrs.get(name) not in (None, "") for name in SOURCES) != 1:
            raise serializers.ValidationError("Send exactly one of file, upload and object.")
        file_options(attrs)  # refuses a bad option before the file is stored
        return attrs

    def stored_file(self) -> StoredFile:
        given = self.validated_data
        if "file" in given:
            return file_set([receive(each) for each in given.get("several") or [given["file"]]])
        if given.get("upload"):
            check_part_count(len(ids := given.get("several") or [given["upload"]]))
            return file_set(finished_uploads(ids))
        find = files_at if self.takes_several else file_at
        return find(given["object"], given.get("headers"))


class LayoutSerializer(serializers.Serializer[Any]):
    """How a file is read."""

    format = serializers.CharField()
    compression = serializers.CharField(allow_null=True)
    member = serializers.CharField(allow_null=True)
    encoding = serializers.CharField(allow_null=True, help_text="Null while only ASCII was seen.")
    delimiter = serializers.CharField(allow_null=True)
    quote = serializers.CharField()
    escape = serializers.CharField()
    comment = serializers.CharField(allow_null=True)
    header = serializers.BooleanField(source="has_header")
    skipped_lines = serializers.IntegerField(source="skipped", help_text="Above the header.")
    skip_footer = serializers.IntegerField(
        allow_null=True, help_text="Null where the end is too far into a compressed file to tell."
    )
    sheet = serializers.CharField(allow_null=True)
    sheets = TextsField()
    records = serializers.CharField(source="records_path", allow_null=True)


class PartSerializer(serializers.Serializer[Any]):
    number = serializers.IntegerField()
    size = serializers.IntegerField()
    done = serializers.BooleanField()
    url = serializers.CharField(help_text="PUT the part's bytes here, with no token.")


class UploadSerializer(StrictSerializer):
    id = serializers.CharField(read_only=True)
    name = serializers.CharField(max_length=1000)
    size = serializers.IntegerField(min_value=0, help_text="Of the whole file, in bytes.")
    part_size = serializers.IntegerField(read_only=True)
    finished = serializers.BooleanField(read_only=True)
    parts = serializers.SerializerMethodField()

    @extend_schema_field(PartSerializer(many=True))
    def get_parts(self, upload: StoredFile) -> list[dict[str, Any]]:
        absolute = self.context["request"].build_absolute_uri
        return [part._replace(url=absolute(part.url))._asdict() for part in parts_of(upload)]


class DownloadSerializer(serializers.ModelSerializer[Download]):
    kept_until = serializers.DateTimeField(allow_null=True, help_text="Null for a kept run's.")

    class Meta:
        model = Download
        fields = ["id", "name", "title", "size", "created_at", "kept_until"]


class BucketSerializer(serializers.ModelSerializer[BucketGrant]):
    class Meta:
        model = BucketGrant
        fields = ["id", "address", "can_write"]


class GrantSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    address = serializers.CharField()
    can_write = serializers.BooleanField()
