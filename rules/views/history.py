"""A pipeline's history: who changed what, and putting a revision back."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from lookupsite.common.conflicts import check_unchanged
from lookupsite.common.pages import page_of
from lookupsite.engine.documents.yaml import dump_yaml
from lookupsite.tenants.decorators import PageRequest, page
from rules.models import Pipeline
from rules.services.revisions import restore_revision
from rules.views.shortcuts import back_to


@page()
def history(request: PageRequest, id: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    shown = page_of(request, pipeline.revisions.defer("document_data", "changes_data"))
    return render(request, "rules/history.html", {"pipeline": pipeline, "page": shown})


@page()
def revision(request: PageRequest, id: str, number: int) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    found = get_object_or_404(pipeline.revisions, number=number)
    values = {"pipeline": pipeline, "revision": found, "yaml": dump_yaml(found.document)}
    return render(request, "rules/revision.html", values)


@page()
@require_POST
def restore(request: PageRequest, id: str, number: int) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    found = get_object_or_404(pipeline.revisions, number=number)
    check_unchanged(request, pipeline.revision, "Somebody has changed this pipeline meanwhile.")
    if restore_revision(pipeline, found).revision == pipeline.revision:
        messages.info(request, f"The pipeline is already as it was in revision {number}.")
    else:
        messages.success(request, f"Restored revision {number}.")
    return back_to(pipeline)
