from django import forms

from lookupsite.errors import Refusal
from lookupsite.files.forms import FileOptionsForm
from lookupsite.files.incoming import finished_upload
from lookupsite.files.models import StoredFile
from rules.engine.document import Document
from rules.samples import Records, records_in_events, records_in_file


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
