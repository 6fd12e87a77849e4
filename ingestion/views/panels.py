"""Panels on other apps' pages: a held version's impact, and a pipeline's watched folders."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from enrichment.models import LookupVersion, VersionStatus
from ingestion.forms import WatchForm
from ingestion.models import Run, Watch
from ingestion.services.impact import impacts_of, replay_again
from ingestion.services.watches import add_watch, latest_arrivals, queue_check, remove_watch
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.common.pages import page_of
from lookupsite.files.models import BucketGrant
from lookupsite.jobs.queue import has_job
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.models import Role
from rules.models import Pipeline

_GROUPS = (("changed", "Get new values"), ("gained", "Gain a match"), ("lost", "Lose a match"))


@page()
@require_http_methods(["GET", "POST"])
def impact(request: PageRequest, id: str) -> HttpResponse:
    version = get_object_or_404(LookupVersion, id=id)
    if version.status != VersionStatus.HELD:
        return HttpResponse()
    if request.method == "POST":
        replay_again(version)
    found = impacts_of(version)
    context = {
        "version": version,
        "replays": [(pipeline, each, _groups(each and each.effect)) for pipeline, each in found],
        "busy": any(each and each.unfinished for _, each in found),
    }
    return render(request, "ingestion/_impact.html", context)


@page()
@require_safe
def watches(request: PageRequest, id: str) -> HttpResponse:
    return _watches(request, get_object_or_404(Pipeline, id=id))


@page()
@require_safe
def watch(request: PageRequest, id: str) -> HttpResponse:
    # Asked first, or work that ends meanwhile would leave a stale page that asks no more.
    busy = has_job(id) or Run.objects.unfinished().filter(arrival__watch=id).exists()
    found = get_object_or_404(Watch.objects.select_related("pipeline"), id=id)
    shown = page_of(request, latest_arrivals(found))
    context = {"watch": found, "page": shown, "busy": busy}
    return render(request, "ingestion/watch.html", context)


@page(read=Role.EDITOR)
@require_http_methods(["GET", "POST"])
def new_watch(request: PageRequest, id: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, id=id)
    form = WatchForm(request.POST if request.method == "POST" else None)
    with showing_refusals(form):
        if form.is_valid():
            add_watch(pipeline, **form.cleaned_data)
            return HttpResponseClientRefresh()
    context = {"form": form, "grants": BucketGrant.objects.all()}
    return render_form(request, "ingestion/_new_watch.html", context)


@page()
@require_POST
def check_watch(request: PageRequest, id: str) -> HttpResponse:
    queue_check(get_object_or_404(Watch, id=id))
    return HttpResponseClientRefresh()


@page()
@require_POST
def stop_watch(request: PageRequest, id: str) -> HttpResponse:
    remove_watch(watch := get_object_or_404(Watch, id=id))
    return _watches(request, watch.pipeline)


def _watches(request: PageRequest, pipeline: Pipeline) -> HttpResponse:
    """Nothing at all for a tenant that has no bucket."""
    listed = list(pipeline.watches.all())
    if not listed and not BucketGrant.objects.exists():
        return HttpResponse()
    return render(request, "ingestion/_watches.html", {"pipeline": pipeline, "watches": listed})


def _groups(effect: Any) -> list[dict[str, Any]]:
    return [effect[kind] | {"kind": kind, "label": label} for kind, label in _GROUPS if effect]
