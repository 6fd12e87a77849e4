"""What the pipeline pages share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.forms import BaseForm
from django.http import HttpResponse
from django.shortcuts import redirect, render

from lookupsite.errors import Refusal
from lookupsite.tenants.pages import PageRequest
from lookupsite.tenants.scope import page_url
from rules.models import Pipeline

RULES_A_PAGE = 50


def page_number_of(position: int) -> int:
    return position // RULES_A_PAGE + 1


def url_showing(pipeline: Pipeline, position: int) -> str:
    """The pipeline's page that lists the rule at `position`."""
    number = page_number_of(position)
    return page_url("rules:detail", pipeline.id) + (f"?page={number}" if number > 1 else "")


def back_to(pipeline: Pipeline, position: int = 0) -> HttpResponse:
    return redirect(url_showing(pipeline, position))


def form_page(request: PageRequest, template: str, **values: Any) -> HttpResponse:
    """A form that comes back from a POST was refused."""
    status = 400 if request.method == "POST" else 200
    return render(request, f"rules/{template}.html", values, status=status)


@contextmanager
def refusals_shown_on(form: BaseForm) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        path = refusal.details.get("path")
        form.add_error(path if path in form.fields else None, refusal.message)
