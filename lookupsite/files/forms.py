from typing import Any, cast

from django import forms
from msgspec import to_builtins

from lookupsite.common.forms import PageForm
from lookupsite.engine.formats.options import DELIMITERS, MOST_FOOTER_LINES, NONE, FileOptions
from lookupsite.errors import Refusal
from lookupsite.files.secret_headers import parse_headers

_DETECT = ("", "Detect")
_ENTRIES = {"\t": "tab", " ": "space"}


def file_options(values: dict[str, Any]) -> FileOptions:
    """The file options among a form's or a serializer's values. A blank one is left unset."""
    names = [name for name in FileOptions.__struct_fields__ if values.get(name) not in (None, "")]
    return FileOptions(**{name: values[name] for name in names})


def option_entries(options: FileOptions) -> dict[str, str]:
    """The options as their form's fields spell them."""
    return {
        name: str(value).lower() if name == "header" else _ENTRIES.get(value, str(value))
        for name, value in to_builtins(options).items()
    }


class SecretTextarea(forms.Textarea):
    def format_value(self, value: Any) -> None:
        """A form that comes back refused does not repeat it."""


class HeaderLinesField(forms.Field):
    """Gives a dict, or None if it is left empty."""

    def __init__(self) -> None:
        attributes = {"rows": 2, "class": "mono", "placeholder": "Authorization: Bearer …"}
        attributes |= {"autocomplete": "off", "spellcheck": "false", "data-secret": ""}
        super().__init__(
            label="Headers to send with a URL", required=False, widget=SecretTextarea(attributes)
        )

    def to_python(self, value: Any) -> dict[str, str] | None:
        try:
            return parse_headers(value or "") or None
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None


class StoredHeadersForm(PageForm):
    headers = HeaderLinesField()
    forget_headers = forms.BooleanField(label="Remove the stored headers", required=False)

    def headers_for(self, typed: str, saved: str) -> dict[str, str] | None:
        """None keeps the stored ones. `saved` is the URL after a merge with others' changes."""
        given: dict[str, str] | None = self.cleaned_data["headers"]
        if given and typed != saved:
            raise Refusal("Somebody has changed the URL meanwhile. Open this again, to see it.")
        return given or ({} if self.cleaned_data["forget_headers"] else None)


def _text(label: str, placeholder: str = "Detect", **options: Any) -> forms.CharField:
    box = forms.TextInput({"placeholder": placeholder})
    return forms.CharField(label=label, required=False, widget=box, **options)


def _menu(label: str, *choices: tuple[str, str]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, required=False, choices=[_DETECT, *choices])


def _lines(label: str, most: int) -> forms.IntegerField:
    box = forms.NumberInput({"placeholder": "Detect"})
    return forms.IntegerField(label=label, required=False, min_value=0, max_value=most, widget=box)


class FileOptionsForm(PageForm):
    encoding = _text("Encoding", max_length=40)
    delimiter = _menu(
        "Delimiter", *((_ENTRIES.get(d, d), n.title()) for d, n in DELIMITERS.items())
    )
    quote = _menu("Quotes", ('"', "Enclose cells"), (NONE, "Are just text"))
    escape = _menu("A quote in a cell", ('"', 'Is doubled: ""'), ("\\", 'Has a backslash: \\"'))
    comment = _text("Comments start with", "Detect, or none", strip=False)
    header = forms.NullBooleanField(
        label="First row",
        required=False,
        widget=forms.Select(choices=[_DETECT, ("true", "Column names"), ("false", "Data")]),
    )
    skip_rows = _lines("Lines to skip at the top", 1_000_000)
    skip_footer = _lines("Lines to skip at the end", MOST_FOOTER_LINES)
    sheet = _text("Sheet", strip=False)
    member = _text("File in the archive", "Detect, or *.csv", strip=False)
    records = _text("JSON array of records", "Detect, or data.items", strip=False)
    language = _text("Language of MMDB names", "en", max_length=20)
    date_order = _menu("Date order", ("dmy", "Day first"), ("mdy", "Month first"))
    decimal = _menu("Decimal mark", (".", "Point"), (",", "Comma"))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        given = self.initial.get("delimiter") or self["delimiter"].data
        menu = cast(forms.ChoiceField, self.fields["delimiter"])
        if given and len(given) == 1 and not menu.valid_value(given):  # set through the API
            menu.choices = [*cast(list[tuple[str, str]], menu.choices), (given, given)]

    def clean_encoding(self) -> str:
        return self._checked("encoding")

    def clean_comment(self) -> str:
        return self._checked("comment")

    def clean_delimiter(self) -> str:
        return self._checked("delimiter")

    def _checked(self, name: str) -> str:
        try:
            return getattr(file_options({name: self.cleaned_data[name]}), name) or ""
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None

    def file_options(self) -> FileOptions:
        return file_options(self.cleaned_data)
