"""Watches: running the objects that arrive in a bucket's folder."""

from collections.abc import Iterator, Sequence

from django.db import transaction
from django.utils import timezone

from ingestion.display import stem
from ingestion.models import Arrival, Run, Watch
from ingestion.services.runs import Choices, start_run
from lookupsite.engine.names import free_name
from lookupsite.errors import Refusal
from lookupsite.files.buckets import (
    BucketObject,
    bucket_file,
    check_address,
    list_objects,
    write_object,
)
from lookupsite.files.pieces import Piece
from lookupsite.jobs.attempts import Attempt
from lookupsite.jobs.queue import enqueue_once
from lookupsite.tenants.audit import audit
from lookupsite.tenants.scope import acting, current_user
from rules.models import Pipeline

MOST_AT_ONCE = 50  # unfinished runs of one watch; other objects wait for a later check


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
    enqueue_once("watches.check", watch.id, serial=watch.id)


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


def deliver(run: Run, extension: str, pieces: Sequence[Piece]) -> str:
    """Write the result of a watched object beside the others, and give its address."""
    if (arrival := run.arrival) is None:
        return ""
    newer = Run.objects.filter(
        arrival__watch=arrival.watch,
        arrival__address=arrival.address,
        arrival__created_at__gte=arrival.created_at,
        created_at__gt=run.created_at,
    )
    if newer.exclude(delivered_to="").exists():
        return ""
    write_object(address := _claim_address(arrival, extension), pieces)
    return address


def run_new_objects(attempt: Attempt, watch: Watch) -> None:
    room = MOST_AT_ONCE - Run.objects.unfinished().filter(arrival__watch=watch).count()
    first_fault = None
    for found in _new_objects(watch):
        if room <= 0:
            break
        try:
            file = bucket_file(found.address)
            with acting(watch.tenant, name="Bucket watch"), attempt.fenced():
                arrival, is_new = watch.arrivals.get_or_create(address=file.address, etag=file.etag)
                if is_new:
                    start_run(watch.pipeline, file, Choices(format=watch.format), arrival=arrival)
            room -= 1
        except Refusal as refusal:  # one bad object must not hold up the others
            first_fault = first_fault or refusal
    if first_fault:
        raise first_fault
    Watch.objects.filter(id=watch.id).update(checked_at=timezone.now(), error="")


def _new_objects(watch: Watch) -> Iterator[BucketObject]:
    seen = set(watch.arrivals.values_list("address", "etag"))
    for found in list_objects(watch.source):
        names = found.address.removeprefix(watch.source).split("/")
        hidden = any(name.startswith((".", "_")) for name in names)  # _SUCCESS, _temporary/
        old = watch.since is not None and found.modified < watch.since
        if not (hidden or old or (found.address, found.etag) in seen):
            yield found


@transaction.atomic
def _claim_address(arrival: Arrival, extension: str) -> str:
    """The results of `a.csv` and `a.csv.gz` must not replace each other."""
    watch = Watch.objects.select_for_update().get(id=arrival.watch_id)
    base = watch.destination + stem(arrival.address.removeprefix(watch.source))
    others = watch.arrivals.exclude(address=arrival.address).filter(result_address__startswith=base)
    taken = {
        each.removesuffix(extension) for each in others.values_list("result_address", flat=True)
    }
    address = free_name(base, taken) + extension
    watch.arrivals.filter(id=arrival.id).update(result_address=address)
    return address
