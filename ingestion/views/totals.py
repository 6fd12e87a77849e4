"""A run's Totals tab."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import msgspec
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.http import urlencode
from django.views.decorators.http import require_http_methods, require_safe

from ingestion.forms import TotalsForm
from ingestion.models import Run
from ingestion.services.runs import note_progress, pipeline_of
from ingestion.services.totals import (
    TotalsReport,
    earlier_run,
    earlier_runs,
    has_totals,
    total_and_rerun,
    totals_of,
)
from ingestion.services.unmatched import RunAnalysis
from ingestion.views.runs import find_run, frame
from lookupsite.common.conflicts import merge
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.common.pages import page_of, text_download
from lookupsite.engine.documents.document import TotalsSpec
from lookupsite.engine.documents.field_names import fields_written
from lookupsite.engine.runner.totals import Group
from lookupsite.engine.runner.totals_files import EMPTY, reconciliation
from lookupsite.errors import Refusal
from lookupsite.jobs.models import JobStatus
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.scope import page_url
from rules.services.samples import known_fields

_BARS = 12
_LONGEST_QUERY = 2000


@dataclass(frozen=True)
class GroupLine:
    label: str
    values: list[tuple[str, bool]]  # and whether each is what a lookup left unmapped
    rows: int
    sums: list[str]
    changes: list[str]
    rows_url: str

    @property
    def is_unmapped(self) -> bool:
        return any(unmapped for _, unmapped in self.values)


@page()
@require_http_methods(["GET", "POST"])
def totals(request: PageRequest, id: str) -> HttpResponse:
    note_progress([run := find_run(id)])
    if not (run.unfinished or run.status == JobStatus.DONE):
        return redirect(run)
    context = frame(run, RunAnalysis(run) if run.has_summary else None)
    if request.method == "POST" or (context["can_rerun"] and not run.unfinished):
        document = (pipeline := pipeline_of(run)).document
        now = {"totals": msgspec.to_builtins(document.totals)}
        usual = TotalsSpec(sum=[document.weight] if document.weight else [])
        written = [*(name for name, _ in run.mapped), *fields_written(document.rules)]
        names = list(dict.fromkeys([*written, *known_fields(pipeline)]))
        context["form"] = form = TotalsForm(request.POST or None, document.totals or usual, names)
        form.drawn_from(request, now)
        with showing_refusals(form):
            if form.is_valid():
                wanted = form.cleaned_data
                merge(form.seen, {"totals": wanted}, now, labels={"totals": "What is totalled"})
                again = total_and_rerun(run, wanted["by"], wanted["sum"])
                return redirect(page_url("ingestion:totals", again.id))
    if has_totals(run):
        context |= _shown(request, totals_of(run, request.GET.getlist("by")))
    return render_form(request, "ingestion/totals.html", context)


@page()
@require_safe
def download(request: PageRequest, id: str, extension: str) -> HttpResponse:
    return text_download(*totals_of(find_run(id), request.GET.getlist("by")).file(extension))


def _shown(request: PageRequest, report: TotalsReport) -> dict[str, Any]:
    groups, since, problem = report.groups, None, ""
    if wanted := request.GET.get("since"):
        try:
            groups = report.since(compared := earlier_run(wanted))
            since = compared
        except Refusal as refusal:
            problem = f"The runs cannot be compared. {refusal.message}"
    shown, total, width = page_of(request, groups, 100), groups.total, len(report.stored.sum)
    return {
        "report": report,
        "page": shown,
        "lines": _lines(report, list(shown)),
        "bars": _bars(_lines(report, report.groups[:_BARS])) if report.by else [],
        "total": {"rows": total.rows, "sums": total.sums[:width], "changes": total.sums[width:]},
        "reconciliation": reconciliation(report.stored, report.groups),
        "earlier": earlier_runs(report.run),
        "since": since,
        "problem": problem,
        "grouping": urlencode({"by": report.by}, doseq=True),
    }


def _lines(report: TotalsReport, groups: list[Group]) -> list[GroupLine]:
    width, unmapped = len(report.stored.sum), list(map(report.unmapped_values, report.by))
    return [
        GroupLine(
            " · ".join(value or EMPTY for value in group.values),
            [(v or EMPTY, v in misses) for v, misses in zip(group.values, unmapped, strict=True)]
            or [("All rows", False)],
            group.rows,
            group.sums[:width],
            group.sums[width:],
            _rows_url(report.run, dict(zip(report.by, group.values, strict=True)))
            * bool(group.rows),
        )
        for group in groups
    ]


def _rows_url(run: Run, values: dict[str, str]) -> str:
    query = urlencode({"group": msgspec.json.encode(values).decode()})
    is_reachable = run.has_summary and len(query) <= _LONGEST_QUERY
    return f"{run.get_absolute_url()}?{query}#rows-title" if is_reachable else ""


def _bars(lines: list[GroupLine]) -> list[dict[str, Any]]:
    """In percent of the chart's width. A credit reaches left from zero."""
    sizes = [Decimal(line.sums[0] if line.sums else line.rows) for line in lines]
    low, high = min([*sizes, Decimal()]), max([*sizes, Decimal()])
    scale = Decimal(100) / (high - low or 1)
    return [
        {
            "line": line,
            "x": f"{(min(size, Decimal()) - low) * scale:.2f}",
            "width": f"{abs(size) * scale:.2f}",
        }
        for line, size in zip(lines, sizes, strict=True)
    ]
