"""Choosing files, seeing how they will be read, and starting their runs."""

from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from ingestion.forms import RunForm
from ingestion.models import Run
from ingestion.services.previews import COMPARED_PARTS, add_alias, count_as_empty, preview_run
from ingestion.services.runs import Choices, input_of, start_run
from ingestion.views.runs import row_table
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.errors import Refusal
from lookupsite.files.forms import file_options, option_entries
from lookupsite.files.models import StoredFile
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.models import Role
from lookupsite.tenants.scope import page_url
from rules.models import Pipeline

_PREVIEWED_FILES = 12


@page(read=Role.EDITOR)
@require_http_methods(["GET", "POST"])
def create(request: PageRequest) -> HttpResponse:
    form = RunForm(request.POST) if request.method == "POST" else _fresh_form(request)
    with showing_refusals(form):
        if form.is_valid():
            form.download()
            return _started(request, _start(form))
    context: dict[str, Any] = {"form": form, "has_pipelines": Pipeline.objects.exists()}
    context["as_of"] = Run.objects.filter(id=form["as_of"].value() or "").first()
    return render_form(request, "ingestion/create.html", context)


@page()
@require_POST
def preview(request: PageRequest) -> HttpResponse:
    return render(request, "ingestion/_preview.html", _previews(request, RunForm(request.POST)))


@page()
@require_POST
def adapt(request: PageRequest) -> HttpResponse:
    """Saves the alias or the empty words that the preview offered, and draws it again."""
    form, given, status = RunForm(request.POST), request.POST, 400
    with showing_refusals(form):
        form.is_valid()
        if pipeline := form.cleaned_data.get("pipeline"):
            if "alias_of" in given:
                add_alias(pipeline, given["alias_of"], given.get("alias", ""))
            else:
                count_as_empty(pipeline, given.getlist("likely_empty"))
            status = 200
    return render(request, "ingestion/_preview.html", _previews(request, form), status=status)


def _previews(request: PageRequest, form: RunForm) -> dict[str, Any]:
    """The file that was asked for is shown, or else the first that would fail."""
    form.is_valid()
    pipeline, options = form.cleaned_data.get("pipeline"), file_options(form.cleaned_data)
    files = {file.address or file.id: file for file in form.files_to_run}
    chosen = request.GET.get("show") or request.POST.get("show") or request.POST.get("shown", "")
    # A part's number means nothing once the files have changed.
    number = request.POST.get("part", "")
    part = int(number) if number.isdecimal() and request.htmx.trigger_name == "part" else None
    as_of = form.cleaned_data.get("as_of")
    previews = {
        key: preview_run(
            pipeline, file, options, part if key == chosen or len(files) == 1 else None, as_of
        )
        for at, (key, file) in enumerate(files.items())
        if at < _PREVIEWED_FILES or key == chosen
    }
    likeliest = min(previews.values(), key=lambda each: not each.error, default=None)
    shown = previews.get(chosen, likeliest)
    return {
        "pipeline": pipeline,
        "problems": [e for name, each in form.errors.items() if name != "pipeline" for e in each],
        "files": [(key, file.name, previews.get(key)) for key, file in files.items()],
        "chosen": chosen,
        "compared": COMPARED_PARTS,
        "shown_key": next((key for key, each in previews.items() if each is shown), ""),
        "shown": shown,
        "table": shown and row_table(shown.rows, shown.fields.values()),
    }


def _fresh_form(request: PageRequest) -> RunForm:
    """Empty, or set up as an earlier run was."""
    if as_of := request.GET.get("as_of"):
        run = get_object_or_404(Run, id=as_of)
        return RunForm(None, {"pipeline": run.pipeline_id, "as_of": run.id})
    if not (earlier := request.GET.get("from")):
        only = list(Pipeline.objects.values_list("id", flat=True)[:2])
        chosen = request.GET.get("pipeline") or (only[0] if len(only) == 1 else None)
        return RunForm(None, {"pipeline": chosen})
    run = get_object_or_404(Run, id=earlier)
    options = option_entries(Choices.of(run).options)
    given = {"pipeline": run.pipeline_id, "format": run.format, "raw": run.raw, "previous": run.id}
    file = input_of(run)
    form = RunForm(None, options | given | {"object": file.address, "compression": run.compression})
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
        links = {"previous": earlier, "arrival": earlier.arrival} if again else {}
        runs.append(
            start_run(pipeline, file, form.choices(), as_of=form.cleaned_data["as_of"], **links)
        )
    return runs


def _same(one: StoredFile | None, other: StoredFile) -> bool:
    return one is not None and (one.address or one.id) == (other.address or other.id)


def _started(request: PageRequest, runs: list[Run]) -> HttpResponse:
    if len(runs) == 1:
        return redirect(runs[0].get_absolute_url())
    messages.success(request, f"{len(runs)} runs have started. You will get a mail for each.")
    return redirect(page_url("ingestion:list"))
