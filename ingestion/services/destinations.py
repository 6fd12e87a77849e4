"""Writing a run's result to its watch's destination, in the place of the one before."""

from collections.abc import Sequence

from django.db.models import Q

from ingestion.display import stem
from ingestion.models import Arrival, DeliveredFile, Run, Watch
from lookupsite.engine.names import free_name
from lookupsite.files.buckets import delete_object, write_object
from lookupsite.files.pieces import Piece
from lookupsite.jobs.attempts import Attempt, Superseded

_QUICK_BYTES = 5 << 20  # a larger result takes so long to send that its run may be cancelled


def deliver(attempt: Attempt, run: Run, extension: str, pieces: Sequence[Piece]) -> str:
    """Gives the result's address. It is one object, so S3 replaces it in one step.

    S3 cannot swap two names, so a result of another name is deleted at the last moment: when all
    of the new one has been sent, and before any of it shows.
    """
    if (arrival := run.arrival) is None or _is_overtaken(run, arrival):
        return ""
    with attempt.fenced():
        if not Run.objects.unfinished().filter(id=run.id).exists():
            raise Superseded
        address, replaced = _claim_address(arrival, extension)

    def make_way() -> None:
        attempt.write(progress=1)  # raises if the run was cancelled, or went to another worker
        for earlier in replaced:
            if earlier.may_exist:
                delete_object(earlier.address)
            DeliveredFile.objects.filter(id=earlier.id).delete()
        DeliveredFile.objects.filter(address=address).update(may_exist=True)

    if replaced or sum(piece.size for piece in pieces) > _QUICK_BYTES:
        write_object(address, pieces, before=make_way)
    else:
        make_way()
        write_object(address, pieces)
    Arrival.objects.filter(id=arrival.id).update(result_address=address)
    return address


def _is_overtaken(run: Run, arrival: Arrival) -> bool:
    """Whether a later run has written the result already."""
    same = Run.objects.filter(arrival__watch=arrival.watch, arrival__address=arrival.address)
    is_later = Q(arrival__created_at__gt=arrival.created_at) | Q(
        arrival=arrival, created_at__gt=run.created_at
    )
    return same.filter(is_later).exclude(delivered_to="").exists()


def _claim_address(arrival: Arrival, extension: str) -> tuple[str, list[DeliveredFile]]:
    """The result's address, and the earlier results that would count beside it."""
    watch = Watch.objects.select_for_update().get(id=arrival.watch_id)
    # A folder such as BILLING_PERIOD=2026-01 stays one, so that Athena takes it for a partition.
    is_partition = arrival.manifest and "=" in arrival.name.rpartition("/")[2]
    base = watch.destination + (f"{arrival.name}/result" if is_partition else stem(arrival.name))
    written = DeliveredFile.objects.filter(address__startswith=watch.destination)
    near = written.filter(Q(address__startswith=base) | Q(source=arrival.address))
    # SQLite's `startswith` ignores case, and S3 does not.
    found = [each for each in near if each.address.startswith(watch.destination)]
    # The results of `a.csv` and `a.csv.gz` must not replace each other.
    taken = {each.address.removesuffix(extension) for each in found if _is_others(each, arrival)}
    address = free_name(base, taken) + extension
    DeliveredFile.objects.update_or_create(address=address, defaults={"source": arrival.address})
    earlier = (each for each in found if _is_earlier(each, arrival, base))
    return address, [each for each in earlier if each.address != address]


def _is_others(file: DeliveredFile, arrival: Arrival) -> bool:
    """Whether it is the result of something else in the watched folder, by this watch or not."""
    watch = arrival.watch
    return file.source != arrival.address and (
        file.source.startswith(watch.source) or watch.arrivals.filter(address=file.source).exists()
    )


def _is_earlier(file: DeliveredFile, arrival: Arrival, base: str) -> bool:
    if file.source == arrival.address:
        # A folder that the source's path lacks was another watch's destination, within this one.
        folder = file.address.removeprefix(arrival.watch.destination).rpartition("/")[0]
        return not folder or f"/{folder}/" in arrival.address
    # An earlier watch may have found the export in another folder.
    return bool(arrival.manifest) and stem(file.address) == base and not _is_others(file, arrival)
