"""What the pages of every app share: paging, small downloads and caching."""

import mimetypes
from collections.abc import Callable
from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.http import content_disposition_header
from django.views.decorators.vary import vary_on_headers

Handler = Callable[[HttpRequest], HttpResponseBase]


def vary_on_htmx(get_response: Handler) -> Handler:
    """A fragment shares its page's address, so Back must not find it in the browser's cache."""
    return vary_on_headers("HX-Request")(get_response)


def page_of(request: HttpRequest, items: Any, size: int = 50) -> "Page[Any]":
    """The page that `?page=` asks for, or the nearest. `items` needs a length and slices."""
    return Paginator(items, size).get_page(request.GET.get("page"))


def text_download(content: bytes | str, name: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    kind = mimetypes.guess_type(name)[0] or "text/plain"
    return HttpResponse(content, f"{kind}; charset=utf-8", headers=headers)
