"""Putting work on the queue, taking it off again, and waking workers for it."""

import logging
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Max, Min, Q
from django.utils import timezone

from lookupsite.jobs.attempts import Attempt
from lookupsite.jobs.models import UNFINISHED, Job, JobStatus
from lookupsite.jobs.registry import kind_named
from lookupsite.tenants.scope import current_scope, current_tenant

Args = dict[str, Any]
logger = logging.getLogger(__name__)
SMALL_BYTES = 4 << 20

# Set while this process means to do its own jobs: their subjects are noted, and nobody is woken.
kept_subjects: ContextVar[set[str] | None] = ContextVar("kept_subjects", default=None)


def enqueue(
    kind: str, subject: str, args: Args | None = None, *, serial: str = "", size: int = 0
) -> None:
    """Call this in the transaction that makes the work needed, so that both happen or neither.

    `size` is about how many bytes the job will read, if that is known. Small jobs never wait long.
    """
    enqueue_many(kind, subject, [args or {}], serial=serial, size=size)


def has_job(subject: str) -> bool:
    return Job.objects.filter(subject=subject, status__in=UNFINISHED).exists()


def enqueue_once(
    kind: str, subject: str, args: Args | None = None, *, serial: str = "", size: int = 0
) -> None:
    """Do nothing if the subject has a job that is queued or running."""
    if not has_job(subject):
        enqueue(kind, subject, args, serial=serial, size=size)


def enqueue_next(kind: str, subject: str, *, serial: str) -> None:
    """Do nothing if the subject has a job that is queued. One that is running may miss news."""
    if not Job.objects.filter(subject=subject, status=JobStatus.QUEUED).exists():
        enqueue(kind, subject, serial=serial)


def enqueue_many(
    kind: str, subject: str, arguments: Sequence[Args], *, serial: str = "", size: int = 0
) -> None:
    scope = current_scope()
    tenant = None if scope.sees_all else current_tenant()
    shared = {
        "tenant": tenant,
        "user": scope.user,
        "actor": scope.name,
        "kind": kind,
        "subject": subject,
        "serial": serial,
        "large": size > SMALL_BYTES,
        "priority": kind_named(kind).priority,
    }
    turns = enumerate(arguments, _first_turn(tenant.pk if tenant else None))
    Job.everywhere.bulk_create(Job(args=args, turn=turn, **shared) for turn, args in turns)
    announce(subject, len(arguments))


def _first_turn(tenant_id: str | None) -> int:
    """Jobs are taken by turn, and each of a subject's jobs has its own.

    A new subject joins at the turn that is being served, so it passes the rest of a huge run. It
    joins later by as many subjects as its tenant has waiting, so one tenant cannot crowd out all.
    """
    waiting = Job.everywhere.filter(
        status=JobStatus.QUEUED, not_before__lte=timezone.now()
    ).aggregate(
        turn=Min("turn", default=0), own=Count("subject", distinct=True, filter=Q(tenant=tenant_id))
    )
    return int(waiting["turn"] + max(waiting["own"] - 1, 0))


def cancel(subject: str) -> None:
    """Call this before locking the subject's row: a finishing job locks the two in this order."""
    jobs = Job.objects.filter(subject=subject, status__in=UNFINISHED)
    jobs.update(status=JobStatus.CANCELLED, finished_at=timezone.now())


@transaction.atomic
def retry(subject: str) -> int:
    """Queue the subject's failed and cancelled jobs again, and say how many they were."""
    jobs = Job.objects.filter(subject=subject, status__in=(JobStatus.FAILED, JobStatus.CANCELLED))
    ended = list(jobs.select_for_update())
    jobs.update(
        status=JobStatus.QUEUED, crashes=0, outages=0, progress=0, error="", finished_at=None
    )
    for job in ended:
        Attempt(job).call(kind_named(job.kind).retry_handler)
    announce(subject, len(ended))
    return len(ended)


def progress_of(subjects: Iterable[str]) -> dict[str, float]:
    running = Job.objects.filter(subject__in=list(subjects), status=JobStatus.RUNNING)
    return dict(running.values_list("subject").annotate(Max("progress")))


def announce(subject: str, jobs: int) -> None:
    """Tell whoever is to do the subject's new jobs."""
    if (kept := kept_subjects.get()) is not None:
        kept.add(subject)
    else:
        transaction.on_commit(lambda: wake_workers(min(jobs, settings.WORKERS)))


def wake_workers(times: int = 1) -> None:
    """A message names no job, so one that is lost or repeated does no harm."""
    from kombu.exceptions import OperationalError

    from lookupsite.celery import app  # slow to import, and commands wake nobody

    try:
        for _ in range(times):
            app.send_task("work", retry=False, ignore_result=True)
    except OperationalError as error:  # the scheduler tries again for whatever is waiting
        logger.warning("The broker did not answer", extra={"cause": str(error)})
