"""The forms of the lookup pages."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from django import forms
from django.core.validators import ProhibitNullCharactersValidator
from django.http import QueryDict
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from enrichment.models import NAME_LENGTH, LookupVersion
from enrichment.services.tags import tag_names
from lookupsite.common.forms import PageForm
from lookupsite.engine.tables.specs import MODES, ImportSpec, Mode
from lookupsite.errors import Refusal
from lookupsite.files.forms import (
    FileOptionsForm,
    HeaderLinesField,
    StoredHeadersForm,
    option_entries,
)
from lookupsite.files.models import StoredFile
from lookupsite.files.sets import file_set, files_at
from lookupsite.files.uploads import finished_upload, finished_uploads
from lookupsite.files.web_addresses import is_url

Suggest = Callable[[], Iterable[str]]

_ADDRESSES = "https://example.com/feed.csv or s3://bucket/table.csv"


class WordsInput(forms.Widget):
    def __init__(self, suggest: Suggest, attrs: dict[str, Any]) -> None:
        super().__init__(attrs)
        self.suggest = suggest

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> list[str]:
        given = data.getlist(name) if hasattr(data, "getlist") else data.get(name, [])
        return list(dict.fromkeys(word.strip() for word in given if word.strip()))

    def render(
        self, name: str, value: Any, attrs: dict[str, Any] | None = None, renderer: Any = None
    ) -> SafeString:
        values = {
            "widget": {"name": name, "attrs": self.build_attrs(self.attrs, attrs)},
            "words": value or [],
            "suggestions": self.suggest(),
        }
        return SafeString(render_to_string("enrichment/_words.html", values))

    def use_required_attribute(self, initial: Any) -> bool:
        return False  # the text box is empty once its word has become a chip


class WordsField(forms.Field):
    """A list of words, shown as chips."""

    default_validators = [lambda words: ProhibitNullCharactersValidator()("".join(words))]

    def __init__(
        self, suggest: Suggest = list, placeholder: str = "Type, then Enter", **kwargs: Any
    ) -> None:
        widget = WordsInput(suggest, {"placeholder": placeholder})
        super().__init__(**{"required": False, "widget": widget, **kwargs})


class DuplicatesField(forms.ChoiceField):
    def __init__(self, inherits: bool = False) -> None:
        super().__init__(
            label="If a key is repeated with different values",
            help_text="Later versions do the same, until this is changed.",
            required=False,
            choices=[
                ("", "As the lookup does, or stop") if inherits else ("fail", "Stop and show me"),
                ("first", "Keep its first row"),
                ("last", "Keep its last row"),
                ("keep", "Keep all of its rows"),
            ],
        )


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


class RefreshForm(FileOptionsForm, StoredHeadersForm):
    address = forms.CharField(
        label="URL or object", widget=forms.TextInput({"placeholder": _ADDRESSES})
    )
    minutes = forms.IntegerField(label="Minutes between checks", initial=60)
    mode = forms.ChoiceField(
        label="When it has changed",
        choices=[
            ("replace", "Replace all rows"),
            ("merge", "Merge its rows in"),
            ("update", "Update only the columns that it has"),
        ],
    )


class ManyField(forms.Field):
    """Repeated values whose choices come from the file."""

    widget = forms.MultipleHiddenInput


class FileForm(FileOptionsForm):
    usual_mode: Mode = "replace"
    _copy: StoredFile | None = None  # of a URL
    _uploaded: StoredFile | None = None

    upload = ManyField(required=False)  # several are the parts of one table
    object = forms.CharField(
        label="Or a URL, or an object in a bucket",
        required=False,
        widget=forms.TextInput({"placeholder": _ADDRESSES}),
    )
    headers = HeaderLinesField()
    previewed = forms.CharField(required=False)  # once the user has seen the columns
    key = ManyField(required=False)
    mode = forms.ChoiceField(required=False, choices=[(mode, "") for mode in MODES])
    duplicates = DuplicatesField()

    def given(self, name: str) -> Any:
        """A field's value, if it is valid, though others may not be yet."""
        self.is_valid()
        return getattr(self, "cleaned_data", {}).get(name)

    def stored_file(self) -> StoredFile | None:
        if ids := list(filter(None, self.given("upload") or [])):
            paths = {each: self.data.get(f"path-{each}", "") for each in ids}
            self._uploaded = self._uploaded or file_set(finished_uploads(ids), paths)
            return self._uploaded
        if not (address := self.given("object")):
            return None
        # A URL is downloaded once, however often it is previewed: some allow few downloads a day.
        copy, _, previewed = (self.given("previewed") or "").partition(" ")
        if self._copy is None and is_url(address):
            is_same = previewed == address
            self._copy = (
                finished_upload(copy) if is_same else files_at(address, self.given("headers"))
            )
        return self._copy or files_at(address, self.given("headers"))

    def file_mark(self) -> str:
        """Tells the chosen file from one that was previewed before it."""
        if self._copy:
            return f"{self._copy.id} {self.given('object')}"
        if self._uploaded:  # a set gets a new id at each preview
            members = sorted(self._uploaded.members.values_list("id", flat=True))
            return "+".join(members) or self._uploaded.id
        return str(self.given("object"))

    def required_file(self) -> StoredFile:
        if (file := self.stored_file()) is None:
            raise Refusal("Choose a file first.")
        return file

    def spec(self) -> ImportSpec:
        types = (choice.partition(":") for choice in self.given("types") or [] if choice)
        return ImportSpec(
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
    minutes = forms.TypedChoiceField(
        label="Check it for changes",
        required=False,
        coerce=int,
        choices=[("", "Never"), (60, "Every hour"), (720, "Twice a day"), (1440, "Every day")],
    )


class TypedLookupForm(DescribeForm):
    cells = forms.CharField(
        strip=False,
        help_text="The first line names the columns. When typing, put commas between cells.",
        widget=forms.Textarea(
            {"rows": 8, "wrap": "off", "placeholder": "Service,Tower\nCDN,Network"}
        ),
    )
    key = ManyField(required=False)


class PruneForm(PageForm):
    before = forms.IntegerField(
        label="Delete the versions before", min_value=1, max_value=2**31 - 1
    )


class LinkForm(PageForm):
    name = forms.CharField(label="What it is for", max_length=100, required=False)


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
    spec = version.spec
    entries = QueryDict(mutable=True)
    entries.setlist("key", version.key)
    entries.setlist("empty_values", version.empty_values)
    entries["duplicates"] = version.duplicates or "fail"
    if with_choices:
        entries.update({"mode": spec.mode, "hold": "on" if spec.hold else ""})
        entries["version_description"] = version.description
        entries.setlist("types", [f"{type_}:{name}" for name, type_ in spec.types.items()])
    if with_file:
        entries.update({"upload": version.file_id or "", **option_entries(spec.options)})
    return entries
