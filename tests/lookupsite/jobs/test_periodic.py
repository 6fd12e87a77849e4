from datetime import timedelta

from django.db.models import F

from lookupsite.jobs.models import Job, Pulse
from lookupsite.jobs.registry import PERIODS
from lookupsite.jobs.scheduler import start_periodic_jobs
from lookupsite.jobs.worker import in_process


def test_each_periodic_job_runs_once_a_period(cast):
    def tick():
        with in_process():
            start_periodic_jobs()
        return dict(Job.everywhere.filter(status="done").values_list("subject", "finished_at"))

    first = tick()
    assert first.keys() == PERIODS.keys()
    assert tick() == first
    Pulse.objects.update(at=F("at") - timedelta(seconds=max(PERIODS.values())))
    assert all(finished > first[name] for name, finished in tick().items())


def test_a_periodic_job_is_not_queued_behind_itself(db):
    start_periodic_jobs()
    Pulse.objects.update(at=F("at") - timedelta(days=30))
    start_periodic_jobs()
    assert Job.everywhere.count() == len(PERIODS)
