"""A pipeline's sample, and the “Try an event” box of its page."""

import shlex
from typing import Any

import msgspec
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.engine.documents.field_names import input_fields
from lookupsite.engine.names import find_name
from lookupsite.errors import Refusal
from lookupsite.mail.services import absolute_url
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.models import Role
from rules.forms.pipelines import SampleForm
from rules.models import Pipeline
from rules.services.events import explain_event
from rules.services.samples import delete_sample, give_sample, records_of
from rules.views.shortcuts import back_to


@page(read=Role.EDITOR)
def give(request: PageRequest, id: str) -> HttpResponse:
    """A dialog. The rule form opens it with `?stay`, since a reload would lose what was typed."""
    pipeline = get_object_or_404(Pipeline, id=id)
    sample = SampleForm(request.POST if request.method == "POST" else None)
    if sample.is_valid():
        with showing_refusals(sample):
            if records := sample.read(pipeline.document):
                give_sample(pipeline, records)
                stay = HttpResponse(status=204, headers={"HX-Trigger": "sampled, closeDialog"})
                return stay if "stay" in request.GET else HttpResponseClientRefresh()
            sample.add_error(None, "There is no sample yet. Choose a file, or paste an event.")
    return render_form(request, "rules/_sample_dialog.html", {"sample": sample})


@page()
@require_POST
def delete(request: PageRequest, id: str) -> HttpResponse:
    delete_sample(pipeline := get_object_or_404(Pipeline, id=id))
    return back_to(pipeline)


@page(write=Role.VIEWER)
@require_POST
def try_event(request: PageRequest, id: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    event = request.POST.get("event", "").lstrip("\ufeff")
    values: dict[str, Any] = {}
    try:
        explanation = explain_event(pipeline, event.encode())
    except Refusal as refusal:
        values["error"] = refusal.message
    else:
        record = _formatted(bytes(explanation.record).decode())
        values["lines"] = _marked(record, event)
        values |= {"record": record, "reports": explanation.rules, "curl": _curl(pipeline, event)}
    return render(request, "rules/_event_result.html", values)


def example_event(pipeline: Pipeline) -> dict[str, Any]:
    """An event to start from: the sample's first, or else the fields that the rules read."""
    records = records_of(pipeline)
    if records.events:
        event = records.events[0]
    else:
        row = dict(zip(records.examples, next(iter(records.rows), []), strict=False))
        names = input_fields(pipeline.document) or list(row)[:5]
        event = msgspec.json.encode({n: row.get(find_name(n, list(row)) or n, "") for n in names})
    text = _formatted(event.decode())
    return {"event": text, "curl": _curl(pipeline, text)}


def _formatted(event: str, indent: int = 2) -> str:
    """msgspec refuses half of a surrogate pair, which JSON allows and a cut-off emoji leaves."""
    try:
        return msgspec.json.format(event, indent=indent)
    except msgspec.DecodeError:
        return event


def _marked(record: str, event: str) -> list[tuple[str, bool]]:
    """The lines of the result, and whether each is new."""
    sent = {line.rstrip(",") for line in _formatted(event).split("\n")}
    return [(line, line.rstrip(",") not in sent) for line in record.split("\n")]


def _curl(pipeline: Pipeline, event: str) -> str:
    url = absolute_url(reverse("api:pipeline-enrich", args=[pipeline.id]))
    body = _formatted(event, indent=0)
    return " \\\n  ".join(
        [
            f"curl {shlex.quote(url)}",
            '-H "Authorization: Bearer $TOKEN"',
            "-H 'Content-Type: application/json'",
            f"-d {shlex.quote(body)}",
        ]
    )
