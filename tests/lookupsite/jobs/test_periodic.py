from datetime import timedelta
from importlib import import_module

from django.apps import apps
from django.db.models import F
from django.utils import timezone

from lookupsite.jobs.models import Heartbeat, Job
from lookupsite.jobs.registry import PERIODS
from lookupsite.jobs.scheduler import start_periodic_jobs
from lookupsite.jobs.worker import claim, in_process, perform
from lookupsite.tenants.scope import current_tenant


def test_each_periodic_job_runs_once_a_period(cast):
    def tick():
        with in_process():
            start_periodic_jobs()
        return dict(Job.everywhere.filter(status="done").values_list("subject", "finished_at"))

    first = tick()
    assert first.keys() == PERIODS.keys()
    assert tick() == first
    Heartbeat.objects.update(at=F("at") - timedelta(seconds=max(PERIODS.values())))
    assert all(finished > first[name] for name, finished in tick().items())


def test_a_periodic_job_is_not_queued_behind_itself(db):
    start_periodic_jobs()
    Heartbeat.objects.update(at=F("at") - timedelta(days=30))
    start_periodic_jobs()
    assert Job.everywhere.count() == len(PERIODS)


def test_jobs_that_the_first_release_queued_still_run(scope):
    migration = import_module("lookupsite.jobs.migrations.0002_job_names_and_heartbeats")
    for path in migration.NAMES:
        Job.everywhere.create(kind="periodic", subject=path)
        Heartbeat.objects.create(name=path, at=timezone.now())
    Job.everywhere.create(kind="lookups.study", subject="diff a b", tenant=current_tenant())
    migration.rename(apps, None)
    assert Job.objects.get().args == {"versions": ["a", "b"]}
    while attempt := claim():
        perform(attempt)
    assert [job.status for job in Job.everywhere.all()] == ["done"] * 9
    assert set(Heartbeat.objects.values_list("name", flat=True)) <= PERIODS.keys()
