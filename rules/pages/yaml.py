from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page
from rules.actions.importing import apply_pipeline
from rules.actions.saving import save_pipeline
from rules.checking import read_document
from rules.exporting import dump_yaml, yaml_download
from rules.finding import pipeline_named
from rules.forms.pipelines import DocumentForm
from rules.models import Pipeline
from rules.pages.answers import back_to, form_page, refusals_shown_on


@page()
def export(request: PageRequest, id: str) -> HttpResponse:
    return yaml_download(get_object_or_404(Pipeline, id=id))


@page()
def edit(request: PageRequest, id: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    form = DocumentForm(request.POST or None, initial={"text": dump_yaml(pipeline.document)})
    if form.is_valid():
        with refusals_shown_on(form):
            if request.POST.get("revision") == str(pipeline.revision):
                save_pipeline(form.document(), pipeline, change="as YAML", if_unchanged=True)
                messages.success(request, "Saved.")
                return back_to(pipeline)
            form.add_error(
                None, "Someone saved this pipeline after you opened it. Save again to replace that."
            )
    return form_page(request, "yaml", pipeline=pipeline, form=form)


@page(read=Role.EDITOR)
def import_document(request: PageRequest) -> HttpResponse:
    form = DocumentForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        with refusals_shown_on(form):
            document = read_document(form.document())
            existing = pipeline_named(document.name)
            if existing and request.POST.get("replace") != existing.id:
                asked = DocumentForm(initial={"text": dump_yaml(document)})
                return render(request, "rules/import.html", {"form": asked, "existing": existing})
            pipeline, _ = apply_pipeline(document)
            messages.success(request, "Imported.")
            return back_to(pipeline)
    return form_page(request, "import", form=form)
