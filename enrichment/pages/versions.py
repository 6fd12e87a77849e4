"""A lookup's page. It shows one version: its rows, its changes or its health."""

from typing import Any

import msgspec
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRefresh

from enrichment import hooks
from enrichment.actions.editing import summary_of
from enrichment.actions.removing import uses_of
from enrichment.browsing import RowList, rows_of
from enrichment.finding import find_version
from enrichment.models import BUILT, LookupVersion, Refresh, Status
from enrichment.pages.finding import lookup_or_404, version_or_404
from enrichment.pages.history import history_of
from enrichment.studies import Difference, diff_of, health_of, is_quick
from lookupsite.files.models import BucketGrant
from lookupsite.jobs.queue import progress_of
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page
from lookupsite.tenants.scope import page_url
from lookupsite.ui.paging import page_of

Context = dict[str, Any]
_CELLS_A_PAGE, _BYTES_A_PAGE = 3000, 1 << 20


@page()
def detail(request: PageRequest, id: str) -> HttpResponse:
    return _rows(request, lookup_or_404(id).current)


@page()
def version(request: PageRequest, id: str, number: int) -> HttpResponse:
    """A held version opens on its changes, which are what there is to decide about."""
    shown = version_or_404(id, number)
    is_under_review = shown.status == Status.HELD and not request.GET
    return _changes(request, shown) if is_under_review else _rows(request, shown)


@page()
def changes(request: PageRequest, id: str, number: int) -> HttpResponse:
    return _changes(request, version_or_404(id, number))


@page()
def health(request: PageRequest, id: str, number: int) -> HttpResponse:
    shown = version_or_404(id, number)
    findings = health_of(shown) if shown.is_built else None
    context: Context = {"findings": findings}
    if request.htmx.target == "findings":
        return render(request, "enrichment/_findings_count.html", context)
    if findings:
        found = next((f for f in findings if f.id == request.GET.get("finding")), findings[0])
        context |= {"finding": found, **_page_of_rows(request, shown, found.rows)}
    return _show(request, shown, "health", context)


@page()
def progress(request: PageRequest, id: str, number: int) -> HttpResponseBase:
    """Asked for every second while a worker has the version. Then the page loads again."""
    shown = version_or_404(id, number)
    if shown.status != Status.PROCESSING and not shown.activating:
        return HttpResponseClientRefresh()
    context = {"watched": shown, "progress": progress_of([shown.id]).get(shown.id)}
    return render(request, "enrichment/_progress.html", context)


def _rows(request: PageRequest, shown: LookupVersion) -> HttpResponse:
    if not shown.is_built:
        return _show(request, shown, "rows", {})
    search = request.GET.get("search", "")
    editing = "edit" in request.GET and request.member.role >= Role.EDITOR
    context = {"search": search, "editing": editing and shown.status != Status.HELD}
    context |= _refused_edits(request, shown) if editing else {}
    context |= _page_of_rows(request, shown, rows_of(shown, search))
    return _show(request, shown, "rows", context)


def _refused_edits(request: PageRequest, shown: LookupVersion) -> Context:
    """`?mend=N` brings back the changes of a version that a worker has refused."""
    number = request.GET.get("mend", "")[:9]
    failed = shown.lookup.versions.exclude(error="")
    refused = failed.filter(number=number).first() if number.isdecimal() else None
    if refused is None or (changes := refused.recipe.changes) is None:
        return {}
    why = "" if refused.description == summary_of(changes) else refused.description
    return {"refused": refused, "typed": msgspec.json.encode(changes).decode(), "why": why}


def _changes(request: PageRequest, shown: LookupVersion) -> HttpResponse:
    lookup, number = shown.lookup, request.GET.get("against", "")
    against = lookup.active if shown.status == Status.HELD and not shown.is_behind else shown.parent
    if number.isdecimal():
        against = find_version(lookup, int(number[:10]), held=True)
    others = lookup.versions.filter(status__in=BUILT).exclude(id=shown.id)
    change = request.GET.get("change", "")
    diff = diff_of(shown, against, change) if shown.is_built else None
    context: Context = {"against": against, "diff": diff, "change": change, "waiting": diff is None}
    context["others"] = others.values_list("number", "status")
    if diff is not None:
        before = against.names if against else shown.names
        names = list(dict.fromkeys([*shown.names, *before]))
        context["page"] = differences = page_of(request, diff, _page_size(shown, names))
        context |= {
            "names": names,
            "new_columns": [name for name in names if name not in before],
            "lost_columns": names[len(shown.names) :],
            "rows": [(row.change, _marked_cells(row, names)) for row in differences],
        }
    return _show(request, shown, "changes", context)


def _marked_cells(row: Difference, names: list[str]) -> list[tuple[str, str | None]]:
    """Each cell, and what it was if it changed."""
    cells, before, changed = row.after or row.before or {}, row.before or {}, set(row.columns)
    return [(cells.get(n, ""), before.get(n, "") if n in changed else None) for n in names]


def _page_size(shown: LookupVersion, names: list[str]) -> int:
    fitting = _BYTES_A_PAGE * (shown.rows or 1) // (shown.size or 1)
    return max(5, min(50, _CELLS_A_PAGE // len(names), fitting))


def _page_of_rows(request: PageRequest, shown: LookupVersion, rows: RowList) -> Context:
    shown_page = page_of(request, rows, _page_size(shown, shown.names))
    numeric = [column["type"] == "number" for column in shown.columns]
    return {
        "page": shown_page,
        "rows": [
            (row.id, zip(shown.names, row.cells.values(), numeric, strict=True))
            for row in shown_page
        ],
    }


def _show(request: PageRequest, shown: LookupVersion, tab: str, context: Context) -> HttpResponse:
    lookup = shown.lookup
    context |= {"lookup": lookup, "version": shown, "tab": tab}
    if request.htmx.target == "tab":
        return render(request, f"enrichment/_{tab}.html", context)
    context |= {
        "tab_template": f"enrichment/_{tab}.html",
        "history": history_of(lookup, shown, request.GET.get("before", "")),
        "other_held": lookup.versions.filter(status=Status.HELD)
        .exclude(id=shown.id)
        .only("number", "lookup"),
        "is_quick": is_quick(shown),
        "uses": uses_of(lookup),
        "refresh": Refresh.objects.filter(lookup=lookup).first(),
        "has_buckets": BucketGrant.objects.exists(),
        "panels": [page_url(name, shown.id) for name in hooks.held_panels],
    }
    return render(request, "enrichment/lookup.html", context)
