"""The dialog that picks the field by which unmatched values are ranked."""

import re
from typing import Any

from django import forms
from django.http import HttpResponse
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRedirect

from ingestion.actions.starting import pipeline_of
from ingestion.actions.weighing import weigh_and_rerun
from ingestion.pages.run import find_run
from lookupsite.common.conflicts import merge
from lookupsite.common.forms import PageForm, render_form, showing_refusals
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page
from rules.samples import known_fields

_NUMBER = re.compile(r"\W*\d[\d.,' ]*(e[-+]?\d+)?\W*", re.I)
_MONEY = re.compile("cost|amount|spend|total", re.I)


class WeightForm(PageForm):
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
    pipeline = pipeline_of(run)
    examples, now = known_fields(pipeline), {"weight": pipeline.document.weight}
    form = WeightForm(request.POST or None, examples)
    form.drawn_from(request, now)
    with showing_refusals(form):
        if form.is_valid():
            merge(form.seen, form.cleaned_data, now, labels={"weight": "The pipeline's weight"})
            again = weigh_and_rerun(run, form.cleaned_data["weight"])
            return HttpResponseClientRedirect(again.get_absolute_url())
    context = {"run": run, "form": form, "has_fields": bool(examples)}
    return render_form(request, "ingestion/_weigh.html", context)
