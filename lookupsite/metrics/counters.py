"""What is measured. A process counts in memory, and adds that to the database a little later."""

import json
import logging
import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

from django.conf import settings
from django.db import Error, connection, transaction

from lookupsite.tenants.scope import current_tenant

logger = logging.getLogger(__name__)
FLUSH_SECONDS = 5
SUM = "sum"

_ADD = """
    INSERT INTO metrics_total ("key", value) VALUES (%s, %s)
    ON CONFLICT ("key") DO UPDATE SET value = metrics_total.value + excluded.value
"""
_unsaved: defaultdict[tuple[str, tuple[str, ...], str], float] = defaultdict(float)
_lock = threading.Lock()


@dataclass(frozen=True)
class Metric:
    """A counter or, with `buckets`, a histogram."""

    name: str
    help: str
    labels: tuple[str, ...]
    buckets: tuple[float, ...] = ()

    def add(self, amount: float, *labels: str) -> None:
        if not settings.METRICS_TOKEN:
            return
        with _lock:
            if not _unsaved:
                timer = threading.Timer(FLUSH_SECONDS, _flush_from_timer)
                timer.daemon = True
                timer.start()
            _unsaved[self.name, labels, SUM] += amount
            if self.buckets:
                at = bisect_left(self.buckets, amount)
                bound = str(self.buckets[at]) if at < len(self.buckets) else "+Inf"
                _unsaved[self.name, labels, bound] += 1


REQUEST_SECONDS = Metric(
    "lookupsite_request_seconds",
    "Time to answer a request, without sending the answer.",
    ("route", "status"),
    (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0),
)
_JOB_BUCKETS = (0.05, 0.25, 1.0, 2.0, 5.0, 15.0, 60.0, 300.0, 1800.0)
JOB_SECONDS = Metric(
    "lookupsite_job_seconds", "Time of an attempt at a job.", ("kind", "outcome"), _JOB_BUCKETS
)
RECORDS = Metric("lookupsite_records", "Events and rows enriched.", ("tenant", "source"))
MATCHES = Metric(
    "lookupsite_matches",
    "Records that a lookup rule was tried on, once for each rule.",
    ("tenant", "source", "outcome"),
)
METRICS = (REQUEST_SECONDS, JOB_SECONDS, RECORDS, MATCHES)


def count_records(source: str, records: int, rules: Iterable[tuple[int, int]]) -> None:
    """`rules` has each rule's matched and unmatched records."""
    if settings.METRICS_TOKEN:
        tenant = current_tenant().slug
        RECORDS.add(records, tenant, source)
        for matched, unmatched in rules:
            MATCHES.add(matched, tenant, source, "matched")
            MATCHES.add(unmatched, tenant, source, "unmatched")


def flush() -> None:
    with _lock:
        # In order, so that two processes do not deadlock on the rows.
        rows = sorted((json.dumps(key), value) for key, value in _unsaved.items())
        _unsaved.clear()
    if rows:
        try:
            with transaction.atomic(), connection.cursor() as cursor:
                cursor.executemany(_ADD, rows)
        except Error as error:
            logger.warning("Some counts are missing from the metrics", extra={"cause": str(error)})


def _flush_from_timer() -> None:
    with closing(connection):
        flush()
