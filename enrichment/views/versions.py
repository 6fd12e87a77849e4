"""A version's page, and its buttons."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec
from django.contrib import messages
from django.http import Http404, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh
from msgspec.structs import replace

from enrichment import signals
from enrichment.forms import VersionForm
from enrichment.models import BUILT, Export, Lookup, LookupVersion, Refresh, VersionStatus
from enrichment.services.diffs import RowDifference, diff_of, health_of, is_quick
from enrichment.services.edits import save_edits, summary_of
from enrichment.services.exports import start_export
from enrichment.services.lookups import find_version, uses_of
from enrichment.services.reviews import why_not_mine
from enrichment.services.rows import RowList, rows_of
from enrichment.services.versions import activate_version, discard_version, retry_version
from enrichment.views.shortcuts import go_to, lookup_or_404, version_or_404
from lookupsite.common.conflicts import check_unchanged
from lookupsite.common.forms import render_form
from lookupsite.common.pages import page_of
from lookupsite.engine.tables.files import DamagedFile
from lookupsite.engine.tables.specs import Changeset
from lookupsite.errors import Refusal
from lookupsite.files.downloads import stored_file_response
from lookupsite.files.grants import all_grants
from lookupsite.jobs.queue import progress_of
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.models import Role
from lookupsite.tenants.scope import page_url

# The version tree beside a lookup's rows.


_SHOWN = 10


@dataclass(frozen=True)
class Node:
    version: LookupVersion
    on_trunk: bool  # the active version is it, or comes from it
    branched_from: int | None  # where that is not simply the number before


@dataclass(frozen=True)
class History:
    nodes: list[Node]
    newer: int | None  # values of `before` that lead to the other parts of a long history
    older: int | None


def history_of(lookup: Lookup, shown: LookupVersion, before: str) -> History:
    """The newest versions below the number `before`, or else those around the one shown."""
    tree = list(lookup.versions.values_list("id", "parent", "number"))
    numbers = {id: number for id, _, number in tree}
    trunk = set(lookup.line_to(lookup.active_id))
    start = list(numbers).index(shown.id) // _SHOWN * _SHOWN
    if before.isdecimal():
        start = min(sum(number >= int(before[:10]) for number in numbers.values()), len(tree) - 1)
    versions = lookup.versions.defer("spec_data", "columns")[start : start + _SHOWN]
    nodes = []
    for version in versions:
        parent = numbers.get(version.parent_id or "")
        branched_from = None if parent == version.number - 1 else parent
        nodes.append(Node(version, version.id in trunk or not parent, branched_from))
    newer = tree[max(start - _SHOWN, 0)][2] + 1 if start else None
    return History(nodes, newer, nodes[-1].version.number if start + _SHOWN < len(tree) else None)


# A lookup's page. It shows one version: its rows, its changes or its health.


Context = dict[str, Any]
_CELLS_A_PAGE, _BYTES_A_PAGE = 3000, 1 << 20


@page()
def detail(request: PageRequest, id: str) -> HttpResponseBase:
    current = lookup_or_404(id).current
    if "edit" in request.GET:  # edits name rows by their place, which holds only in one version
        return go_to(request, "version", id, current.number, query=f"?{request.GET.urlencode()}")
    return _rows(request, current)


@page()
def version(request: PageRequest, id: str, number: int) -> HttpResponse:
    """A held version opens on its changes, which are what there is to decide about."""
    shown = version_or_404(id, number)
    if shown.status == VersionStatus.HELD and not request.GET:
        with suppress(DamagedFile):  # it may be there to replace a damaged one
            return _changes(request, shown)
    return _rows(request, shown)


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
    if shown.status != VersionStatus.PROCESSING and not shown.activating:
        return HttpResponseClientRefresh()
    context = {"watched": shown, "progress": progress_of([shown.id]).get(shown.id)}
    return render(request, "enrichment/_progress.html", context)


def _rows(request: PageRequest, shown: LookupVersion) -> HttpResponse:
    if not shown.is_built:
        return _show(request, shown, "rows", {})
    search, column = request.GET.get("search", ""), request.GET.get("column", "")
    column = column if any(each["name"] == column for each in shown.columns) else ""
    try:
        is_exact = search and column
        rows = rows_of(shown, column=column, value=search) if is_exact else rows_of(shown, search)
    except DamagedFile as damage:  # the rest of the page has the ways out
        return _show(request, shown, "rows", {"damage": damage.message})
    editing = "edit" in request.GET and request.member.role >= Role.EDITOR
    context: Context = {"search": search, "searched_column": column}
    context["editing"] = editing and shown.status != VersionStatus.HELD
    context |= _refused_edits(request, shown) if editing else {}
    context |= _page_of_rows(request, shown, rows)
    return _show(request, shown, "rows", context)


def _refused_edits(request: PageRequest, shown: LookupVersion) -> Context:
    """`?fix=N` brings back the changes of a version that a worker has refused."""
    number = request.GET.get("fix", "")[:9]
    failed = shown.lookup.versions.exclude(error="")
    refused = failed.filter(number=number).first() if number.isdecimal() else None
    if refused is None or (changes := refused.spec.changes) is None:
        return {}
    why = "" if refused.description == summary_of(changes) else refused.description
    return {"refused": refused, "typed": msgspec.json.encode(changes).decode(), "why": why}


def _changes(request: PageRequest, shown: LookupVersion) -> HttpResponse:
    lookup, number = shown.lookup, request.GET.get("against", "")
    against = (
        lookup.active
        if shown.status == VersionStatus.HELD and not shown.is_behind
        else shown.parent
    )
    if number.isdecimal():
        against = find_version(lookup, int(number[:10]), held=True)
    others = lookup.versions.filter(status__in=BUILT).exclude(id=shown.id)
    change = request.GET.get("change", "")
    diff = diff_of(shown, against, change) if shown.is_built else None
    context: Context = {"against": against, "diff": diff, "change": change, "waiting": diff is None}
    context["others"] = others.values_list("number", "status")
    if diff is not None:
        context["renamed"] = renamed = against.renames_to(shown) if against else {}
        if against and {renamed.get(name, name) for name in against.key} != set(shown.key):
            context["old_key"] = against.key
        before = diff.old.names
        names = list(dict.fromkeys([*shown.names, *before]))
        context["page"] = differences = page_of(request, diff, _page_size(shown, names))
        context |= {
            "names": names,
            "new_columns": [name for name in names if name not in before],
            "lost_columns": names[len(shown.names) :],
            "rows": [(row.change, _marked_cells(row, names)) for row in differences],
        }
    return _show(request, shown, "changes", context)


def _marked_cells(row: RowDifference, names: list[str]) -> list[tuple[str, str | None]]:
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
        "other_held": lookup.versions.filter(status=VersionStatus.HELD)
        .exclude(id=shown.id)
        .only("number", "lookup"),
        "is_quick": is_quick(shown),
        "not_mine": shown.status == VersionStatus.HELD and why_not_mine(shown),
        "uses": uses_of(lookup),
        "refresh": Refresh.objects.filter(lookup=lookup).first(),
        "has_grants": bool(all_grants()),
        "panels": [page_url(name, shown.id) for name in signals.held_panels],
    }
    return render(request, "enrichment/lookup.html", context)


# What the buttons on a version do.


@page(read=Role.EDITOR)
@require_POST
def activate(request: PageRequest, id: str, number: int) -> HttpResponseBase:
    version = version_or_404(id, number)
    active = version.lookup.active
    if active and active != version and not (version.status == "held" and version.spec.is_partial):
        change = f"Version {active.number} has become active since you opened this page."
        check_unchanged(request, active.number, change)
    version = activate_version(version, _comment(request))
    if version.status == VersionStatus.ACTIVE:
        messages.success(request, f"Version {version.number} is active. Rules use it from now on.")
    return go_to(request, "version", id, version.number)


def _comment(request: PageRequest) -> str:
    return request.POST.get("comment", "").replace("\0", "").strip()[:2000]


@page(read=Role.EDITOR)
@require_POST
def discard(request: PageRequest, id: str, number: int) -> HttpResponseBase:
    discard_version(version_or_404(id, number), _comment(request))
    messages.success(request, f"Version {number} was discarded.")
    return go_to(request, "detail", id)


@page(read=Role.EDITOR)
@require_POST
def retry(request: PageRequest, id: str, number: int) -> HttpResponseBase:
    fixes = replace(VersionForm(request.POST).spec(), empty_values=None)
    fixes = replace(fixes, duplicates_once=bool(fixes.duplicates) and "always" not in request.POST)
    version = retry_version(version_or_404(id, number), fixes)
    return go_to(request, "version", id, version.number)


@page(read=Role.EDITOR)
@require_POST
def edits(request: PageRequest, id: str, number: int) -> HttpResponseBase:
    """A refusal is shown above the rows, whose edits stay as they were typed."""
    lookup, changes = version_or_404(id, number).lookup, _changeset(request.POST, number)
    description, hold = request.POST.get("description", "").strip(), "hold" in request.POST
    replaces = request.POST.get("replaces", "")[:9]
    try:
        version = save_edits(
            lookup, changes, description, hold, int(replaces) if replaces.isdecimal() else None
        )
    except Refusal as refusal:
        fault = {"code": refusal.code, **refusal.details}
        context = {"error": refusal.message, "fault": fault, "changes": changes}
        return render_form(request, "enrichment/_edit_refused.html", context)
    if version.is_built:
        messages.success(request, f"Saved as version {version.number}.")
    shown = QueryDict(urlsplit(request.htmx.current_url or "").query)
    kept = filter(shown.get, ("search", "column", "page"))
    query = urlencode({name: shown[name] for name in kept})
    return go_to(request, "version", id, version.number, query=f"?{query}" if query else "")


def _changeset(posted: QueryDict, seen: int) -> Changeset:
    """The buttons of a refusal each decide the clashes that it listed, and no others."""
    try:
        changes = msgspec.json.decode(posted.get("changes", ""), type=Changeset)
    except msgspec.DecodeError:
        raise Refusal("The changes could not be read. Make them again.") from None
    resolved: dict[str, Any] = {}
    for side in ("mine", "theirs"):
        ids = posted.get(side, "") + " " + posted.get("clashes", "") * (posted.get("keep") == side)
        resolved |= dict.fromkeys(ids.split(), side)
    return replace(changes, seen=seen, widen=posted.getlist("widen"), resolved=resolved)


@page()
def original(request: PageRequest, id: str, number: int) -> HttpResponseBase:
    if (file := version_or_404(id, number).file) is None:
        raise Http404
    return stored_file_response(file)


@page(write=Role.VIEWER)
@require_POST
def export(request: PageRequest, id: str, number: int) -> HttpResponse:
    started = start_export(version_or_404(id, number).lookup, number, "raw" in request.POST)
    return render(request, "enrichment/_export_dialog.html", {"export": started})


@page()
def export_progress(request: PageRequest, id: str) -> HttpResponse:
    context = {
        "export": get_object_or_404(Export.objects, id=id),
        "progress": progress_of([id]).get(id),
    }
    return render(request, "enrichment/_export.html", context)
