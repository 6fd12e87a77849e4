"""What every page does with a form: showing why it was refused, and keeping what was typed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django_htmx.http import HttpResponseClientRedirect

from lookupsite.common.conflicts import EditConflict, seen_by
from lookupsite.errors import Refusal


class PageForm(forms.Form):
    seen: Any = None  # the state that it was drawn from, if it edits something

    def drawn_from(self, request: HttpRequest, current: Any) -> None:
        self.seen = seen_by(request, current)

    @property
    def labels(self) -> dict[str, str]:
        return {bound.name: str(bound.label) for bound in self}


@contextmanager
def showing_refusals(form: PageForm) -> Iterator[None]:
    """A refusal becomes the form's error, so that the page comes back with its input."""
    try:
        yield
    except Refusal as refusal:
        form.is_valid()
        named = (refusal.details.get("path"), refusal.code)
        field = next((name for name in named if name in form.fields), None)
        form.add_error(field, [refusal.message, *refusal.details.get("clashes_in_words", ())])
        if isinstance(refusal, EditConflict):
            form.seen = refusal.seen


def render_form(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    """A form that comes back from a POST was refused."""
    return render(request, template, context, status=400 if request.method == "POST" else 200)


def go_to(request: HttpRequest, url: str) -> HttpResponseBase:
    """A redirect of the whole page, also from a dialog."""
    return HttpResponseClientRedirect(url) if "HX-Request" in request.headers else redirect(url)
