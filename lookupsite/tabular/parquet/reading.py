"""Reading Parquet, by row group. A column is decoded only when it is asked for."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from msgspec.structs import replace

from lookupsite.tabular import arrays, column
from lookupsite.tabular.arrays import Text
from lookupsite.tabular.blocks import Block
from lookupsite.tabular.column import Column, encode_repeats
from lookupsite.tabular.headers import distinct_names
from lookupsite.tabular.limits import Limits, damaged
from lookupsite.tabular.options import Layout
from lookupsite.tabular.source import Cursor, Source
from lookupsite.tabular.values.text import rewrite

BLOCK_ROWS = 1 << 16
_BLOCK_BYTES = 16 << 20
_ENCODER = msgspec.json.Encoder(decimal_format="number", enc_hook=str)


class RowGroup:
    """Gives any column's next batch, so long as the batches are asked for in order."""

    def __init__(self, file: pq.ParquetFile, number: int) -> None:
        self.file, self.number = file, number
        metadata = file.metadata.row_group(number)
        self.size: int = metadata.num_rows
        by_bytes = _BLOCK_BYTES * self.size // max(metadata.total_byte_size, 1)
        self.step = max(1, min(BLOCK_ROWS, by_bytes))
        self._readers: dict[int, tuple[Iterator[pa.RecordBatch], int, pa.Array]] = {}

    def read(self, position: int, start: int) -> pa.Array:
        if position in self._readers and self._readers[position][1] <= start:
            batches, at, values = self._readers[position]
        else:
            leaves = [n for n, owner in enumerate(leaf_owners(self.file)) if owner == position]
            batches = self.file.reader.iter_batches(self.step, [self.number], leaves, False)
            at, values = -self.step, pa.nulls(0)
        with refusing_damage():
            while at < start:
                at, values = at + self.step, next(batches).column(0)
                values.validate(full=True)
            if len(values) != min(self.step, self.size - start):
                raise ValueError("a column has too few values")
        self._readers[position] = batches, at, values
        return values


class ParquetBlock(Block):
    def __init__(self, group: RowGroup, start: int, layout: Layout, before: int) -> None:
        self.group, self.start, self.names = group, start, layout.names
        self.lines = np.arange(min(group.step, group.size - start)) + (before + 1)

    def array(self, name: str) -> pa.Array:
        return self.group.read(self.names.index(name), self.start)

    def column(self, name: str) -> Column:
        read = column_from(self.array(name))
        if (sizes := arrays.lengths(read.values)).max(initial=0) > self.limits.cell_bytes:
            raise self.limits.oversized_cell(int(self.lines[sizes[read.codes].argmax()]))
        return read


@contextmanager
def refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, TypeError, LookupError, StopIteration) as error:
        is_ours = isinstance(error, OSError) and (error.errno or type(error) is not OSError)
        if is_ours or isinstance(error, MemoryError):  # the disk, the network or the memory
            raise
        raise damaged("Parquet file", error) from None


@contextmanager
def open_parquet(source: Source) -> Iterator[pq.ParquetFile]:
    with source.open() as file:
        with refusing_damage():
            opened = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        yield opened


def leaf_owners(file: pq.ParquetFile) -> list[int]:
    """For each column as Parquet stores them, the position of the field that it is part of."""

    def leaves(type_: pa.DataType) -> int:
        type_ = getattr(type_, "storage_type", type_)
        return sum(leaves(type_.field(n).type) for n in range(type_.num_fields)) or 1

    return [n for n, field in enumerate(file.schema_arrow) for _ in range(leaves(field.type))]


def row_group_sizes(source: Source) -> list[int]:
    """In bytes, unpacked."""
    with open_parquet(source) as file:
        return [file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups)]


def inspect_parquet(source: Source, layout: Layout, limits: Limits) -> Layout:
    limits.check_file(sum(row_group_sizes(source)))
    with open_parquet(source) as file:
        limits.check_columns(len(file.schema_arrow))
        return replace(layout, names=distinct_names(file.schema_arrow.names), has_header=True)


def read_parquet(source: Source, layout: Layout, cursor: Cursor) -> Iterator[ParquetBlock]:
    with open_parquet(source) as file:
        cursor.start = cursor.position
        numbers = range(
            cursor.position, file.num_row_groups if cursor.stop is None else cursor.stop
        )
        for done, number in enumerate(numbers):
            group = RowGroup(file, number)
            for start in range(0, group.size, group.step):
                block = ParquetBlock(group, start, layout, cursor.lines)
                cursor.lines += block.size
                cursor.progress = (done + (start + block.size) / group.size) / len(numbers)
                yield block
            cursor.position = number + 1


def column_from(values: pa.Array) -> Column:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = kind_of(values.type)
    cells = _spell(values, kind)
    if cells.null_count:
        cells = pc.coalesce(cells, arrays.blanks(1)[0])
    if pa.types.is_floating(values.type):
        cells = _in_full(cells, values)
    read = encode_repeats(cells, kind)
    if pa.types.is_floating(values.type):
        not_in_json = pc.is_in(read.values, arrays.texts(["nan", "inf", "-inf"]))
        read.kinds[arrays.to_mask(not_in_json)] = column.TEXT
    if not values.null_count:
        return read
    if kind in (column.LIST, column.OBJECT):  # the blank that stood in for a null is not JSON
        read.kinds[arrays.lengths(read.values) == 0] = column.NULL
    codes = np.where(arrays.to_mask(values.is_null()), len(read.values), read.codes)
    return column.pool([read, column.constant("", 1, column.NULL)], codes)


def kind_of(type_: pa.DataType) -> int:
    is_ = pa.types
    kinds = {
        column.NUMBER: is_.is_integer(type_) or is_.is_floating(type_) or is_.is_decimal(type_),
        column.BOOLEAN: is_.is_boolean(type_),
        column.DATE: is_.is_date(type_),
        column.DATETIME: is_.is_timestamp(type_),
        column.OBJECT: is_.is_struct(type_) or is_.is_map(type_),
        column.LIST: is_.is_nested(type_),
    }
    return next((kind for kind, holds in kinds.items() if holds), column.TEXT)


def _spell(values: pa.Array, kind: int) -> Text:
    if kind == column.DATETIME:
        zone = "Z" if values.type.tz else ""
        spelled = values.cast(pa.timestamp(values.type.unit)).cast(arrays.TEXT)
        return pc.replace_substring_regex(spelled, r" (.{8})(?:\.0+|(\.\d+))?$", rf"T\1\2{zone}")
    if kind not in (column.LIST, column.OBJECT) and not isinstance(
        values.type, pa.BaseExtensionType
    ):
        try:
            return values.cast(arrays.TEXT)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pass  # bytes that are not text
    return arrays.texts(map(_spell_value, values.to_pylist(maps_as_pydicts="lossy")))


def _in_full(cells: Text, floats: pa.Array) -> Text:
    """pandas stores ids as floats if one is missing, and Arrow gives long ones an exponent."""
    sizes = np.abs(arrays.to_numpy(floats.cast(pa.float64()), np.float64))
    is_long = (sizes >= 1e10) & (sizes < 1e21) & (arrays.lengths(cells) > 0)
    return rewrite(cells, is_long.nonzero()[0], lambda cell: f"{Decimal(cell):f}")


def _spell_value(value: Any) -> str:
    if isinstance(value, list | dict):
        return _ENCODER.encode(value).decode()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return "" if value is None else str(value)
