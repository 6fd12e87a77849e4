"""Taking jobs back from workers that are gone."""

import logging
from collections.abc import Callable

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from lookupsite.database import is_away
from lookupsite.jobs import failures
from lookupsite.jobs.attempt import Attempt
from lookupsite.jobs.models import Job, Status

logger = logging.getLogger(__name__)


def sweep() -> None:
    _take_back(Q(lease_ends__lt=timezone.now()), _lose)


def worker_died(name: str) -> None:
    _take_back(Q(worker=name), _lose)


def worker_stopped(name: str) -> None:
    """It was told to stop, so this is not held against its job."""
    _take_back(Q(worker=name), failures.requeue)


def _take_back(which: Q, settle: Callable[[Attempt], None]) -> None:
    held = Job.everywhere.filter(which, status=Status.RUNNING)
    for job_id in list(held.values_list("id", flat=True)):
        try:
            with transaction.atomic():
                if job := held.filter(id=job_id).select_for_update(skip_locked=True).first():
                    settle(Attempt(job))
        except Exception as error:
            if is_away(error):
                raise
            logger.exception("A failure hook crashed", extra={"job": job_id})
            held.filter(id=job_id).update(status=Status.FAILED, finished_at=timezone.now())


def _lose(attempt: Attempt) -> None:
    logger.warning("A job lost its worker", extra={"job": attempt.job.id, "kind": attempt.job.kind})
    failures.crash(attempt, "its worker died, perhaps for lack of memory")
