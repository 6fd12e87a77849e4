"""Doing jobs without a server, for commands. The queue and the fences are the workers' own."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import Q

from lookupsite.jobs.bell import kept_subjects
from lookupsite.jobs.models import UNFINISHED, Job
from lookupsite.jobs.sweeper import sweep, worker_stopped
from lookupsite.jobs.worker import claim, perform, worker_name


@contextmanager
def in_process() -> Iterator[None]:
    """On leaving the block, do the jobs that it queued, and those that they queue."""
    subjects: set[str] = set()
    token = kept_subjects.set(subjects)
    try:
        yield
        _work_off(subjects)
    except KeyboardInterrupt:
        worker_stopped(worker_name(os.getpid()))
        raise
    finally:
        kept_subjects.reset(token)


def _work_off(subjects: set[str]) -> None:
    while (ours := Job.everywhere.filter(subject__in=subjects, status__in=UNFINISHED)).exists():
        # Jobs that stand ahead in one of our series are done too, since no server may be running.
        series = ours.exclude(serial="").values("serial")
        if attempt := claim(Q(subject__in=subjects) | Q(serial__in=series)):
            perform(attempt)
        else:  # a worker holds what is left, or it is waiting out an outage
            sweep()
            time.sleep(0.05)
