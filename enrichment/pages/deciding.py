"""What the buttons on a version do."""

import msgspec
from django.contrib import messages
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from enrichment.actions.activating import activate_version, discard_version
from enrichment.actions.creating import retry_version
from enrichment.actions.editing import save_edits
from enrichment.actions.exporting import start_export
from enrichment.forms.files import VersionForm
from enrichment.models import Export
from enrichment.pages.finding import go_to, version_or_404
from enrichment.recipes import Changeset
from lookupsite.errors import Refusal
from lookupsite.files.downloads import stored_file_response
from lookupsite.jobs.queue import progress_of
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page


@page(read=Role.EDITOR)
@require_POST
def activate(request: PageRequest, id: str, number: int) -> HttpResponseBase:
    if not activate_version(version_or_404(id, number)).activating:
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
    mends = msgspec.structs.replace(VersionForm(request.POST).recipe(), empty_values=None)
    version = retry_version(version_or_404(id, number), mends, "overwrite" in request.POST)
    return go_to(request, "version", id, version.number)


@page(read=Role.EDITOR)
@require_POST
def edits(request: PageRequest, id: str, number: int) -> HttpResponseBase:
    """A refusal is shown above the rows, whose edits stay as they were typed."""
    lookup = version_or_404(id, number).lookup
    try:
        changes = msgspec.json.decode(request.POST.get("changes", ""), type=Changeset)
    except msgspec.DecodeError:
        raise Refusal("The changes could not be read. Make them again.") from None
    widen, overwrite = request.POST.getlist("widen"), "overwrite" in request.POST
    changes = msgspec.structs.replace(changes, seen=number, widen=widen, overwrite=overwrite)
    try:
        version = save_edits(lookup, changes, request.POST.get("description", "").strip())
    except Refusal as refusal:
        return render(
            request, "enrichment/_edit_refused.html", {"refusal": refusal, "widened": widen}
        )
    if version.is_built:
        messages.success(request, f"Saved as version {version.number}.")
    return go_to(request, "version", id, version.number)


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
