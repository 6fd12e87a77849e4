"""Versions' tables in storage.

A version in use is a whole file, at its `table_key`. An old one is a delta beside that key, and its
whole file can come and go.
"""

import logging
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from enrichment.models import BUILT, Lookup, LookupVersion
from lookupsite.engine.columns import arrays
from lookupsite.engine.names import quoted
from lookupsite.engine.tables.cache import TableCache
from lookupsite.engine.tables.deltas import Delta, open_delta, table_from
from lookupsite.engine.tables.files import DamagedFile
from lookupsite.engine.tables.table import Table, open_table, write_table
from lookupsite.engine.values.types import TableColumn
from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.backends import cache as local_cache

Opened = TypeVar("Opened")
DELTA = ".delta"
logger = logging.getLogger(__name__)


def table_of(version: LookupVersion) -> Table:
    if not version.table_key:
        raise Refusal(
            f"Version {version.number} has no rows, because its status is {version.status}.",
            "not_ready",
        )
    chosen = tuple(column["name"] for column in version.columns if column.get("is_chosen"))
    try:
        return _open(version.table_key, tuple(version.empty_values), chosen)
    except DamagedFile:
        logger.error("A table is damaged or missing", extra={"key": version.table_key})
        raise DamagedFile(
            f"The stored table of version {version.number} of {quoted(version.lookup.name, 200)} "
            "is damaged. Replace its rows with a new version, make another version active, or "
            "have the site's operator restore the file from a backup."
        ) from None


def empty_table_like(version: LookupVersion) -> Table:
    """Its columns, from the database: so a table whose file is damaged can still be replaced."""
    columns = msgspec.convert(version.columns, list[TableColumn])
    return Table(columns, [arrays.blanks(0)] * len(columns), version.empty_values)


def lookup_folder(lookup: Lookup) -> str:
    return store.folder("lookups", lookup.id)


def version_folder(version: LookupVersion) -> str:
    return f"{lookup_folder(version.lookup)}/{version.number}"


def save_table(version: LookupVersion, table: Table) -> str:
    """Each attempt at a version writes to a key of its own."""
    key = store.new_key(version_folder(version), ".table")
    put_table(key, table)
    return key


def put_table(key: str, table: Table) -> None:
    with tempfile.TemporaryDirectory(prefix="table-") as folder:
        write_table(path := Path(folder, "table"), table)
        store.put(key, path)


def delete_table(key: str) -> None:
    store.delete(key)
    store.delete_folder(store.index_store(key).folder)


def delete_table_later(key: str) -> None:
    store.delete_keys_later([key])
    store.delete_later(store.index_store(key).folder)


def measure_versions(lookup: Lookup | None = None) -> None:
    """Note what the versions of the tenant, or of one lookup, take up in storage.

    The files are listed, since any process may add an index and none keeps count.
    """
    built = LookupVersion.objects.filter(status__in=BUILT)
    built = built.filter(lookup=lookup) if lookup else built
    # They are read first, so that one which is built meanwhile is not taken for empty.
    versions = list(built.values_list("id", "lookup", "number", "stored_bytes"))
    root, found = store.folder("lookups"), Counter[tuple[str, ...]]()
    for key, size in store.backend().sizes(lookup_folder(lookup) if lookup else root):
        found[tuple(key.removeprefix(f"{root}/").split("/")[:2])] += size
    for id, lookup_id, number, before in versions:
        if (size := found[lookup_id, str(number)]) != before:
            LookupVersion.objects.filter(id=id).update(stored_bytes=size)


def whole_table(key: str) -> Table:
    return _stored(key, open_table)


def delta_of(key: str) -> Delta:
    return _stored(key + DELTA, open_delta)


def table_from_deltas(key: str) -> Table:
    try:
        return table_from(_chain(key))
    except DamagedFile:  # a delta is written again before its base is deleted
        return table_from(_chain(key, afresh=True))


def _chain(key: str, afresh: bool = False) -> list[Delta]:
    if afresh:
        local_cache.forget(key + DELTA)
    delta = delta_of(key)
    return [delta, *(_chain(delta.header.base, afresh) if delta.header.base else ())]


def _stored(key: str, open_file: Callable[[Path], Opened]) -> Opened:
    try:
        try:
            return open_file(store.local_path(key))
        except DamagedFile:
            if not store.backend().address:
                raise
            local_cache.forget(key)  # the damage may be only in this machine's copy
            return open_file(store.local_path(key))
    except FileNotFoundError:
        raise DamagedFile from None


def _load(key: str, empty_values: tuple[str, ...], chosen: tuple[str, ...]) -> Table:
    try:
        table = whole_table(key)
    except DamagedFile:
        table = table_from_deltas(key)
    table.empty_values, table.index_store = empty_values, store.index_store(key)
    for name in chosen:  # the files of release 0.1 do not say
        table.columns[name] = replace(table.columns[name], is_chosen=True)
    return table


_open = TableCache(_load, lambda table: [table], size=64)
