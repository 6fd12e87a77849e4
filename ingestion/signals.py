"""What runs add to lookups, to pipelines and to the demo."""

from collections.abc import Iterator

from django.db.models import Q, Sum
from django.dispatch import receiver

from enrichment.models import Lookup, LookupVersion
from enrichment.signals import Pin, check_needed, find_pins, held_panels, post_activate, pre_discard
from ingestion.models import Impact, Run
from ingestion.services.held_fixes import end_fixes, resume_fixes
from lookupsite.engine.names import quoted
from lookupsite.jobs.models import UNFINISHED
from lookupsite.signals import count_copied_bytes, count_runs, demo_requested
from rules.signals import pipeline_panels

held_panels.append("ingestion:impact")
pipeline_panels.extend(["ingestion:pipeline_runs", "ingestion:watches"])


@receiver(check_needed)
def uses_lookup(lookup: Lookup, **_: object) -> bool:
    under_way = Q(status__in=UNFINISHED, saved__contains=lookup.id)
    kept = Q(keep=True, saved__contains=lookup.id)
    return (
        Run.objects.filter(under_way | kept).exists() or Impact.objects.filter(under_way).exists()
    )


@receiver(find_pins)
def pins_of(lookup: Lookup, **_: object) -> Iterator[Pin]:
    runs = Run.objects.filter(Q(status__in=UNFINISHED) | Q(keep=True), saved__contains=lookup.id)
    for run in runs.only("saved", "file_name", "status"):
        reason = f"The run of {quoted(run.file_name)} uses it."
        yield from (Pin(used.version_id, reason, run.unfinished) for used in run.snapshot.versions)


@receiver(post_activate)
def on_activated(version: LookupVersion, **_: object) -> None:
    resume_fixes(version)


@receiver(pre_discard)
def on_discarded(version: LookupVersion, comment: str, **_: object) -> None:
    end_fixes(version, comment)


@receiver(count_runs)
def runs_under_way(**_: object) -> int:
    return Run.objects.unfinished().count()


@receiver(count_copied_bytes)
def copied_bytes(**_: object) -> int:
    copied = Run.objects.filter(input__isnull=False, text_bytes__gt=0)
    return int(copied.aggregate(total=Sum("text_bytes", default=0))["total"])


@receiver(demo_requested)
def load_demo(**_: object) -> None:
    from ingestion.services import demo  # it loads the engine, which most commands do not need

    demo.load()
