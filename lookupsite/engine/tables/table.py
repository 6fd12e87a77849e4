"""Table files: a version's cells and its indexes, immutable and memory-mapped.

Both are uncompressed Arrow IPC files of one batch. Every process shares one copy through the page
cache, and a cell is reached with no search, however large the table is.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import msgspec
import numpy as np
import pyarrow as pa

from lookupsite.engine.columns import arrays, spool
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.values.types import TableColumn
from lookupsite.errors import Refusal

TABLE_FORMAT = 1
INDEX_FORMAT = 2  # indexes can be built again, so a new number needs no migration
_DESCRIPTION = b"lookupsite"

Index = Mapping[str, Any]  # NumPy arrays of one dimension and text columns, by name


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
        self._index_store = index_store
        self._indexes: dict[str, Index] = {}

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def rows(self, numbers: Array | Sequence[int]) -> list[dict[str, str]]:
        wanted = np.asarray(numbers, np.int64)
        cells = [arrays.take(column, wanted).to_pylist() for column in self.cells.values()]
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*cells, strict=True)]

    def index(self, depends_on: object, build: Callable[[], Index]) -> Index:
        """What `build` makes, made once. `depends_on` is JSON that names all its inputs."""
        digest = hashlib.sha256(msgspec.json.encode([INDEX_FORMAT, self.empty_values, depends_on]))
        name = f"{digest.hexdigest()[:32]}.index"
        if name not in self._indexes:
            self._indexes[name] = (
                _stored_index(self._index_store, name, build) if self._index_store else build()
            )
        return self._indexes[name]


def write_table(path: Path, table: Table) -> None:
    description = msgspec.json.encode(_Description(TABLE_FORMAT, list(table.columns.values())))
    _write(path, pa.record_batch(table.cells, metadata={_DESCRIPTION: description}))


def open_table(
    path: Path, empty_values: Sequence[str] = (), index_store: IndexStore | None = None
) -> Table:
    batch = _map(path)
    description = msgspec.json.decode(batch.schema.metadata[_DESCRIPTION], type=_Description)
    if description.format > TABLE_FORMAT:
        raise Refusal("A newer release of Lookupsite stored this table. Upgrade to open it.")
    return Table(description.columns, batch.columns, empty_values, index_store)


def _stored_index(index_store: IndexStore, name: str, build: Callable[[], Index]) -> Index:
    if (path := index_store.get(name)) is None:
        lists = {key: _as_list(array) for key, array in build().items()}
        descriptor, scratch = tempfile.mkstemp(".index")
        os.close(descriptor)
        try:
            _write(Path(scratch), pa.record_batch(lists))
            path = index_store.put(name, Path(scratch))
        finally:
            Path(scratch).unlink(missing_ok=True)
    batch = _map(path)
    return {key: _from_list(batch[key]) for key in batch.schema.names}


def _as_list(array: Any) -> pa.LargeListArray:
    """The array as a single cell, so that arrays of different lengths share one batch."""
    values = arrays.to_arrow(array) if isinstance(array, np.ndarray) else array
    return pa.LargeListArray.from_arrays(arrays.to_arrow(np.array([0, len(values)])), values)


def _from_list(cell: pa.LargeListArray) -> Any:
    values = cell.values
    if values.type == arrays.TEXT:
        return values
    if values.type == pa.bool_():
        return arrays.to_mask(values)
    return arrays.to_numpy(values, str(values.type).replace("double", "float64"))


def _write(path: Path, batch: pa.RecordBatch) -> None:
    options = pa.ipc.IpcWriteOptions(allow_64bit=True)
    with (
        pa.OSFile(str(path), "wb") as file,
        pa.ipc.new_file(file, batch.schema, options=options) as writer,
    ):
        writer.write_batch(batch)


def _map(path: Path) -> pa.RecordBatch:
    return pa.ipc.open_file(spool.map_file(path)).get_batch(0)
