"""Waking workers. A ring names no job, so one that is lost or repeated does no harm."""

import logging
from contextvars import ContextVar

from django.conf import settings
from django.db import transaction

logger = logging.getLogger(__name__)

# Set while this process means to do its own jobs: their subjects are noted, and nobody is woken.
kept_subjects: ContextVar[set[str] | None] = ContextVar("kept_subjects", default=None)


def announce(subject: str, jobs: int) -> None:
    if (kept := kept_subjects.get()) is not None:
        kept.add(subject)
    else:
        transaction.on_commit(lambda: wake_workers(min(jobs, settings.WORKERS)))


def wake_workers(times: int = 1) -> None:
    from kombu.exceptions import OperationalError

    from lookupsite.celery import work  # slow to import, and commands never ring

    try:
        for _ in range(times):
            work.apply_async(retry=False)
    except OperationalError as error:  # the scheduler rings again for whatever is waiting
        logger.warning("The broker did not answer", extra={"cause": str(error)})
