"""Doing jobs without a server, for commands. The queue and the fences are the workers' own."""

import contextvars
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from django.db import connection
from django.db.models import Q, QuerySet

from lookupsite.jobs.bell import kept_subjects
from lookupsite.jobs.models import UNFINISHED, Job
from lookupsite.jobs.sweeper import sweep, worker_stopped
from lookupsite.jobs.worker import claim, perform, worker_name


@contextmanager
def in_process(threads: int = 1) -> Iterator[None]:
    """On leaving the block, do the jobs that it queued, and those that they queue."""
    subjects: set[str] = set()
    token = kept_subjects.set(subjects)
    try:
        yield
        if subjects:
            _Crew(subjects).work(threads)
    except KeyboardInterrupt:
        worker_stopped(worker_name(os.getpid()))
        raise
    finally:
        kept_subjects.reset(token)


class _Crew:
    def __init__(self, subjects: set[str]) -> None:
        self.subjects = subjects
        self.stopping = False
        self.changed = threading.Condition()

    def work(self, threads: int) -> None:
        pool = ThreadPoolExecutor(threads)
        helpers = [
            pool.submit(contextvars.copy_context().run, self._help) for _ in range(threads - 1)
        ]
        try:
            self._work()
        finally:
            self.stopping = True
            self._notify()
            pool.shutdown(wait=False)
        for helper in helpers:
            helper.result()

    def _help(self) -> None:
        try:
            self._work()
        finally:
            connection.close()

    def _work(self) -> None:
        while not self.stopping:
            if attempt := claim(self._ours()):
                perform(attempt)
                self._notify()
            elif self._is_done():
                return
            else:  # another thread or worker holds what is left, or it is waiting out an outage
                sweep()
                with self.changed:
                    self.changed.wait(0.05)

    def _ours(self) -> Q:
        """Jobs that stand ahead in one of our series count too, since no server may be running."""
        subjects = list(self.subjects)
        series = _unfinished(subjects).exclude(serial="").values("serial")
        return Q(subject__in=subjects) | Q(serial__in=series)

    def _is_done(self) -> bool:
        subjects = list(self.subjects)
        return not _unfinished(subjects).exists() and len(subjects) == len(self.subjects)

    def _notify(self) -> None:
        with self.changed:
            self.changed.notify_all()


def _unfinished(subjects: list[str]) -> QuerySet[Job]:
    return Job.everywhere.filter(subject__in=subjects, status__in=UNFINISHED)
