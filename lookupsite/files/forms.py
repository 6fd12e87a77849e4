from typing import Any

from django import forms

from lookupsite.errors import Refusal
from lookupsite.tabular.options import FileOptions

_DETECT = ("", "Detect")


def file_options(values: dict[str, Any]) -> FileOptions:
    """The file options among a form's or a serializer's values. A blank one is left unset."""
    names = [name for name in FileOptions.__struct_fields__ if values.get(name) not in (None, "")]
    return FileOptions(**{name: values[name] for name in names})


class FileOptionsForm(forms.Form):
    encoding = forms.CharField(
        required=False, max_length=40, widget=forms.TextInput({"placeholder": "Detect"})
    )
    delimiter = forms.ChoiceField(
        required=False,
        choices=[_DETECT, (",", "Comma"), (";", "Semicolon"), ("tab", "Tab"), ("|", "Bar")],
    )
    header = forms.NullBooleanField(
        label="First row",
        required=False,
        widget=forms.Select(choices=[_DETECT, ("true", "Column names"), ("false", "Data")]),
    )
    skip_rows = forms.IntegerField(
        label="Lines to skip",
        required=False,
        min_value=0,
        max_value=1_000_000,
        widget=forms.NumberInput({"placeholder": "Detect"}),
    )
    sheet = forms.CharField(
        required=False, strip=False, widget=forms.TextInput({"placeholder": "First with data"})
    )
    date_order = forms.ChoiceField(
        required=False, choices=[_DETECT, ("dmy", "Day first"), ("mdy", "Month first")]
    )
    decimal = forms.ChoiceField(
        label="Decimal mark", required=False, choices=[_DETECT, (".", "Point"), (",", "Comma")]
    )

    def clean_encoding(self) -> str:
        try:
            return FileOptions(encoding=self.cleaned_data["encoding"] or None).encoding or ""
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None

    def file_options(self) -> FileOptions:
        return file_options(self.cleaned_data)
