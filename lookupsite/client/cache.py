"""Copies of a site's tables on this machine. The site is asked before one is used.

Each copy is a folder named for its ETag. It comes into being with one rename, so that several
processes can share the cache.
"""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, unquote

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from lookupsite import engine
from lookupsite.client.connection import Connection
from lookupsite.engine.tables.files import DamagedFile
from lookupsite.errors import Outage

T = TypeVar("T")
_COPIES_KEPT = 3  # of one lookup in one format
_SECONDS_KEPT = 30 * 86_400  # since a copy was last used
_DAMAGE = (DamagedFile, FileNotFoundError, ValueError, pa.ArrowException, msgspec.DecodeError)


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lookupsite")


class DiskCache:
    def __init__(self, connection: Connection, folder: Path) -> None:
        self._connection = connection
        self._folder = folder / f"site-{_digest(connection.url)}"

    def typed(self, lookup_id: str, name: str, version: int | None, raw: bool) -> pa.Table:
        """For people: as the table's Parquet address gives it."""
        return self._get(lookup_id, name, "parquet", version, raw, _keep, _read_parquet)

    def exact(self, lookup_id: str, name: str, version: int) -> "engine.Table":
        """For rules: as the site has it. The indexes that they build are kept with it."""
        return self._get(lookup_id, name, "arrow", version, False, _unpack, _open_table)

    def _get(
        self,
        lookup_id: str,
        name: str,
        extension: str,
        version: int | None,
        raw: bool,
        prepare: Callable[[Path], None],
        read: Callable[[Path], T],
    ) -> T:
        copies = self._folder / _digest(f"{lookup_id} {extension} {raw}")
        path, query = f"lookups/{lookup_id}/table.{extension}", {"version": version, "raw": raw}
        known = [unquote(copy.name) for copy in _newest_first(copies)]
        problem = None
        for etags in (known, []):  # a copy that turns out to be damaged is fetched again
            headers = {"If-None-Match": ", ".join(etags)} if etags else {}
            with (
                self._scratch() as scratch,
                self._connection.open("GET", path, query, headers) as answer,
            ):
                # A proxy may weaken an ETag, or drop it.
                etag = answer.headers.get("ETag", "").removeprefix("W/") or f"{time.time_ns()}"
                copy = copies / quote(etag, safe="").replace(".", "%2E")
                try:
                    if answer.status != 304:
                        (fresh := Path(scratch, "copy")).mkdir()
                        with (fresh / "download").open("wb") as file:
                            self._connection.save(answer, file, name)
                        prepare(fresh)
                        self._adopt(fresh, copy)
                    else:
                        answer.read()
                    os.utime(copy)
                    return read(copy)
                except (*_DAMAGE, OSError) as error:
                    if not isinstance(error, _DAMAGE) and error.errno:  # such as a full disk
                        raise
                    problem = error
                    shutil.rmtree(copy, ignore_errors=True)
        raise Outage(f"The table {name} arrived damaged ({problem}). Try again.")

    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        (folder := self._folder / "partial").mkdir(exist_ok=True)
        return tempfile.TemporaryDirectory(dir=folder)

    def _adopt(self, fresh: Path, copy: Path) -> None:
        copy.parent.mkdir(exist_ok=True)
        with suppress(OSError):  # another process was quicker
            fresh.rename(copy)
        unused = [each for each in self._folder.glob("*/*") if _age(each) > _SECONDS_KEPT]
        for each in {*unused, *_newest_first(copy.parent)[_COPIES_KEPT:]} - {copy}:
            shutil.rmtree(each, ignore_errors=True)


class _Indexes:
    """The engine's `IndexStore`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, name: str) -> Path | None:
        return path if (path := self._folder / name).exists() else None

    def put(self, name: str, file: Path) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        # In two steps, since a move between disks is not done all at once.
        return Path(shutil.move(file, self._folder / file.name)).replace(self._folder / name)


def _keep(copy: Path) -> None:
    """Parquet is read as it comes."""


def _read_parquet(copy: Path) -> pa.Table:
    return pq.ParquetFile(copy / "download").read()


def _unpack(copy: Path) -> None:
    with (copy / "download").open("rb") as file:
        table = engine.read_table_stream(file)
    engine.write_table(copy / "table", table)
    (copy / "empty_values").write_bytes(msgspec.json.encode(table.empty_values))
    (copy / "download").unlink()


def _open_table(copy: Path) -> "engine.Table":
    empty_values = msgspec.json.decode((copy / "empty_values").read_bytes(), type=list[str])
    return engine.open_table(copy / "table", empty_values, _Indexes(copy))


def _newest_first(copies: Path) -> list[Path]:
    return sorted(copies.glob("*"), key=_age)


def _age(copy: Path) -> float:
    try:
        return time.time() - copy.stat().st_mtime
    except FileNotFoundError:  # another process has just removed it
        return 0


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]
