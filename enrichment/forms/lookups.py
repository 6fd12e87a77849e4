"""The small forms about a lookup as a whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms

from enrichment.forms.fields import DuplicatesField, WordsField, offer_duplicates
from enrichment.models import NAME_LENGTH, LookupVersion
from enrichment.tags import tag_names
from lookupsite.errors import Refusal
from lookupsite.files.forms import FileOptionsForm


@contextmanager
def showing_refusals(form: forms.BaseForm) -> Iterator[None]:
    """A refusal becomes the form's error, so that the page comes back with its input."""
    try:
        yield
    except Refusal as refusal:
        form.is_valid()
        form.add_error(refusal.code if refusal.code in form.fields else None, refusal.message)


class TagsForm(forms.Form):
    tags = WordsField(suggest=tag_names, placeholder="Type a tag, then Enter")


class DescribeForm(TagsForm):
    name = forms.CharField(max_length=NAME_LENGTH)
    description = forms.CharField(required=False, widget=forms.Textarea({"rows": 2}))


class ChangeForm(DescribeForm):
    key = WordsField(label="Key columns", placeholder="Add a column")
    duplicates = DuplicatesField()
    empty_values = WordsField(label="Words that count as empty", placeholder="Such as NULL")

    def __init__(self, data: Any, initial: dict[str, Any], active: LookupVersion) -> None:
        settings = {name: getattr(active, name) for name in ("key", "duplicates", "empty_values")}
        super().__init__(data, initial=initial | settings)
        self.fields["key"].widget.suggest = lambda: active.names
        offer_duplicates(self, active.duplicates)


class RefreshForm(FileOptionsForm):
    address = forms.CharField(
        label="Object", widget=forms.TextInput({"placeholder": "s3://bucket/table.csv"})
    )
    minutes = forms.IntegerField(label="Minutes between checks", initial=60)
    mode = forms.ChoiceField(
        label="When it has changed",
        choices=[("replace", "Replace all rows"), ("merge", "Merge its rows in")],
    )
