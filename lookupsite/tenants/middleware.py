import logging
import time

from django.http import HttpRequest, HttpResponseBase, JsonResponse

from lookupsite.common.pages import Handler
from lookupsite.tenants.scope import Scope, current_scope, enter, within

logger = logging.getLogger(__name__)


def request_scope(get_response: Handler) -> Handler:
    """Start each request with no tenant, and forget the one that its view enters."""

    def handle(request: HttpRequest) -> HttpResponseBase:
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            error = "The address holds a null character. Leave it out."  # no database takes one
            return JsonResponse({"error": error, "code": "invalid"}, status=400)
        started = time.monotonic()
        with within(Scope()):
            if request.path.startswith("/admin/"):
                enter(Scope(sees_all=True))  # every page there demands an operator
            response = get_response(request)
            if logger.isEnabledFor(logging.INFO):
                _log(request, response, time.monotonic() - started)
        return response

    return handle


def _log(request: HttpRequest, response: HttpResponseBase, seconds: float) -> None:
    tenant, match = current_scope().tenant, request.resolver_match
    facts = {
        "method": request.method,
        "route": match.view_name if match else None,  # a path can hold a secret link
        "status": response.status_code,
        "tenant": tenant.slug if tenant else None,
        "seconds": round(seconds, 4),
    }
    logger.info("Request answered", extra=facts)
