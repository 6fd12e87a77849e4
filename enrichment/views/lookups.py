"""The lists of lookups and of changes to review, and the dialogs about one lookup."""

from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh
from msgspec import to_builtins
from msgspec.structs import replace

from enrichment.filters import NAME_OPS, STATUSES, LookupFilter
from enrichment.forms import ChangeForm, DescribeForm, PruneForm, RefreshForm, TagsForm
from enrichment.models import Lookup, Refresh, Tag, VersionStatus, fold
from enrichment.services.edits import change_lookup, details_of
from enrichment.services.history import plan_pruning, prune_versions
from enrichment.services.lookups import (
    describe_lookup,
    remove_lookup,
    restore_lookup,
    totals,
    uses_of,
)
from enrichment.services.refreshes import is_checking, queue_check, schedule_refresh, stop_refresh
from enrichment.services.reviews import set_review, under_review, waiting_for_me
from enrichment.views.shortcuts import go_to, lookup_or_404
from lookupsite.common.conflicts import Clash, EditConflict, check_unchanged, merge, seen_by
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.common.pages import page_of
from lookupsite.engine.names import counted, quoted
from lookupsite.engine.tables.specs import ImportSpec
from lookupsite.errors import Refusal
from lookupsite.files.forms import file_options, option_entries
from lookupsite.files.grants import all_grants
from lookupsite.jobs.queue import progress_of
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.models import Role

_PAGE_SIZES = {"cards": 24, "list": 50}


@page()
def overview(request: PageRequest) -> HttpResponse:
    view = _chosen_view(request)
    filters = LookupFilter(request.GET, Lookup.objects.present().for_listing())
    try:
        lookups, problem = filters.qs, ""
    except Refusal as refusal:
        lookups, problem = Lookup.objects.none(), refusal.message
    shown, figures = page_of(request, lookups, _PAGE_SIZES[view]), totals()
    applied = filters.form.cleaned_data
    picked = {fold(name) for name in applied.get("tags") or []}
    tags = Tag.objects.filter(lookups__isnull=False, lookups__removed_at=None).distinct()
    context = {
        "view": view,
        "page": shown,
        "items": _with_progress(shown),
        "totals": figures,
        "enriched": sum(figures.enriched.values()),
        "points": [(f"{day.day} {day:%b}", count) for day, count in figures.enriched.items()],
        "applied": applied,
        "is_filtered": any(applied.get(name) for name in ("name", "status", "tags")),
        "problem": problem,
        "name_ops": NAME_OPS,
        "statuses": STATUSES,
        "tags": [(tag.name, tag.folded_name in picked) for tag in tags],
        "has_review": Lookup.objects.present().filter(review=True).exists(),
        "to_review": len(waiting_for_me()),
        "removed": Lookup.objects.removed().count(),
    }
    return render(request, "enrichment/overview.html", context)


@page()
def item(request: PageRequest, id: str) -> HttpResponse:
    """One card or one row, which asks for itself again while its lookup is processing."""
    [context] = _with_progress([lookup_or_404(id)])
    template = "_row.html" if request.GET.get("view") == "list" else "_card.html"
    response = render(request, f"enrichment/{template}", {"item": context})
    if context["lookup"].status != VersionStatus.PROCESSING:
        response["HX-Trigger"] = "built"  # the totals listen for it
    return response


@page(read=Role.EDITOR)
def tags(request: PageRequest, id: str) -> HttpResponse:
    lookup = lookup_or_404(id)
    initial = {"tags": [tag.name for tag in lookup.tags.all()]}
    posted = request.POST if request.method == "POST" else None
    form = TagsForm(posted, initial=initial, auto_id=f"%s-{id}")
    form.fields["tags"].widget.attrs |= {"autofocus": "", "aria-label": "Tags"}
    form.drawn_from(request, initial)
    with showing_refusals(form):
        if form.is_valid():
            describe_lookup(lookup, **merge(form.seen, form.cleaned_data, initial, ["tags"]))
            return render(request, "enrichment/_tags.html", {"lookup": lookup_or_404(id)})
    return render_form(request, "enrichment/_tags_form.html", {"lookup": lookup, "form": form})


@page()
def removed(request: PageRequest) -> HttpResponse:
    lookups = Lookup.objects.removed().for_listing().order_by("-removed_at")
    return render(request, "enrichment/removed.html", {"page": page_of(request, lookups)})


def _chosen_view(request: PageRequest) -> str:
    if (asked := request.GET.get("view")) in _PAGE_SIZES:
        request.session["lookups_view"] = asked
    return str(request.session.get("lookups_view", "cards"))


def _with_progress(lookups: Iterable[Lookup]) -> list[dict[str, Any]]:
    progress = progress_of(
        each.latest.id
        for each in lookups
        if each.latest and each.status == VersionStatus.PROCESSING
    )
    return [{"lookup": each, "progress": progress.get(each.latest_id or "")} for each in lookups]


