"""Each fault strikes while a worker is storing part of a run, an import or an export."""

import os
import resource
import signal
import time
from contextlib import suppress

import psutil
import pytest

from tests.stack.machines import is_worker_writing
from tests.support.processes import eventually
from tests.support.site import refused
from tests.support.work import EVERY_KIND


def a_worker_is_killed(stack, release):
    os.kill(*stack.busy_workers(), signal.SIGKILL)


def a_workers_machine_is_lost(stack, release):
    stack.machine_of(*stack.busy_workers()).kill()


def everything_is_killed_and_restarted(stack, release):
    stack.kill()
    stack.redis.program.kill()
    stack.postgres.stop()
    stack.postgres.start()
    stack.redis.start()
    stack.start()


def redis_is_flushed(stack, release):
    stack.redis.client.flushall()


def redis_is_away_for_a_while(stack, release):
    stack.redis.program.kill()
    release()
    time.sleep(2)
    stack.redis.start()


def postgres_restarts(stack, release):
    stack.postgres.stop()
    release()
    time.sleep(2)
    stack.postgres.start()


def s3_answers_503_for_a_while(stack, release):
    stack.s3.intercept = lambda _: 503
    release(503)
    waiting = "SELECT 1 FROM jobs_job WHERE status = 'queued' AND outages > 3"
    eventually(lambda: stack.postgres.query(waiting), 90)  # more often than a job may crash


def messages_arrive_twice(stack, release):
    stack.command(
        "shell", "-c", "from lookupsite.jobs.queue import wake_workers; wake_workers(9)", check=True
    )


def a_stalled_worker_wakes_after_its_lease(stack, release):
    [stalled] = stack.busy_workers()
    log = stack.machine_of(stalled).output
    fenced_before = log().count("taken over")
    os.kill(stalled, signal.SIGSTOP)
    try:
        stack.settle()
    finally:
        os.kill(stalled, signal.SIGCONT)
    release()
    eventually(lambda: log().count("taken over") > fenced_before)


FAULTS = [
    a_worker_is_killed,
    a_workers_machine_is_lost,
    everything_is_killed_and_restarted,
    redis_is_flushed,
    redis_is_away_for_a_while,
    postgres_restarts,
    s3_answers_503_for_a_while,
    messages_arrive_twice,
    a_stalled_worker_wakes_after_its_lease,
]


@pytest.fixture(params=EVERY_KIND)
def work(request, live):
    return request.param(live)


@pytest.mark.parametrize("fault", FAULTS)
def test_work_finishes_by_itself_and_exactly(stack, work, fault):
    with stack.halfway(work.start, work.writes_before_halfway) as (path, release):
        fault(stack, release)
    work.check(path)


def test_work_that_was_queued_when_redis_was_flushed_is_done(stack, work):
    stack.settle()
    workers = [stack.machines[name] for name in ("worker-1", "worker-2")]
    for machine in workers:
        machine.kill()
    path = work.start()
    stack.redis.client.flushall()
    stack.start()
    work.check(path)


def test_a_full_disk_fails_clearly_and_can_be_retried(stack, work):
    """A limit on the size of files stands in for the disk, which only root could fill safely."""

    def limit_files(size):
        for name in ("worker-1", "worker-2"):
            # The parent comes first, since spare workers take their limit from it.
            parent = psutil.Process(stack.machines[name].process.pid)
            parent.rlimit(resource.RLIMIT_FSIZE, limits := (size, resource.RLIM_INFINITY))
            for worker in parent.children():
                with suppress(psutil.NoSuchProcess):
                    worker.rlimit(resource.RLIMIT_FSIZE, limits)

    limit_files(512 << 10)
    try:
        path = check_failure(stack, work, "disk is full")
    finally:
        limit_files(resource.RLIM_INFINITY)
    check_retry(stack, work, path)


def test_work_that_always_kills_its_worker_fails_clearly_and_can_be_retried(stack, work):
    def kill_the_writers(request):
        for pid in stack.busy_workers() if is_worker_writing(request) else []:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    stack.settle()
    stack.s3.intercept = kill_the_writers
    try:
        path = check_failure(stack, work, "crashed", "try again")
    finally:
        stack.s3.intercept = None
    check_retry(stack, work, path)


def check_failure(stack, work, *words):
    path = work.start()
    refused(lambda: work.site.wait(path), *words)
    refused(lambda: work.site.get(work.result(path)), status=(400, 404, 409))
    stack.settle()
    return path


def check_retry(stack, work, path):
    """As the operator's "Retry" in the admin does."""
    for mail in stack.mail_folder.iterdir():
        mail.unlink()
    [(subject,)] = stack.postgres.query(
        "SELECT subject FROM jobs_job WHERE status = 'failed' ORDER BY id DESC LIMIT 1"
    )
    code = f"""
from lookupsite.jobs.queue import retry
from lookupsite.tenants.scope import all_tenants
with all_tenants(): retry({subject!r})"""
    stack.command("shell", "-c", code, check=True)
    work.check(path)
