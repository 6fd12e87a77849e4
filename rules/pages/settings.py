from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from msgspec import to_builtins

from lookupsite.files.forms import file_options, option_entries
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page
from rules.actions.saving import save_pipeline
from rules.engine.document import to_data
from rules.forms.drafts import AliasDraft, SettingsDraft, read_draft, reshape
from rules.forms.filters import filter_data, filter_draft
from rules.forms.pipelines import PipelineFileOptionsForm, SettingsForm
from rules.models import Pipeline
from rules.pages.answers import back_to, form_page, refusals_shown_on
from rules.pages.choices import FILTER_CHOICES
from rules.samples import known_fields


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
    if all([form.is_valid(), files.is_valid()]):
        with refusals_shown_on(form):
            parts = {"when": filter_data(draft.when), "aliases": _aliases(draft)}
            kept = {
                name: getattr(document.file_options, name) for name in ("date_order", "decimal")
            }
            parts["file_options"] = to_builtins(file_options(files.cleaned_data | kept))
            data = to_data(document) | form.cleaned_data | parts
            save_pipeline(data, pipeline, change="settings", if_unchanged=True)
            messages.success(request, "Settings saved.")
            return back_to(pipeline)
    return form_page(
        request, "settings", form=form, files=files, fields=known_fields(pipeline), **values
    )


def _aliases(draft: SettingsDraft) -> dict[str, list[str]]:
    aliases: dict[str, list[str]] = {}
    for alias in draft.aliases:
        if alias.names:
            aliases.setdefault(alias.field.strip(), []).extend(map(str.strip, alias.names))
    return aliases
