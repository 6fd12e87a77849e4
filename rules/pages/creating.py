from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.http import urlencode

from enrichment.models import Lookup
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page
from lookupsite.tenants.scope import page_url
from rules.actions.sampling import give_sample
from rules.actions.saving import save_pipeline
from rules.forms.pipelines import PipelineForm
from rules.forms.samples import SampleForm
from rules.models import Pipeline


@page(read=Role.EDITOR)
def create(request: PageRequest) -> HttpResponse:
    form, sample = PipelineForm(request.POST or None), SampleForm(request.POST or None)
    lookup = Lookup.objects.present().filter(id=request.GET.get("lookup")).first()
    if all([form.is_valid(), sample.is_valid()]):
        with showing_refusals(form):
            records = sample.read()  # first, so an unreadable sample leaves no pipeline behind
            pipeline = save_pipeline(form.cleaned_data | {"rules": []})
            if records:
                give_sample(pipeline, records)
            query = f"?{urlencode({'lookup': lookup.id})}" if lookup else ""
            return redirect(page_url("rules:new_rule", pipeline.id) + query)
    others = Pipeline.objects.only("name")[:100] if lookup else []
    context = {"form": form, "sample": sample, "lookup": lookup, "others": others}
    return render_form(request, "rules/create.html", context)
