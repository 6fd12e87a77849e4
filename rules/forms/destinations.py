"""The form of a pipeline's destination."""

from django import forms

from lookupsite.files.forms import StoredHeadersForm
from lookupsite.files.web_addresses import LONGEST
from rules.models import DestinationFormat


class DestinationForm(StoredHeadersForm):
    url = forms.CharField(
        label="URL",
        max_length=LONGEST,
        widget=forms.TextInput({"placeholder": "https://siem.example.com/events"}),
    )
    format = forms.ChoiceField(choices=DestinationFormat.choices)
