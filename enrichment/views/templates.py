"""The template's data dictionary, and its upload."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render

from enrichment.forms import TemplateForm
from enrichment.models import Lookup, LookupVersion
from enrichment.services import templates
from enrichment.views.shortcuts import go_to
from lookupsite.common.conflicts import check_unchanged
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.common.limits import lookup_limits
from lookupsite.common.pages import text_download
from lookupsite.engine.formats.file_sets import opened_table
from lookupsite.engine.formats.options import Expected
from lookupsite.engine.formats.reader import preview_file
from lookupsite.engine.names import find_name
from lookupsite.engine.tables.templates import FIELDS, KEY, TYPE, VALUE
from lookupsite.errors import Refusal
from lookupsite.files.models import StoredFile
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.models import Role

_INPUTS = {TYPE: "type_column", KEY: "key_column", VALUE: "value_column"}
_ALSO_CALLED = {
    TYPE: ("lookup", "lookup name", "type", "table"),
    KEY: ("key", "code", "id"),
    VALUE: ("value",),
}


@page()
def dictionary(request: PageRequest) -> HttpResponse:
    return render(request, "enrichment/dictionary.html")


@page()
def empty_template(request: PageRequest) -> HttpResponse:
    return text_download(templates.EMPTY_TEMPLATE, "lookup-template.csv")


@page(read=Role.EDITOR)
def upload(request: PageRequest) -> HttpResponseBase:
    form = TemplateForm(request.POST or request.GET or None)
    with showing_refusals(form):
        if request.POST and not request.htmx and form.is_valid():
            file, choices = form.required_file(), _choices(form)
            if choices.spec.mode == "replace":
                versions = _versions(templates.plan_template(file, choices))
                check_unchanged(request, versions, "A lookup in the file has a newer version.")
            templates.upload_template(file, choices)
            return go_to(request, "template_outcome", file.id)
    context: dict[str, Any] = {"form": form}
    try:
        if stored := form.stored_file():
            context["file"] = stored
            _review(stored, form, context)
    except Refusal as refusal:
        context["problem"] = refusal.message
        context["lacks_columns"] = refusal.code == "missing_columns"  # which an update may
    if request.htmx:
        return render(request, "enrichment/_template_review.html", context)
    return render_form(request, "enrichment/template.html", context)


@page()
def outcome(request: PageRequest, id: str) -> HttpResponse:
    """What a template did to each of its lookups, with the failures first."""
    file = get_object_or_404(StoredFile, id=id)
    made = LookupVersion.objects.filter(file=file).select_related("lookup").defer("spec_data")
    newest = {version.lookup_id: version for version in made.order_by("number")}
    versions = sorted(newest.values(), key=lambda v: (v.status != "failed", v.lookup.folded_name))
    context = {"file": file, "versions": versions, "counts": Counter(v.status for v in versions)}
    return render(request, "enrichment/template_outcome.html", context)


def _versions(plans: list[templates.Planned]) -> dict[str, str | None]:
    return {plan.name: plan.existing.active_id if plan.existing else None for plan in plans}


def guess_mapping(headers: Sequence[str]) -> dict[str, str]:
    """By name, and failing that the key and the value are the first columns that are left."""
    mapping = {}
    for field in FIELDS:
        found = (find_name(name, headers) for name in (field, *_ALSO_CALLED[field]))
        mapping[field] = next(filter(None, found), "")
    spare = (header for header in headers if header not in mapping.values())
    if find_name(KEY, headers) is None:
        for field in (KEY, VALUE):
            mapping[field] = mapping[field] or next(spare, "")
    return mapping


def _choices(form: TemplateForm) -> templates.TemplateChoices:
    mapping = {field: form.given(name) or "" for field, name in _INPUTS.items()}
    custom = [*(form.given("custom") or []), *form.spec().key]
    return templates.TemplateChoices(form.spec(), form.given("default_type") or "", mapping, custom)


def _review(file: StoredFile, form: TemplateForm, context: dict[str, Any]) -> None:
    """Fills `context` step by step, so that what was read is shown beside a refusal."""
    options, limits = form.file_options(), lookup_limits()
    with opened_table(file.source(), options.member, limits) as source:
        layout, head = preview_file(source, options, limits, 20, Expected.columns([KEY]))
    choices, seen = _choices(form), " ".join(" ".join(layout.names).split())
    if form.given("previewed") != seen:
        choices = replace(choices, mapping=guess_mapping(layout.names), custom=layout.names)
    else:  # a column that a field has just let go of was not offered, so it was not unticked
        unticked = {*(form.given("offered") or ())} - {*(choices.custom or ())}
        choices = replace(choices, custom=[name for name in layout.names if name not in unticked])
    mapped = set(choices.mapping.values())
    context |= {
        "layout": layout,
        "seen": seen,
        "rows": list(zip(*(cells.to_pylist() for cells in head.cells.values()), strict=True)),
        "mapping": [(field, name, choices.mapping[field]) for field, name in _INPUTS.items()],
        "customs": [
            (name, name in (choices.custom or ()), name in choices.spec.key)
            for name in layout.names
            if name not in mapped
        ],
        "unticked": mapped - {"", *(choices.custom or ())},
        "needs_type": not choices.mapping[TYPE],
        "lookup_names": Lookup.objects.present().values_list("name", flat=True),
    }
    if choices.mapping[TYPE] or choices.default_type:
        context["plans"] = plans = templates.plan_template(file, choices)
        context["versions"] = json.dumps(_versions(plans))
        context["any_exist"] = any(plan.existing for plan in plans)
