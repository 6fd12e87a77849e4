"""Reading Parquet, by row group. A column is decoded only when it is asked for."""

from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from msgspec.structs import replace

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.column import Column
from lookupsite.engine.formats.base import Reader
from lookupsite.engine.formats.blocks import Block, BlockPosition, ColumnBlock, check_cells
from lookupsite.engine.formats.headers import distinct_names
from lookupsite.engine.formats.options import Expected, FileOptions, Layout
from lookupsite.engine.formats.parquet.cells import column_from, struct_field, with_intervals
from lookupsite.engine.formats.parquet.sizes import rows_at_once
from lookupsite.engine.formats.source import Cursor, Source
from lookupsite.engine.limits import Limits, refusing_damage

BLOCK_ROWS = 1 << 16
_PLAIN_TEXT = pa.string(), pa.large_string()
_REPEATING_BYTES = 4  # a row, in a column that is little more than its codes
_DAMAGE = (
    *(pa.ArrowException, OSError, ValueError, TypeError, LookupError, StopIteration),
    *(AttributeError, OverflowError, RecursionError),
)


class RowGroup:
    """Gives any column's next batch, so long as the batches are asked for in order."""

    def __init__(
        self,
        file: pq.ParquetFile,
        number: int,
        step: int,
        finer: pq.ParquetFile | None = None,
        dictionaries: pq.ParquetFile | None = None,
    ) -> None:
        """The other two are the same file: with any INT96 times in nanoseconds, and with its text
        as it is encoded."""
        self._dictionaries, self.types = dictionaries, file.schema_arrow.types
        self.file, self.number, self.finer = file, number, finer and RowGroup(finer, number, step)
        self.size: int = file.metadata.row_group(number).num_rows
        self.step = step
        self._owners = leaf_owners(file)
        self._readers: dict[int, tuple[Iterator[pa.RecordBatch], int, pa.Array]] = {}

    def interval_leaves(self, position: int) -> list[bool]:
        """For each of a field's stored columns, whether it is an INTERVAL."""
        leaves = (n for n, owner in enumerate(self._owners) if owner == position)
        return [self.file.schema.column(n).converted_type == "INTERVAL" for n in leaves]

    def read(self, position: int, start: int) -> pa.Array:
        with refusing_parquet_damage():
            if position in self._readers and self._readers[position][1] <= start:
                batches, at, values = self._readers[position]
            else:
                leaves = [n for n, owner in enumerate(self._owners) if owner == position]
                is_encoded = self.types[position] in _PLAIN_TEXT and self._repeats(leaves[0])
                file = (is_encoded and self._dictionaries) or self.file
                batches = file.reader.iter_batches(self.step, [self.number], leaves, False)
                at, values = -self.step, pa.nulls(0)
            while at < start:
                at, values = at + self.step, next(batches).column(0)
                values.validate()
                _check_values(values)
            if len(values) != min(self.step, self.size - start):
                raise ValueError("a column has too few values")
        self._readers[position] = batches, at, values
        return values

    def _repeats(self, leaf: int) -> bool:
        chunk = self.file.metadata.row_group(self.number).column(leaf)
        is_small = chunk.total_uncompressed_size < _REPEATING_BYTES * self.size
        return is_small and all("DELTA" not in encoding for encoding in chunk.encodings)


