"""Writing the result of a watched object or period to its watch's destination."""

from collections.abc import Sequence

from django.db import transaction

from ingestion.display import stem
from ingestion.models import Arrival, Run, Watch
from lookupsite.engine.names import free_name
from lookupsite.files.buckets import delete_object, write_object
from lookupsite.files.pieces import Piece
from lookupsite.jobs.attempts import Attempt, Superseded


def deliver(attempt: Attempt, run: Run, extension: str, pieces: Sequence[Piece]) -> str:
    """Gives the result's address. It is one object, so S3 replaces it in one step."""
    if (arrival := run.arrival) is None:
        return ""
    same = Run.objects.filter(arrival__watch=arrival.watch, arrival__address=arrival.address)
    newer = same.filter(arrival__created_at__gt=arrival.created_at) | same.filter(
        arrival=arrival, created_at__gt=run.created_at
    )
    if newer.exclude(delivered_to="").exists():
        return ""
    with attempt.fenced():
        if not Run.objects.unfinished().filter(id=run.id).exists():
            raise Superseded
        address = _claim_address(arrival, extension)
    if arrival.manifest:  # a period's result in another format would count beside this one
        earlier = arrival.watch.arrivals.filter(address=arrival.address)
        used = {*earlier.values_list("result_address", flat=True)}
        for other in {*used, *same.values_list("delivered_to", flat=True)} - {"", address}:
            delete_object(other)
    write_object(address, pieces)
    return address


def note_outcome(run: Run) -> None:
    """A watch shows the failure of an arrival until one of its runs succeeds."""
    Arrival.objects.filter(id=run.arrival_id or "").update(
        error=run.error, error_code=run.error_code
    )


@transaction.atomic
def _claim_address(arrival: Arrival, extension: str) -> str:
    """The results of `a.csv` and `a.csv.gz` must not replace each other."""
    watch = Watch.objects.select_for_update().get(id=arrival.watch_id)
    # A folder such as BILLING_PERIOD=2026-01 stays one, so that Athena takes it for a partition.
    is_partition = arrival.manifest and "=" in arrival.name.rpartition("/")[2]
    base = watch.destination + (f"{arrival.name}/result" if is_partition else stem(arrival.name))
    others = watch.arrivals.exclude(address=arrival.address).filter(result_address__startswith=base)
    taken = {
        each.removesuffix(extension) for each in others.values_list("result_address", flat=True)
    }
    address = free_name(base, taken) + extension
    watch.arrivals.filter(id=arrival.id).update(result_address=address)
    return address
