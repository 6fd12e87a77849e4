"""The lists of unmatched and ambiguous values, and the form that mends the first."""

from collections import Counter
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from ingestion.actions.fixing import fix_and_rerun
from ingestion.enriching.review import Miss
from ingestion.insight.gaps import Gaps
from ingestion.insight.worksheet import Worksheet
from ingestion.insight.worksheet_file import filled_rows, worksheet_response
from ingestion.models import Fix
from ingestion.pages.answers import AnswerForm
from ingestion.pages.run import find_run, frame
from lookupsite.common.forms import render_form
from lookupsite.errors import Refusal
from lookupsite.files.incoming import finished_upload
from lookupsite.jobs.models import Status
from lookupsite.tabular.options import FileOptions
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page
from lookupsite.tenants.scope import page_url
from lookupsite.ui.paging import page_of


@page()
@require_http_methods(["GET", "POST"])
def unmatched(request: PageRequest, id: str) -> HttpResponse:
    gaps = Gaps(run := find_run(id))
    context = frame(run, gaps) | _one_rule(request, gaps, gaps.unmatched(), size=100)
    if "page" not in context:
        return render(request, "ingestion/unmatched.html", context)
    sent, error, shown = request.POST.get("answers", ""), "", context["page"]
    failed = run.fixes.filter(id=request.GET.get("fix", ""), status=Status.FAILED).first()
    if failed and failed.position == context["position"] and request.method == "GET":
        sent, error = failed.typed.get("answers", ""), failed.error
    form = AnswerForm(gaps, context["position"], sent)
    if request.method == "POST":
        try:
            sheet = form.sheet or Worksheet(gaps, context["position"])  # which then refuses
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
        "suggestions": sum(1 for line in lines if line.gap.suggestion and line.draft.cells),
        "has_drafts": has_drafts,
        "editable": has_drafts and context["can_rerun"] and request.member.role >= Role.EDITOR,
    }
    return render_form(request, "ingestion/unmatched.html", context)


@page()
@require_safe
def ambiguous(request: PageRequest, id: str) -> HttpResponse:
    gaps = Gaps(run := find_run(id))
    context = frame(run, gaps) | _one_rule(request, gaps, gaps.ambiguous(), size=20)
    context["ties"] = gaps.ties(list(context.get("page", ())))
    return render(request, "ingestion/ambiguous.html", context)


@page()
@require_safe
def worksheet(request: PageRequest, id: str) -> HttpResponse:
    return worksheet_response(_sheet(request, id))


@page()
@require_POST
def merge(request: PageRequest, id: str) -> HttpResponse:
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
    if found.status == Status.FAILED:
        place = f"?rule={found.position}&page={found.typed.get('page', 1)}&fix={found.id}"
        address = page_url("ingestion:unmatched", found.run_id) + place
    else:
        address = page_url("ingestion:detail", found.rerun_id or found.run_id)
    return redirect(address)


def _follow(started: Fix) -> HttpResponse:
    return redirect(page_url("ingestion:fix", started.id))


def _sheet(request: PageRequest, id: str) -> Worksheet:
    gaps = Gaps(find_run(id))
    return Worksheet(gaps, gaps.position_of(request.GET.get("rule", "")))


def _one_rule(request: PageRequest, gaps: Gaps, misses: list[Miss], size: int) -> dict[str, Any]:
    """The rule that was asked for, else the one with the largest miss, and a page of its values."""
    if not misses:
        return {}
    position = gaps.position_of(request.GET.get("rule", ""))
    position = misses[0].rule if position is None else position
    rule, counts = gaps.rule_at(position), Counter(miss.rule for miss in misses)
    return {
        "position": position,
        "fields": [match.field for match in rule.match if match.field],
        "used": gaps.run.snapshot.version_of(rule),
        "choices": [(n, gaps.document.rules[n].name, counts[n]) for n in sorted(counts)],
        "page": page_of(request, [miss for miss in misses if miss.rule == position], size),
    }
