"""What becomes of a job that fails, or whose worker is lost."""

import logging
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from lookupsite.common.database import FULL, is_away, is_full
from lookupsite.errors import Outage, Refusal
from lookupsite.jobs.attempts import Attempt
from lookupsite.jobs.models import Job, JobStatus
from lookupsite.jobs.queue import kept_subjects
from lookupsite.jobs.registry import find_kind

logger = logging.getLogger(__name__)

LONGEST_WAIT = 20  # seconds between tries during an outage
MOST_OUTAGES = 1000  # over five hours
MOST_OUTAGES_IN_A_COMMAND = 3


def handle_failure(attempt: Attempt, error: Exception) -> None:
    if isinstance(error, Refusal):
        fail(attempt, error)
    elif is_full(error):
        fail(attempt, Refusal(FULL, "disk_full"))
    elif isinstance(error, Outage) or is_away(error):
        _wait_out(attempt, error)
    else:
        crash(attempt, type(error).__name__)


def crash(attempt: Attempt, cause: str) -> None:
    crashes = attempt.job.crashes + 1
    kind = find_kind(attempt.job.kind)
    if kind and crashes < kind.attempts:
        requeue(attempt, crashes=crashes, error=cause)
    else:
        message = (
            f"The work crashed each time it was tried ({cause}). Try again, and if it fails "
            f"again ask the site's operator to look up job {attempt.job.id} in the logs."
        )
        fail(attempt, Refusal(message, "crashed"))


def requeue(attempt: Attempt, **fields: Any) -> None:
    attempt.write(status=JobStatus.QUEUED, progress=0, **fields)


@transaction.atomic
def fail(attempt: Attempt, refusal: Refusal) -> None:
    refusal.message, refusal.details = _storable(refusal.message), _storable(refusal.details)
    attempt.write(status=JobStatus.FAILED, error=refusal.message, finished_at=timezone.now())
    if kind := find_kind(attempt.job.kind):
        attempt.call(kind.failure_handler, refusal)


def _wait_out(attempt: Attempt, error: Exception) -> None:
    outages = attempt.job.outages + 1
    cause = str(error) if isinstance(error, Outage) else "The database is not answering."
    if outages < (MOST_OUTAGES if kept_subjects.get() is None else MOST_OUTAGES_IN_A_COMMAND):
        wait = timedelta(seconds=min(outages / 2, LONGEST_WAIT))
        requeue(attempt, outages=outages, error=cause, not_before=timezone.now() + wait)
    else:
        fail(attempt, Refusal(f"{cause} Try again once it is back.", "unavailable"))


def _storable(value: Any) -> Any:
    """A refusal may quote a cell, and PostgreSQL takes no null character."""
    if isinstance(value, str):
        return value.replace("\0", "\ufffd").encode(errors="replace").decode()
    if isinstance(value, dict):
        return {_storable(key): _storable(inner) for key, inner in value.items()}
    return [_storable(inner) for inner in value] if isinstance(value, list) else value


def requeue_expired() -> None:
    _take_back(Q(lease_ends__lt=timezone.now()), _lose)


def worker_died(name: str) -> None:
    _take_back(Q(worker=name), _lose)


def worker_stopped(name: str) -> None:
    """It was told to stop, so this is not held against its job."""
    _take_back(Q(worker=name), requeue)


def _take_back(which: Q, handle: Callable[[Attempt], None]) -> None:
    held = Job.everywhere.filter(which, status=JobStatus.RUNNING)
    for job_id in list(held.values_list("id", flat=True)):
        try:
            with transaction.atomic():
                if job := held.filter(id=job_id).select_for_update(skip_locked=True).first():
                    handle(Attempt(job))
        except Exception as error:
            if is_away(error):
                raise
            logger.exception("A failure handler crashed", extra={"job": job_id})
            held.filter(id=job_id).update(status=JobStatus.FAILED, finished_at=timezone.now())


def _lose(attempt: Attempt) -> None:
    logger.warning("A job lost its worker", extra={"job": attempt.job.id, "kind": attempt.job.kind})
    crash(attempt, "its worker died, perhaps for lack of memory")
