"""Claiming jobs and doing them."""

import logging
import os
import socket
import time
from contextlib import suppress

from django.db import close_old_connections, transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from lookupsite.database import is_away, when_back
from lookupsite.errors import Outage, Refusal
from lookupsite.jobs import failures
from lookupsite.jobs.attempt import Attempt, Superseded, lease_end
from lookupsite.jobs.bell import ring
from lookupsite.jobs.kinds import KINDS
from lookupsite.jobs.models import Job, Status

logger = logging.getLogger(__name__)

_AHEAD = Job.everywhere.filter(
    Q(status=Status.RUNNING) | Q(status=Status.QUEUED, id__lt=OuterRef("id")),
    serial=OuterRef("serial"),
)
_IN_LINE = Job.everywhere.filter(Q(serial="") | ~Exists(_AHEAD), status=Status.QUEUED).order_by(
    "-priority", "turn", "id"
)


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


def ready_jobs() -> QuerySet[Job]:
    return _IN_LINE.filter(not_before__lte=timezone.now())


def work_until_idle() -> None:
    """Go from one job straight to the next. The broker is needed only to wake up."""
    close_old_connections()
    if attempt := when_back(claim):
        ring()  # each worker that finds work wakes one more, however many there are
    while attempt:
        perform(attempt)
        attempt = when_back(claim)


def claim(among: Q | None = None) -> Attempt | None:
    ready = ready_jobs().filter(among) if among else ready_jobs()
    ready = ready.select_related("tenant", "user").select_for_update(skip_locked=True, of=["self"])
    with transaction.atomic():
        if (job := ready.first()) is None:
            return None
        Job.everywhere.filter(id=job.id).update(
            status=Status.RUNNING,
            claims=F("claims") + 1,
            worker=worker_name(os.getpid()),
            lease_ends=lease_end(),
        )
    job.claims += 1
    return Attempt(job)


def perform(attempt: Attempt) -> None:
    job, started = attempt.job, time.monotonic()
    tenant = job.tenant.slug if job.tenant else None
    facts = {"job": job.id, "kind": job.kind, "subject": job.subject, "tenant": tenant}
    with attempt.renewing():
        try:
            attempt.call(KINDS[job.kind].handler)
            if not attempt.finished:
                with attempt.commit():
                    pass
            logger.info("Job done", extra=facts | {"seconds": round(time.monotonic() - started, 3)})
        except Superseded:
            logger.info("Job was cancelled or taken over", extra=facts)
        except Exception as error:
            _log_failure(error, facts)
            _settle(attempt, error)


def _settle(attempt: Attempt, error: Exception) -> None:
    with suppress(Superseded):
        when_back(lambda: failures.settle(attempt, error))


def _log_failure(error: Exception, facts: dict[str, object]) -> None:
    if isinstance(error, Refusal):
        logger.info("Job refused", extra=facts | {"code": error.code})
    elif isinstance(error, Outage) or is_away(error):
        logger.warning("Job is waiting", extra=facts | {"cause": str(error.__cause__ or error)})
    else:
        logger.error("Job crashed", extra=facts, exc_info=error)
