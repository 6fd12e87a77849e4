"""The list of runs, and its short form on a pipeline's page."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from ingestion.finding import note_progress, search_runs
from ingestion.insight.history import match_rates
from ingestion.models import Run
from lookupsite.jobs.models import Status
from lookupsite.tenants.pages import PageRequest, page
from lookupsite.ui.paging import page_of
from rules.models import Pipeline

_RECENT = 5


class FilterForm(forms.Form):
    name = forms.CharField(
        required=False,
        widget=forms.SearchInput({"placeholder": "File name", "aria-label": "File name"}),
    )
    pipeline = forms.ChoiceField(required=False, widget=forms.Select({"aria-label": "Pipeline"}))
    status = forms.ChoiceField(
        required=False,
        choices=[("", "Any status"), *Status.choices],
        widget=forms.Select({"aria-label": "Status"}),
    )
    stale = forms.BooleanField(required=False)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.pipelines = list(Pipeline.objects.values_list("id", "name"))
        self.fields["pipeline"].choices = [("", "All pipelines"), *self.pipelines]  # type: ignore[attr-defined]

    def wanted(self) -> dict[str, Any]:
        """A value that makes no sense, such as a deleted pipeline, filters nothing."""
        self.is_valid()
        given = {name: value for name, value in self.cleaned_data.items() if value}
        return given | ({"status": [given["status"]]} if "status" in given else {})


@page()
@require_safe
def runs(request: PageRequest) -> HttpResponse:
    form = FilterForm(request.GET)
    wanted = form.wanted()
    shown = page_of(request, search_runs(**wanted))
    context = {"form": form, "filtered": bool(wanted), "page": shown, **_table(list(shown))}
    part = request.htmx.target == "runs"
    return render(request, f"ingestion/{'_runs' if part else 'list'}.html", context)


@page()
@require_safe
def pipeline_runs(request: PageRequest, id: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline.objects.defer("saved", "served"), id=id)
    recent = list(search_runs(pipeline=id)[:_RECENT])
    context = {"pipeline": pipeline, "rates": match_rates(pipeline), **_table(recent)}
    return render(request, "ingestion/_pipeline_runs.html", context)


def _table(runs: list[Run]) -> dict[str, Any]:
    note_progress(runs)
    return {"runs": runs, "busy": any(run.unfinished for run in runs)}
