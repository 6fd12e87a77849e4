"""The dialog that picks the field by which unmatched values are ranked."""

import re
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRedirect

from ingestion.actions.starting import pipeline_of
from ingestion.actions.weighing import weigh_and_rerun
from ingestion.pages.run import find_run
from lookupsite.errors import Refusal
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page
from lookupsite.tenants.scope import page_url
from rules.samples import known_fields

_NUMBER = re.compile(r"\W*\d[\d.,' ]*(e[-+]?\d+)?\W*", re.I)
_MONEY = re.compile("cost|amount|spend|total", re.I)


class WeightForm(forms.Form):
    weight = forms.ChoiceField(label="Field", help_text="It becomes the pipeline's weight.")

    def __init__(self, data: Any, examples: dict[str, str]) -> None:
        """The likeliest field comes first: a number, and named like money."""
        super().__init__(data)
        names = sorted(
            examples,
            key=lambda name: (not _NUMBER.fullmatch(examples[name]), not _MONEY.search(name)),
        )
        self.fields["weight"].choices = [  # type: ignore[attr-defined]
            (name, f"{name} ({examples[name]})" if examples[name] else name) for name in names
        ]


@page(read=Role.EDITOR)
@require_http_methods(["GET", "POST"])
def weigh(request: PageRequest, id: str) -> HttpResponse:
    run = find_run(id)
    examples = known_fields(pipeline_of(run))
    form = WeightForm(request.POST or None, examples)
    if form.is_valid():
        try:
            again = weigh_and_rerun(run, form.cleaned_data["weight"])
            return HttpResponseClientRedirect(page_url("ingestion:detail", again.id))
        except Refusal as refusal:
            form.add_error(None, refusal.message)
    context = {"run": run, "form": form, "has_fields": bool(examples)}
    return render(request, "ingestion/_weigh.html", context)
