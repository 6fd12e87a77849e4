"""A run's unmatched and ambiguous values."""

from collections import Counter
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

from ingestion.forms import AnswerForm, WeightForm
from ingestion.models import Fix, FixReview
from ingestion.services.runs import change_and_rerun, pipeline_of
from ingestion.services.unmatched import RunAnalysis
from ingestion.services.worksheet_files import filled_rows, worksheet_csv
from ingestion.services.worksheets import Worksheet, fix_and_rerun
from ingestion.views.runs import find_run, frame
from lookupsite.common.conflicts import merge
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.common.pages import page_of, text_download
from lookupsite.engine.documents.document import is_split
from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.runner.summary import Miss
from lookupsite.errors import Refusal
from lookupsite.files.uploads import finished_upload
from lookupsite.jobs.models import JobStatus
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.models import Role
from lookupsite.tenants.scope import page_url
from rules.services.samples import known_fields


@page()
@require_http_methods(["GET", "POST"])
def unmatched(request: PageRequest, id: str) -> HttpResponse:
    analysis = RunAnalysis(run := find_run(id))
    context = frame(run, analysis) | _one_rule(request, analysis, analysis.unmatched(), size=100)
    if "page" not in context:
        return render(request, "ingestion/unmatched.html", context)
    sent, error, shown = request.POST.get("answers", ""), "", context["page"]
    failed = run.fixes.filter(id=request.GET.get("fix", ""), status=JobStatus.FAILED).first()
    last = run.fixes.filter(position=context["position"]).order_by("created_at").last()
    if last and last.review == FixReview.WAITING:
        context["waiting"] = last.version
    elif last and last.review == FixReview.TURNED_DOWN and not context["newer"]:
        failed = failed or last
    if failed and failed.position == context["position"] and request.method == "GET":
        sent, error = failed.typed.get("answers", ""), failed.error
    form = AnswerForm(analysis, context["position"], sent)
    if request.method == "POST":
        try:
            sheet = form.sheet or Worksheet(analysis, context["position"])  # which then refuses
            typed = {"answers": form.kept, "page": shown.number}
            return _follow(fix_and_rerun(sheet, form.rows(), typed))
        except Refusal as refusal:
            error = refusal.message
    lines = form.lines(range(shown.start_index(), shown.end_index() + 1) if shown else ())
    has_drafts = form.takes_rows and (shown.has_other_pages() or any(n.draft.cells for n in lines))
    context |= {
        "sheet": form.sheet,
        "form": form,
        "error": error,
        "lines": lines,
        "suggestions": sum(1 for line in lines if line.entry.suggestion and line.draft.cells),
        "has_drafts": has_drafts,
        "editable": has_drafts and context["can_rerun"] and request.member.role >= Role.EDITOR,
    }
    return render_form(request, "ingestion/unmatched.html", context)


@page()
@require_safe
def ambiguous(request: PageRequest, id: str) -> HttpResponse:
    analysis = RunAnalysis(run := find_run(id))
    context = frame(run, analysis) | _one_rule(request, analysis, analysis.ambiguous(), size=20)
    context["ties"] = analysis.ties(list(context.get("page", ())))
    return render(request, "ingestion/ambiguous.html", context)


@page()
@require_safe
def worksheet(request: PageRequest, id: str) -> HttpResponse:
    sheet = _sheet(request, id)
    return text_download(worksheet_csv(sheet), sheet.file_name)


@page()
@require_POST
def merge_worksheet(request: PageRequest, id: str) -> HttpResponse:
    sheet = _sheet(request, id)
    if not (upload := request.POST.get("upload")):
        raise Refusal("Add the filled-in CSV first.")
    rows = filled_rows(sheet, finished_upload(upload).source(), FileOptions())
    return _follow(fix_and_rerun(sheet, rows))


@page()
@require_safe
def fix(request: PageRequest, id: str) -> HttpResponse:
    """Waits for the version, and then leads on to the new run, or back to the form."""
    found = get_object_or_404(Fix, id=id)
    if request.htmx:
        # A reload that is redirected takes this page's place in the history, so Back skips it.
        return HttpResponse(status=204) if found.unfinished else HttpResponseClientRefresh()
    if found.unfinished:
        return render(request, "ingestion/fix.html", {"fix": found, "run": found.run})
    if found.status == JobStatus.FAILED:
        place = f"?rule={found.position}&page={found.typed.get('page', 1)}&fix={found.id}"
        address = page_url("ingestion:unmatched", found.run_id) + place
    elif found.review == FixReview.WAITING and found.version:
        messages.info(request, found.error)
        address = found.version.get_absolute_url()
    else:
        address = page_url("ingestion:detail", found.rerun_id or found.run_id)
    return redirect(address)


def _follow(started: Fix) -> HttpResponse:
    return redirect(page_url("ingestion:fix", started.id))


def _sheet(request: PageRequest, id: str) -> Worksheet:
    analysis = RunAnalysis(find_run(id))
    return Worksheet(analysis, analysis.position_of(request.GET.get("rule", "")))


def _one_rule(
    request: PageRequest, analysis: RunAnalysis, misses: list[Miss], size: int
) -> dict[str, Any]:
    """The rule that was asked for, else the one with the largest miss, and a page of its values."""
    if (default := analysis.default_position(misses)) is None:
        return {}
    asked = analysis.position_of(request.GET.get("rule", ""))
    position = default if asked is None else asked
    rule, counts = analysis.rule_at(position), Counter(miss.rule for miss in misses)
    return {
        "position": position,
        "splits": is_split(rule),
        "fields": [match.field for match in rule.match if match.field],
        "used": analysis.run.snapshot.version_of(rule),
        "choices": [(n, analysis.document.rules[n].name, counts[n]) for n in sorted(counts)],
        "page": page_of(request, [miss for miss in misses if miss.rule == position], size),
    }


@page(read=Role.EDITOR)
@require_http_methods(["GET", "POST"])
def weigh(request: PageRequest, id: str) -> HttpResponse:
    run = find_run(id)
    pipeline = pipeline_of(run)
    examples, now = known_fields(pipeline), {"weight": pipeline.document.weight}
    form = WeightForm(request.POST or None, examples)
    form.drawn_from(request, now)
    with showing_refusals(form):
        if form.is_valid():
            merge(form.seen, form.cleaned_data, now, labels={"weight": "The pipeline's weight"})
            again = change_and_rerun(run, weight=form.cleaned_data["weight"])
            return HttpResponseClientRedirect(again.get_absolute_url())
    context = {"run": run, "form": form, "has_fields": bool(examples)}
    return render_form(request, "ingestion/_weigh.html", context)
