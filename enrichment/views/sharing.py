"""Using a lookup from other tools: its addresses, and its read links."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.views.decorators.http import require_safe

from enrichment.services.downloads import table_response
from enrichment.services.links import use_link
from lookupsite.errors import Refusal
from lookupsite.tenants.scope import acting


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
