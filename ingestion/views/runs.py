"""The list of runs, and a run's page."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from ingestion.forms import FilterForm
from ingestion.models import Run
from ingestion.services import runs
from ingestion.services.mail import rejects_in_words
from ingestion.services.results import changes_since, first_rejects, match_rates, spec_of
from ingestion.services.rows import (
    EnrichedRows,
    browse,
    explain_row,
    group_values,
    in_group,
    missing,
)
from ingestion.services.runs import note_progress
from ingestion.services.unmatched import RunAnalysis
from lookupsite.common.conflicts import check_unchanged
from lookupsite.common.pages import page_of
from lookupsite.common.percentages import match_rate
from lookupsite.engine.documents.document import DropRule, LookupRule, is_split
from lookupsite.errors import Refusal
from lookupsite.files.downloads import stored_file_response
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.scope import page_url
from rules.models import Pipeline

_MOST_COLUMNS = 200


def row_table(found: EnrichedRows, read: Iterable[str]) -> dict[str, Any]:
    """What rules read and wrote comes first, or in a wide file it would be out of sight."""
    used = [name for name in read if found.names.get(name) is False]
    written = [name for name, is_written in found.names.items() if is_written]
    names = list(dict.fromkeys([*used, *written, *found.names]))[:_MOST_COLUMNS]
    return {
        "head": [(name, found.names[name], name in used) for name in names],
        "rows": [
            (row, [(row.cells.get(n, ""), n in row.written) for n in names]) for row in found.rows
        ],
        "hidden": len(found.names) - len(names),
    }


_RECENT = 5


@page()
@require_safe
def run_list(request: PageRequest) -> HttpResponse:
    form = FilterForm(request.GET)
    wanted = form.wanted()
    shown = page_of(request, Run.objects.search(**wanted).defer("part_rows"))
    context = {"form": form, "filtered": bool(wanted), "page": shown, **_table(list(shown))}
    part = request.htmx.target in ("runs", "found")
    return render(request, f"ingestion/{'_runs' if part else 'list'}.html", context)


@page()
@require_safe
def pipeline_runs(request: PageRequest, id: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline.objects.defer("saved", "served"), id=id)
    recent = list(Run.objects.search(pipeline=id)[:_RECENT])
    context = {"pipeline": pipeline, "rates": match_rates(pipeline), **_table(recent)}
    return render(request, "ingestion/_pipeline_runs.html", context)


def _table(runs: list[Run]) -> dict[str, Any]:
    note_progress(runs)
    return {"runs": runs, "busy": any(run.unfinished for run in runs)}


_PASSING_FAULTS = ("crashed", "disk_full", "unavailable")  # the file and the rules are not to blame


def find_run(id: str) -> Run:
    return get_object_or_404(Run.objects.with_pipeline().select_related("output", "rejects"), id=id)


def frame(run: Run, analysis: RunAnalysis | None) -> dict[str, Any]:
    """What the head of each of a run's pages shows."""
    return {
        "run": run,
        "analysis": analysis,
        "changes": [] if run.unfinished else changes_since(run),
        "newer": run.reruns.only("id", "previous").first(),
        "rejects_in_words": rejects_in_words(run),
        "can_rerun": bool(run.pipeline and run.input_id),
    }


@page()
@require_safe
def detail(request: PageRequest, id: str) -> HttpResponse:
    note_progress([run := find_run(id)])
    if request.htmx.target == "progress":
        if not run.unfinished:
            return HttpResponseClientRefresh()
        return render(request, "ingestion/_progress.html", {"run": run})
    analysis = RunAnalysis(run) if run.has_summary else None
    context = frame(run, analysis) | {
        "mapped": analysis and _mapped(analysis),
        "rules": list(_rule_lines(run)),
        "layout": run.spec_data and spec_of(run).layout,
        "seconds": run.finished_at and (run.finished_at - run.created_at).total_seconds(),
        "can_retry": run.error_code in _PASSING_FAULTS and run.input_id,
    }
    return render(request, "ingestion/detail.html", context)


