"""Which jobs get a spare worker: a process that is started when all the usual ones are busy.

Spares keep a small job from waiting behind long ones, or behind a service that hangs. They do not
help a tenant through a heap of large jobs, which would only take the cores from the others.
"""

from collections import Counter
from datetime import timedelta

from django.conf import settings
from django.db.models import Count, Q
from django.utils import timezone

from lookupsite.jobs.models import Job, JobStatus
from lookupsite.jobs.worker import CurrentJob, claim, perform, ready_jobs

PATIENCE = timedelta(seconds=0.2)  # a usual worker is often free by then
MORE_OF_A_KIND = 3  # a tenant's small jobs of one kind that may run, beyond one for each worker


def jobs_for_spares(spares_running: int) -> list[Q]:
    """A filter for each spare that should start now.

    Half of the spares are kept for tenants that have no job of that sort running.
    """
    sort = ("tenant", "kind", "large")
    waiting = ready_jobs().filter(not_before__lt=timezone.now() - PATIENCE)
    if not (sorts := set(waiting.order_by().values_list(*sort).distinct())):
        return []
    held = Job.everywhere.filter(status=JobStatus.RUNNING).values_list(*sort).annotate(Count("id"))
    running = Counter({row[:3]: row[3] for row in held})
    has_large = {tenant for tenant, _, large in running if large}
    chosen: list[Q] = []
    for each in sorted(sorts, key=lambda each: (each[2], running[each])):
        tenant, _, large = each
        room = settings.SPARE_WORKERS // (2 if large or running[each] else 1)
        is_due = (
            tenant not in has_large if large else running[each] < settings.WORKERS + MORE_OF_A_KIND
        )
        if is_due and spares_running + len(chosen) < room:
            chosen.append(Q(**dict(zip(sort, each, strict=True))))
            has_large |= {tenant} if large else set()
    return chosen


def work_as_spare(among: Q, current: CurrentJob) -> None:
    """Do a job that fits the filter, and more of them for as long as no others are kept waiting."""
    while attempt := claim(among):
        perform(attempt, current)
        if jobs_for_spares(0) != [among]:
            return
