"""Which pipelines use a lookup, and how many records they enrich."""

import logging
import threading
from collections import Counter
from datetime import date, timedelta

from django.db import DatabaseError, connection
from django.db.models import F, QuerySet, Sum
from django.utils import timezone

from enrichment.models import Lookup
from lookupsite.tenants.models import Tenant
from lookupsite.tenants.scope import acting, current_tenant
from rules.models import Pipeline, Rule, Usage

FLUSH_SECONDS = 3
RECENT_DAYS = 30
log = logging.getLogger(__name__)


def pipelines_following(lookup: Lookup) -> QuerySet[Pipeline]:
    rules = Rule.objects.filter(lookup=lookup, enabled=True, pinned_version=None)
    return Pipeline.objects.filter(id__in=rules.values("pipeline"))


def record_usage(pipeline_id: str, records: int) -> None:
    usage, _ = Usage.objects.get_or_create(pipeline_id=pipeline_id, day=timezone.localdate())
    Usage.objects.filter(id=usage.id).update(records=F("records") + records)


def records_by_day(since: date) -> dict[date, int]:
    days = Usage.objects.filter(day__gte=since).values_list("day")
    return dict(days.annotate(Sum("records")))


def recent_records(pipeline_ids: list[str]) -> Counter[str]:
    before = timezone.localdate() - timedelta(days=RECENT_DAYS)
    usage = Usage.objects.filter(day__gt=before, pipeline_id__in=pipeline_ids)
    return Counter(dict(usage.values_list("pipeline_id").annotate(Sum("records"))))


class UsageCounter:
    """Counts events in memory, and writes them a few seconds later from a thread of its own."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[Tenant, str]] = Counter()
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None

    def add(self, pipeline_id: str, records: int) -> None:
        with self._lock:
            self._counts[current_tenant(), pipeline_id] += records
            if self._timer is None:
                self._timer = threading.Timer(FLUSH_SECONDS, self._flush_and_disconnect)
                self._timer.daemon = True
                self._timer.start()

    def drain(self) -> Counter[tuple[Tenant, str]]:
        with self._lock:
            counts, self._counts = self._counts, Counter()
            if self._timer:
                self._timer.cancel()
            self._timer = None
        return counts

    def flush(self) -> None:
        for (tenant, pipeline_id), records in self.drain().items():
            with acting(tenant):
                try:
                    record_usage(pipeline_id, records)
                except DatabaseError:
                    log.warning(
                        "%s events are missing from the usage chart", records, exc_info=True
                    )

    def _flush_and_disconnect(self) -> None:
        self.flush()
        connection.close()


tally = UsageCounter()
flush = tally.flush
