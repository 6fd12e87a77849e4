from django.db.models import Count, Prefetch
from django.http import HttpResponse
from django.shortcuts import render

from enrichment.models import Tag
from lookupsite.tenants.pages import PageRequest, page
from lookupsite.ui.paging import page_of
from rules.finding import search_pipelines
from rules.models import Pipeline, Rule
from rules.usage import RECENT_DAYS, recent_records


@page()
def pipelines(request: PageRequest) -> HttpResponse:
    name, tags = request.GET.get("name", ""), request.GET.getlist("tags")[:50]
    everything = Pipeline.objects.defer("saved", "served").prefetch_related(
        "tags", Prefetch("rules", Rule.objects.select_related("lookup"))
    )
    shown = page_of(request, search_pipelines(everything, name, tags))
    records = recent_records([pipeline.id for pipeline in shown])
    values = {
        "page": shown,
        "rows": [(each, _lookups_of(each), records[each.id]) for each in shown],
        "name": name,
        "chosen_tags": tags,
        "tags": Tag.objects.annotate(uses=Count("pipelines")).filter(uses__gt=0).order_by("name"),
        "days": RECENT_DAYS,
    }
    return render(request, "rules/list.html", values)


def _lookups_of(pipeline: Pipeline) -> list[str]:
    return list(dict.fromkeys(rule.lookup.name for rule in pipeline.rules.all() if rule.lookup))
