"""One attempt at a job, and what follows if it fails or its worker is lost."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import Error, connection, transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.module_loading import import_string

from lookupsite.common.database import FULL, is_away, is_full
from lookupsite.errors import Outage, Refusal
from lookupsite.jobs.broker import kept_subjects
from lookupsite.jobs.models import Job, JobStatus
from lookupsite.jobs.registry import KINDS
from lookupsite.tenants.scope import Scope, within

# One worker's hold on one job. Once the hold is lost, nothing that it writes is accepted.


PROGRESS_SECONDS = 0.3


class Superseded(Exception):
    """The job was cancelled, or has gone to another worker."""


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


class Attempt:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.subject = job.subject
        self.args: dict[str, Any] = job.args
        self.number = job.claims
        self.finished = False
        self._reported_at = time.monotonic()

    def progress(self, fraction: float) -> None:
        """Cheap enough to call often. It is also how long work learns that it should stop."""
        if time.monotonic() - self._reported_at > PROGRESS_SECONDS:
            self.write(progress=fraction)
            self._reported_at = time.monotonic()

    @contextmanager
    def fenced(self) -> Iterator[None]:
        """A transaction that only the job's present holder can enter."""
        with transaction.atomic():
            self.write(lease_ends=lease_end())
            yield

    @contextmanager
    def commit(self) -> Iterator[None]:
        """A fenced transaction that also finishes the job, so it takes effect exactly once."""
        with transaction.atomic():
            # The arguments go, since a mail's can hold a link that signs somebody in.
            self.write(status=JobStatus.DONE, finished_at=timezone.now(), progress=1, args={})
            yield
        self.finished = True

    def write(self, **fields: Any) -> None:
        held = Job.everywhere.filter(id=self.job.id, claims=self.number, status=JobStatus.RUNNING)
        if not held.update(**fields):
            raise Superseded

    def call(self, function: str | None, *args: Any) -> None:
        """Call one of the kind's functions, as whoever queued the job."""
        job = self.job
        if function:
            with within(Scope(job.tenant, job.user, job.actor, sees_all=job.tenant is None)):
                import_string(function)(self, *args)

    @contextmanager
    def renewing(self) -> Iterator[None]:
        stop = threading.Event()
        threading.Thread(target=self._renew, args=[stop], daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _renew(self, stop: threading.Event) -> None:
        while not stop.wait(settings.LEASE_SECONDS / 6):
            with suppress(Superseded, Error):  # the job meets either itself, at its next write
                self.write(lease_ends=lease_end())
            connection.close()


# What becomes of a job whose attempt did not finish.


LONGEST_WAIT = 20  # seconds between tries during an outage
OUTAGES_BORNE = 1000  # over five hours
OUTAGES_BORNE_BY_A_COMMAND = 3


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
    kind = KINDS.get(attempt.job.kind)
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
    if kind := KINDS.get(attempt.job.kind):
        attempt.call(kind.on_failure, refusal)


def _wait_out(attempt: Attempt, error: Exception) -> None:
    outages = attempt.job.outages + 1
    cause = str(error) if isinstance(error, Outage) else "The database is not answering."
    if outages < (OUTAGES_BORNE if kept_subjects.get() is None else OUTAGES_BORNE_BY_A_COMMAND):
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


# Taking jobs back from workers that are gone.


logger = logging.getLogger(__name__)


def requeue_expired() -> None:
    _take_back(Q(lease_ends__lt=timezone.now()), _lose)


def worker_died(name: str) -> None:
    _take_back(Q(worker=name), _lose)


def worker_stopped(name: str) -> None:
    """It was told to stop, so this is not held against its job."""
    _take_back(Q(worker=name), requeue)


def _take_back(which: Q, settle: Callable[[Attempt], None]) -> None:
    held = Job.everywhere.filter(which, status=JobStatus.RUNNING)
    for job_id in list(held.values_list("id", flat=True)):
        try:
            with transaction.atomic():
                if job := held.filter(id=job_id).select_for_update(skip_locked=True).first():
                    settle(Attempt(job))
        except Exception as error:
            if is_away(error):
                raise
            logger.exception("A failure hook crashed", extra={"job": job_id})
            held.filter(id=job_id).update(status=JobStatus.FAILED, finished_at=timezone.now())


def _lose(attempt: Attempt) -> None:
    logger.warning("A job lost its worker", extra={"job": attempt.job.id, "kind": attempt.job.kind})
    crash(attempt, "its worker died, perhaps for lack of memory")
