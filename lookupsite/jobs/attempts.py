"""One worker's hold on one job. Once the hold is lost, nothing that it writes is accepted."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import Error, connection, transaction
from django.utils import timezone

from lookupsite.jobs.models import Job, JobStatus
from lookupsite.tenants.scope import Scope, within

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

    def call(self, function: Callable[..., None] | None, *args: Any) -> None:
        """Call one of the kind's functions, as whoever queued the job."""
        job = self.job
        if function:
            with within(Scope(job.tenant, job.user, job.actor, sees_all=job.tenant is None)):
                function(self, *args)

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
