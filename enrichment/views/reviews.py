"""The changes that wait for review, and the switch that turns review on."""

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_POST

from enrichment.services.reviews import set_review, under_review, waiting_for_me
from enrichment.views.shortcuts import go_to, lookup_or_404
from lookupsite.common.pages import page_of
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.models import Role


@page()
def waiting(request: PageRequest) -> HttpResponse:
    mine = waiting_for_me()
    others = under_review().exclude(id__in=[each.id for each in mine]).defer("spec_data")
    context = {"page": page_of(request, mine), "others": others[:50]}
    return render(request, "enrichment/reviews.html", context)


@page(read=Role.ADMIN)
@require_POST
def switch(request: PageRequest, id: str) -> HttpResponseBase:
    is_on = request.POST.get("review") == "on"
    set_review(lookup_or_404(id), is_on)
    said = "Each change now waits for a second editor." if is_on else "Review is off."
    messages.success(request, said)
    return go_to(request, "detail", id)
