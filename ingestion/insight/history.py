"""A run beside others in time: what has changed since it, and how match rates have moved."""

from dataclasses import dataclass, field
from datetime import datetime

from django.utils import timezone
from msgspec.structs import replace

from enrichment.models import Lookup
from ingestion.models import Run
from ingestion.naming import percent
from lookupsite.jobs.models import Status
from lookupsite.tabular.names import quoted
from rules.engine.document import LookupRule
from rules.models import Pipeline
from rules.snapshots import Snapshot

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
            (f"{timezone.localtime(each.created_at):%d %b, %H:%M}", 100 * each.rate)
            for each in self.runs
        ]

    @property
    def latest(self) -> str:
        return percent(self.runs[-1].rate)


def match_rates(pipeline: Pipeline) -> list[RuleRates]:
    """For each lookup rule of the latest run: its match rate in recent runs, the oldest first."""
    done = pipeline.runs.filter(status=Status.DONE)
    recent = done.values_list("id", "file_name", "created_at", "rules")[:CHARTED_RUNS]
    rates: dict[str, RuleRates] = {}
    for age, (run, file_name, created_at, rules) in enumerate(recent):
        for rule in rules:
            name, looked_up = rule["name"], rule["matched"] + rule["unmatched"]
            if looked_up and (age == 0 or name in rates):
                rate = Rate(run, file_name, created_at, rule["matched"] / looked_up)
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
