"""Watches: adding, listing and removing them."""

from django.db import transaction
from django.db.models import Case, OuterRef, Prefetch, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Coalesce
from django.utils import timezone

from ingestion.models import Arrival, Run, Watch
from lookupsite.engine.formats.compression import check_compression
from lookupsite.engine.formats.registry import FORMATS
from lookupsite.errors import Refusal
from lookupsite.files.buckets import check_address
from lookupsite.jobs.queue import enqueue_next
from lookupsite.tenants.audit import audit
from lookupsite.tenants.scope import current_user
from rules.models import Pipeline


@transaction.atomic
def add_watch(
    pipeline: Pipeline,
    source: str,
    destination: str,
    format: str = "",
    existing: bool = True,
    compression: str = "",
) -> Watch:
    """With `existing`, the objects that are there already are run too."""
    source, destination = _folder(source), _folder(destination)
    check_compression(compression, FORMATS.get(format))
    check_address(source)
    check_address(destination, write=True)
    _check_against_others(pipeline, source, destination)
    watch = Watch.objects.create(
        pipeline=pipeline,
        source=source,
        destination=destination,
        format=format,
        compression=compression,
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
    enqueue_next("watches.check", watch.id, serial=watch.id)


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


def latest_arrivals(watch: Watch) -> QuerySet[Arrival]:
    """One for each period, the last period first; or for each object, the newest first.

    Each has a `result`: the address in the destination, which an earlier one may have written.
    """
    periods_first = Case(
        When(manifest="", then=Value("")), default="address", output_field=TextField()
    )
    runs = Run.objects.only(
        "arrival", "status", "rows_in", "delivered_to", "chunk_count", "chunks_done"
    )
    latest = watch.arrivals.filter(is_latest=True).prefetch_related(Prefetch("runs", runs))
    same = watch.arrivals.filter(address=OuterRef("address")).exclude(result_address="")
    result = Subquery(same.order_by("-created_at").values("result_address")[:1])
    return latest.annotate(result=Coalesce(result, Value(""), output_field=TextField())).order_by(
        periods_first.desc(), "-created_at"
    )
