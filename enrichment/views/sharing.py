"""Using a lookup from other tools: its addresses, and its read links."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from enrichment.forms import LinkForm
from enrichment.recipes import recipes_for
from enrichment.services.links import create_link, end_link, use_link
from enrichment.views.downloads import table_response
from enrichment.views.shortcuts import go_to, lookup_or_404
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.errors import Refusal
from lookupsite.mail.services import absolute_url
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.scope import acting


@page()
@never_cache
def elsewhere(request: PageRequest, id: str) -> HttpResponse:
    lookup, link = lookup_or_404(id), None
    form = LinkForm(request.POST if request.method == "POST" else None)
    with showing_refusals(form):
        if form.is_valid():
            link, form = create_link(lookup, form.cleaned_data["name"])[1], LinkForm()
    address = absolute_url(reverse("api:table-csv", args=[id]))
    context = {
        "lookup": lookup,
        "form": form,
        "address": address,
        "link": link,
        "links": lookup.links.all(),
        "recipes": recipes_for(link or address, needs_token=not link),
    }
    return (render if link else render_form)(request, "enrichment/elsewhere.html", context)


@page()
@require_POST
def end(request: PageRequest, id: str, link_id: str) -> HttpResponseBase:
    end_link(get_object_or_404(lookup_or_404(id).links, id=link_id))
    return go_to(request, "elsewhere", id)


@require_safe
def read_link(request: HttpRequest, secret: str) -> HttpResponseBase:
    if (lookup := use_link(secret)) is None:
        return _plain("This link is wrong, or has been ended. Ask for a new one.", 404)
    try:
        with acting(lookup.tenant, name="Read link"):
            response = table_response(request, lookup, "csv")
    except Refusal as refusal:
        return _plain(refusal.message, 409)
    response["X-Robots-Tag"] = "noindex"
    return response


def _plain(message: str, status: int) -> HttpResponse:
    return HttpResponse(message, "text/plain; charset=utf-8", status)
