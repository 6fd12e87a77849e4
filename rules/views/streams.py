"""The parts of a pipeline's page about events: how many came, and where they go onward."""

from typing import Any
from urllib.parse import urlsplit

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRefresh

from lookupsite.common.conflicts import Clash, EditConflict, check_unchanged, merge
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.engine.documents.document import is_split
from lookupsite.errors import Refusal
from lookupsite.files.models import UrlGrant
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.models import Role
from rules.forms.pipelines import DestinationForm
from rules.models import Pipeline
from rules.services.destinations import (
    destination_of,
    remove_destination,
    send_test_event,
    set_destination,
)
from rules.services.usage import RECENT_DAYS, daily_records, rule_usage

_SENDERS = {"vector": "Vector", "fluent_bit": "Fluent Bit", "logstash": "Logstash"}


@page()
def usage(request: PageRequest, id: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    days = daily_records(pipeline)
    splits = {rule.name for rule in pipeline.document.rules if is_split(rule)}
    context = {
        "days": RECENT_DAYS,
        "records": sum(days.values()),
        "points": [(f"{day.day} {day:%b}", records) for day, records in days.items()],
        "rules": [rule for rule in rule_usage(pipeline) if rule.days and rule.name not in splits],
    }
    return render(request, "rules/_usage.html", context)


@page()
def destination(request: PageRequest, id: str) -> HttpResponse:
    """Its button posts here, to send a test event."""
    pipeline = get_object_or_404(Pipeline, id=id)
    url = request.build_absolute_uri(reverse("api:pipeline-ingest", args=[id]))
    parts = urlsplit(url)
    context: dict[str, Any] = {
        "pipeline": pipeline,
        "destination": destination_of(id),
        "senders": [(key, name, f"rules/senders/{key}.html") for key, name in _SENDERS.items()],
        "url": url,
        "parts": parts,
        "port": parts.port or (443 if request.is_secure() else 80),
    }
    if request.method == "POST":
        try:
            context["accepted"] = send_test_event(pipeline)
        except Refusal as refusal:
            context["failure"] = refusal.message
    return render(request, "rules/_destination.html", context)


@page(read=Role.EDITOR)
def edit_destination(request: PageRequest, id: str) -> HttpResponseBase:
    pipeline, stored = get_object_or_404(Pipeline, id=id), destination_of(id)
    now = {"url": stored.url, "format": stored.format} if stored else {}
    if "remove" in request.POST:
        if stored:
            check_unchanged(request, now, "Somebody has changed the destination meanwhile.")
        remove_destination(pipeline)
        return HttpResponseClientRefresh()
    form = DestinationForm(request.POST or None, initial=now)
    form.drawn_from(request, now)
    with showing_refusals(form):
        if form.is_valid():
            if form.seen and not stored:
                raise EditConflict([Clash("The destination", theirs=False, mine=True)], now)
            mine = {name: form.cleaned_data[name] for name in ("url", "format")}
            said = merge(form.seen, mine, now, labels=form.labels)
            headers = form.headers_for(mine["url"], said["url"])
            set_destination(pipeline, said["url"], said["format"], headers)
            return HttpResponseClientRefresh()
    grants = UrlGrant.objects.filter(can_write=True)
    context = {"pipeline": pipeline, "form": form, "destination": stored, "grants": grants}
    return render_form(request, "rules/_destination_dialog.html", context)
