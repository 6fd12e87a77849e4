from datetime import timedelta

from django.db.models import Count, Prefetch, Sum
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from enrichment.models import Tag
from lookupsite.tenants.pages import PageRequest, page
from lookupsite.ui.paging import page_of
from rules.finding import search_pipelines
from rules.models import Pipeline, Rule, Usage

USAGE_DAYS = 30


@page()
def pipelines(request: PageRequest) -> HttpResponse:
    name, tags = request.GET.get("name", ""), request.GET.getlist("tags")[:50]
    everything = Pipeline.objects.defer("saved", "served").prefetch_related(
        "tags", Prefetch("rules", Rule.objects.select_related("lookup"))
    )
    shown = page_of(request, search_pipelines(everything, name, tags))
    usage = Usage.objects.filter(
        day__gt=timezone.localdate() - timedelta(days=USAGE_DAYS),
        pipeline_id__in=[pipeline.id for pipeline in shown],
    )
    records = dict(usage.values_list("pipeline_id").annotate(Sum("records")))
    values = {
        "page": shown,
        "rows": [(each, _lookups_of(each), records.get(each.id, 0)) for each in shown],
        "name": name,
        "chosen_tags": tags,
        "tags": Tag.objects.annotate(uses=Count("pipelines")).filter(uses__gt=0).order_by("name"),
        "days": USAGE_DAYS,
    }
    return render(request, "rules/list.html", values)


def _lookups_of(pipeline: Pipeline) -> list[str]:
    return list(dict.fromkeys(rule.lookup.name for rule in pipeline.rules.all() if rule.lookup))
