"""Choosing files, seeing how they will be read, and starting their runs."""

from functools import cached_property
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from ingestion.actions.starting import Choices, input_of, start_run
from ingestion.insight.previewing import preview_run
from ingestion.models import Format, Run
from ingestion.pages.tables import row_table
from lookupsite.errors import Refusal
from lookupsite.files.buckets import bucket_file
from lookupsite.files.forms import FileOptionsForm, file_options, option_entries
from lookupsite.files.incoming import finished_upload
from lookupsite.files.models import BucketGrant, StoredFile
from lookupsite.tabular.names import find_name
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page
from lookupsite.tenants.scope import page_url
from rules.actions.saving import save_pipeline
from rules.engine.document import to_data
from rules.models import Pipeline

MOST_FILES = 100
_PREVIEWED_FILES = 12


class RunForm(FileOptionsForm):
    pipeline = forms.ModelChoiceField(
        Pipeline.objects.defer("saved", "served"), empty_label="Choose a pipeline"
    )
    object = forms.CharField(label="Or an object in a bucket", required=False, max_length=2000)
    format = forms.ChoiceField(
        label="Result format", required=False, choices=[("", "Same as the file"), *Format.choices]
    )
    raw = forms.BooleanField(
        label="Write looked-up cells as they are",
        required=False,
        help_text="Otherwise one that a spreadsheet would run as a formula gets an apostrophe.",
    )
    previous = forms.ModelChoiceField(Run.objects.all(), required=False, widget=forms.HiddenInput)

    def __init__(self, data: QueryDict | None, initial: dict[str, Any] | None = None) -> None:
        super().__init__(data, initial=initial)
        self.upload_ids = data.getlist("upload") if data else []
        self.uploads: list[StoredFile] = []
        self.files_to_run: list[StoredFile] = []

    @cached_property
    def grant(self) -> BucketGrant | None:
        return BucketGrant.objects.first()

    def clean(self) -> None:
        try:
            if len(self.upload_ids) > MOST_FILES:
                raise Refusal(f"Up to {MOST_FILES} files can be run at once. Remove some.")
            self.uploads = [finished_upload(each) for each in dict.fromkeys(self.upload_ids)]
            address = self.cleaned_data.get("object")
            self.files_to_run = [*self.uploads, *([bucket_file(address)] if address else [])]
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None

    def choices(self) -> Choices:
        return Choices(self.file_options(), self.cleaned_data["format"], self.cleaned_data["raw"])


@page(read=Role.EDITOR)
@require_http_methods(["GET", "POST"])
def create(request: PageRequest) -> HttpResponse:
    form = RunForm(request.POST) if request.method == "POST" else _fresh_form(request)
    if form.is_valid():
        try:
            return _started(request, _start(form))
        except Refusal as refusal:
            form.add_error(None, refusal.message)
    context = {"form": form, "has_pipelines": Pipeline.objects.exists()}
    return render(request, "ingestion/create.html", context)


@page()
@require_POST
def preview(request: PageRequest) -> HttpResponse:
    form = RunForm(request.POST)
    form.is_valid()
    pipeline, options = form.cleaned_data.get("pipeline"), file_options(form.cleaned_data)
    if pipeline and (field := request.POST.get("alias_of")):
        _add_alias(pipeline, field, request.POST.get("alias", ""))
    if pipeline and "count_as_empty" in request.POST:
        words = [*pipeline.document.empty_values, *request.POST.getlist("likely_empty")]
        _change(pipeline, empty_values=list(dict.fromkeys(words)))
    previews = [preview_run(pipeline, f, options) for f in form.files_to_run[:_PREVIEWED_FILES]]
    shown = next((each for each in previews if each.error), previews[0]) if previews else None
    problems = [e for name, errors in form.errors.items() if name != "pipeline" for e in errors]
    context = {
        "pipeline": pipeline,
        "problems": problems,
        "previews": previews,
        "unseen": len(form.files_to_run) - len(previews),
        "shown": shown,
        "table": shown and row_table(shown.rows, shown.fields.values()),
    }
    return render(request, "ingestion/_preview.html", context)


def _add_alias(pipeline: Pipeline, field: str, header: str) -> None:
    aliases = dict(pipeline.document.aliases)
    field = find_name(field, list(aliases)) or field
    aliases[field] = [*aliases.get(field, []), header]
    _change(pipeline, aliases=aliases)


def _change(pipeline: Pipeline, **settings: Any) -> None:
    save_pipeline(to_data(pipeline.document) | settings, pipeline, if_unchanged=True)


def _fresh_form(request: PageRequest) -> RunForm:
    """Empty, or set up as an earlier run was."""
    if not (earlier := request.GET.get("from")):
        only = list(Pipeline.objects.values_list("id", flat=True)[:2])
        chosen = request.GET.get("pipeline") or (only[0] if len(only) == 1 else None)
        return RunForm(None, {"pipeline": chosen})
    run = get_object_or_404(Run, id=earlier)
    options = option_entries(Choices.of(run).options)
    given = {"pipeline": run.pipeline_id, "format": run.format, "raw": run.raw, "previous": run.id}
    file = input_of(run)
    form = RunForm(None, options | given | {"object": file.address})
    form.uploads = [] if file.address else [file]
    return form


@transaction.atomic
def _start(form: RunForm) -> list[Run]:
    if not form.files_to_run:
        raise Refusal("Add a file to run.")
    pipeline, earlier = form.cleaned_data["pipeline"], form.cleaned_data["previous"]
    runs = []
    for file in form.files_to_run:
        again = earlier and earlier.pipeline_id == pipeline.id and _same(earlier.input, file)
        links = (earlier, earlier.arrival) if again else ()
        runs.append(start_run(pipeline, file, form.choices(), *links))
    return runs


def _same(one: StoredFile | None, other: StoredFile) -> bool:
    return one is not None and (one.address or one.id) == (other.address or other.id)


def _started(request: PageRequest, runs: list[Run]) -> HttpResponse:
    if len(runs) == 1:
        return redirect(page_url("ingestion:detail", runs[0].id))
    messages.success(request, f"{len(runs)} runs have started. You will get a mail for each.")
    return redirect(page_url("ingestion:list"))
