from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from lookupsite.common.conflicts import seen_by
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page
from rules.actions.editing import edit_document
from rules.actions.importing import apply_pipeline
from rules.exporting import dump_yaml, yaml_download
from rules.finding import pipeline_named
from rules.forms.pipelines import DocumentForm
from rules.merging import document_values
from rules.models import Pipeline
from rules.pages.answers import back_to


@page()
def export(request: PageRequest, id: str) -> HttpResponse:
    return yaml_download(get_object_or_404(Pipeline, id=id))


@page()
def edit(request: PageRequest, id: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    form = DocumentForm(request.POST or None, initial={"text": dump_yaml(pipeline.document)})
    form.drawn_from(request, document_values(pipeline.document))
    if form.is_valid():
        with showing_refusals(form):
            edit_document(pipeline, form.seen, document_values(form.document()), "as YAML")
            messages.success(request, "Saved.")
            return back_to(pipeline)
    return render_form(request, "rules/yaml.html", {"pipeline": pipeline, "form": form})


@page(read=Role.EDITOR)
def import_document(request: PageRequest) -> HttpResponse:
    """Before it replaces a pipeline it asks, and `seen` is the one that it asked about."""
    form = DocumentForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        with showing_refusals(form):
            document, seen = form.document(), seen_by(request, [])
            existing = pipeline_named(document.name)
            if existing and seen != [existing.id, existing.revision]:
                text = dump_yaml(document) if request.FILES else form.cleaned_data["text"]
                asked = DocumentForm(initial={"text": text})
                asked.seen = [existing.id, existing.revision]
                context = {"form": asked, "existing": existing, "has_changed": existing.id in seen}
                return render_form(request, "rules/import.html", context)
            pipeline, _ = apply_pipeline(document)
            messages.success(request, "Imported.")
            return back_to(pipeline)
    return render_form(request, "rules/import.html", {"form": form})
