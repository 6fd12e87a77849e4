"""Doing jobs, in a worker or in the calling process."""

import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import c_int64
from functools import partial

from django.db import close_old_connections, transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from lookupsite.common.database import is_away, retry_until_db_up
from lookupsite.errors import Outage, Refusal
from lookupsite.jobs.attempts import Attempt, Superseded, lease_end
from lookupsite.jobs.failures import handle_failure, requeue_expired, worker_stopped
from lookupsite.jobs.models import UNFINISHED, Job, JobStatus
from lookupsite.jobs.queue import announce, kept_subjects, wake_workers
from lookupsite.jobs.registry import kind_named
from lookupsite.metrics import counters

logger = logging.getLogger(__name__)

CurrentJob = c_int64  # the id of a worker's job, or 0, in memory that it shares with its parent

_AHEAD = Job.everywhere.filter(
    Q(status=JobStatus.RUNNING) | Q(status=JobStatus.QUEUED, id__lt=OuterRef("id")),
    serial=OuterRef("serial"),
)
_IN_LINE = Job.everywhere.filter(Q(serial="") | ~Exists(_AHEAD), status=JobStatus.QUEUED).order_by(
    "-priority", "turn", "id"
)


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


def ready_jobs() -> QuerySet[Job]:
    return _IN_LINE.filter(not_before__lte=timezone.now())


def work_until_idle(current: CurrentJob | None = None) -> None:
    """Go from one job straight to the next. The broker is needed only to wake up."""
    close_old_connections()
    if attempt := retry_until_db_up(claim):
        wake_workers()  # each worker that finds work wakes one more, however many there are
    while attempt:
        perform(attempt, current)
        attempt = retry_until_db_up(claim)


def claim(among: Q | None = None) -> Attempt | None:
    ready = ready_jobs().filter(among) if among else ready_jobs()
    ready = ready.select_related("tenant", "user").select_for_update(skip_locked=True, of=["self"])
    with transaction.atomic():
        if (job := ready.first()) is None:
            return None
        Job.everywhere.filter(id=job.id).update(
            status=JobStatus.RUNNING,
            claims=F("claims") + 1,
            worker=worker_name(os.getpid()),
            lease_ends=lease_end(),
        )
    job.claims += 1
    return Attempt(job)


def perform(attempt: Attempt, current: CurrentJob | None = None) -> None:
    current = CurrentJob() if current is None else current
    current.value, started = attempt.job.id, time.monotonic()
    try:
        outcome = _perform(attempt)
    finally:
        current.value = 0
    counters.JOB_SECONDS.add(time.monotonic() - started, attempt.job.kind, outcome)
    counters.flush()  # a worker may be killed at any moment


def _perform(attempt: Attempt) -> str:
    job, started = attempt.job, time.monotonic()
    tenant = job.tenant.slug if job.tenant else None
    facts = {"job": job.id, "kind": job.kind, "subject": job.subject, "tenant": tenant}
    with attempt.renewing():
        try:
            attempt.call(kind_named(job.kind).handler)
            if not attempt.finished:
                with attempt.commit():
                    pass
            logger.info("Job done", extra=facts | {"seconds": round(time.monotonic() - started, 3)})
        except Superseded:
            logger.info("Job was cancelled or taken over", extra=facts)
            return "cancelled"
        except Exception as error:
            _log_failure(error, facts)
            with suppress(Superseded):
                retry_until_db_up(partial(handle_failure, attempt, error))
            return "failed"
    return "done"


def _log_failure(error: Exception, facts: dict[str, object]) -> None:
    if isinstance(error, Refusal):
        logger.info("Job refused", extra=facts | {"code": error.code})
    elif isinstance(error, Outage) or is_away(error):
        logger.warning("Job is waiting", extra=facts | {"cause": str(error.__cause__ or error)})
    else:
        logger.error("Job crashed", extra=facts, exc_info=error)


@contextmanager
def in_process(follow_on: bool = True) -> Iterator[None]:
    """On leaving the block, do the jobs that it queued, and those that they queue.

    This is how commands work without a server. They claim jobs just as workers do. A request
    turns `follow_on` off, since what a quick job queues may be a mail or a whole run.
    """
    subjects: set[str] = set()
    ours, token = subjects, kept_subjects.set(subjects)
    try:
        yield
        _work_off(ours := subjects if follow_on else set(subjects))
    except KeyboardInterrupt:
        worker_stopped(worker_name(os.getpid()))
        raise
    finally:
        kept_subjects.reset(token)
        for subject in subjects - ours:
            announce(subject, 1)


def _work_off(subjects: set[str]) -> None:
    while (ours := Job.everywhere.filter(subject__in=subjects, status__in=UNFINISHED)).exists():
        # Jobs that stand ahead in one of our series are done too, since no server may be running.
        series = ours.exclude(serial="").values("serial")
        if attempt := claim(Q(subject__in=subjects) | Q(serial__in=series)):
            perform(attempt)
        else:  # a worker holds what is left, or it is waiting out an outage
            requeue_expired()
            time.sleep(0.05)
