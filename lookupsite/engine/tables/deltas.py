"""A table stored as its differences from another, column by column.

A column is a list of runs. Each copies rows of a column of the base, or takes the next cells that
the delta holds itself. With no base, a delta holds every cell. Pairing rows by key only makes it
small: what comes back is the same however they are paired.
"""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays, spool
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.tables.diff import pair_rows
from lookupsite.engine.tables.files import (
    DamagedFile,
    Index,
    MappedFile,
    pack_arrays,
    unpack_arrays,
    write_batch,
)
from lookupsite.engine.tables.rows import all_rows, rows_where, splice
from lookupsite.engine.tables.table import DESCRIPTION, TABLE_FORMAT, Table, check_format
from lookupsite.engine.values.types import TableColumn

# A larger delta is mapped as it is, since unpacking it would keep a page waiting.
COMPRESSED_BYTES = 256 << 20
_ZSTD = b"\x28\xb5\x2f\xfd"
_OWN = -1  # the start of a run of the delta's own cells


class DeltaHeader(msgspec.Struct):
    format: int
    columns: list[TableColumn]
    sources: list[int | None]  # for each column, the position of the base's that it copies from
    base: str | None = None  # where to find it


@dataclass(frozen=True)
class Delta:
    header: DeltaHeader
    parts: Index
    file: MappedFile | None = None


def whole_delta(table: Table) -> Delta:
    header = DeltaHeader(TABLE_FORMAT, list(table.columns.values()), [None] * len(table.names))
    return Delta(header, {f"{n} cells": cells for n, cells in enumerate(table.cells.values())})


def delta_from(
    base: Table, table: Table, key: Sequence[str], old_names: Mapping[str, str], base_name: str
) -> Delta:
    """`old_names` gives the base's name for each renamed column."""
    found = {name: old for name in table.names if (old := old_names.get(name, name)) in base.cells}
    if not found or not (base.size and table.size):
        return whole_delta(table)
    columns = [msgspec.structs.replace(base.columns[old], name=name) for name, old in found.items()]
    alike = Table(columns, [base.cells[old] for old in found.values()], base.empty_values)
    partners = pair_rows(alike, table, key if set(key) <= set(found) else list(found))
    delta, kept_bytes = whole_delta(table), 0
    parts = dict(delta.parts)
    for n, (name, cells) in enumerate(table.cells.items()):
        if name in found:
            rows = _equal_rows(alike.cells[name], cells, partners)
            (starts, lengths), own = _runs(rows), spool.take_many(cells, rows_where(rows == _OWN))
            if (saved := _bytes(cells) - _bytes(own) - starts.nbytes - lengths.nbytes) > 0:
                parts |= {f"{n} cells": own, f"{n} starts": starts, f"{n} lengths": lengths}
                delta.header.sources[n] = base.names.index(found[name])
                kept_bytes += saved
    if kept_bytes * 4 < sum(map(_bytes, table.cells.values())):  # not worth depending on the base
        return whole_delta(table)
    delta.header.base = base_name
    return Delta(delta.header, parts)


def table_from(chain: Sequence[Delta]) -> Table:
    """The table of the first delta. Each of the others is the base of the one before it."""
    columns = chain[0].header.columns
    table = Table(columns, [_column(chain, n) for n in range(len(columns))])
    table.other_files = [delta.file for delta in chain if delta.file]
    return table


def write_delta(path: Path, delta: Delta) -> None:
    write_batch(path, pack_arrays(delta.parts, {DESCRIPTION: msgspec.json.encode(delta.header)}))
    if path.stat().st_size <= COMPRESSED_BYTES:
        plain = spool.map_file(path)
        path.unlink()
        with pa.CompressedOutputStream(str(path), "zstd") as packed:
            packed.write(plain)


def open_delta(path: Path) -> Delta:
    with path.open("rb") as file:
        is_compressed = file.read(len(_ZSTD)) == _ZSTD
    mapped = _unpacked(path) if is_compressed else MappedFile(path)
    header = msgspec.json.decode(mapped.batch.schema.metadata[DESCRIPTION], type=DeltaHeader)
    check_format(header.format)
    return Delta(header, unpack_arrays(mapped.batch), None if is_compressed else mapped)


def _unpacked(path: Path) -> MappedFile:
    with tempfile.NamedTemporaryFile(prefix="delta-") as plain:
        with pa.CompressedInputStream(str(path), "zstd") as packed:
            try:
                shutil.copyfileobj(packed, plain, 1 << 20)
            except OSError as error:
                if error.errno:  # the machine's fault, such as a full disk, and not the file's
                    raise
                raise DamagedFile from None
        plain.flush()
        return MappedFile(Path(plain.name))


def _bytes(cells: Text) -> int:
    return len(arrays.content(cells)) + 8 * len(cells)


def _equal_rows(old: Text, new: Text, partners: Array) -> Array:
    """For each new cell, its partner if that holds the same text."""
    rows = partners.astype(np.int32)
    for part in spool.row_slices(new):
        rows[part][arrays.to_mask(pc.not_equal(arrays.take(old, rows[part]), new[part]))] = _OWN
    return rows


def _runs(rows: Array) -> tuple[Array, Array]:
    follows = np.where(rows[:-1] == _OWN, rows[1:] == _OWN, rows[1:] == rows[:-1] + 1)
    firsts = np.append(0, rows_where(~follows) + 1)
    return rows[firsts], np.diff(firsts, append=len(rows)).astype(np.int32)


def _column(chain: Sequence[Delta], n: int) -> Text:
    """Follows the rows down the chain, and copies cells only once, at the end."""
    own, taken = spool.Spool(memory_bytes=1 << 20), 0
    order: Array | None = None  # rows of the present delta's table, or else ~place in `own`
    for delta in chain:
        cells, source = delta.parts[f"{n} cells"], delta.header.sources[n]
        if source is None:
            break
        starts, lengths = delta.parts[f"{n} starts"], delta.parts[f"{n} lengths"]
        n = source
        if order is not None and len(starts) == 1 and starts[0] == 0:
            continue
        firsts = (lengths.cumsum() - lengths).astype(np.int32)
        rows = all_rows(int(lengths.sum())) + (starts - firsts).repeat(lengths)
        rows[(starts == _OWN).repeat(lengths)] = ~(taken + all_rows(len(cells)))
        order = rows if order is None else np.where(order < 0, order, rows[np.maximum(order, 0)])
        own.append(cells)
        taken += len(cells)
    if order is None or np.array_equal(order, all_rows(len(cells))):
        return cells
    return splice(cells, own.finish(), np.where(order < 0, len(cells) + ~order, order))
