from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page
from rules.actions.sampling import delete_sample, give_sample
from rules.forms.samples import SampleForm
from rules.models import Pipeline
from rules.pages.answers import back_to


@page(read=Role.EDITOR)
def give(request: PageRequest, id: str) -> HttpResponse:
    """A dialog. The rule form opens it with `?stay`, since a reload would lose what was typed."""
    pipeline = get_object_or_404(Pipeline, id=id)
    sample = SampleForm(request.POST if request.method == "POST" else None)
    if sample.is_valid():
        with showing_refusals(sample):
            if records := sample.read(pipeline.document):
                give_sample(pipeline, records)
                stay = HttpResponse(status=204, headers={"HX-Trigger": "sampled, closeDialog"})
                return stay if "stay" in request.GET else HttpResponseClientRefresh()
            sample.add_error(None, "There is no sample yet. Choose a file, or paste an event.")
    return render_form(request, "rules/_sample_dialog.html", {"sample": sample})


@page()
@require_POST
def delete(request: PageRequest, id: str) -> HttpResponse:
    delete_sample(pipeline := get_object_or_404(Pipeline, id=id))
    return back_to(pipeline)
