"""What a finished run found: its summary, rejects and mapped shares, and changes since."""

import dataclasses
from dataclasses import dataclass, field
from datetime import datetime

import msgspec
from django.conf import settings
from django.utils import timezone
from msgspec.structs import replace

from enrichment.models import Lookup
from ingestion.models import Run, RunSummary
from lookupsite.common.limits import run_limits
from lookupsite.common.percentages import match_rate
from lookupsite.engine.documents.document import Document, LookupRule, is_split
from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.formats.reader import preview_file
from lookupsite.engine.names import quoted
from lookupsite.engine.runner.specs import RunSpec
from lookupsite.engine.runner.summary import Summary
from lookupsite.errors import Conflict
from lookupsite.files.models import Download
from lookupsite.jobs.models import JobStatus
from rules.models import Pipeline, Snapshot

_REJECTS = FileOptions(encoding="utf-8", delimiter=",", header=True, skip_rows=0, skip_footer=0)


def summary_of(run: Run) -> Summary:
    check_done(run)
    if (stored := RunSummary.objects.filter(run=run).first()) is None:
        kept = f"This run's details were kept for {settings.RESULT_DAYS} days, and are gone."
        raise Conflict(f"{kept} Run the file again.", "expired")
    return msgspec.msgpack.decode(stored.summary, type=Summary)


def spec_of(run: Run) -> RunSpec:
    return msgspec.msgpack.decode(run.spec_data, type=RunSpec)


def check_done(run: Run) -> None:
    if run.status != JobStatus.DONE:
        fix = "Wait until it is done." if run.unfinished else "Run its file again."
        raise Conflict(f"This run has no result, as its status is {run.status}. {fix}", "not_done")


def result_of(run: Run) -> Download:
    check_done(run)
    if run.output is None:
        raise Conflict("This run's result has been deleted. Run its file again.", "expired")
    return run.output


def first_rejects(run: Run, count: int = 100) -> list[list[str]]:
    """The part, the line, the reason and the text of each. An only part has no name."""
    if run.rejects is None or not run.rejects.available:
        return []
    # A rejected row is one cell here, and may be as long as a record.
    limits = dataclasses.replace(run_limits(), cell_bytes=2 * run_limits().record_bytes)
    _, rows = preview_file(run.rejects.source(), _REJECTS, limits, count)
    columns = (cells.to_pylist() for cells in rows.cells.values())
    return [[*[""] * ("part" not in rows.cells), *row] for row in zip(*columns, strict=True)]


@dataclass(frozen=True)
class Mapped:
    """How much of a field is mapped: by weight where there is one, and else by rows."""

    field: str
    rows: int
    weight: float | None
    share: float


def share_of(summary: Summary, rows: int, weight: float | None) -> float:
    if summary.total_weight:
        return min((weight or 0) / summary.total_weight, 1.0)
    return rows / max(summary.rows_out, 1)


def mapped_in(summary: Summary) -> list[Mapped]:
    whole = summary.rows_out
    return [
        Mapped(
            field,
            share.rows,
            share.weight if summary.total_weight else None,
            # Sums of floats drift, so a whole share is told by its rows.
            1.0 if share.rows == whole else share_of(summary, share.rows, share.weight),
        )
        for field, share in summary.coverage.items()
        if whole
    ]


def overall_match_rate(summary: Summary, document: Document) -> float | None:
    """A record that a split leaves whole counts against it only if it is listed as unmatched."""
    unmatched = 0
    for number, (rule, counts) in enumerate(zip(document.rules, summary.rules, strict=True)):
        listed = (miss.rows for miss in summary.unmatched if miss.rule == number)
        unmatched += min(counts.unmatched, sum(listed)) if is_split(rule) else counts.unmatched
    return match_rate(sum(counts.matched for counts in summary.rules), unmatched)


CHARTED_RUNS = 30


@dataclass(frozen=True)
class Rate:
    run: str
    file_name: str
    created_at: datetime
    rate: float


@dataclass
class RuleRates:
    rule: str
    runs: list[Rate] = field(default_factory=list)

    @property
    def points(self) -> list[tuple[str, float]]:
        return [
            (f"{timezone.localtime(each.created_at):%d %b, %H:%M}", each.rate) for each in self.runs
        ]

    @property
    def latest(self) -> float:
        return self.runs[-1].rate


def match_rates(pipeline: Pipeline) -> list[RuleRates]:
    """For each rule of the latest run that has a match rate: that of recent runs, oldest first."""
    done = pipeline.runs.filter(status=JobStatus.DONE)
    recent = done.values_list("id", "file_name", "created_at", "rules")[:CHARTED_RUNS]
    rates: dict[str, RuleRates] = {}
    latest = done.only("saved", "pipeline").first()
    splits = {r.name for r in latest.snapshot.document.rules if is_split(r)} if latest else set()
    for age, (run, file_name, created_at, rules) in enumerate(recent):
        for rule in rules:
            name, share = rule["name"], match_rate(rule["matched"], rule["unmatched"])
            if share is not None and name not in splits and (age == 0 or name in rates):
                rate = Rate(run, file_name, created_at, share)
                rates.setdefault(name, RuleRates(name)).runs.insert(0, rate)
    return list(rates.values())


def changes_since(run: Run) -> list[str]:
    """Why the run is stale, in sentences."""
    if run.pipeline is None or not run.stale:
        return []
    then, now = run.snapshot, run.pipeline.snapshot
    today = {used.lookup_id: used for used in now.versions if not used.pinned}
    used_ids = [used.lookup_id for used in then.versions]
    present = set(Lookup.objects.present().filter(id__in=used_ids).values_list("id", flat=True))
    changes, versions = [], []
    for old in then.versions:
        if old.lookup_id not in present:
            changes.append(f"The lookup {quoted(old.lookup, 200)} has been removed.")
            continue
        new = old if old.pinned else today.get(old.lookup_id, old)
        versions.append(replace(new, lookup=old.lookup))
        if new.number != old.number:
            name = quoted(new.lookup, 200)
            changes.append(f"{name} has gone from version {old.number} to {new.number}.")
    if _fingerprint(Snapshot(then.document, versions)) != _fingerprint(now):
        changes.append("The pipeline's rules or settings have changed.")
    return list(dict.fromkeys(changes))


def _fingerprint(snapshot: Snapshot) -> str:
    """Whatever a removed lookup was last called."""
    rules = [
        replace(rule, lookup="")
        if isinstance(rule, LookupRule) and not snapshot.version_of(rule)
        else rule
        for rule in snapshot.document.rules
    ]
    return replace(snapshot, document=replace(snapshot.document, rules=rules)).fingerprint
