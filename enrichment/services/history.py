"""Keeping a lookup's history small: old versions become deltas, and an admin can delete them.

A delta's base always has a lower number, so there can be no circle. A whole file is deleted only
after its delta has been read back and found equal. Every step can be repeated.
"""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from enrichment import signals
from enrichment.models import Lookup, LookupVersion, VersionStatus
from enrichment.services.storage import (
    DELTA,
    delta_of,
    lookup_folder,
    put_table,
    table_from_deltas,
    table_of,
    whole_table,
)
from lookupsite.engine.names import counted
from lookupsite.engine.tables.deltas import delta_from, whole_delta, write_delta
from lookupsite.engine.tables.files import DamagedFile
from lookupsite.files import store
from lookupsite.jobs.attempts import Attempt, lease_end
from lookupsite.jobs.queue import enqueue, enqueue_once
from lookupsite.tenants.audit import audit

SMALLEST_BYTES = 4096  # a delta of a smaller table would save nothing
LONGEST_CHAIN = 32
_LOOK_AGAIN = timedelta(hours=6)  # since pins come and go with no change to the lookup
_IN_HISTORY = (VersionStatus.ACTIVE, VersionStatus.PREVIOUS)


def pins_of(lookup: Lookup) -> list[signals.Pin]:
    found = [pin for pins in signals.answers(signals.find_pins, lookup=lookup) for pin in pins]
    # Edits that are not active yet name rows by their places in the version that was edited.
    ids = dict(lookup.versions.values_list("number", "id"))
    for waiting in lookup.versions.exclude(status__in=_IN_HISTORY):
        spec = waiting.spec
        seen = ids.get((spec.restores if spec.changes is None else spec.changes.seen) or 0)
        parent = waiting.parent_id if waiting.status == VersionStatus.HELD else None
        reason = f"Version {waiting.number}, which is {waiting.status}, was made from it."
        found += [signals.Pin(id, reason, is_read=False) for id in {seen, parent} if id]
    return found


def lookups_to_compact() -> QuerySet[Lookup]:
    old = LookupVersion.objects.filter(
        lookup=OuterRef("id"), status=VersionStatus.PREVIOUS, size__gte=SMALLEST_BYTES
    )
    is_due = Q(compacted_at=None) | Q(compacted_at__lt=F("updated_at"))
    return Lookup.objects.present().filter(
        is_due | Q(compacted_at__lt=timezone.now() - _LOOK_AGAIN), Exists(old)
    )


def queue_compaction(lookup: Lookup, even_if_queued: bool = False) -> None:
    name = f"history {lookup.id}"
    queue = enqueue if even_if_queued else enqueue_once
    queue("lookups.compact", name, {"lookup": lookup.id}, serial=name)


def compact(lookup: Lookup, attempt: Attempt) -> None:
    """Make the lookup's files fit its versions."""
    # Files are listed first, so that one whose version is not found is not just a new one.
    folder = lookup_folder(lookup)
    keys = set(store.backend().keys(folder))
    versions = list(lookup.versions.defer("spec_data").order_by("number"))
    numbers = {str(version.number) for version in versions}
    deleted = {key for key in keys if key.removeprefix(f"{folder}/").split("/")[0] not in numbers}
    read = {pin.version_id for pin in pins_of(lookup) if pin.is_read}
    history = [version for version in versions if version.status in _IN_HISTORY]
    bases: dict[str, LookupVersion] = {}  # the earlier versions that have a delta, by table key
    for done, version in enumerate(history):
        attempt.progress(done / len(history))
        key, is_old = version.table_key, version.status == VersionStatus.PREVIOUS
        with suppress(DamagedFile):  # its files stay as they are, and whoever opens it is told
            if key + DELTA in keys:
                if deleted and delta_of(key).header.base not in (None, *bases):
                    _store_delta(version, bases, attempt)
            elif is_old and (version.size or 0) >= SMALLEST_BYTES:
                _store_delta(version, bases, attempt)
            else:
                continue
            if is_old and version.id not in read:
                _keep_only_delta(version, keys, attempt)
            else:
                _keep_whole(key)
            bases[key] = version
    attempt.write(progress=1)
    store.delete(*deleted)


def _store_delta(version: LookupVersion, bases: dict[str, LookupVersion], attempt: Attempt) -> None:
    table = table_of(version)
    delta = whole_delta(table)
    with suppress(DamagedFile):
        if base := _next_base(bases):
            old_names = version.renames_to(base)
            delta = delta_from(table_of(base), table, version.key, old_names, base.table_key)
    with tempfile.TemporaryDirectory(prefix="delta-") as folder:
        write_delta(path := Path(folder, "delta"), delta)
        attempt.write(lease_ends=lease_end())  # a worker that has lost the job stops here
        store.put(version.table_key + DELTA, path)


def _next_base(bases: dict[str, LookupVersion]) -> LookupVersion | None:
    """The latest version. Once its chain of bases is too long, a new one starts at the root."""
    chain = list(bases)[-1:]
    while chain and (below := delta_of(chain[-1]).header.base):
        chain.append(below)
    if not chain or not set(chain) <= set(bases):
        return None
    return bases[chain[0] if len(chain) < LONGEST_CHAIN else chain[-1]]


def _keep_only_delta(version: LookupVersion, keys: set[str], attempt: Attempt) -> None:
    key = version.table_key
    if key in keys:
        if not _reads_back(version):
            _store_delta(version, {}, attempt)
            if not _reads_back(version):
                raise DamagedFile
        store.delete(key)
    indexes = f"{store.index_store(key).folder}/"
    store.delete(*(each for each in keys if each.startswith(indexes)))


def _reads_back(version: LookupVersion) -> bool:
    table = table_of(version)
    with suppress(DamagedFile):
        return table_from_deltas(version.table_key).cells == table.cells
    return False


def _keep_whole(key: str) -> None:
    try:
        whole_table(key)
    except DamagedFile:
        put_table(key, table_from_deltas(key))


@dataclass(frozen=True)
class Pruning:
    deleted: list[int]
    kept: dict[int, str]  # by number, what pins each


def plan_pruning(lookup: Lookup, before: int) -> Pruning:
    reasons = {pin.version_id: pin.reason for pin in reversed(pins_of(lookup))}
    old = lookup.versions.filter(status=VersionStatus.PREVIOUS, number__lt=before)
    reasons |= {each.id: "It is being made active." for each in old.filter(activating=True)}
    found = list(old.order_by("number").values_list("id", "number"))
    return Pruning(
        [number for id, number in found if id not in reasons],
        {number: reasons[id] for id, number in found if id in reasons},
    )


@transaction.atomic
def prune_versions(lookup: Lookup, before: int) -> Pruning:
    """Delete for good the previous versions with a lower number that nothing pins."""
    lookup = lookup.locked()
    pruning = plan_pruning(lookup, before)
    if not pruning.deleted:
        return pruning
    for number in pruning.deleted:
        version = lookup.versions.get(number=number)
        lookup.versions.filter(parent=version).update(parent=version.parent_id)
        version.delete()
    lookup.latest = lookup.versions.first()
    lookup.save()
    detail = f"{counted(len(pruning.deleted), 'version')} before version {before}"
    audit("deleted old versions of", lookup, detail)
    queue_compaction(lookup, even_if_queued=True)
    return pruning