@page(read=Role.EDITOR)
def edit(request: PageRequest, id: str) -> HttpResponseBase:
    lookup = lookup_or_404(id)
    data, active, now = request.POST or None, lookup.active, details_of(lookup)
    form = ChangeForm(data, now, active) if active else DescribeForm(data, initial=now)
    now = {name: now[name] for name in form.fields}
    form.drawn_from(request, now)
    with showing_refusals(form):
        if form.is_valid():
            mine = {name: form.cleaned_data[name] for name in form.seen if name in form.fields}
            merged = merge(form.seen, mine, now, ("tags", "empty_values"), form.labels)
            change_lookup(lookup, **{n: new for n, new in merged.items() if new != now[n]})
            return go_to(request, "detail", id)
    return render_form(request, "enrichment/_edit_dialog.html", {"lookup": lookup, "form": form})


@page(read=Role.EDITOR)
def remove(request: PageRequest, id: str) -> HttpResponseBase:
    lookup = lookup_or_404(id)
    uses = uses_of(lookup)
    rules = [f"{use.pipeline_id} {use.rule}" for use in uses]
    # A rule may have been added since the dialog was drawn, and then it is drawn again.
    if request.method == "POST" and seen_by(request, rules) == rules:
        remove_lookup(lookup, confirmed=bool(uses))
        messages.success(request, f"Removed {quoted(lookup.name)}. It is under “Removed” for now.")
        return go_to(request, "overview")
    context = {"lookup": lookup, "uses": uses, "seen": rules, "days": settings.REMOVED_LOOKUP_DAYS}
    return render_form(request, "enrichment/_remove_dialog.html", context)


@page(read=Role.EDITOR)
def restore(request: PageRequest, id: str) -> HttpResponseBase:
    """It asks for another name only if the old one has been taken."""
    lookup = get_object_or_404(Lookup.objects.removed(), id=id)
    form = DescribeForm(request.POST or None, initial={"name": lookup.name})
    with showing_refusals(form):
        if form.is_valid():
            restored = restore_lookup(lookup, form.cleaned_data["name"])
            messages.success(request, f"Restored {quoted(restored.name)}.")
            return go_to(request, "detail", id)
    return render_form(request, "enrichment/_restore_dialog.html", {"lookup": lookup, "form": form})


@page(read=Role.ADMIN)
def prune(request: PageRequest, id: str) -> HttpResponseBase:
    lookup = lookup_or_404(id)
    form = PruneForm(request.POST or None, initial={"before": lookup.current.number})
    if form.is_valid():
        deleted = prune_versions(lookup, form.cleaned_data["before"]).deleted
        messages.success(request, f"Deleted {counted(len(deleted), 'version')}.")
        return go_to(request, "detail", id)
    context = {"lookup": lookup, "form": form, "all": plan_pruning(lookup, lookup.last_number + 1)}
    return render_form(request, "enrichment/_prune_dialog.html", context)


@page()
def reviews(request: PageRequest) -> HttpResponse:
    mine = waiting_for_me()
    others = under_review().exclude(id__in=[each.id for each in mine]).defer("spec_data")
    context = {"page": page_of(request, mine), "others": others[:50]}
    return render(request, "enrichment/reviews.html", context)


@page(read=Role.ADMIN)
@require_POST
def switch_review(request: PageRequest, id: str) -> HttpResponseBase:
    is_on = request.POST.get("review") == "on"
    set_review(lookup_or_404(id), is_on)
    said = "Each change now waits for a second editor." if is_on else "Review is off."
    messages.success(request, said)
    return go_to(request, "detail", id)


@page()
def check_refresh(request: PageRequest, id: str) -> HttpResponse:
    """The card while a check goes on. Afterwards the whole page may have changed."""
    lookup = lookup_or_404(id)
    schedule = Refresh.objects.filter(lookup=lookup).first()
    if schedule and request.method == "POST":
        queue_check(schedule)
    if not (schedule and is_checking(schedule)):
        return HttpResponseClientRefresh()
    context = {"lookup": lookup, "refresh": schedule, "checking": True}
    return render(request, "enrichment/_refresh.html", context)


@page(read=Role.EDITOR)
def refresh(request: PageRequest, id: str) -> HttpResponseBase:
    lookup = lookup_or_404(id)
    schedule = Refresh.objects.filter(lookup=lookup).first()
    spec = schedule.spec if schedule else ImportSpec()
    now: dict[str, Any] = {"mode": spec.mode, **to_builtins(spec.options)}
    if schedule:
        now |= {"address": schedule.address, "minutes": schedule.minutes}
    if "stop" in request.POST:
        if schedule:
            check_unchanged(request, now, "Somebody has changed the refresh since you opened it.")
        stop_refresh(lookup)
        return HttpResponseClientRefresh()
    form = RefreshForm(request.POST or None, initial=now | option_entries(spec.options))
    form.drawn_from(request, now)
    with showing_refusals(form):
        if form.is_valid():
            if "address" in form.seen and not schedule:
                raise EditConflict([Clash("The refresh", theirs=False, mine=True)], now)
            mine = {name: form.cleaned_data[name] for name in ("mode", "address", "minutes")}
            mine |= to_builtins(form.file_options())
            said = merge(form.seen, mine, now, labels=form.labels) if schedule else mine
            spec = replace(spec, mode=said["mode"], options=file_options(said))
            headers = form.headers_for(mine["address"], said["address"])
            schedule_refresh(lookup, said["address"], said["minutes"], spec, headers)
            return HttpResponseClientRefresh()
    context = {
        "lookup": lookup,
        "form": form,
        "refresh": schedule,
        "grants": all_grants(),
    }
    return render_form(request, "enrichment/_refresh_dialog.html", context)
