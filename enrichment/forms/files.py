"""The forms that make versions from a file."""

from typing import Any, Literal

from django import forms
from django.http import QueryDict

from enrichment.forms.fields import DuplicatesField, WordsField
from enrichment.forms.lookups import DescribeForm
from enrichment.models import LookupVersion
from enrichment.recipes import Recipe
from lookupsite.errors import Refusal
from lookupsite.files.buckets import bucket_file
from lookupsite.files.forms import FileOptionsForm, option_entries
from lookupsite.files.incoming import finished_upload
from lookupsite.files.models import StoredFile


class ManyField(forms.Field):
    """Repeated values whose choices come from the file."""

    widget = forms.MultipleHiddenInput


class FileForm(FileOptionsForm):
    usual_mode: Literal["replace", "merge"] = "replace"

    upload = forms.CharField(required=False)
    object = forms.CharField(
        label="Or an object in a bucket",
        required=False,
        widget=forms.TextInput({"placeholder": "s3://bucket/table.csv"}),
    )
    previewed = forms.CharField(required=False)  # once the user has seen the columns
    key = ManyField(required=False)
    mode = forms.ChoiceField(required=False, choices=[("replace", ""), ("merge", "")])
    duplicates = DuplicatesField()

    def given(self, name: str) -> Any:
        """A field's value, if it is valid, though others may not be yet."""
        self.is_valid()
        return getattr(self, "cleaned_data", {}).get(name)

    def stored_file(self) -> StoredFile | None:
        if upload := self.given("upload"):
            return finished_upload(upload)
        return bucket_file(address) if (address := self.given("object")) else None

    def file_mark(self) -> str:
        """Tells the chosen file from one that was previewed before it."""
        return str(self.given("upload") or self.given("object"))

    def required_file(self) -> StoredFile:
        if (file := self.stored_file()) is None:
            raise Refusal("Choose a file first.")
        return file

    def recipe(self) -> Recipe:
        types = (choice.partition(":") for choice in self.given("types") or [] if choice)
        return Recipe(
            key=self.given("key") or [],
            types={name: type_ for type_, _, name in types},
            mode=self.given("mode") or self.usual_mode,
            duplicates=self.given("duplicates") or None,
            empty_values=self.given("empty_values"),
            hold=bool(self.given("hold")),
            options=self.file_options(),
        )


class VersionForm(FileForm):
    version_description = forms.CharField(
        required=False, widget=forms.TextInput({"placeholder": "Where it is from, or what changed"})
    )
    types = ManyField(required=False)  # each is "type:column"
    empty_values = WordsField(label="Words that count as empty", placeholder="Such as NULL")
    hold = forms.BooleanField(
        label="Hold it for review",
        required=False,
        help_text="See what it would change in your latest runs, before any rule uses it.",
    )


class NewLookupForm(DescribeForm, VersionForm):
    pass


class TemplateForm(FileForm):
    usual_mode = "merge"
    duplicates = DuplicatesField(inherits=True)

    type_column = forms.CharField(required=False, strip=False)
    key_column = forms.CharField(required=False, strip=False)
    value_column = forms.CharField(required=False, strip=False)
    default_type = forms.CharField(
        label="Default Lookup Type",
        required=False,
        help_text="The name of the lookup that all of the rows go into.",
        widget=forms.TextInput({"list": "lookup-names", "autocomplete": "off"}),
    )
    custom = ManyField(required=False)
    offered = ManyField(required=False)  # as custom columns, so those not in `custom` were unticked


def entries_of(version: LookupVersion, with_choices: bool, with_file: bool) -> QueryDict:
    """What a user would have entered to get `version`'s settings, and perhaps all the rest."""
    recipe = version.recipe
    entries = QueryDict(mutable=True)
    entries.setlist("key", version.key)
    entries.setlist("empty_values", version.empty_values)
    entries["duplicates"] = version.duplicates or "fail"
    if with_choices:
        entries.update({"mode": recipe.mode, "hold": "on" if recipe.hold else ""})
        entries["version_description"] = version.description
        entries.setlist("types", [f"{type_}:{name}" for name, type_ in recipe.types.items()])
    if with_file:
        entries.update({"upload": version.file_id or "", **option_entries(recipe.options)})
    return entries
