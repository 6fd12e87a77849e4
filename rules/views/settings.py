"""A pipeline's settings, as a form and as YAML."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from msgspec import to_builtins

from lookupsite.common.conflicts import Values, seen_by
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.engine.documents.document import Document, TotalsSpec, to_data
from lookupsite.engine.documents.yaml import dump_yaml
from lookupsite.files.forms import option_entries
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.models import Role
from rules.forms.drafts import (
    AliasDraft,
    SettingsDraft,
    TypeDraft,
    filter_data,
    filter_draft,
    read_draft,
    reshape,
)
from rules.forms.pipelines import DocumentForm, PipelineFileOptionsForm, SettingsForm
from rules.models import Pipeline
from rules.services.conflicts import document_values, settings_values
from rules.services.pipelines import apply_pipeline
from rules.services.rules import edit_document
from rules.services.samples import known_fields
from rules.services.validation import read_document
from rules.views.rules import FILTER_CHOICES
from rules.views.shortcuts import back_to, yaml_download

_FIELD_TYPES = [
    ("number", "numbers"),
    ("date", "dates"),
    ("datetime", "dates with times"),
    ("boolean", "true or false"),
    ("text", "text"),
]
_NOT_IN_THE_FORM = ("file_options:date_order", "file_options:decimal")


@page(read=Role.EDITOR)
def edit_settings(request: PageRequest, id: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    document = pipeline.document
    if request.method == "POST":
        draft = read_draft(request.POST, SettingsDraft)
    else:
        aliases = [AliasDraft(field, names) for field, names in document.aliases.items()]
        types = [TypeDraft(*pair) for pair in document.types.items()]
        draft = SettingsDraft(filter_draft(document.when), aliases, types)
    values: dict[str, Any] = {"pipeline": pipeline, "draft": draft, **FILTER_CHOICES}
    values["field_types"] = _FIELD_TYPES
    if "do" in request.POST:
        verb, _, path = request.POST["do"].partition(":")
        values["focus"] = reshape(draft, verb, path)
        return render(request, "rules/_settings_parts.html", values)
    totals = document.totals or TotalsSpec()
    initial = to_data(document) | {"totals_by": totals.by, "totals_sum": totals.sum}
    form = SettingsForm(request.POST or None, initial=initial)
    files = PipelineFileOptionsForm(
        request.POST or None, initial=option_entries(document.file_options)
    )
    form.drawn_from(request, _values(document))
    if all([form.is_valid(), files.is_valid()]):
        with showing_refusals(form):
            parts = {
                "when": filter_data(draft.when),
                "aliases": _aliases(draft),
                "types": {t.field.strip(): t.type for t in draft.types if t.field.strip()},
                "file_options": to_builtins(files.file_options()),
                "rules": [],
            }
            mine = _values(read_document(form.document_keys() | parts))
            edit_document(pipeline, form.seen, mine)
            messages.success(request, "Settings saved.")
            return back_to(pipeline)
    values |= {"form": form, "files": files, "fields": known_fields(pipeline)}
    return render_form(request, "rules/settings.html", values)


def _values(document: Document) -> Values:
    values = settings_values(document)
    return {key: value for key, value in values.items() if key not in _NOT_IN_THE_FORM}


def _aliases(draft: SettingsDraft) -> dict[str, list[str]]:
    aliases: dict[str, list[str]] = {}
    for alias in draft.aliases:
        if alias.names:
            aliases.setdefault(alias.field.strip(), []).extend(map(str.strip, alias.names))
    return aliases


@page()
def export(request: PageRequest, id: str) -> HttpResponse:
    return yaml_download(get_object_or_404(Pipeline, id=id))


@page()
def edit_yaml(request: PageRequest, id: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    form = DocumentForm(request.POST or None, initial={"text": dump_yaml(pipeline.document)})
    form.drawn_from(request, document_values(pipeline.document))
    if form.is_valid():
        with showing_refusals(form):
            edit_document(pipeline, form.seen, document_values(form.document()))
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
            existing = Pipeline.objects.named(document.name)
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
