"""Answers to requests that reach no view, or that a view fails: JSON in the API, else a page."""

import sys

from django.core.exceptions import DisallowedHost, RequestDataTooBig
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.views.decorators.csrf import csrf_exempt

from lookupsite.common.database import AWAY, FULL, is_away, is_full
from lookupsite.errors import Outage

_BAD_REQUESTS: dict[type[Exception], str] = {
    DisallowedHost: "The site does not answer to this host name. Open it by its own address, "
    "or have its operator set LOOKUPSITE_URL to this one.",
    RequestDataTooBig: "The request is over the size limit. Send less at once.",
}


@csrf_exempt
def unknown_route(request: HttpRequest) -> HttpResponse:
    error = "There is no such route. Each ends in a slash, and /api/docs/ lists them."
    return JsonResponse({"error": error, "code": "not_found"}, status=404)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    error = _BAD_REQUESTS.get(type(exception), "The request could not be read. Send it again.")
    return _answer(request, 400, error, "invalid")


def server_error(request: HttpRequest) -> HttpResponse:
    fault = sys.exception()
    if fault and is_full(fault):
        return _answer(request, 507, FULL, "disk_full")
    if fault and (isinstance(fault, Outage) or is_away(fault)):
        return _answer(request, 503, AWAY, "unavailable")
    error = "The site met a fault of its own. Try again, and tell its operator if it stays."
    return _answer(request, 500, error, "server_error")


def _answer(request: HttpRequest, status: int, error: str, code: str) -> HttpResponse:
    """The page is made without the request, whose session may be what cannot be read."""
    if is_api(request.path):
        return JsonResponse({"error": error, "code": code}, status=status)
    return HttpResponse(render_to_string("500.html", {"error": error}), status=status)


def is_api(path: str) -> bool:
    return path.startswith("/api/v1/")
