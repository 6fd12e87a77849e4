"""What the buttons on a version do."""

from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec
from django.contrib import messages
from django.http import Http404, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST
from msgspec.structs import replace

from enrichment.actions.activating import activate_version, discard_version
from enrichment.actions.creating import retry_version
from enrichment.actions.editing import save_edits
from enrichment.actions.exporting import start_export
from enrichment.forms.files import VersionForm
from enrichment.models import Export
from enrichment.pages.finding import go_to, version_or_404
from enrichment.recipes import Changeset
from lookupsite.common.conflicts import check_unchanged
from lookupsite.common.forms import render_form
from lookupsite.errors import Refusal
from lookupsite.files.downloads import stored_file_response
from lookupsite.jobs.queue import progress_of
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page


@page(read=Role.EDITOR)
@require_POST
def activate(request: PageRequest, id: str, number: int) -> HttpResponseBase:
    version = version_or_404(id, number)
    active = version.lookup.active
    if (
        active
        and active != version
        and not (version.status == "held" and version.recipe.is_partial)
    ):
        change = f"Version {active.number} has become active since you opened this page."
        check_unchanged(request, active.number, change)
    if not activate_version(version).activating:
        messages.success(request, f"Version {number} is active. Rules use it from now on.")
    return go_to(request, "version", id, number)


@page(read=Role.EDITOR)
@require_POST
def discard(request: PageRequest, id: str, number: int) -> HttpResponseBase:
    discard_version(version_or_404(id, number))
    messages.success(request, f"Version {number} was discarded.")
    return go_to(request, "detail", id)


@page(read=Role.EDITOR)
@require_POST
def retry(request: PageRequest, id: str, number: int) -> HttpResponseBase:
    mends = replace(VersionForm(request.POST).recipe(), empty_values=None)
    mends = replace(mends, duplicates_once=bool(mends.duplicates) and "always" not in request.POST)
    version = retry_version(version_or_404(id, number), mends)
    return go_to(request, "version", id, version.number)


@page(read=Role.EDITOR)
@require_POST
def edits(request: PageRequest, id: str, number: int) -> HttpResponseBase:
    """A refusal is shown above the rows, whose edits stay as they were typed."""
    lookup, changes = version_or_404(id, number).lookup, _changeset(request.POST, number)
    description, hold = request.POST.get("description", "").strip(), "hold" in request.POST
    try:
        version = save_edits(lookup, changes, description, hold)
    except Refusal as refusal:
        fault = {"code": refusal.code, **refusal.details}
        context = {"error": refusal.message, "fault": fault, "changes": changes}
        return render_form(request, "enrichment/_edit_refused.html", context)
    if version.is_built:
        messages.success(request, f"Saved as version {version.number}.")
    shown = QueryDict(urlsplit(request.htmx.current_url or "").query)
    query = urlencode({name: shown[name] for name in ("search", "page") if shown.get(name)})
    return go_to(request, "version", id, version.number, query=f"?{query}" if query else "")


def _changeset(posted: QueryDict, seen: int) -> Changeset:
    """The buttons of a refusal each settle the clashes that it listed, and no others."""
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
