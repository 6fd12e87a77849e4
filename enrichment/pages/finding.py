"""What a page's address names, or a 404."""

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django_htmx.http import HttpResponseClientRedirect

from enrichment.models import Lookup, LookupVersion
from lookupsite.tenants.pages import PageRequest, page_url


def lookup_or_404(id: str) -> Lookup:
    return get_object_or_404(Lookup.objects.present().for_listing(), id=id)


def version_or_404(id: str, number: int) -> LookupVersion:
    return get_object_or_404(lookup_or_404(id).versions, number=number)


def go_to(request: PageRequest, name: str, *args: object, query: str = "") -> HttpResponseBase:
    url = page_url(f"enrichment:{name}", *args) + query
    return HttpResponseClientRedirect(url) if request.htmx else redirect(url)
