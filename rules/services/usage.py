"""Which pipelines use a lookup, and how many records they enrich and match."""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Protocol

from django.db import DatabaseError, connection, transaction
from django.db.models import F, QuerySet, Sum
from django.utils import timezone

from enrichment.models import Lookup
from lookupsite.common.percentages import match_rate
from lookupsite.metrics.counters import count_records
from lookupsite.tenants.models import Tenant
from lookupsite.tenants.scope import acting, current_tenant
from rules.models import Pipeline, Rule, RuleUsage, Usage

FLUSH_SECONDS = 3
RECENT_DAYS = 30
log = logging.getLogger(__name__)


def pipelines_following(lookup: Lookup) -> QuerySet[Pipeline]:
    rules = Rule.objects.filter(lookup=lookup, enabled=True, pinned_version=None)
    return Pipeline.objects.filter(id__in=rules.values("pipeline"))


class RuleCounts(Protocol):
    name: str
    matched: int
    unmatched: int


@dataclass
class Matches:
    name: str
    matched: int = 0
    unmatched: int = 0
    days: dict[date, "Matches"] = field(default_factory=dict)  # those on which it got records

    @property
    def rate(self) -> float:
        return match_rate(self.matched, self.unmatched) or 0

    @property
    def points(self) -> list[tuple[str, float]]:
        return [(f"{day.day} {day:%b}", each.rate) for day, each in self.days.items()]

    def add(self, counts: RuleCounts) -> None:
        self.matched += counts.matched
        self.unmatched += counts.unmatched


@transaction.atomic
def record_usage(pipeline_id: str, records: int, rules: Iterable[RuleCounts] = ()) -> None:
    usage, _ = Usage.objects.get_or_create(pipeline_id=pipeline_id, day=timezone.localdate())
    Usage.objects.filter(id=usage.id).update(records=F("records") + records)  # this locks the day
    for rule in rules:
        if rule.matched or rule.unmatched:
            counted = RuleUsage.objects.filter(usage=usage, name=rule.name).update(
                matched=F("matched") + rule.matched, unmatched=F("unmatched") + rule.unmatched
            )
            if not counted:
                RuleUsage.objects.create(
                    usage=usage, name=rule.name, matched=rule.matched, unmatched=rule.unmatched
                )


def daily_records(pipeline: Pipeline) -> dict[date, int]:
    """Each recent day, the oldest first."""
    days = [timezone.localdate() - timedelta(days=back) for back in reversed(range(RECENT_DAYS))]
    usage = Usage.objects.filter(pipeline_id=pipeline.id, day__gte=days[0])
    return dict.fromkeys(days, 0) | dict(usage.values_list("day", "records"))


def rule_usage(pipeline: Pipeline) -> list[Matches]:
    """For each of today's rules, what rules of that name have matched recently."""
    rules = {rule.name: Matches(rule.name) for rule in pipeline.document.rules}
    before = timezone.localdate() - timedelta(days=RECENT_DAYS)
    recent = RuleUsage.objects.filter(usage__pipeline_id=pipeline.id, usage__day__gt=before)
    for row in recent.select_related("usage").order_by("usage__day"):
        if rule := rules.get(row.name):
            rule.days[row.usage.day] = Matches(row.name, row.matched, row.unmatched)
            rule.add(rule.days[row.usage.day])
    return list(rules.values())


def records_by_day(since: date) -> dict[date, int]:
    days = Usage.objects.filter(day__gte=since).values_list("day")
    return dict(days.annotate(Sum("records")))


def recent_records(pipeline_ids: list[str]) -> Counter[str]:
    before = timezone.localdate() - timedelta(days=RECENT_DAYS)
    usage = Usage.objects.filter(day__gt=before, pipeline_id__in=pipeline_ids)
    return Counter(dict(usage.values_list("pipeline_id").annotate(Sum("records"))))


@dataclass
class _Pending:
    records: int = 0
    rules: dict[str, Matches] = field(default_factory=dict)


class UsageCounter:
    """Counts events in memory, and writes them a few seconds later from a thread of its own."""

    def __init__(self) -> None:
        self._counts: defaultdict[tuple[Tenant, str], _Pending] = defaultdict(_Pending)
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None

    def add(self, pipeline_id: str, records: int, rules: Iterable[RuleCounts] = ()) -> None:
        with self._lock:
            pending = self._counts[current_tenant(), pipeline_id]
            pending.records += records
            for rule in rules:
                if rule.name not in pending.rules:
                    pending.rules[rule.name] = Matches(rule.name)
                pending.rules[rule.name].add(rule)
            if self._timer is None:
                self._timer = threading.Timer(FLUSH_SECONDS, self._flush_and_disconnect)
                self._timer.daemon = True
                self._timer.start()

    def drain(self) -> dict[tuple[Tenant, str], _Pending]:
        with self._lock:
            counts, self._counts = self._counts, defaultdict(_Pending)
            if self._timer:
                self._timer.cancel()
            self._timer = None
        return counts

    def flush(self) -> None:
        for (tenant, pipeline_id), pending in self.drain().items():
            with acting(tenant):
                rules = [(each.matched, each.unmatched) for each in pending.rules.values()]
                count_records("events", pending.records, rules)
                try:
                    record_usage(pipeline_id, pending.records, pending.rules.values())
                except DatabaseError:
                    log.warning(
                        "%s events are missing from the usage chart", pending.records, exc_info=True
                    )

    def _flush_and_disconnect(self) -> None:
        self.flush()
        connection.close()


tally = UsageCounter()
