"""Keeping the site's processes running, and stopping them together.

Workers are simply killed. That is safe at any moment, and their jobs go straight back in the queue.
"""

import logging
import multiprocessing
import multiprocessing.connection
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from multiprocessing.process import BaseProcess
from typing import NamedTuple

from django.conf import settings
from django.db import Error, connection

from lookupsite.jobs.failures import worker_died, worker_stopped
from lookupsite.jobs.worker import worker_name
from lookupsite.server import scratch
from lookupsite.server.health import PULSE_SECONDS, beat

logger = logging.getLogger(__name__)
STOP_SECONDS = 8


class Service(NamedTuple):
    name: str
    run: Callable[[], object]


def supervise(parts: Sequence[Service], on_ready: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    running: dict[BaseProcess, Service] = {}
    try:
        for part in parts:
            running[_start(part)] = part
        on_ready()
        while True:
            _record(lambda: beat({part.name for part in parts}))
            scratch.remove_abandoned()
            (settings.DATA_DIR / "alive").touch()  # for a container's health check
            multiprocessing.connection.wait([child.sentinel for child in running], PULSE_SECONDS)
            for child in [child for child in running if not child.is_alive()]:
                logger.error("A process died", extra={"part": child.name, "code": child.exitcode})
                _clear_up_after(child, worker_died)
                time.sleep(0.5)  # one that dies at once must not spin
                part = running.pop(child)
                running[_start(part)] = part
    except KeyboardInterrupt:
        pass
    finally:
        _stop(list(running))


def _start(part: Service) -> BaseProcess:
    connection.close()  # a fork must not share it
    child = multiprocessing.get_context("fork").Process(
        target=_live, args=[part, os.getpid()], name=part.name
    )
    child.start()
    return child


def _live(part: Service, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and tells us
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_stop_when_orphaned, args=[parent], daemon=True).start()
    scratch.use_own_folder()
    part.run()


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
    scratch.remove_folder_of(pid)
    _record(lambda: release_jobs(worker_name(pid)))


def _record(write: Callable[[], None]) -> None:
    """Leases put things right in the end, so a database that is away need not stop us."""
    try:
        write()
    except Error as error:
        logger.warning("The database did not answer", extra={"cause": str(error)})
        connection.close()