class ParquetBlock(Block):
    def __init__(self, group: RowGroup, start: int, layout: Layout, before: int) -> None:
        self.group, self.start, self.names = group, start, layout.names
        self.lines = np.arange(min(group.step, group.size - start)) + (before + 1)
        self._inner: dict[tuple[str, str], Column | None] = {}

    def array(self, name: str, may_be_encoded: bool = False) -> pa.Array:
        values, finer = (
            self.group.read(position := self.names.index(name), self.start),
            self.group.finer,
        )
        if finer and pa.types.is_timestamp(values.type) and position in int96_fields(finer.file):
            return _finest(values, finer.read(position, self.start))
        if not may_be_encoded and (type_ := self.group.types[position]) in _PLAIN_TEXT:
            return values.cast(type_)
        return values

    def column(self, name: str) -> Column:
        return self._column(name, finds_repeats=False)

    def field(self, name: str) -> Column:
        return self._column(name, finds_repeats=True)

    def struct_field(self, name: str, path: str) -> Column | None:
        if (name, path) not in self._inner and name in self.names:
            self._inner[name, path] = read = struct_field(self.array(name), path)
            if read:
                check_cells(read, self.lines, self.limits)
        return self._inner.get((name, path))

    def _column(self, name: str, finds_repeats: bool) -> Column:
        values = self.array(name, may_be_encoded=True)
        if any(leaves := self.group.interval_leaves(self.names.index(name))):
            values = values.view(with_intervals(values.type, iter(leaves)))
        check_cells(read := column_from(values, finds_repeats), self.lines, self.limits)
        return read

    def position(self) -> BlockPosition:
        before = int(self.lines[0]) - 1 - self.start
        return BlockPosition(self.group.number, before, self.start // self.group.step)

    def loaded(self) -> Block:
        block = ColumnBlock({name: self.column(name) for name in self.names}, self.lines)
        block.layout = self.layout
        return block


def _check_values(values: pa.Array) -> None:
    """Arrow's full check looks at text one cell at a time, which ASCII does not need."""
    type_ = values.type
    if pa.types.is_struct(type_):
        for number in range(type_.num_fields):
            _check_values(values.field(number))
    elif pa.types.is_list(type_) or pa.types.is_large_list(type_):
        _check_values(values.values)
    elif pa.types.is_dictionary(type_) and type_.index_type == pa.int32():
        _check_values(values.dictionary)
        if arrays.to_numpy(values.indices, np.uint32).max(initial=0) >= len(values.dictionary):
            values.validate(full=True)  # which passes over those of nulls
    elif type_ not in _PLAIN_TEXT or not arrays.is_ascii(
        np.frombuffer(values.buffers()[2] or b"", np.uint8)
    ):
        values.validate(full=True)


def _finest(micros: pa.Array, nanos: pa.Array) -> pa.Array:
    """The times in nanoseconds, if some need them and none has overflowed."""
    whole, finer = (pc.fill_null(each.view(pa.int64()), 0) for each in (micros, nanos))
    below = arrays.to_numpy(finer, np.int64) // 1000 == arrays.to_numpy(whole, np.int64)
    return nanos if below.all() and (arrays.to_numpy(finer, np.int64) % 1000).any() else micros


def refusing_parquet_damage() -> AbstractContextManager[None]:
    return refusing_damage("Parquet file", _DAMAGE)


@contextmanager
def open_parquet(source: Source, int96_unit: str = "us") -> Iterator[pq.ParquetFile]:
    """In nanoseconds, Spark's INT96 times would overflow after the year 2262."""
    with source.open() as file:
        with refusing_parquet_damage():
            opened = pq.ParquetFile(
                file,
                buffer_size=1 << 20,
                pre_buffer=False,
                coerce_int96_timestamp_unit=int96_unit,
                page_checksum_verification=True,
            )
            groups = list(map(opened.metadata.row_group, range(opened.num_row_groups)))
            sizes = [group.num_rows for group in groups]
            if min(sizes, default=0) < 0 or sum(sizes) != opened.metadata.num_rows:
                raise ValueError("its counts of rows disagree")
            if {len(leaf_owners(opened)), *(g.num_columns for g in groups)} != {len(opened.schema)}:
                raise ValueError("its lists of columns disagree")
        yield opened


@contextmanager
def _open_as_dictionaries(source: Source, file: pq.ParquetFile) -> Iterator[pq.ParquetFile]:
    leaves = list(range(len(file.schema)))
    with source.open() as raw:
        yield pq.ParquetFile(
            raw,
            metadata=file.metadata,
            read_dictionary=leaves,
            buffer_size=64 << 10,
            page_checksum_verification=True,
            pre_buffer=False,
        )


def int96_fields(file: pq.ParquetFile) -> set[int]:
    owners = enumerate(leaf_owners(file))
    return {owner for leaf, owner in owners if file.schema.column(leaf).physical_type == "INT96"}


def leaf_owners(file: pq.ParquetFile) -> list[int]:
    """For each column as Parquet stores them, the position of the field that it is part of."""

    def leaves(type_: pa.DataType) -> int:
        type_ = getattr(type_, "storage_type", type_)
        return sum(leaves(type_.field(n).type) for n in range(type_.num_fields)) or 1

    return [n for n, field in enumerate(file.schema_arrow) for _ in range(leaves(field.type))]


def _row_group_sizes(source: Source) -> list[int]:
    """In bytes, unpacked."""
    with open_parquet(source) as file:
        return [file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups)]


class ParquetReader(Reader):
    signatures = (b"PAR1\x15",)

    def inspect(
        self,
        source: Source,
        layout: Layout,
        options: FileOptions,
        limits: Limits,
        expected: Expected,
    ) -> Layout:
        limits.check_file(sum(_row_group_sizes(source)))
        with open_parquet(source) as file, refusing_parquet_damage():
            limits.check_columns(len(schema := file.schema_arrow))
            names = distinct_names(schema.names)
            nested = [
                name for name, t in zip(names, schema.types, strict=True) if pa.types.is_nested(t)
            ]
            return replace(layout, names=names, nested_names=nested, has_header=True)

    def split(self, source: Source, layout: Layout, chunk_bytes: int) -> list[int]:
        sizes = np.array(_row_group_sizes(source) or [0])
        chunk_of_group = (sizes.cumsum() - sizes) // chunk_bytes
        return list(np.unique(chunk_of_group, return_index=True)[1].tolist())

    def read(
        self, source: Source, layout: Layout, limits: Limits, cursor: Cursor, ahead: int
    ) -> Generator[Block, None, None]:
        with open_parquet(source) as file, ExitStack() as others:
            finer = others.enter_context(open_parquet(source, "ns")) if int96_fields(file) else None
            dictionaries = others.enter_context(_open_as_dictionaries(source, file))
            raw, cursor.start = others.enter_context(source.open()), cursor.position
            numbers = range(
                cursor.position, file.num_row_groups if cursor.stop is None else cursor.stop
            )
            for done, number in enumerate(numbers):
                with refusing_parquet_damage():
                    step = rows_at_once(file, raw, number, BLOCK_ROWS)
                group = RowGroup(file, number, step, finer, dictionaries)
                for start in range(0, group.size, group.step):
                    block = ParquetBlock(group, start, layout, cursor.lines)
                    cursor.lines += block.size
                    cursor.progress = (done + (start + block.size) / group.size) / len(numbers)
                    yield block
                cursor.position = number + 1