@page()
@require_safe
def rows(request: PageRequest, id: str) -> HttpResponse:
    run, search = find_run(id), request.GET.get("search", "").strip()[:1000]
    context: dict[str, Any] = {"run": run, "search": search}
    try:
        only = []
        if number := request.GET.get("unmatched"):
            only.append(missing(miss := RunAnalysis(run).miss_at(number)))
            context |= {"miss": miss, "rule": run.rules[miss.rule]["name"]}
        if group := request.GET.get("group"):
            only.append(in_group(group))
            context["group"] = list(group_values(group).items())
        found = browse(run, search, request.GET.get("cursor", ""), size=20, only=only)
        context |= {"found": found, "table": row_table(found, spec_of(run).fields.values())}
    except Refusal as refusal:
        context["problem"] = refusal.message
    return render(request, "ingestion/_rows.html", context)


@page()
@require_safe
def explain(request: PageRequest, id: str, row: str) -> HttpResponse:
    context: dict[str, Any] = {"run": (run := find_run(id))}
    try:
        context["part"], context["line"], context["explanation"] = explain_row(run, row)
    except Refusal as refusal:
        context["problem"] = refusal.message
    return render(request, "ingestion/_explain.html", context)


@page()
@require_safe
def rejects(request: PageRequest, id: str) -> HttpResponse:
    run = find_run(id)
    context = frame(run, RunAnalysis(run)) | {"rejects": first_rejects(run)}
    return render(request, "ingestion/rejects.html", context)


@page()
@require_safe
def parts(request: PageRequest, id: str) -> HttpResponse:
    run = find_run(id)
    context = frame(run, RunAnalysis(run)) | {"page": page_of(request, run.parts)}
    return render(request, "ingestion/parts.html", context)


@page()
@require_POST
def keep(request: PageRequest, id: str) -> HttpResponse:
    run = find_run(id)
    check_unchanged(request, run.keep, "Somebody has just changed whether this run is kept.")
    runs.keep_run(run, request.POST.get("keep") == "true")
    return redirect(page_url("ingestion:detail", id))


@page()
@require_safe
def original(request: PageRequest, id: str) -> HttpResponseBase:
    return stored_file_response(runs.input_of(find_run(id)))


@page()
@require_POST
def rerun(request: PageRequest, id: str) -> HttpResponse:
    return redirect(page_url("ingestion:detail", runs.rerun(find_run(id)).id))


@page()
@require_POST
def cancel(request: PageRequest, id: str) -> HttpResponse:
    run = find_run(id)
    check_unchanged(request, run.unfinished, "The run had ended by then.")
    runs.cancel_run(run)
    return redirect(page_url("ingestion:detail", id))


@page()
@require_POST
def retry(request: PageRequest, id: str) -> HttpResponse:
    run = find_run(id)
    check_unchanged(request, run.status, "The run has been retried meanwhile.")
    runs.retry_run(run)
    return redirect(page_url("ingestion:detail", id))


@page()
@require_POST
def delete(request: PageRequest, id: str) -> HttpResponse:
    runs.delete_run(run := find_run(id))
    messages.success(request, f"The run of {run.file_name} is deleted.")
    return redirect(page_url("ingestion:list"))


def _mapped(analysis: RunAnalysis) -> list[dict[str, Any]]:
    """Each field's share, beside its share in the run that this one repeats."""
    earlier, before = analysis.run.previous, {}
    if earlier and earlier.has_summary and (then := RunAnalysis(earlier)).weight == analysis.weight:
        before = {each.field: each.share for each in then.mapped()}
    return [{"now": each, "before": before.get(each.field)} for each in analysis.mapped()]


def _rule_lines(run: Run) -> Iterator[dict[str, Any]]:
    snapshot = run.snapshot
    for rule, counts in zip(snapshot.document.rules, run.rules, strict=False):
        yield counts | {
            "enabled": rule.enabled,
            "is_lookup": isinstance(rule, LookupRule),
            "drops": isinstance(rule, DropRule),
            "splits": is_split(rule),
            "rate": match_rate(counts["matched"], counts["unmatched"]),
        }
