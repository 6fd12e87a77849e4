"""The job that runs periodic functions, and the clearing away of old jobs."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from lookupsite.jobs.attempts import Attempt
from lookupsite.jobs.models import Job
from lookupsite.jobs.registry import PERIODIC_HANDLERS, discover_tasks, job, periodic


@job("periodic", attempts=1)
def do_periodic(attempt: Attempt) -> None:
    discover_tasks()
    PERIODIC_HANDLERS[attempt.subject]()


@periodic("jobs.expire", seconds=3600)
def forget_old_jobs() -> None:
    cutoff = timezone.now() - timedelta(days=settings.JOB_DAYS)
    Job.objects.filter(finished_at__lt=cutoff).delete()
