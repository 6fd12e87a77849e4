"""One page of a long list."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest


def page_of(request: HttpRequest, items: Any, size: int = 50) -> "Page[Any]":
    """The page that `?page=` asks for, or the nearest. `items` needs a length and slices."""
    return Paginator(items, size).get_page(request.GET.get("page"))
