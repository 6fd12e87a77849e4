"""Letting pages reach the file store, where that is another host."""

from csp.decorators import csp_update
from django.http import HttpRequest, HttpResponseBase

from lookupsite.common.pages import Handler
from lookupsite.files import store


def allow_store_origin(get_response: Handler) -> Handler:
    def handle(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if "html" in response.get("Content-Type", "") and (origin := store.backend().origin):
            # Pages upload to it, and signing in from a mailed link ends in a redirect to it.
            allow = csp_update({"connect-src": [origin], "form-action": [origin]})
            allow(lambda _: response)(request)
        return response

    return handle
