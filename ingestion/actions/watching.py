"""Having a pipeline watch a bucket's folder."""

from django.db import transaction
from django.utils import timezone

from ingestion.models import Watch
from lookupsite.errors import Refusal
from lookupsite.files.buckets import check_address
from lookupsite.jobs.models import UNFINISHED, Job
from lookupsite.jobs.queue import enqueue
from lookupsite.tenants.audit import audit
from lookupsite.tenants.scope import current_user
from rules.models import Pipeline


@transaction.atomic
def add_watch(
    pipeline: Pipeline, source: str, destination: str, format: str = "", existing: bool = True
) -> Watch:
    """With `existing`, the objects that are there already are run too."""
    source, destination = _folder(source), _folder(destination)
    check_address(source)
    check_address(destination, write=True)
    _check_against_others(pipeline, source, destination)
    watch = Watch.objects.create(
        pipeline=pipeline,
        source=source,
        destination=destination,
        format=format,
        since=None if existing else timezone.now().replace(microsecond=0),  # as S3 keeps time
        owner=current_user(),
    )
    audit("watched folder", pipeline, detail=f"{source} to {destination}")
    queue_check(watch)
    return watch


@transaction.atomic
def remove_watch(watch: Watch) -> None:
    audit("stopped watching folder", watch.pipeline, detail=watch.source)
    watch.delete()


def queue_check(watch: Watch) -> None:
    if not Job.objects.filter(subject=watch.id, status__in=UNFINISHED).exists():
        enqueue("watches.check", watch.id, serial=watch.id)


def _folder(address: str) -> str:
    return address.strip().removesuffix("/") + "/"


def _overlap(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)


def _check_against_others(pipeline: Pipeline, source: str, destination: str) -> None:
    others = list(Watch.objects.all())
    if any(other.pipeline_id == pipeline.id and _overlap(other.source, source) for other in others):
        raise Refusal("This pipeline watches that folder already, or one within or around it.")
    if any(_overlap(other.destination, destination) for other in others):
        raise Refusal(
            "Another watch writes there, and their results could replace each other. "
            "Choose a folder of its own."
        )
    reached = [destination]
    for folder in reached:
        if _overlap(folder, source):
            raise Refusal(
                "The results would land in the watched folder and be run again without end. "
                "Write them to a folder outside it."
            )
        onward = (other.destination for other in others if _overlap(other.source, folder))
        reached += [further for further in onward if further not in reached]
