"""The dialog that sets a lookup's refresh, and the card that shows how it is going."""

from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRefresh
from msgspec import to_builtins
from msgspec.structs import replace

from enrichment.forms import RefreshForm
from enrichment.models import Refresh
from enrichment.services.refreshes import is_checking, queue_check, schedule_refresh, stop_refresh
from enrichment.views.shortcuts import lookup_or_404
from lookupsite.common.conflicts import Clash, EditConflict, check_unchanged, merge
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.engine.tables.specs import ImportSpec
from lookupsite.files.forms import file_options, option_entries
from lookupsite.files.grants import all_grants
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.models import Role


@page()
def check(request: PageRequest, id: str) -> HttpResponse:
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
