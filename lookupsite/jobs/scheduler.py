"""The clock: it requeues what was lost, starts periodic jobs and wakes workers for what waits."""

import time
from datetime import timedelta
from typing import NoReturn

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from lookupsite.common.database import retry_until_db_up
from lookupsite.jobs.failures import requeue_expired
from lookupsite.jobs.models import Heartbeat, Job, JobStatus
from lookupsite.jobs.queue import enqueue_once, wake_workers
from lookupsite.jobs.registry import PERIODS, discover_tasks
from lookupsite.jobs.worker import ready_jobs
from lookupsite.tenants.scope import all_tenants

TICK_SECONDS = 1


def run_scheduler() -> NoReturn:
    while True:
        retry_until_db_up(_tick_until_disconnected)


def _tick_until_disconnected() -> NoReturn:
    connection.ensure_connection()
    # After an outage, workers get the time to renew leases that ran out through no fault of theirs.
    requeue_from = time.monotonic() + settings.LEASE_SECONDS / 3
    while True:
        if time.monotonic() > requeue_from:
            requeue_expired()
        start_periodic_jobs()
        if ready_jobs().exists():
            wake_workers()
        time.sleep(TICK_SECONDS)


def start_periodic_jobs() -> None:
    """Any number of schedulers may do this: only the one that records the time starts the job."""
    discover_tasks()
    now = timezone.now()
    last = dict(Heartbeat.objects.values_list("name", "at"))
    for name, seconds in PERIODS.items():
        if name in last and now < last[name] + timedelta(seconds=seconds):
            continue
        with all_tenants(), transaction.atomic():
            _, created = Heartbeat.objects.get_or_create(name=name, defaults={"at": now})
            heartbeat = Heartbeat.objects.filter(name=name, at=last.get(name, now))
            if created or heartbeat.update(at=now):
                Job.objects.filter(subject=name, status=JobStatus.DONE).delete()
                enqueue_once("periodic", name)
