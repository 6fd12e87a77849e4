"""Keeping the site's processes running, and stopping them together.

Workers are simply killed. That is safe at any moment, and their jobs go straight back in the queue.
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
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.db import Error, connection

from lookupsite.jobs.failures import worker_died, worker_stopped
from lookupsite.jobs.worker import worker_name
from lookupsite.server.health import HEARTBEAT_SECONDS, record_heartbeats

logger = logging.getLogger(__name__)
STOP_SECONDS = 8
_ABANDONED_SECONDS = 2 * 24 * 3600


class Service(NamedTuple):
    name: str
    run: Callable[[], object]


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
        while True:
            _record(lambda: record_heartbeats({service.name for service in services}))
            _remove_abandoned_scratch()
            (settings.DATA_DIR / "alive").touch()  # for a container's health check
            multiprocessing.connection.wait(
                [child.sentinel for child in running], HEARTBEAT_SECONDS
            )
            for child in [child for child in running if not child.is_alive()]:
                logger.error(
                    "A process died", extra={"service": child.name, "code": child.exitcode}
                )
                _clear_up_after(child, worker_died)
                time.sleep(0.5)  # one that dies at once must not spin
                service = running.pop(child)
                running[_start(service)] = service
    except KeyboardInterrupt:
        pass
    finally:
        _stop(list(running))


def _start(service: Service) -> BaseProcess:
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
