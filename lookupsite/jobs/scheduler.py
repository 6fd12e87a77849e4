"""The clock: it requeues what was lost, starts periodic jobs and wakes workers for what waits."""

import time
from datetime import timedelta
from typing import NoReturn

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone
from django.utils.module_loading import import_string

from lookupsite.common.database import retry_until_db_up
from lookupsite.jobs.attempts import Attempt, requeue_expired
from lookupsite.jobs.broker import wake_workers
from lookupsite.jobs.models import UNFINISHED, Job, JobStatus, Pulse
from lookupsite.jobs.queue import enqueue
from lookupsite.jobs.registry import PERIODS
from lookupsite.jobs.worker import ready_jobs
from lookupsite.tenants.scope import all_tenants

TICK_SECONDS = 1


def run_scheduler() -> NoReturn:
    while True:
        retry_until_db_up(_tick_until_disconnected)


def _tick_until_disconnected() -> NoReturn:
    connection.ensure_connection()
    # After an outage, workers get the time to renew leases that ran out through no fault of theirs.
    sweep_from = time.monotonic() + settings.LEASE_SECONDS / 3
    while True:
        if time.monotonic() > sweep_from:
            requeue_expired()
        start_periodic_jobs()
        if ready_jobs().exists():
            wake_workers()
        time.sleep(TICK_SECONDS)


def start_periodic_jobs() -> None:
    """Any number of schedulers may do this: only the one that moves the pulse starts the job."""
    now = timezone.now()
    last = dict(Pulse.objects.values_list("name", "at"))
    for function, seconds in PERIODS.items():
        if function in last and now < last[function] + timedelta(seconds=seconds):
            continue
        with all_tenants(), transaction.atomic():
            _, created = Pulse.objects.get_or_create(name=function, defaults={"at": now})
            pulse = Pulse.objects.filter(name=function, at=last.get(function, now))
            busy = Job.objects.filter(subject=function, status__in=UNFINISHED)
            if (created or pulse.update(at=now)) and not busy.exists():
                Job.objects.filter(subject=function, status=JobStatus.DONE).delete()
                enqueue("periodic", function)


def do_periodic(job: Attempt) -> None:
    import_string(job.subject)()


def forget_old_jobs() -> None:
    cutoff = timezone.now() - timedelta(days=settings.JOB_DAYS)
    Job.objects.filter(finished_at__lt=cutoff).delete()
