"""What runs add to lookups, to pipelines and to the demo."""

from django.db.models import Q
from django.dispatch import receiver

from enrichment.models import Lookup
from enrichment.signals import check_needed, held_panels
from ingestion.models import Impact, Run
from lookupsite.jobs.models import UNFINISHED
from lookupsite.signals import demo_requested
from rules.signals import pipeline_panels

held_panels.append("ingestion:impact")
pipeline_panels.extend(["ingestion:pipeline_runs", "ingestion:watches"])


@receiver(check_needed)
def uses_lookup(lookup: Lookup, **_: object) -> bool:
    under_way = Q(status__in=UNFINISHED, saved__contains=lookup.id)
    return Run.objects.filter(under_way).exists() or Impact.objects.filter(under_way).exists()


@receiver(demo_requested)
def load_demo(**_: object) -> None:
    from ingestion.services import demo  # it loads the engine, which most commands do not need

    demo.load()
