"""The forms of the run pages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
import pyarrow.compute as pc
from django import forms
from django.http import QueryDict

from enrichment.forms import WordsField
from ingestion.models import COMPRESSIONS, Run
from ingestion.services.runs import Choices
from ingestion.services.unmatched import RunAnalysis, UnmatchedValue
from ingestion.services.worksheets import Draft, Worksheet
from lookupsite.common.forms import PageForm
from lookupsite.engine.documents.document import TotalsSpec
from lookupsite.engine.formats.file_sets import check_part_count
from lookupsite.engine.formats.registry import result_choices
from lookupsite.engine.tables.specs import Cells
from lookupsite.errors import Refusal
from lookupsite.files.forms import FileOptionsForm, HeaderLinesField
from lookupsite.files.grants import all_grants
from lookupsite.files.models import StoredFile
from lookupsite.files.sets import file_set, files_at
from lookupsite.files.uploads import finished_uploads
from lookupsite.files.web_addresses import is_url
from lookupsite.jobs.models import JobStatus
from rules.models import Pipeline

_MOST_BOXES = 8  # on a line; the CSV has every column
_MOST_HINTS = 300
_HINTED_ROWS = 50_000


@dataclass(frozen=True)
class AnswerBox:
    column: str
    drafted: str
    suggested: str
    is_answer: bool


@dataclass
class AnswerLine:
    number: int  # from 1, among the rule's values
    entry: UnmatchedValue
    shown: list[str]  # its values, less the rule's constants
    share: float
    draft: Draft
    typed: Cells
    boxes: list[AnswerBox] = field(default_factory=list)

    @property
    def offer(self) -> str:
        return ", ".join(box.suggested for box in self.boxes if box.suggested)


class AnswerForm:
    def __init__(self, analysis: RunAnalysis, position: int, sent: str) -> None:
        self.analysis, self.misses = analysis, analysis.unmatched(position)
        self.sheet = Worksheet(analysis, position) if analysis.testers else None
        self.columns = self._columns()
        try:
            answers = msgspec.json.decode(sent or "{}", type=dict[int, Cells])
        except msgspec.DecodeError:
            raise Refusal("The form could not be read. Reload the page and try again.") from None
        self.answers = {n: answers[n] for n in sorted(answers) if 0 < n <= len(self.misses)}
        self._answered = self.lines(list(self.answers), suggesting=False)

    @property
    def takes_rows(self) -> bool:
        return bool(self.sheet and not self.sheet.obstacle)

    @property
    def needs_ticks(self) -> bool:
        """A rule that writes only constants has nothing to type in."""
        return bool(self.sheet and not self.sheet.answers)

    @property
    def kept(self) -> str:
        """The answers for the page to start from. A value that is mapped by now takes none."""
        answers = {line.number: line.typed for line in self._answered if line.draft.cells}
        return msgspec.json.encode(answers).decode()

    @property
    def shares(self) -> list[float]:
        shares = (self.analysis.share(miss.rows, miss.weight) for miss in self.misses)
        return [float(f"{share:.7g}") for share in shares]

    def lines(self, numbers: Sequence[int], suggesting: bool = True) -> list[AnswerLine]:
        entries = self.analysis.described(
            [self.misses[number - 1] for number in numbers], suggesting
        )
        drafts = (
            self.sheet.drafts(entries)
            if self.sheet and self.takes_rows
            else [Draft()] * len(entries)
        )
        return list(map(self._line, numbers, entries, drafts))

    def rows(self) -> list[Cells]:
        """With those of values that were mapped meanwhile, so that a clash is told."""
        return [
            row | {name: cell.strip() for name, cell in line.typed.items()}
            for line in self._answered
            if (row := line.draft.cells or line.entry.mapped_row)
        ]

    def hints(self) -> list[list[str]]:
        """For each box, the values that its column has already."""
        if self.sheet is None:
            return []
        cells = (self.sheet.table.cells[name][:_HINTED_ROWS] for name in self.columns)
        known = (pc.unique(each)[: _MOST_HINTS + 1].to_pylist() for each in cells)
        return [sorted(filter(None, each)) if len(each) <= _MOST_HINTS else [] for each in known]

    def _columns(self) -> list[str]:
        if self.sheet is None:
            return []
        spare = self.sheet.answers[_MOST_BOXES:]
        return [name for name in self.sheet.asked if name not in spare]

    def _line(self, number: int, entry: UnmatchedValue, draft: Draft) -> AnswerLine:
        matches = self.analysis.rule_at(entry.position).match
        shown = [value for value, match in zip(entry.values, matches, strict=True) if match.field]
        share = self.analysis.share(entry.rows, entry.weight)
        line = AnswerLine(number, entry, shown, share, draft, self.answers.get(number, {}))
        if self.sheet and draft.cells:
            suggested = entry.suggestion.row if entry.suggestion else {}
            for column in self.columns:
                is_answer = column in self.sheet.answers
                offered = suggested.get(column, "") if is_answer else ""
                line.boxes.append(AnswerBox(column, draft.cells[column], offered, is_answer))
        return line


class FilterForm(forms.Form):
    name = forms.CharField(
        required=False,
        widget=forms.SearchInput({"placeholder": "File name", "aria-label": "File name"}),
    )
    pipeline = forms.ChoiceField(required=False, widget=forms.Select({"aria-label": "Pipeline"}))
    status = forms.ChoiceField(
        required=False,
        choices=[("", "Any status"), *JobStatus.choices],
        widget=forms.Select({"aria-label": "Status"}),
    )
    stale = forms.BooleanField(required=False)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.pipelines = list(Pipeline.objects.values_list("id", "name"))
        self.fields["pipeline"].choices = [("", "All pipelines"), *self.pipelines]  # type: ignore[attr-defined]

    def wanted(self) -> dict[str, Any]:
        """A value that makes no sense, such as a deleted pipeline, filters nothing."""
        self.is_valid()
        given = {name: value for name, value in self.cleaned_data.items() if value}
        return given | ({"status": [given["status"]]} if "status" in given else {})


def _folder(label: str, example: str) -> forms.CharField:
    box = forms.TextInput({"placeholder": f"s3://bucket/{example}/", "spellcheck": "false"})
    return forms.CharField(label=label, max_length=1000, widget=box)


def _compression() -> forms.ChoiceField:
    return forms.ChoiceField(
        label="Compress a CSV or JSON Lines result",
        required=False,
        choices=[("", "No"), *COMPRESSIONS],
    )


class WatchForm(PageForm):
    source = _folder("Folder to watch", "incoming")
    destination = _folder("Folder for the results", "enriched")
    format = forms.ChoiceField(
        label="Result format",
        required=False,
        choices=[("", "Same as each file"), *result_choices()],
    )
    compression = _compression()
    existing = forms.BooleanField(
        label="Also run the objects that are there already", required=False, initial=True
    )


MOST_FILES = 100


class RunForm(FileOptionsForm):
    pipeline = forms.ModelChoiceField(
        Pipeline.objects.defer("saved", "served"), empty_label="Choose a pipeline"
    )
    object = forms.CharField(
        label="Or a URL, or an object, a folder or a manifest in a bucket",
        required=False,
        max_length=2000,
        help_text="A URL has no preview. It is downloaded when you start the run.",
        widget=forms.TextInput({"spellcheck": "false"}),
    )
    headers = HeaderLinesField()
    format = forms.ChoiceField(
        label="Result format", required=False, choices=[("", "Same as the file"), *result_choices()]
    )
    raw = forms.BooleanField(
        label="Write looked-up cells as they are",
        required=False,
        help_text="Otherwise one that a spreadsheet would run as a formula gets an apostrophe.",
    )
    compression = _compression()
    together = forms.BooleanField(required=False)  # the uploads are the parts of one run
    as_of = forms.ModelChoiceField(Run.objects.all(), required=False, widget=forms.HiddenInput)
    previous = forms.ModelChoiceField(Run.objects.all(), required=False, widget=forms.HiddenInput)

    def __init__(self, data: QueryDict | None, initial: dict[str, Any] | None = None) -> None:
        super().__init__(data, initial=initial)
        self.upload_ids = data.getlist("upload") if data else []
        # Where each lay in a folder that was dropped:
        self.paths = {each: data.get(f"path-{each}", "") for each in self.upload_ids if data}
        self.uploads: list[StoredFile] = []
        self.files_to_run: list[StoredFile] = []

    @cached_property
    def has_grants(self) -> bool:
        return bool(all_grants())

    def clean(self) -> None:
        try:
            together = self.cleaned_data["together"]
            if len(self.upload_ids) > MOST_FILES and not together:
                problem = f"Up to {MOST_FILES} files can be run at once."
                raise Refusal(f"{problem} Remove some, or make them one run.")
            check_part_count(len(self.upload_ids))
            self.uploads = finished_uploads(list(dict.fromkeys(self.upload_ids)))
            address = self.cleaned_data.get("object")
            if together and address and len(self.uploads) > 1:
                raise Refusal("One run takes either files or an address. Remove one of the two.")
            is_joined = together and self.uploads
            files = [file_set(self.uploads, self.paths)] if is_joined else self.uploads
            self.files_to_run = [*files]
            if address and not is_url(address):
                self.files_to_run.append(files_at(address, self.cleaned_data.get("headers")))
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None

    def download(self) -> None:
        """Not for each preview, since some URLs allow few downloads a day."""
        if is_url(address := self.cleaned_data["object"]):
            self.files_to_run.append(files_at(address, self.cleaned_data["headers"]))

    def choices(self) -> Choices:
        writing = (self.cleaned_data[name] for name in ("format", "raw", "compression"))
        return Choices(self.file_options(), *writing)


_NUMBER = re.compile(r"\W*\d[\d.,' ]*(e[-+]?\d+)?\W*", re.I)
_MONEY = re.compile("cost|amount|spend|total", re.I)


class TotalsForm(PageForm):
    by = WordsField(label="Group by", help_text="Such as the team or cost centre.")
    sum = WordsField(label="Add up", help_text="Number fields, such as the cost.")

    def __init__(self, data: Any, totals: TotalsSpec, names: list[str]) -> None:
        super().__init__(data, initial=msgspec.to_builtins(totals))
        for each in self.fields.values():
            each.widget.suggest = lambda: names


class WeightForm(PageForm):
    weight = forms.ChoiceField(label="Field", help_text="It becomes the pipeline's weight.")

    def __init__(self, data: Any, examples: dict[str, str]) -> None:
        """The likeliest field comes first: a number, and named like money."""
        super().__init__(data)
        names = sorted(
            examples,
            key=lambda name: (not _NUMBER.fullmatch(examples[name]), not _MONEY.search(name)),
        )
        self.fields["weight"].choices = [  # type: ignore[attr-defined]
            (name, f"{name} ({examples[name]})" if examples[name] else name) for name in names
        ]
