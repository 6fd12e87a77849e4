"""Keeping the site's processes running, and stopping them together.

Workers are simply killed. That is safe at any moment, and their jobs go straight back in the queue.
Spare workers are started while the usual ones are all busy, and end by themselves.
"""

import logging
import multiprocessing
import multiprocessing.connection
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.process import BaseProcess
from multiprocessing.sharedctypes import RawValue
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.db import Error, connection

from lookupsite.jobs.failures import worker_died, worker_stopped
from lookupsite.jobs.models import Job, JobStatus
from lookupsite.jobs.spares import jobs_for_spares, work_as_spare
from lookupsite.jobs.worker import CurrentJob, worker_name
from lookupsite.server.health import HEARTBEAT_SECONDS, record_heartbeats

logger = logging.getLogger(__name__)
STOP_SECONDS = 8
TICK_SECONDS = 0.25
CANCEL_SECONDS = 2  # for a cancelled job to stop by itself
_ABANDONED_SECONDS = 2 * 24 * 3600


class Service(NamedTuple):
    name: str
    run: Callable[[], object]
    job: CurrentJob | None = None  # if it is a worker
    is_spare: bool = False


def worker_service(work: Callable[[CurrentJob], object], is_spare: bool = False) -> Service:
    job = RawValue(CurrentJob)
    return Service("workers", partial(work, job), job, is_spare)


def supervise(services: Sequence[Service], on_ready: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    running: dict[BaseProcess, Service] = {}
    try:
        for service in services:
            running[_start(service)] = service
        on_ready()
        next_heartbeat = 0.0
        cancelled: dict[tuple[BaseProcess, int], float] = {}
        while True:
            if time.monotonic() > next_heartbeat:
                _record(lambda: record_heartbeats({service.name for service in services}))
                _remove_abandoned_scratch()
                (settings.DATA_DIR / "alive").touch()  # for a container's health check
                next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS
            multiprocessing.connection.wait([child.sentinel for child in running], TICK_SECONDS)
            _replace_the_dead(running)
            _record(lambda: _kill_cancelled(running, cancelled))
            _record(lambda: _start_spares(running))
    except KeyboardInterrupt:
        pass
    finally:
        _stop(list(running))


def _replace_the_dead(running: dict[BaseProcess, Service]) -> None:
    for child in [child for child in running if not child.is_alive()]:
        if running[child].is_spare and not child.exitcode:
            shutil.rmtree(_scratch_of(child.pid or 0), ignore_errors=True)
        else:
            logger.error("A process died", extra={"service": child.name, "code": child.exitcode})
            _clear_up_after(child, worker_died)
            time.sleep(0.5)  # one that dies at once must not spin
        _replace(running, child)


def _replace(running: dict[BaseProcess, Service], child: BaseProcess) -> None:
    if not (service := running.pop(child)).is_spare:
        running[_start(service)] = service


def _kill_cancelled(
    running: dict[BaseProcess, Service], since: dict[tuple[BaseProcess, int], float]
) -> None:
    """A job that is stuck in a library, or waits for a service, never learns of its cancelling."""
    jobs = [(child, job) for child, s in running.items() if s.job and (job := s.job.value)]
    wanted = Job.everywhere.filter(id__in=[job for _, job in jobs])
    kept = set(wanted.exclude(status=JobStatus.CANCELLED).values_list("id", flat=True))
    cancelled = {(child, job) for child, job in jobs if job not in kept}
    for each in since.keys() - cancelled:
        del since[each]
    for child, job in cancelled:
        if time.monotonic() > since.setdefault((child, job), time.monotonic()) + CANCEL_SECONDS:
            logger.info("A cancelled job is stopped by force", extra={"job": job})
            child.kill()
            child.join()
            _clear_up_after(child, worker_stopped)
            _replace(running, child)


def _start_spares(running: dict[BaseProcess, Service]) -> None:
    usual = [s.job for s in running.values() if s.job is not None and not s.is_spare]
    if usual and all(job.value for job in usual):
        for among in jobs_for_spares(sum(service.is_spare for service in running.values())):
            service = worker_service(partial(work_as_spare, among), is_spare=True)
            with suppress(OSError):  # with no room for another process, the job waits its turn
                running[_start(service)] = service


def _start(service: Service) -> BaseProcess:
    if service.job is not None:
        service.job.value = 0
    connection.close()  # a fork must not share it
    child = multiprocessing.get_context("fork").Process(
        target=_run_service, args=[service, os.getpid()], name=service.name
    )
    child.start()
    return child


def _run_service(service: Service, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and tells us
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_stop_when_orphaned, args=[parent], daemon=True).start()
    (scratch := _scratch_of(os.getpid())).mkdir(exist_ok=True)
    tempfile.tempdir = str(scratch)
    service.run()


def _stop_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGTERM)


def _stop(children: list[BaseProcess]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    for child in children:
        child.terminate()
    deadline = time.monotonic() + STOP_SECONDS
    for child in children:
        child.join(max(deadline - time.monotonic(), 0))
        child.kill()
        child.join()
        _clear_up_after(child, worker_stopped)


def _clear_up_after(child: BaseProcess, release_jobs: Callable[[str], None]) -> None:
    pid = child.pid or 0
    shutil.rmtree(_scratch_of(pid), ignore_errors=True)
    _record(lambda: release_jobs(worker_name(pid)))


def _record(write: Callable[[], None]) -> None:
    """Leases put things right in the end, so a database that is away need not stop us."""
    try:
        write()
    except Error as error:
        logger.warning("The database did not answer", extra={"cause": str(error)})
        connection.close()


# Each process has a scratch folder, so what a killed one leaves behind can be found.


def _remove_abandoned_scratch() -> None:
    for path in settings.SCRATCH_DIR.iterdir():
        pid = path.name.rpartition(":")[2]
        with suppress(FileNotFoundError):
            if pid.isdigit() and path == _scratch_of(int(pid)):
                abandoned = not _is_running(int(pid))
            else:
                abandoned = path.stat().st_mtime < time.time() - _ABANDONED_SECONDS
            if abandoned:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def _scratch_of(pid: int) -> Path:
    return Path(settings.SCRATCH_DIR, worker_name(pid))


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
