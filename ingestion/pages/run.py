"""A run's own page: its progress, its counts, its rows, and what can be done to it."""

from collections.abc import Iterator
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from ingestion.actions import ending, starting
from ingestion.finding import all_runs, note_progress
from ingestion.insight.findings import first_rejects, has_findings
from ingestion.insight.gaps import Gaps
from ingestion.insight.history import changes_since
from ingestion.insight.rows import browse, explain_row, missing
from ingestion.mail import rejects_in_words
from ingestion.models import Run
from ingestion.pages.tables import row_table
from ingestion.work.task import recipe_of
from lookupsite.common.conflicts import check_unchanged
from lookupsite.errors import Refusal
from lookupsite.files.downloads import stored_file_response
from lookupsite.tenants.pages import PageRequest, page
from lookupsite.tenants.scope import page_url
from rules.engine.document import DropRule, LookupRule

_PASSING_FAULTS = ("crashed", "disk_full", "unavailable")  # the file and the rules are not to blame


def find_run(id: str) -> Run:
    return get_object_or_404(all_runs().select_related("output", "rejects"), id=id)


def frame(run: Run, gaps: Gaps | None) -> dict[str, Any]:
    """What the head of each of a run's pages shows."""
    return {
        "run": run,
        "gaps": gaps,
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
    gaps = Gaps(run) if has_findings(run) else None
    context = frame(run, gaps) | {
        "mapped": gaps and _mapped(gaps),
        "rules": list(_rule_lines(run)),
        "layout": run.recipe and recipe_of(run).layout,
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
            only.append(missing(miss := Gaps(run).miss_at(number)))
            context |= {"miss": miss, "rule": run.rules[miss.rule]["name"]}
        found = browse(run, search, request.GET.get("cursor", ""), size=20, only=only)
        context |= {"found": found, "table": row_table(found, recipe_of(run).fields.values())}
    except Refusal as refusal:
        context["problem"] = refusal.message
    return render(request, "ingestion/_rows.html", context)


@page()
@require_safe
def explain(request: PageRequest, id: str, row: str) -> HttpResponse:
    context: dict[str, Any] = {"run": (run := find_run(id))}
    try:
        context["line"], context["explanation"] = explain_row(run, row)
    except Refusal as refusal:
        context["problem"] = refusal.message
    return render(request, "ingestion/_explain.html", context)


@page()
@require_safe
def rejects(request: PageRequest, id: str) -> HttpResponse:
    run = find_run(id)
    context = frame(run, Gaps(run)) | {"rejects": first_rejects(run)}
    return render(request, "ingestion/rejects.html", context)


@page()
@require_safe
def original(request: PageRequest, id: str) -> HttpResponseBase:
    return stored_file_response(starting.input_of(find_run(id)))


@page()
@require_POST
def rerun(request: PageRequest, id: str) -> HttpResponse:
    return redirect(page_url("ingestion:detail", starting.rerun(find_run(id)).id))


@page()
@require_POST
def cancel(request: PageRequest, id: str) -> HttpResponse:
    run = find_run(id)
    check_unchanged(request, run.unfinished, "The run had ended by then.")
    ending.cancel_run(run)
    return redirect(page_url("ingestion:detail", id))


@page()
@require_POST
def retry(request: PageRequest, id: str) -> HttpResponse:
    run = find_run(id)
    check_unchanged(request, run.status, "The run has been retried meanwhile.")
    ending.retry_run(run)
    return redirect(page_url("ingestion:detail", id))


@page()
@require_POST
def delete(request: PageRequest, id: str) -> HttpResponse:
    ending.delete_run(run := find_run(id))
    messages.success(request, f"The run of {run.file_name} is deleted.")
    return redirect(page_url("ingestion:list"))


def _mapped(gaps: Gaps) -> list[dict[str, Any]]:
    """Each field's share, beside its share in the run that this one repeats."""
    previous, before = gaps.run.previous, {}
    if previous and has_findings(previous) and (earlier := Gaps(previous)).weight == gaps.weight:
        before = {each.field: each.share for each in earlier.mapped()}
    return [{"now": each, "before": before.get(each.field)} for each in gaps.mapped()]


def _rule_lines(run: Run) -> Iterator[dict[str, Any]]:
    snapshot = run.snapshot
    for rule, counts in zip(snapshot.document.rules, run.rules, strict=False):
        looked_up = counts["matched"] + counts["unmatched"]
        yield counts | {
            "enabled": rule.enabled,
            "is_lookup": isinstance(rule, LookupRule),
            "drops": isinstance(rule, DropRule),
            "rate": counts["matched"] / looked_up if looked_up else None,
        }
