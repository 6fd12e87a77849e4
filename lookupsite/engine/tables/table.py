"""Table files: a version's cells and its indexes, immutable and memory-mapped.

Both are uncompressed Arrow IPC files of one batch. Every process shares one copy through the page
cache, and a cell is reached with no search, however large the table is.
"""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import msgspec
import numpy as np
import pyarrow as pa

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.tables.files import (
    DamagedFile,
    MappedFile,
    pack_arrays,
    unpack_arrays,
    write_batch,
)
from lookupsite.engine.tables.files import Index as Index
from lookupsite.engine.values.types import TableColumn
from lookupsite.errors import Refusal

TABLE_FORMAT = 2  # the files of format 1 have no checksum
INDEX_FORMAT = 2  # indexes can be built again, so a new number needs no migration
DESCRIPTION = b"lookupsite"


class IndexStore(Protocol):
    """Where a table's indexes are kept between processes."""

    def get(self, name: str) -> Path | None: ...

    def put(self, name: str, file: Path) -> Path:
        """Take the file over, and give the path where it can now be read."""


class _Description(msgspec.Struct):
    format: int
    columns: list[TableColumn]


class Table:
    def __init__(
        self,
        columns: Sequence[TableColumn],
        cells: Sequence[Text],
        empty_values: Sequence[str] = (),
        index_store: IndexStore | None = None,
    ) -> None:
        self.columns = {column.name: column for column in columns}
        self.cells = dict(zip(self.columns, cells, strict=True))
        self.empty_values = tuple(empty_values)
        self.size = len(cells[0])
        self.index_store = index_store
        self.file: MappedFile | None = None  # if it is stored whole
        self.other_files: list[MappedFile] = []  # that its cells or its indexes are mapped from
        self._indexes: dict[str, Index] = {}

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @property
    def is_intact(self) -> bool:
        return all(file.is_intact for file in (self.file, *self.other_files) if file)

    @property
    def is_on_disk(self) -> bool:
        return self.file is not None and self.file.exists

    def rows(self, numbers: Array | Sequence[int]) -> list[dict[str, str]]:
        wanted = np.asarray(numbers, np.int64)
        cells = [arrays.take(column, wanted).to_pylist() for column in self.cells.values()]
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*cells, strict=True)]

    def index(self, depends_on: object, build: Callable[[], Index]) -> Index:
        """What `build` makes, made once. `depends_on` is JSON that names all its inputs."""
        digest = hashlib.sha256(msgspec.json.encode([INDEX_FORMAT, self.empty_values, depends_on]))
        name = f"{digest.hexdigest()[:32]}.index"
        if name not in self._indexes:
            store = self.index_store
            self._indexes[name] = self._stored_index(store, name, build) if store else build()
        return self._indexes[name]

    def _stored_index(self, store: IndexStore, name: str, build: Callable[[], Index]) -> Index:
        """One that is damaged is built again, just as one that is missing."""
        with suppress(DamagedFile, FileNotFoundError):
            if path := store.get(name):
                return self._map_index(path)
        built = build()
        with tempfile.TemporaryDirectory(prefix="index-") as folder:
            write_batch(path := Path(folder, name), pack_arrays(built))
            with suppress(FileNotFoundError):  # an old version's indexes can go at any moment
                return self._map_index(store.put(name, path))
        return built

    def _map_index(self, path: Path) -> Index:
        self.other_files.append(file := MappedFile(path))
        return unpack_arrays(file.batch)


def write_table(path: Path, table: Table) -> None:
    description = msgspec.json.encode(_Description(TABLE_FORMAT, list(table.columns.values())))
    write_batch(path, pa.record_batch(table.cells, metadata={DESCRIPTION: description}))


def open_table(
    path: Path, empty_values: Sequence[str] = (), index_store: IndexStore | None = None
) -> Table:
    file = MappedFile(path, needs_checksum=False)
    try:
        text = (file.batch.schema.metadata or {})[DESCRIPTION]
        description = msgspec.json.decode(text, type=_Description)
    except (KeyError, msgspec.DecodeError):
        raise DamagedFile from None
    check_format(description.format)
    table = Table(description.columns, file.batch.columns, empty_values, index_store)
    table.file = file
    return table


def check_format(number: int) -> None:
    if number > TABLE_FORMAT:
        raise Refusal("A newer release of Lookupsite stored this table. Upgrade to open it.")
