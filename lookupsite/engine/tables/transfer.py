"""A table as an Arrow stream from which another machine gets exactly the same table."""

import io
from collections.abc import Iterator
from typing import IO

import msgspec
import pyarrow as pa

from lookupsite.engine.columns import arrays, spool
from lookupsite.engine.tables.table import DESCRIPTION, Table
from lookupsite.engine.values.types import TableColumn

_HELD_BYTES = 64 << 20  # of all columns together


class _Description(msgspec.Struct):
    columns: list[TableColumn]
    empty_values: list[str]
    rows: int


def table_stream(table: Table) -> Iterator[bytes]:
    """Every cell is text, as it is stored. The columns' types are in the schema's metadata."""
    described = _Description(list(table.columns.values()), list(table.empty_values), table.size)
    fields = [(name, arrays.TEXT) for name in table.names]
    schema = pa.schema(fields, {DESCRIPTION: msgspec.json.encode(described)})
    sink, options = io.BytesIO(), pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, schema, options=options) as writer:
        for rows in spool.row_slices(*table.cells.values()):
            writer.write_batch(pa.record_batch([c[rows] for c in table.cells.values()], schema))
            yield sink.getvalue()
            sink.truncate(sink.seek(0))
    yield sink.getvalue()


def read_table_stream(file: IO[bytes]) -> Table:
    """Raises ValueError or OSError if the stream is cut off or damaged."""
    with pa.ipc.open_stream(file) as reader:
        described = msgspec.json.decode(reader.schema.metadata[DESCRIPTION], type=_Description)
        spools = [spool.Spool(_HELD_BYTES // len(described.columns)) for _ in described.columns]
        for batch in reader:
            batch.validate(full=True)  # kernels check no bounds
            for each, cells in zip(spools, batch.columns, strict=True):
                each.append(cells)
    table = Table(described.columns, [each.finish() for each in spools], described.empty_values)
    if table.size != described.rows:
        raise ValueError(f"it has {table.size:,} of its {described.rows:,} rows")
    return table
