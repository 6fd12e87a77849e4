"""What a page's address names, or a 404."""

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404

from enrichment.models import Lookup, LookupVersion
from lookupsite.common import forms
from lookupsite.engine.names import quoted
from lookupsite.errors import Missing
from lookupsite.tenants.decorators import PageRequest
from lookupsite.tenants.scope import page_url


def lookup_or_404(id: str) -> Lookup:
    lookup: Lookup = get_object_or_404(Lookup.objects.for_listing(), id=id)
    if lookup.removed_at:
        removed = f"{quoted(lookup.name, 200)} was removed on {lookup.removed_at:%d %B %Y}."
        raise Missing(f"{removed} An editor can restore it, with all of its versions.", "removed")
    return lookup


def version_or_404(id: str, number: int) -> LookupVersion:
    lookup = lookup_or_404(id)
    if 0 < number <= lookup.last_number and not lookup.versions.filter(number=number).exists():
        name = quoted(lookup.name, 200)
        raise Missing(f"Version {number} of {name} was turned down, discarded or deleted.", "gone")
    return get_object_or_404(lookup.versions, number=number)


def go_to(request: PageRequest, name: str, *args: object, query: str = "") -> HttpResponseBase:
    return forms.go_to(request, page_url(f"enrichment:{name}", *args) + query)
