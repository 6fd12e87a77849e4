"""The list of pipelines, a pipeline's page, and its history."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Prefetch
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import urlencode
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh, replace_url, reswap, retarget

from enrichment.models import Lookup, Tag
from lookupsite.common.conflicts import check_unchanged, seen_by
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.common.pages import page_of
from lookupsite.engine.documents.yaml import dump_yaml
from lookupsite.errors import Refusal
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.models import Role
from lookupsite.tenants.scope import page_url
from rules import signals
from rules.forms.pipelines import PipelineForm, SampleForm
from rules.forms.rule_types import RULE_FORMS
from rules.models import Pipeline, Rule
from rules.sentences import filter_words
from rules.services import rules
from rules.services.pipelines import (
    delete_pipeline,
    pause_pipeline,
    restore_revision,
    resume_pipeline,
    save_pipeline,
)
from rules.services.samples import give_sample, sample_of
from rules.services.usage import RECENT_DAYS, recent_records
from rules.views.samples import example_event
from rules.views.shortcuts import RULES_A_PAGE, back_to, page_number_of, url_showing


@page()
def pipeline_list(request: PageRequest) -> HttpResponse:
    name, tags = request.GET.get("name", ""), request.GET.getlist("tags")[:50]
    everything = Pipeline.objects.defer("saved", "served").prefetch_related(
        "tags", Prefetch("rules", Rule.objects.select_related("lookup"))
    )
    shown = page_of(request, everything.search(name, tags))
    records = recent_records([pipeline.id for pipeline in shown])
    values = {
        "page": shown,
        "rows": [(each, _lookups_of(each), records[each.id]) for each in shown],
        "name": name,
        "chosen_tags": tags,
        "tags": Tag.objects.annotate(uses=Count("pipelines")).filter(uses__gt=0).order_by("name"),
        "days": RECENT_DAYS,
    }
    return render(request, "rules/list.html", values)


def _lookups_of(pipeline: Pipeline) -> list[str]:
    return list(dict.fromkeys(rule.lookup.name for rule in pipeline.rules.all() if rule.lookup))


@page(read=Role.EDITOR)
def create(request: PageRequest) -> HttpResponse:
    form, sample = PipelineForm(request.POST or None), SampleForm(request.POST or None)
    lookup = Lookup.objects.present().filter(id=request.GET.get("lookup")).first()
    if all([form.is_valid(), sample.is_valid()]):
        with showing_refusals(form):
            records = sample.read()  # first, so an unreadable sample leaves no pipeline behind
            pipeline = save_pipeline(form.cleaned_data | {"rules": []})
            if records:
                give_sample(pipeline, records)
            query = f"?{urlencode({'lookup': lookup.id})}" if lookup else ""
            return redirect(page_url("rules:new_rule", pipeline.id) + query)
    others = Pipeline.objects.only("name")[:100] if lookup else []
    context = {"form": form, "sample": sample, "lookup": lookup, "others": others}
    return render_form(request, "rules/create.html", context)


@page()
def detail(request: PageRequest, id: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    values = _rule_list(pipeline, request.GET.get("page")) | example_event(pipeline)
    values["panels"] = [page_url(name, pipeline.id) for name in signals.pipeline_panels]
    return render(request, "rules/detail.html", values | {"sample": sample_of(pipeline)})


@page()
def rule_list(request: PageRequest, id: str) -> HttpResponse:
    """The list of rules, after doing what one of its buttons asks."""
    pipeline = get_object_or_404(Pipeline, id=id)
    if request.method != "POST":
        return render(request, "rules/_rules.html", _rule_list(pipeline, request.GET.get("page")))
    verb, _, rule_id = request.POST.get("do", "").partition(":")
    try:
        changed = _change(pipeline, verb, rule_id, confirmed=seen_by(request, {}))
    except rules.Unconfirmed as asked:
        return _ask(request, pipeline, verb, asked)
    if changed.broken != pipeline.broken:
        return HttpResponseClientRefresh()
    if verb == "delete":
        focus = min(pipeline.position_of(rule_id), len(changed.rule_ids) - 1)
    else:
        focus = changed.position_of(rule_id) + (verb == "duplicate")
    values = _rule_list(changed, page_number_of(focus)) | {"focus": focus, "did": verb}
    response = render(request, "rules/_rules.html", values)
    response["HX-Trigger"] = "closeDialog, rulesChanged"
    return replace_url(response, url_showing(changed, focus))


@page()
@require_POST
def pause(request: PageRequest, id: str) -> HttpResponse:
    pause_pipeline(pipeline := get_object_or_404(Pipeline, id=id))
    return back_to(pipeline)


@page()
@require_POST
def resume(request: PageRequest, id: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    if pipeline.paused_by:
        check_unchanged(request, pipeline.paused_by, f"{pipeline.paused_by} has paused it since.")
    resume_pipeline(pipeline)
    return back_to(pipeline)


@page()
@require_POST
def delete(request: PageRequest, id: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    check_unchanged(request, pipeline.revision, "Somebody has changed this pipeline meanwhile.")
    delete_pipeline(pipeline)
    messages.success(request, f"Deleted {pipeline.name}.")
    return redirect(page_url("rules:list"))


def _change(pipeline: Pipeline, verb: str, rule_id: str, confirmed: Any) -> Pipeline:
    if verb in rules.MOVES:
        return rules.move_rule(pipeline, rule_id, verb, confirmed)
    if verb in ("on", "off"):
        return rules.switch_rule(pipeline, rule_id, verb == "on", confirmed)
    if verb == "duplicate":
        return rules.duplicate_rule(pipeline, rule_id)
    if verb == "delete":
        return rules.delete_rule(pipeline, rule_id, confirmed)
    raise Refusal("The page is out of date. Reload it and try again.")


def _ask(
    request: PageRequest, pipeline: Pipeline, verb: str, asked: rules.Unconfirmed
) -> HttpResponse:
    values = {
        "pipeline": pipeline,
        "asked": asked,
        "words": RULE_FORMS[asked.rule.type].sentence(asked.rule, None),
        "action": {"delete": "Delete", "off": "Switch off"}.get(verb, "Move"),
    }
    response = render(request, "rules/_confirm_dialog.html", values)
    return reswap(retarget(response, "#dialog"), "innerHTML")


def _rule_list(pipeline: Pipeline, page_number: int | str | None) -> dict[str, Any]:
    document = pipeline.document
    shown = Paginator(document.rules, RULES_A_PAGE).get_page(page_number)
    first = (shown.number - 1) * RULES_A_PAGE
    rows = pipeline.rules.select_related("lookup")[first : first + RULES_A_PAGE]
    steps = [
        {
            "rule": rule,
            "row": row,
            "position": position,
            "is_first": position == 0,
            "is_last": position == len(document.rules) - 1,
            "id": pipeline.rule_ids[position],
            "words": RULE_FORMS[rule.type].sentence(rule, row.lookup),
            "filter_lead": RULE_FORMS[rule.type].filter_lead,
            "condition": rule.when and filter_words(rule.when),
            "is_stranded": row.type == "lookup" and (not row.lookup or row.lookup.removed_at),
        }
        for position, (rule, row) in enumerate(zip(shown, rows, strict=False), first)
    ]
    return {
        "pipeline": pipeline,
        "document": document,
        "page": shown,
        "steps": steps,
        "condition": document.when and filter_words(document.when),
    }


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
