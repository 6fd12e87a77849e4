"""Scratch space. Each process has a folder, so what a killed one leaves behind can be found."""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from lookupsite.jobs.worker import worker_name

_ABANDONED_SECONDS = 2 * 24 * 3600


def use_own_folder() -> None:
    folder = _folder(os.getpid())
    folder.mkdir(exist_ok=True)
    tempfile.tempdir = str(folder)


def remove_folder_of(pid: int) -> None:
    shutil.rmtree(_folder(pid), ignore_errors=True)


def remove_abandoned() -> None:
    for path in settings.SCRATCH_DIR.iterdir():
        pid = path.name.rpartition(":")[2]
        with suppress(FileNotFoundError):
            if pid.isdigit() and path == _folder(int(pid)):
                abandoned = not _is_running(int(pid))
            else:
                abandoned = path.stat().st_mtime < time.time() - _ABANDONED_SECONDS
            if abandoned:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def _folder(pid: int) -> Path:
    return Path(settings.SCRATCH_DIR, worker_name(pid))


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
