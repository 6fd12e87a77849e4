"""The dialogs about a lookup as a whole."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django_htmx.http import HttpResponseClientRefresh
from msgspec.structs import replace

from enrichment.actions.editing import change_lookup
from enrichment.actions.removing import remove_lookup, restore_lookup, uses_of
from enrichment.actions.scheduling import schedule_refresh, stop_refresh
from enrichment.forms.lookups import ChangeForm, DescribeForm, RefreshForm, showing_refusals
from enrichment.models import Lookup, Refresh
from enrichment.pages.finding import go_to, lookup_or_404
from enrichment.recipes import Recipe
from lookupsite.files.forms import option_entries
from lookupsite.files.models import BucketGrant
from lookupsite.tabular.names import quoted
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page


@page(read=Role.EDITOR)
def edit(request: PageRequest, id: str) -> HttpResponseBase:
    lookup = lookup_or_404(id)
    initial = {
        "name": lookup.name,
        "description": lookup.description,
        "tags": [tag.name for tag in lookup.tags.all()],
    }
    data, active = request.POST or None, lookup.active
    form = ChangeForm(data, initial, active) if active else DescribeForm(data, initial=initial)
    with showing_refusals(form):
        if form.is_valid():
            change_lookup(lookup, **form.cleaned_data)
            return go_to(request, "detail", id)
    return render(request, "enrichment/_edit_dialog.html", {"lookup": lookup, "form": form})


@page(read=Role.EDITOR)
def remove(request: PageRequest, id: str) -> HttpResponseBase:
    lookup = lookup_or_404(id)
    uses = uses_of(lookup)
    # A rule may have been added since the dialog was drawn, and then it is drawn again.
    if request.method == "POST" and request.POST.get("uses") == str(len(uses)):
        remove_lookup(lookup, confirmed=bool(uses))
        messages.success(request, f"Removed {quoted(lookup.name)}. It is under “Removed” for now.")
        return go_to(request, "overview")
    context = {"lookup": lookup, "uses": uses, "days": settings.REMOVED_LOOKUP_DAYS}
    return render(request, "enrichment/_remove_dialog.html", context)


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
    return render(request, "enrichment/_restore_dialog.html", {"lookup": lookup, "form": form})


@page(read=Role.EDITOR)
def refresh(request: PageRequest, id: str) -> HttpResponseBase:
    lookup = lookup_or_404(id)
    if "stop" in request.POST:
        stop_refresh(lookup)
        return HttpResponseClientRefresh()
    schedule = Refresh.objects.filter(lookup=lookup).first()
    recipe = schedule.recipe if schedule else Recipe()
    initial = {"mode": recipe.mode, **option_entries(recipe.options)}
    if schedule:
        initial |= {"address": schedule.address, "minutes": str(schedule.minutes)}
    form = RefreshForm(request.POST or None, initial=initial)
    with showing_refusals(form):
        if form.is_valid():
            said = form.cleaned_data
            recipe = replace(recipe, mode=said["mode"], options=form.file_options())
            schedule_refresh(lookup, said["address"], said["minutes"], recipe)
            return HttpResponseClientRefresh()
    context = {
        "lookup": lookup,
        "form": form,
        "refresh": schedule,
        "grants": BucketGrant.objects.all(),
    }
    return render(request, "enrichment/_refresh_dialog.html", context)
