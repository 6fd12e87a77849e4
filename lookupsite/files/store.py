"""Files by key. The same calls serve a folder and S3."""

import functools
import os
import secrets
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from django.conf import settings

from lookupsite.engine.formats.source import Source
from lookupsite.files.disk import DiskStore
from lookupsite.jobs.queue import enqueue
from lookupsite.tenants.scope import current_tenant

if TYPE_CHECKING:
    from lookupsite.files.s3.store import S3Store


def backend() -> "DiskStore | S3Store":
    if settings.FILES_URL:
        from lookupsite.files.s3.store import S3Store  # boto3 is slow to import

        return S3Store()
    return DiskStore()


def folder(*names: object) -> str:
    return "/".join([current_tenant().pk, *map(str, names)])


def new_key(folder: str, suffix: str = "") -> str:
    """Each attempt writes under its own key, so a late one cannot replace the winner's file."""
    return f"{folder}/{secrets.token_hex(8)}{suffix}"


@contextmanager
def create(key: str, durable: bool = True) -> Iterator[BinaryIO]:
    """The file appears whole, or not at all. `durable` waits until it has reached the disk."""
    descriptor, name = tempfile.mkstemp()
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
        backend().put(key, Path(name), durable)
    finally:
        Path(name).unlink(missing_ok=True)


def put(key: str, path: Path) -> None:
    """Take over a finished scratch file that is about to be read again."""
    backend().put(key, path, durable=True, cache=True)


def local_path(key: str) -> Path:
    return backend().local_path(key)


def source(key: str, name: str = "", size: int | None = None) -> Source:
    store = backend()
    size = store.size(key) if size is None else size
    opener = functools.partial(store.open, key, size)
    return Source(name or key.rpartition("/")[2], size, opener, isinstance(store, DiskStore))


def read(key: str) -> bytes:
    return backend().read(key)


def delete(*keys: str) -> None:
    backend().delete(keys)


def delete_folder(folder: str, keep: Collection[str] = ()) -> None:
    store, kept = backend(), set(keep)
    store.delete([key for key in store.keys(folder) if key not in kept])


def delete_later(folder: str, keep: Collection[str] = ()) -> None:
    """For use in a transaction: the files go only if it commits."""
    enqueue("files.delete", folder, {"folder": folder, "keep": list(keep)})


def delete_keys_later(keys: Sequence[str]) -> None:
    enqueue("files.delete", "files", {"keys": list(keys)})


@dataclass(frozen=True)
class IndexShelf:
    """A table's indexes, stored beside it so that one machine's work serves them all."""

    folder: str

    def get(self, name: str) -> Path | None:
        try:
            return local_path(f"{self.folder}/{name}")
        except FileNotFoundError:
            return None

    def put(self, name: str, file: Path) -> Path:
        put(f"{self.folder}/{name}", file)
        return local_path(f"{self.folder}/{name}")


def shelf(table_key: str) -> IndexShelf:
    return IndexShelf(f"{table_key}.indexes")
