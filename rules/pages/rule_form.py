"""The rule form. Its buttons and menus post it with a `do`, and get it back redrawn."""

from typing import Any

import msgspec
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from enrichment.finding import find_lookup, find_version
from enrichment.models import Lookup, LookupVersion
from lookupsite.common.forms import PageForm, render_form, showing_refusals
from lookupsite.errors import Conflict, Missing, Refusal
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page
from rules.actions.editing import add_rule, edit_rule
from rules.engine.document import Rule
from rules.engine.field_names import fields_written
from rules.forms.drafts import RuleDraft, read_draft
from rules.forms.filters import condition_fields
from rules.forms.redrawing import Place, redraw
from rules.forms.rules import rule_draft, rule_of
from rules.merging import rule_values
from rules.models import Pipeline
from rules.pages.answers import back_to, url_showing
from rules.pages.choices import RULE_CHOICES, lookup_choices
from rules.previewing import preview_rule
from rules.samples import common_values, json_keys, known_fields, records_of, sample_of


@page(read=Role.EDITOR)
def edit(request: PageRequest, id: str, rule_id: str = "") -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    rules, position = pipeline.document.rules, _position(pipeline, rule_id)
    saved = None if position is None else rules[position]
    written = dict.fromkeys(
        fields_written(r for r in rules[:position] if r.enabled), "from an earlier rule"
    )
    place = Place(pipeline, position, written | known_fields(pipeline))
    form, do = PageForm(request.POST or None), request.POST.get("do", "show")
    form.drawn_from(request, rule_values(saved) if saved else {})
    if request.method == "POST":
        draft = read_draft(request.POST, RuleDraft)
    elif rule_id:
        draft = rule_draft(rules[pipeline.position_of(rule_id)])
    else:
        wanted = Lookup.objects.present().filter(id=request.GET.get("lookup")).first()
        draft, do = RuleDraft(lookup=wanted.name if wanted else ""), "lookup"
    if "do" in request.POST:
        response = render(request, "rules/_sentence.html", _sentence(place, draft, do))
        return trigger_client_event(response, "redrawn", after="settle")
    if form.is_bound:
        with showing_refusals(form):
            return back_to(pipeline, _save(pipeline, rule_id, form, rule_of(draft)))
    context = _sentence(place, draft, do) | {
        "title": "Edit rule" if form.seen else "New rule",
        "form": form,
        "rule_id": rule_id,
        "is_off": saved and not saved.enabled,
        "back": url_showing(pipeline, position or 0),
    }
    return render_form(request, "rules/rule.html", context)


@page()
@require_POST
def preview(request: PageRequest, id: str) -> HttpResponse:
    pipeline, draft = get_object_or_404(Pipeline, id=id), read_draft(request.POST, RuleDraft)
    position = _position(pipeline, request.POST.get("rule_id", ""))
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


def _position(pipeline: Pipeline, rule_id: str) -> int | None:
    """None for a new rule, and for one that was deleted while its form was open."""
    return pipeline.position_of(rule_id) if rule_id in pipeline.rule_ids else None


def _save(pipeline: Pipeline, rule_id: str, form: PageForm, rule: Rule) -> int:
    """Gives the saved rule's position."""
    if not form.seen:
        return len(add_rule(pipeline, rule).rule_ids) - 1
    try:
        return _position(edit_rule(pipeline, rule_id, form.seen, rule), rule_id) or 0
    except Missing as missing:
        form.seen = {}
        raise Conflict(f"{missing.message} Save again to add yours as a new rule.") from None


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
