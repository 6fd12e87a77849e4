"""Versions' tables in storage."""

import functools
import tempfile
from pathlib import Path

from msgspec.structs import replace

from enrichment.models import Lookup, LookupVersion
from lookupsite.engine.tables.table import Table, open_table, write_table
from lookupsite.errors import Refusal
from lookupsite.files import store


def table_of(version: LookupVersion) -> Table:
    if not version.table_key:
        raise Refusal(
            f"Version {version.number} has no rows, because its status is {version.status}.",
            "not_ready",
        )
    chosen = tuple(column["name"] for column in version.columns if column.get("is_chosen"))
    return _open(version.table_key, tuple(version.empty_values), chosen)


def lookup_folder(lookup: Lookup) -> str:
    return store.folder("lookups", lookup.id)


def version_folder(version: LookupVersion) -> str:
    return f"{lookup_folder(version.lookup)}/{version.number}"


def save_table(version: LookupVersion, table: Table) -> str:
    """Each attempt at a version writes to a key of its own."""
    key = store.new_key(version_folder(version), ".table")
    with tempfile.TemporaryDirectory(prefix="table-") as folder:
        write_table(path := Path(folder, "table"), table)
        store.put(key, path)
    return key


def delete_table(key: str) -> None:
    store.delete(key)
    store.delete_folder(store.index_store(key).folder)


def delete_table_later(key: str) -> None:
    store.delete_keys_later([key])
    store.delete_later(store.index_store(key).folder)


@functools.lru_cache(maxsize=64)
def _open(key: str, empty_values: tuple[str, ...], chosen: tuple[str, ...]) -> Table:
    table = open_table(store.local_path(key), empty_values, store.index_store(key))
    for name in chosen:  # the files of release 0.1 do not say
        table.columns[name] = replace(table.columns[name], is_chosen=True)
    return table
