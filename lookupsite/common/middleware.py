from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.views.decorators.vary import vary_on_headers

Handler = Callable[[HttpRequest], HttpResponseBase]


def vary_on_htmx(get_response: Handler) -> Handler:
    """A fragment shares its page's address, so Back must not find it in the browser's cache."""
    return vary_on_headers("HX-Request")(get_response)
