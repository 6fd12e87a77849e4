"""The list of lookups, as cards or as a table."""

from collections.abc import Iterable
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from enrichment.actions.naming import describe_lookup
from enrichment.filters import NAME_OPS, STATUSES, LookupFilter
from enrichment.forms.lookups import TagsForm
from enrichment.models import Lookup, Status, Tag, fold
from enrichment.overview import totals
from enrichment.pages.finding import lookup_or_404
from lookupsite.common.conflicts import merge
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.errors import Refusal
from lookupsite.jobs.queue import progress_of
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page
from lookupsite.ui.paging import page_of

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
        "removed": Lookup.objects.removed().count(),
    }
    return render(request, "enrichment/overview.html", context)


@page()
def item(request: PageRequest, id: str) -> HttpResponse:
    """One card or one row, which asks for itself again while its lookup is processing."""
    [context] = _with_progress([lookup_or_404(id)])
    template = "_row.html" if request.GET.get("view") == "list" else "_card.html"
    response = render(request, f"enrichment/{template}", {"item": context})
    if context["lookup"].status != Status.PROCESSING:
        response["HX-Trigger"] = "settled"  # the totals listen for it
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
        each.latest.id for each in lookups if each.latest and each.status == Status.PROCESSING
    )
    return [{"lookup": each, "progress": progress.get(each.latest_id or "")} for each in lookups]
