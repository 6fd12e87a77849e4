import errno
from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.utils import timezone

from lookupsite.errors import Outage, Refusal
from lookupsite.jobs.attempts import Superseded
from lookupsite.jobs.failures import requeue_expired, worker_stopped
from lookupsite.jobs.models import Job
from lookupsite.jobs.queue import cancel, enqueue, retry
from lookupsite.jobs.worker import claim, in_process, perform
from lookupsite.tenants.audit import audit
from lookupsite.tenants.models import AuditEntry
from lookupsite.tenants.scope import current_tenant


def run(probe, *outcomes):
    probe.work = Mock(side_effect=outcomes)
    with in_process():
        enqueue("probe", "x")
    return Job.objects.get()


def outlast_the_lease():
    Job.objects.update(lease_ends=timezone.now() - timedelta(seconds=1))
    requeue_expired()


def test_a_refusal_fails_the_job_at_once(probe):
    job = run(probe, Refusal("Line 3 holds \0.", "bad", cell="\0"))
    assert (job.status, job.error, job.claims) == ("failed", "Line 3 holds \ufffd.", 1)
    assert probe.refusals[0].details == {"cell": "\ufffd"}


def test_a_crash_is_tried_again(probe):
    assert run(probe, KeyError(), KeyError(), None).status == "done"
    assert probe.refusals == []


def test_a_job_that_always_crashes_fails_clearly_and_can_be_retried(probe):
    job = run(probe, *[KeyError("a secret")] * 3, None)
    assert [refusal.code for refusal in probe.refusals] == ["crashed"]
    assert f"job {job.id}" in job.error
    assert "secret" not in job.error
    with in_process():
        assert retry("x") == 1
    assert (Job.objects.get().status, probe.revived) == ("done", ["x"])


def test_a_full_disk_is_named(probe):
    assert "disk is full" in run(probe, OSError(errno.ENOSPC, "No space left")).error


def test_an_outage_uses_up_no_attempts(probe, monkeypatch):
    probe.work = Mock(side_effect=[*[Outage("Away.")] * 8, None])
    enqueue("probe", "x")
    monkeypatch.setattr(timezone, "now", Mock(return_value=timezone.now()))
    for _ in range(9):
        perform(claim())
        assert claim() is None
        Job.objects.update(not_before=timezone.now())
    assert Job.objects.get().status == "done"


def test_a_commit_that_raises_leaves_nothing(probe):
    def work(job):
        with job.commit():
            audit("tried", current_tenant(), str(job.number))
            assert job.number == 2

    probe.work = work
    with in_process():
        enqueue("probe", "x")
    assert [entry.detail for entry in AuditEntry.objects.all()] == ["2"]


def test_a_worker_that_wakes_after_its_lease_is_fenced_off(probe):
    enqueue("probe", "x")
    late = claim()
    requeue_expired()
    assert claim() is None
    outlast_the_lease()
    winner = claim()
    with pytest.raises(Superseded), late.commit():
        audit("wrote late in", current_tenant())
    perform(winner)
    assert (Job.objects.get().status, AuditEntry.objects.count()) == ("done", 0)


def test_a_job_that_keeps_killing_its_worker_fails(probe):
    enqueue("probe", "x")
    while claim():
        outlast_the_lease()
    assert (Job.objects.get().claims, len(probe.refusals)) == (3, 1)


def test_stopping_a_worker_is_not_held_against_its_job(probe):
    enqueue("probe", "x")
    for _ in range(5):
        claim()
        worker_stopped(Job.objects.get().worker)
    assert Job.objects.get().status == "queued"


def test_a_cancelled_job_cannot_commit(probe):
    enqueue("probe", "x")
    attempt = claim()
    cancel("x")
    perform(attempt)
    assert (Job.objects.get().status, probe.refusals) == ("cancelled", [])
