"""Files by key. These calls go to the default storage, be it a folder or a bucket."""

import os
import re
import secrets
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from django.core.files.storage import storages

from lookupsite.engine.formats.source import Source
from lookupsite.files.backends.base import Backend
from lookupsite.files.direct_io import DirectWriter
from lookupsite.jobs.queue import enqueue
from lookupsite.tenants.scope import current_tenant

_LONGEST_NAME = 200


def backend() -> Backend:
    return cast(Backend, storages["default"])


def folder(*names: object) -> str:
    return "/".join([current_tenant().pk, *map(str, names)])


def new_key(folder: str, suffix: str = "") -> str:
    """Each attempt writes under its own key, so a late one cannot replace the winner's file."""
    return f"{folder}/{secrets.token_hex(8)}{suffix}"


@contextmanager
def create(key: str, is_result: bool = False) -> Iterator[BinaryIO]:
    """The file appears whole, or not at all. A result on this machine skips the page cache."""
    is_direct = is_result and not backend().address
    descriptor, name = tempfile.mkstemp()
    try:
        with DirectWriter(descriptor) if is_direct else os.fdopen(descriptor, "wb") as file:
            yield cast(BinaryIO, file)
        backend().put(key, Path(name))
    finally:
        Path(name).unlink(missing_ok=True)


def put(key: str, path: Path) -> None:
    """Take over a finished scratch file that is about to be read again."""
    backend().put(key, path, cache=True)


def local_path(key: str) -> Path:
    return backend().local_path(key)


def source(key: str, name: str = "", size: int | None = None) -> Source:
    size = backend().size(key) if size is None else size
    return backend().source(key, name or key.rpartition("/")[2], size)


def read(key: str) -> bytes:
    with source(key).open() as file:
        return file.read()


def delete(*keys: str) -> None:
    for key in keys:
        backend().delete(key)


def delete_folder(folder: str, keep: Collection[str] = ()) -> None:
    delete(*set(backend().keys(folder)).difference(keep))


def delete_later(folder: str, keep: Collection[str] = ()) -> None:
    """For use in a transaction: the files go only if it commits."""
    enqueue("files.delete", folder, {"folder": folder, "keep": list(keep)})


def delete_keys_later(keys: Sequence[str]) -> None:
    enqueue("files.delete", "files", {"keys": list(keys)})


@dataclass(frozen=True)
class StoredIndexes:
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


def index_store(table_key: str) -> StoredIndexes:
    return StoredIndexes(f"{table_key}.indexes")


def clean_name(name: str) -> str:
    """A user's file name, fit for headers and folders: no path, and nothing invisible."""
    last = re.split(r"[/\\]", name)[-1]
    visible = "".join(char if char.isprintable() else " " for char in last).strip(" .")
    if len(visible) > _LONGEST_NAME:
        visible = visible[: _LONGEST_NAME - 20] + visible[-20:]  # the extension stays
    return visible or "file"
