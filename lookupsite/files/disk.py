"""The embedded store: a folder."""

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from django.core import signing
from django.core.files.storage import default_storage
from django.http import HttpRequest
from django.urls import reverse

from lookupsite.errors import Conflict, Refusal

if TYPE_CHECKING:
    from lookupsite.files.models import StoredFile

PART_SALT = "upload part"
_BLOCK_BYTES = 1 << 20


class DiskStore:
    def path(self, key: str) -> Path:
        return Path(default_storage.path(key))

    def put(self, key: str, path: Path, durable: bool, cache: bool = False) -> None:
        target = self.path(key)
        target.parent.mkdir(parents=True, exist_ok=True)
        if durable:
            _sync(path)
        shutil.move(path, target)
        if durable:
            _sync(target.parent)

    def local_path(self, key: str) -> Path:
        return self.path(key).resolve(strict=True)

    def open(self, key: str, size: int) -> BinaryIO:
        return self.path(key).open("rb")

    def read(self, key: str) -> bytes:
        return self.path(key).read_bytes()

    def size(self, key: str) -> int:
        return self.path(key).stat().st_size

    def keys(self, folder: str) -> Iterator[str]:
        root = self.path(folder)
        return (f"{folder}/{p.relative_to(root)}" for p in root.rglob("*") if p.is_file())

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            path = self.path(key)
            path.unlink(missing_ok=True)
            with suppress(OSError):  # the first folder that is not empty ends this
                for parent in path.parents[: max(key.count("/") - 2, 0)]:
                    parent.rmdir()

    # A resumable upload is one file whose parts are written in place, and a mark for each part.

    def begin_upload(self, key: str) -> str:
        transfer = f"{key}.parts"
        self.path(transfer).mkdir(parents=True)
        self.path(f"{transfer}/data").touch()
        return transfer

    def part_url(self, upload: "StoredFile", number: int, size: int) -> str:
        part = [upload.transfer, number, (number - 1) * upload.part_size, size]
        return reverse("upload_part", args=[signing.dumps(part, salt=PART_SALT)])

    def write_part(self, transfer: str, number: int, at: int, size: int, body: HttpRequest) -> None:
        data, mark = self.path(f"{transfer}/data"), self.path(f"{transfer}/{number}.done")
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
            raise Conflict("This upload is finished or gone. Start another.") from None

    def parts(self, upload: "StoredFile") -> dict[int, int]:
        marks = self.path(upload.transfer).glob("*.done")
        return {int(mark.stem): int(mark.read_text() or 0) for mark in marks}

    def finish_upload(self, upload: "StoredFile") -> None:
        data = self.path(f"{upload.transfer}/data")
        with suppress(FileNotFoundError), data.open("rb") as file:  # another call has finished it
            fcntl.flock(file, fcntl.LOCK_EX)
            self.put(upload.key, data, durable=True)
        self.abort_upload(upload)

    def abort_upload(self, upload: "StoredFile") -> None:
        shutil.rmtree(self.path(upload.transfer), ignore_errors=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
