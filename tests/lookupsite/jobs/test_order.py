import dataclasses

from lookupsite.jobs import registry
from lookupsite.jobs.queue import enqueue, enqueue_many
from lookupsite.jobs.worker import claim, in_process, perform
from lookupsite.tenants.scope import acting, current_tenant, current_user


def claimed(count):
    return [claim().subject for _ in range(count)]


def test_a_small_job_passes_a_huge_run(probe):
    enqueue_many("probe", "huge", [{}] * 300)
    claimed(10)
    enqueue("probe", "small")
    assert "small" in claimed(2)


def test_two_huge_runs_take_turns(probe):
    enqueue_many("probe", "first", [{}] * 50)
    claimed(10)
    enqueue_many("probe", "second", [{}] * 50)
    assert claimed(6) == ["first", "second"] * 3


def test_one_tenants_many_runs_do_not_hold_up_another_tenant(probe, cast):
    for n in range(30):
        enqueue("probe", f"run {n}")
    with acting(cast.other_tenant):
        enqueue("probe", "theirs")
    assert "theirs" in claimed(3)


def test_a_higher_priority_goes_first(probe, monkeypatch):
    monkeypatch.setitem(
        registry.KINDS, "urgent", dataclasses.replace(registry.KINDS["probe"], priority=1)
    )
    enqueue("probe", "usual")
    enqueue("urgent", "urgent")
    assert (claimed(2), claim()) == (["urgent", "usual"], None)


def test_jobs_of_one_series_run_one_at_a_time_in_order(probe):
    for subject, serial in (("a1", "a"), ("a2", "a"), ("b1", "b")):
        enqueue("probe", subject, serial=serial)
    first = claim()
    assert (first.subject, claim().subject, claim()) == ("a1", "b1", None)
    perform(first)
    assert claim().subject == "a2"


def test_a_job_acts_as_whoever_queued_it(probe, cast):
    seen = []
    probe.work = lambda job: seen.append((current_tenant(), current_user(), job.args))
    with acting(cast.other_tenant, cast.outsider):
        enqueue("probe", "x", {"n": 1})
    perform(claim())
    assert seen == [(cast.other_tenant, cast.outsider, {"n": 1})]


def test_a_command_does_its_own_jobs_and_those_that_they_wait_for(probe):
    probe.work = lambda job: job.subject == "mine" and enqueue("probe", "sequel")
    enqueue("probe", "unrelated")
    enqueue("probe", "ahead", serial="s")
    with in_process():
        enqueue("probe", "mine", serial="s")
    assert probe.started == ["ahead", "mine", "sequel"]
