"""The rule form. Its buttons and menus post it with a `do`, and get it back redrawn."""

from typing import Any

import msgspec
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from enrichment.finding import find_lookup, find_version
from enrichment.models import Lookup, LookupVersion
from lookupsite.errors import Refusal
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page
from rules.actions.editing import add_rule, locate_rule, mark_of, replace_rule
from rules.engine.field_names import fields_written
from rules.forms.drafts import RuleDraft, read_draft
from rules.forms.filters import condition_fields
from rules.forms.redrawing import Place, redraw
from rules.forms.rules import rule_draft, rule_of
from rules.models import Pipeline
from rules.pages.answers import back_to, form_page, url_showing
from rules.pages.choices import RULE_CHOICES, lookup_choices
from rules.previewing import preview_rule
from rules.samples import common_values, json_keys, known_fields, records_of, sample_of


@page(read=Role.EDITOR)
def edit(request: PageRequest, id: str, position: int | None = None) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    rules = pipeline.document.rules
    written = dict.fromkeys(
        fields_written(r for r in rules[:position] if r.enabled), "from an earlier rule"
    )
    place = Place(pipeline, position, written | known_fields(pipeline))
    mark, error, do = request.POST.get("mark", ""), "", request.POST.get("do", "show")
    if request.method == "POST":
        draft = read_draft(request.POST, RuleDraft)
    elif position is None:
        wanted = Lookup.objects.present().filter(id=request.GET.get("lookup")).first()
        draft, do = RuleDraft(lookup=wanted.name if wanted else ""), "lookup"
    elif position < len(rules):
        draft, mark = rule_draft(rules[position]), mark_of(rules[position])
    else:
        raise Http404
    if request.method == "POST" and "do" not in request.POST:
        try:
            return back_to(pipeline, _save(place, draft, mark))
        except Refusal as refusal:
            error = refusal.message
    values = _sentence(place, draft, do)
    if "do" in request.POST:
        response = render(request, "rules/_sentence.html", values)
        return trigger_client_event(response, "redrawn", after="settle")
    title = "New rule" if position is None else "Edit rule"
    back = url_showing(pipeline, position or 0)
    return form_page(request, "rule", title=title, mark=mark, error=error, back=back, **values)


@page()
@require_POST
def preview(request: PageRequest, id: str) -> HttpResponse:
    pipeline, draft = get_object_or_404(Pipeline, id=id), read_draft(request.POST, RuleDraft)
    position = int(given) if (given := request.POST.get("position", "")[:9]).isdecimal() else None
    values: dict[str, Any] = {
        "pipeline": pipeline,
        "sample": sample_of(pipeline),
        "type": draft.type,
    }
    if draft.type == "extract" and values["sample"]:
        values["json_keys"] = list(json_keys(pipeline, draft.source).items())
    if tested := condition_fields(draft.when):
        block = records_of(pipeline).block()
        values["known_values"] = [(at, common_values(block, name)) for at, name in tested.items()]
    try:
        found = preview_rule(pipeline, rule_of(draft), position)
    except Refusal as refusal:
        return render(request, "rules/_preview.html", values | {"refusal": refusal})
    offers = [(offer, msgspec.json.encode(offer.rule).decode()) for offer in found.offers]
    return render(request, "rules/_preview.html", values | {"preview": found, "offers": offers})


def _save(place: Place, draft: RuleDraft, mark: str) -> int:
    """Gives the saved rule's position."""
    if place.position is None:
        return len(add_rule(place.pipeline, rule_of(draft)).document.rules) - 1
    position = locate_rule(place.pipeline, str(place.position), mark)
    replace_rule(place.pipeline, position, rule_of(draft))
    return position


def _sentence(place: Place, draft: RuleDraft, do: str) -> dict[str, Any]:
    if do.startswith("lookup"):
        draft.version = ""
    version, problem = None, ""
    try:
        version = _version_of(draft)
    except Refusal as refusal:
        problem = refusal.message
    return {
        "focus": redraw(draft, do, place, version),
        "pipeline": place.pipeline,
        "position": place.position,
        "fields": place.fields,
        "draft": draft,
        "has_preview": True,
        "version": version,
        "lookup_problem": problem,
        **RULE_CHOICES,
        **lookup_choices(version),
    }


def _version_of(draft: RuleDraft) -> LookupVersion | None:
    number = int(draft.version[:9]) if draft.version.isdecimal() else None
    return find_version(find_lookup(draft.lookup), number) if draft.lookup else None
