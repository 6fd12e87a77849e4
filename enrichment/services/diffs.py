"""Comparisons and health checks. Each is worked out once and stored, a long one by a worker."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from django.db import transaction
from django.utils import timezone

from enrichment.models import LookupVersion
from enrichment.services.rows import RowList
from enrichment.services.storage import table_of
from lookupsite.engine.tables import health
from lookupsite.engine.tables.changes import renamed
from lookupsite.engine.tables.diff import compare
from lookupsite.engine.tables.specs import Cells
from lookupsite.engine.tables.table import Index, Table
from lookupsite.errors import Refusal
from lookupsite.jobs.models import Job
from lookupsite.jobs.queue import enqueue_once

CHANGES = ("changed", "added", "removed")
QUICK_ROWS, QUICK_BYTES = 500_000, 64 << 20
_RETRY_AFTER = timedelta(minutes=5)


@dataclass(frozen=True)
class RowDifference:
    change: str
    before: Cells | None
    after: Cells | None

    @property
    def columns(self) -> list[str]:
        """Those whose cells changed."""
        before, after = self.before or {}, self.after or {}
        names = after | before if self.change == "changed" else {}
        return [name for name in names if before.get(name, "") != after.get(name, "")]


@dataclass(frozen=True)
class Diff:
    """Has a length and slices: the changed rows, then the added, then the removed."""

    old: Table
    new: Table
    found: Index
    shown: tuple[str, ...] = CHANGES

    @property
    def counts(self) -> dict[str, int]:
        return {change: len(self.found[change]) for change in CHANGES}

    def __len__(self) -> int:
        return sum(self.counts[change] for change in self.shown)

    def __getitem__(self, wanted: slice) -> list[RowDifference]:
        start, stop, _ = wanted.indices(len(self))
        differences = []
        for change in self.shown:
            differences += self._rows(change, slice(max(start, 0), max(stop, 0)))
            start, stop = start - self.counts[change], stop - self.counts[change]
        return differences

    def _rows(self, change: str, part: slice) -> list[RowDifference]:
        rows = self.found[change][part]
        if change == "added":
            return [RowDifference(change, None, cells) for cells in self.new.rows(rows)]
        if change == "removed":
            return [RowDifference(change, cells, None) for cells in self.old.rows(rows)]
        pairs = zip(
            self.old.rows(self.found["changed_from"][part]), self.new.rows(rows), strict=True
        )
        return [RowDifference(change, before, after) for before, after in pairs]


@dataclass(frozen=True)
class Finding:
    id: str
    title: str
    effect: str
    rows: RowList


def diff_of(version: LookupVersion, against: LookupVersion | None, change: str = "") -> Diff | None:
    """None while a worker is at it. Against nothing, every row is an added one."""
    new, shown = table_of(version), (change,) if change in CHANGES else CHANGES
    if against is None:
        everything = {"added": range(new.size), "removed": [], "changed": [], "changed_from": []}
        return Diff(new, new, everything, shown)
    old = _in_terms_of(version, against)
    found = _when_ready(version, against)
    return None if found is None else Diff(old, new, found, shown)


def health_of(version: LookupVersion) -> list[Finding] | None:
    """What will surprise a rule. None while a worker is at it."""
    table = table_of(version)
    if (found := _when_ready(version, None)) is None:
        return None
    return [
        Finding(id, *health.describe(id, table), RowList(table, rows))
        for id, rows in found.items()
        if len(rows)
    ]


def is_quick(version: LookupVersion) -> bool:
    return (version.rows or 0) <= QUICK_ROWS and (version.size or 0) <= QUICK_BYTES


def compute_and_store(version: LookupVersion, against: LookupVersion | None = None) -> None:
    table_of(version).index(_depends_on(against), _task(version, against)[1])


def _task(version: LookupVersion, against: LookupVersion | None) -> tuple[str, Callable[[], Index]]:
    """The subject of its job, and how it is done."""
    table = table_of(version)
    if against is None:
        return f"health {version.id}", partial(health.examine, table, version.key)
    old, names = _in_terms_of(version, against), against.names_like(version)
    shared = sorted(set(version.names) & set(old.names))
    keys = (version.key, [names.get(name, name) for name in against.key])
    key = next((key for key in keys if set(key) <= set(shared)), shared)
    return f"diff {version.id} {against.id}", partial(compare, old, table, key)


def _in_terms_of(version: LookupVersion, against: LookupVersion) -> Table:
    """The other table under this one's names, so that a rename changes no row."""
    return renamed(table_of(against), against.names_like(version))


def _depends_on(against: LookupVersion | None) -> list[str]:
    """By table, since a held version gets a new one if it is laid over another."""
    return ["diff", against.table_key] if against else ["health"]


class _NotStored(Exception):
    pass


def _decline() -> Index:
    raise _NotStored


def _when_ready(version: LookupVersion, against: LookupVersion | None) -> Index | None:
    name, work = _task(version, against)
    quick = is_quick(version) and is_quick(against or version)
    try:
        return table_of(version).index(_depends_on(against), work if quick else _decline)
    except _NotStored:
        _ask_a_worker(name, [each.id for each in (version, against) if each])
        return None


@transaction.atomic
def _ask_a_worker(name: str, version_ids: list[str]) -> None:
    job = Job.objects.filter(subject=name).order_by("id").last()
    if job and job.error and job.finished_at and timezone.now() < job.finished_at + _RETRY_AFTER:
        raise Refusal(f"This could not be worked out. {job.error}", "failed")
    enqueue_once("lookups.study", name, {"versions": version_ids})
