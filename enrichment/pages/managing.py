"""The dialogs about a lookup as a whole."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django_htmx.http import HttpResponseClientRefresh
from msgspec import to_builtins
from msgspec.structs import replace

from enrichment.actions.editing import change_lookup, details_of
from enrichment.actions.removing import remove_lookup, restore_lookup, uses_of
from enrichment.actions.scheduling import schedule_refresh, stop_refresh
from enrichment.forms.lookups import ChangeForm, DescribeForm, RefreshForm
from enrichment.models import Lookup, Refresh
from enrichment.pages.finding import go_to, lookup_or_404
from enrichment.recipes import Recipe
from lookupsite.common.conflicts import merge, seen_by
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.files.forms import file_options, option_entries
from lookupsite.files.models import BucketGrant
from lookupsite.tabular.names import quoted
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page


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


@page(read=Role.EDITOR)
def refresh(request: PageRequest, id: str) -> HttpResponseBase:
    lookup = lookup_or_404(id)
    if "stop" in request.POST:
        stop_refresh(lookup)
        return HttpResponseClientRefresh()
    schedule = Refresh.objects.filter(lookup=lookup).first()
    recipe = schedule.recipe if schedule else Recipe()
    now: dict[str, Any] = {"mode": recipe.mode, **to_builtins(recipe.options)}
    if schedule:
        now |= {"address": schedule.address, "minutes": schedule.minutes}
    form = RefreshForm(request.POST or None, initial=now | option_entries(recipe.options))
    form.drawn_from(request, now)
    with showing_refusals(form):
        if form.is_valid():
            mine = {name: form.cleaned_data[name] for name in ("mode", "address", "minutes")}
            mine |= to_builtins(form.file_options())
            said = merge(form.seen, mine, now, labels=form.labels) if schedule else mine
            recipe = replace(recipe, mode=said["mode"], options=file_options(said))
            schedule_refresh(lookup, said["address"], said["minutes"], recipe)
            return HttpResponseClientRefresh()
    context = {
        "lookup": lookup,
        "form": form,
        "refresh": schedule,
        "grants": BucketGrant.objects.all(),
    }
    return render_form(request, "enrichment/_refresh_dialog.html", context)
