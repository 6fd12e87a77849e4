"""The embedded storage: a folder."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from django.core import signing
from django.core.files.storage import FileSystemStorage
from django.http import HttpRequest
from django.urls import reverse

from lookupsite.engine.formats.source import Source
from lookupsite.errors import Conflict, Refusal
from lookupsite.files.backends.base import (
    UPLOAD_GONE,
    Backend,
    BeforeShowing,
    Pieces,
    S3Location,
    Upload,
)

PART_SALT = "upload part"
_BLOCK_BYTES = 1 << 20


class DiskStorage(FileSystemStorage, Backend):
    def _path(self, key: str) -> Path:
        return Path(self.path(key))

    def put(self, key: str, path: Path, cache: bool = False) -> None:
        target = self._path(key)
        _make_folder(target.parent)
        _sync(path)
        shutil.move(path, target)
        _sync(target.parent)

    def local_path(self, key: str) -> Path:
        return self._path(key).resolve(strict=True)

    def source(self, key: str, name: str, size: int) -> Source:
        return Source(name, size, lambda: self._path(key).open("rb"), True)

    def sizes(self, folder: str) -> Iterator[tuple[str, int]]:
        root = self._path(folder)
        for parent, _, names in os.walk(root):
            for path in (Path(parent, name) for name in names):
                try:
                    size = path.stat().st_size
                except FileNotFoundError:  # it has just been deleted
                    continue
                yield f"{folder}/{path.relative_to(root)}", size

    def delete(self, name: str) -> None:
        super().delete(name)
        with suppress(OSError):  # the first folder that is not empty ends this
            for parent in self._path(name).parents[: max(name.count("/") - 2, 0)]:
                parent.rmdir()

    def copy_to_bucket(
        self, pieces: Pieces, whole: Source, target: S3Location, before: BeforeShowing = None
    ) -> None:
        from lookupsite.files.backends.s3_objects import upload_source  # boto3 is slow to import

        upload_source(whole, target, before)

    # A resumable upload is one file whose parts are written in place, and a mark for each part.

    def begin_upload(self, key: str) -> str:
        transfer = f"{key}.parts"
        _make_folder(self._path(transfer))
        self._path(f"{transfer}/data").touch()
        return transfer

    def part_url(self, upload: Upload, number: int, size: int) -> str:
        part = [upload.transfer, number, (number - 1) * upload.part_size, size]
        return reverse("upload_part", args=[signing.dumps(part, salt=PART_SALT)])

    def write_part(self, transfer: str, number: int, at: int, size: int, body: HttpRequest) -> None:
        data, mark = self._path(f"{transfer}/data"), self._path(f"{transfer}/{number}.done")
        try:
            with data.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_SH)
                data.stat()  # it may have been finished while we waited for the lock
                mark.unlink(missing_ok=True)
                file.seek(at)
                while block := body.read(min(_BLOCK_BYTES, at + size - file.tell())):
                    file.write(block)
                file.flush()
                if file.tell() != at + size or body.read(1):
                    raise Refusal(f"Part {number} must be {size:,} bytes. Send it again.")
                mark.write_text(str(size))
        except FileNotFoundError:
            raise Conflict(UPLOAD_GONE) from None

    def parts(self, upload: Upload) -> dict[int, int]:
        marks = self._path(upload.transfer).glob("*.done")
        return {int(mark.stem): int(mark.read_text() or 0) for mark in marks}

    def finish_upload(self, upload: Upload) -> None:
        data = self._path(f"{upload.transfer}/data")
        with suppress(FileNotFoundError), data.open("rb") as file:  # another call has finished it
            fcntl.flock(file, fcntl.LOCK_EX)
            self.put(upload.key, data)
        self.abort_upload(upload)

    def abort_upload(self, upload: Upload) -> None:
        shutil.rmtree(self._path(upload.transfer), ignore_errors=True)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
