"""This machine's copies of stored files. The least recently used go when it is full.

Removing a file does not disturb a process that has it mapped.
"""

import fcntl
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from django.conf import settings

_GRACE_SECONDS = 60  # whoever was just given a path has this long to open it


def path_of(key: str, fetch: Callable[[BinaryIO], None]) -> Path:
    path = _path(key)
    if _touch(path):
        return path
    with (settings.CACHE_DIR / f"{path.name[:2]}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # workers that want one table fetch it once
        if not _touch(path):
            with tempfile.TemporaryDirectory() as scratch:
                with (draft := Path(scratch, "draft")).open("wb") as file:
                    fetch(file)
                keep(key, draft)
    return path


def keep(key: str, file: Path) -> None:
    with file.open("rb") as written:
        os.fsync(written.fileno())  # or a power cut could leave a copy that is not whole
    shutil.move(file, _path(key))
    _touch(_path(key))
    _evict()


def forget(key: str) -> None:
    _path(key).unlink(missing_ok=True)


def _path(key: str) -> Path:
    folder: Path = settings.CACHE_DIR
    folder.mkdir(exist_ok=True)
    return folder / f"{hashlib.sha256(key.encode()).hexdigest()}.copy"


def _touch(path: Path) -> bool:
    with suppress(FileNotFoundError):
        os.utime(path)
        return True
    return False


def _evict() -> None:
    copies = []
    for path in settings.CACHE_DIR.glob("*.copy"):
        with suppress(FileNotFoundError):
            copies.append((path.stat().st_mtime, path.stat().st_size, path))
    held = 0
    for used_at, size, path in sorted(copies, reverse=True):
        held += size
        if held > settings.CACHE_BYTES and used_at < time.time() - _GRACE_SECONDS:
            path.unlink(missing_ok=True)
