from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from lookupsite.tenants.pages import memberships


def reference(request: HttpRequest) -> HttpResponse:
    """The page belongs to no tenant, so it links to the tokens of each of the reader's."""
    members = memberships(request.user) if request.user.is_authenticated else []
    return render(request, "api/docs.html", {"tenants": [member.tenant for member in members]})
