"""The rule form and its preview. Buttons and menus post it with a `do`, and get it back redrawn."""

from typing import Any

import msgspec
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from enrichment.models import Lookup, LookupVersion, VersionStatus
from enrichment.services.lookups import find_lookup, find_version
from lookupsite.common.forms import PageForm, render_form, showing_refusals
from lookupsite.engine.documents.document import Rule
from lookupsite.engine.documents.field_names import fields_written
from lookupsite.engine.matching.registry import CASELESS_OPERATORS, OPERATORS
from lookupsite.engine.steps.filters import CONDITIONS
from lookupsite.errors import Conflict, Missing, Refusal
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.models import Role
from rules.forms.drafts import (
    BARE_OPS,
    CASELESS_OPS,
    LIST_OPS,
    RuleDraft,
    condition_fields,
    read_draft,
)
from rules.forms.proposals import RuleContext, redraw
from rules.forms.rule_types import RULE_FORMS, rule_draft, rule_of
from rules.models import Pipeline
from rules.services.conflicts import rule_values
from rules.services.previews import preview_rule
from rules.services.rules import add_rule, edit_rule
from rules.services.samples import common_values, json_keys, known_fields, records_of, sample_of
from rules.views.shortcuts import back_to, url_showing

FILTER_CHOICES = {
    "modes": [("all", "all of these (AND)"), ("any", "any of these (OR)")],
    "conditions": [(name, condition.label) for name, condition in CONDITIONS.items()],
    "list_conditions": LIST_OPS,
    "bare_conditions": BARE_OPS,
    "caseless_conditions": CASELESS_OPS,
}
RULE_CHOICES = FILTER_CHOICES | {
    "rule_forms": RULE_FORMS,
    "clauses": list(dict.fromkeys(name for each in RULE_FORMS.values() for name in each.templates)),
    "operators": [(name, operator.label) for name, operator in OPERATORS.items()],
    "examples": {name: operator.example for name, operator in OPERATORS.items()},
    "caseless_operators": CASELESS_OPERATORS,
    "ways": [("json_key", "the JSON key"), ("pattern", "what fits the pattern")],
    "picks": [
        ("best", "take the best: the most specific row"),
        ("first", "take the first row in the table"),
        ("all", "take them all, as a list"),
        ("split", "split the record among the best"),
    ],
    "bases": [
        ("even", "evenly"),
        ("column", "by the shares in column"),
        ("spend", "by each one's direct spend in"),
    ],
    "things_to_write": [("value", "the text"), ("formula", "the result of")],
}
_LISTED_VERSIONS = 50


def lookup_choices(version: LookupVersion | None) -> dict[str, Any]:
    usable = Lookup.objects.present().filter(active__isnull=False).order_by("folded_name")
    choices: dict[str, Any] = {
        "lookups": [("", "Choose a lookup…"), *usable.values_list("name", "name")]
    }
    columns = [(name, name) for name in version.names] if version else []
    numbers = []
    if version:
        built = version.lookup.versions.filter(
            status__in=[VersionStatus.ACTIVE, VersionStatus.PREVIOUS]
        )
        newest = built.order_by("-number").values_list("number", flat=True)[:_LISTED_VERSIONS]
        numbers = sorted({*newest, version.number}, reverse=True)
    return choices | {
        "versions": [
            ("", "its active version"),
            *((str(n), f"always version {n}") for n in numbers),
        ],
        "columns": columns,
        "shares": [("", "Choose a column…"), *columns],
        "ends": [*columns, ("", "the next row's start")],
        "returns": [*columns, ("", "a constant…")],
    }


@page(read=Role.EDITOR)
def edit(request: PageRequest, id: str, rule_id: str = "") -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    rules, position = pipeline.document.rules, _position(pipeline, rule_id)
    saved = None if position is None else rules[position]
    written = dict.fromkeys(
        fields_written(r for r in rules[:position] if r.enabled), "from an earlier rule"
    )
    place = RuleContext(pipeline, position, written | known_fields(pipeline))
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
        "rule_form": RULE_FORMS[draft.type],
        "has_formula": draft.has_formula,
        "splits": draft.type == "lookup" and draft.pick == "split",
    }
    if draft.type == "extract" and values["sample"]:
        values["json_keys"] = list(json_keys(pipeline, draft.source).items())
    if tested := condition_fields(draft.when):
        block = records_of(pipeline).block()
        values["known_values"] = [(at, common_values(block, name)) for at, name in tested.items()]
    try:
        found = preview_rule(pipeline, rule_of(draft), position)
    except Refusal as refusal:
        if draft.has_formula and (at := refusal.details.get("position")):
            formula = draft.formula.strip()
            values["mistake"] = formula[: at - 1], formula[at - 1 : at] or " ", formula[at:]
        return render(request, "rules/_preview.html", values | {"refusal": refusal})
    options = [(each, msgspec.json.encode(each.rule).decode()) for each in found.offers]
    return render(request, "rules/_preview.html", values | {"preview": found, "options": options})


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


def _sentence(place: RuleContext, draft: RuleDraft, do: str) -> dict[str, Any]:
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
        "rule_form": RULE_FORMS[draft.type],
        "has_preview": True,
        "has_formula": draft.has_formula,
        "version": version,
        "lookup_problem": problem,
        **RULE_CHOICES,
        **lookup_choices(version),
    }


def _version_of(draft: RuleDraft) -> LookupVersion | None:
    number = int(draft.version[:9]) if draft.version.isdecimal() else None
    return find_version(find_lookup(draft.lookup), number) if draft.lookup else None
