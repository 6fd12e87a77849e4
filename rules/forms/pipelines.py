"""The forms about a pipeline as a whole."""

from typing import Any

from django import forms

from enrichment.forms import WordsField
from enrichment.services.tags import tag_names
from lookupsite.common.forms import PageForm
from lookupsite.engine.documents.document import Document
from lookupsite.engine.documents.yaml import MAX_BYTES, load_text
from lookupsite.errors import Refusal
from lookupsite.files.forms import FileOptionsForm, StoredHeadersForm
from lookupsite.files.models import StoredFile
from lookupsite.files.uploads import finished_upload
from lookupsite.files.web_addresses import LONGEST
from lookupsite.tenants.models import Member
from rules.models import DestinationFormat
from rules.services.samples import Records, records_in_events, records_in_file
from rules.services.validation import read_document

NAME_BOX = {
    "data-names": "fields",
    "role": "combobox",
    "aria-autocomplete": "list",
    "aria-expanded": "false",
    "autocomplete": "off",
}


class PipelineForm(PageForm):
    name = forms.CharField(max_length=200, widget=forms.TextInput({"autocomplete": "off"}))
    description = forms.CharField(required=False, widget=forms.Textarea({"rows": 2}))
    tags = WordsField(suggest=tag_names)


class PipelineFileOptionsForm(FileOptionsForm):
    """The settings have a date order and a decimal mark of their own, which events use too."""

    prefix = "file"
    date_order = decimal = None  # type: ignore[assignment]


class SettingsForm(PipelineForm):
    notify = forms.MultipleChoiceField(
        required=False,
        widget=forms.CheckboxSelectMultiple,
        label="Mail these members about every run",
        help_text="Whoever starts a run is always mailed.",
    )
    weight = forms.CharField(
        required=False,
        empty_value=None,
        label="Rank unmatched values by",
        help_text="A number field, such as the cost. Without one, they are ranked by rows.",
        widget=forms.TextInput(NAME_BOX),
    )
    totals_by = WordsField(label="Give totals by", help_text="Such as the team or cost centre.")
    totals_sum = WordsField(label="Add up", help_text="Number fields, such as the cost.")
    remove_fields = WordsField(label="Fields to leave out of the result")
    optional_fields = WordsField(
        label="Fields that a file may lack", help_text="Rules read them as empty."
    )
    empty_values = WordsField(label="Words that count as empty", help_text="Such as NULL or N/A.")
    date_order = forms.TypedChoiceField(
        required=False,
        empty_value=None,
        label="03/04/2026 means",
        choices=[("", "What the other dates show"), ("dmy", "3 April"), ("mdy", "4 March")],
    )
    decimal = forms.TypedChoiceField(
        required=False,
        empty_value=None,
        label="The decimal mark is",
        choices=[
            ("", "What the numbers show"),
            (".", "A point: 1,234.5"),
            (",", "A comma: 1.234,5"),
        ],
    )
    bypass = forms.BooleanField(
        required=False,
        label="Bypass all rules",
        help_text="Every record passes unchanged. A paused pipeline would refuse them instead.",
        widget=forms.CheckboxInput({"role": "switch"}),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        notify: Any = self.fields["notify"]
        notify.choices = Member.objects.values_list("user__email", "user__email")
        for name in ("totals_by", "totals_sum"):
            self.fields[name].widget.attrs |= NAME_BOX

    def document_keys(self) -> dict[str, Any]:
        keys = dict(self.cleaned_data)
        totals = {"by": keys.pop("totals_by"), "sum": keys.pop("totals_sum")}
        return keys | {"totals": totals if any(totals.values()) else None}


class DocumentForm(PageForm):
    file = forms.FileField(
        required=False, widget=forms.FileInput({"accept": ".yaml,.yml,.json"}), label="File"
    )
    text = forms.CharField(
        required=False,
        strip=False,
        label="Document",
        widget=forms.Textarea(
            {"rows": 22, "class": "mono fitted", "spellcheck": "false", "wrap": "off"}
        ),
    )

    def document(self) -> Document:
        file, text = self.cleaned_data["file"], self.cleaned_data["text"]
        if file and text.strip():
            raise Refusal(
                "There is both a file and text, so nothing was imported. Import again to use the "
                "text, or clear it and choose the file."
            )
        if not file and not text.strip():
            raise Refusal("There is no document yet. Choose a file, or paste one in.")
        return read_document(load_text(file.read(MAX_BYTES + 1) if file else text))


class SampleForm(FileOptionsForm):
    upload = forms.CharField(required=False)
    events = forms.CharField(
        required=False,
        label="Or paste an event",
        help_text="A JSON object, or an array of them.",
        widget=forms.Textarea({"rows": 3, "class": "mono", "spellcheck": "false"}),
    )
    file: StoredFile | None = None

    def clean_upload(self) -> str:
        upload: str = self.cleaned_data["upload"]
        try:
            self.file = finished_upload(upload) if upload else None
        except Refusal as refusal:
            self.add_error(None, refusal.message)
        return upload

    def read(self, document: Document | None = None) -> Records | None:
        if self.file:
            return records_in_file(self.file.source(), self.file_options(), document)
        events = self.cleaned_data["events"]
        return records_in_events(events.encode(), lines=False) if events else None


class DestinationForm(StoredHeadersForm):
    url = forms.CharField(
        label="URL",
        max_length=LONGEST,
        widget=forms.TextInput({"placeholder": "https://siem.example.com/events"}),
    )
    format = forms.ChoiceField(choices=DestinationFormat.choices)
