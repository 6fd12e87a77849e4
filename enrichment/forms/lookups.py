"""The small forms about a lookup as a whole."""

from typing import Any

from django import forms

from enrichment.forms.fields import DuplicatesField, WordsField
from enrichment.models import NAME_LENGTH, LookupVersion
from enrichment.tags import tag_names
from lookupsite.common.forms import PageForm
from lookupsite.files.forms import FileOptionsForm


class TagsForm(PageForm):
    tags = WordsField(suggest=tag_names, placeholder="Type a tag, then Enter")


class DescribeForm(TagsForm):
    name = forms.CharField(max_length=NAME_LENGTH)
    description = forms.CharField(required=False, widget=forms.Textarea({"rows": 2}))


class ChangeForm(DescribeForm):
    key = WordsField(label="Key columns", placeholder="Add a column")
    duplicates = DuplicatesField()
    empty_values = WordsField(label="Words that count as empty", placeholder="Such as NULL")

    def __init__(self, data: Any, initial: dict[str, Any], active: LookupVersion) -> None:
        super().__init__(data, initial=initial)
        self.fields["key"].widget.suggest = lambda: active.names


class RefreshForm(FileOptionsForm):
    address = forms.CharField(
        label="Object", widget=forms.TextInput({"placeholder": "s3://bucket/table.csv"})
    )
    minutes = forms.IntegerField(label="Minutes between checks", initial=60)
    mode = forms.ChoiceField(
        label="When it has changed",
        choices=[("replace", "Replace all rows"), ("merge", "Merge its rows in")],
    )
