from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from msgspec import to_builtins

from lookupsite.common.conflicts import Values
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.files.forms import option_entries
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page
from rules.actions.editing import edit_document
from rules.checking import read_document
from rules.engine.document import Document, to_data
from rules.forms.drafts import AliasDraft, SettingsDraft, read_draft, reshape
from rules.forms.filters import filter_data, filter_draft
from rules.forms.pipelines import PipelineFileOptionsForm, SettingsForm
from rules.merging import settings_values
from rules.models import Pipeline
from rules.pages.answers import back_to
from rules.pages.choices import FILTER_CHOICES
from rules.samples import known_fields

_NOT_IN_THE_FORM = ("file_options:date_order", "file_options:decimal")


@page(read=Role.EDITOR)
def edit(request: PageRequest, id: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    document = pipeline.document
    if request.method == "POST":
        draft = read_draft(request.POST, SettingsDraft)
    else:
        aliases = [AliasDraft(field, names) for field, names in document.aliases.items()]
        draft = SettingsDraft(filter_draft(document.when), aliases)
    values: dict[str, Any] = {"pipeline": pipeline, "draft": draft, **FILTER_CHOICES}
    if "do" in request.POST:
        verb, _, path = request.POST["do"].partition(":")
        values["focus"] = reshape(draft, verb, path)
        return render(request, "rules/_settings_parts.html", values)
    form = SettingsForm(request.POST or None, initial=to_data(document))
    files = PipelineFileOptionsForm(
        request.POST or None, initial=option_entries(document.file_options)
    )
    form.drawn_from(request, _values(document))
    if all([form.is_valid(), files.is_valid()]):
        with showing_refusals(form):
            parts = {
                "when": filter_data(draft.when),
                "aliases": _aliases(draft),
                "file_options": to_builtins(files.file_options()),
                "rules": [],
            }
            mine = _values(read_document(form.cleaned_data | parts))
            edit_document(pipeline, form.seen, mine, "settings")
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
