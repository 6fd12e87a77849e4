from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh, replace_url

from lookupsite.errors import Refusal
from lookupsite.tenants.pages import PageRequest, page
from lookupsite.tenants.scope import page_url
from rules import hooks
from rules.actions import editing
from rules.actions.deleting import delete_pipeline
from rules.actions.pausing import pause_pipeline, resume_pipeline
from rules.models import Pipeline
from rules.pages.answers import RULES_A_PAGE, back_to, page_number_of, url_showing
from rules.pages.trying import first_try
from rules.pages.wording import filter_words, rule_words
from rules.samples import sample_of


@page()
def detail(request: PageRequest, id: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    values = _rule_list(pipeline, request.GET.get("page")) | first_try(pipeline)
    values["panels"] = [page_url(name, pipeline.id) for name in hooks.pipeline_panels]
    return render(request, "rules/detail.html", values | {"sample": sample_of(pipeline)})


@page()
def rules(request: PageRequest, id: str) -> HttpResponse:
    """The list of rules, after doing what one of its buttons asks."""
    pipeline = get_object_or_404(Pipeline, id=id)
    if request.method != "POST":
        return render(request, "rules/_rules.html", _rule_list(pipeline, request.GET.get("page")))
    verb, _, target = request.POST.get("do", "").partition(":")
    position, _, mark = target.partition(":")
    changed, focus = _change(pipeline, verb, editing.locate_rule(pipeline, position, mark))
    if changed.broken != pipeline.broken:
        return HttpResponseClientRefresh()
    values = _rule_list(changed, page_number_of(focus)) | {"focus": focus, "did": verb}
    return replace_url(render(request, "rules/_rules.html", values), url_showing(changed, focus))


@page()
@require_POST
def pause(request: PageRequest, id: str) -> HttpResponse:
    pause_pipeline(pipeline := get_object_or_404(Pipeline, id=id))
    return back_to(pipeline)


@page()
@require_POST
def resume(request: PageRequest, id: str) -> HttpResponse:
    resume_pipeline(pipeline := get_object_or_404(Pipeline, id=id))
    return back_to(pipeline)


@page()
@require_POST
def delete(request: PageRequest, id: str) -> HttpResponse:
    delete_pipeline(pipeline := get_object_or_404(Pipeline, id=id))
    messages.success(request, f"Deleted {pipeline.name}.")
    return redirect(page_url("rules:list"))


def _change(pipeline: Pipeline, verb: str, position: int) -> tuple[Pipeline, int]:
    """The pipeline afterwards, and the position of the rule that should have the focus."""
    last = len(pipeline.document.rules) - 1
    places = {"up": max(position - 1, 0), "down": min(position + 1, last), "top": 0, "end": last}
    if verb in places:
        return editing.move_rule(pipeline, position, places[verb]), places[verb]
    if verb in ("on", "off"):
        return editing.switch_rule(pipeline, position, verb == "on"), position
    if verb == "duplicate":
        return editing.duplicate_rule(pipeline, position), position + 1
    if verb == "delete":
        return editing.delete_rule(pipeline, position), min(position, last - 1)
    raise Refusal("The page is out of date. Reload it and try again.")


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
            "target": f"{position}:{editing.mark_of(rule)}",
            "words": rule_words(rule, row.lookup),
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
