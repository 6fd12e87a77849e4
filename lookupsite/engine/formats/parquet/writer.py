"""Writing Parquet in pieces that need no second pass: only the footer is made at the end.

From Parquet to Parquet, columns that no rule wrote are copied as they are stored, unless rows can
be dropped or split. Either way they keep their types, even those that Arrow does not know.
"""

import base64
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.column import Column
from lookupsite.engine.formats.base import Target, Writer
from lookupsite.engine.formats.blocks import Block, Changes, result_column
from lookupsite.engine.formats.growth import check_growth
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.formats.parquet import PARQUET, footers
from lookupsite.engine.formats.parquet.footers import Struct, carried_over, items, struct_list
from lookupsite.engine.formats.parquet.reader import (
    ParquetBlock,
    int96_fields,
    leaf_owners,
    open_parquet,
    refusing_parquet_damage,
)
from lookupsite.engine.formats.parquet.text_chunks import TextChunk
from lookupsite.engine.formats.parquet.types import (
    arrow_type,
    fits,
    to_array,
    widen,
    without_views,
)
from lookupsite.engine.formats.source import Source
from lookupsite.errors import Refusal

_GROUP_BYTES = 64 << 20
_MOST_GROUP_ROWS = 64 << 20  # Arrow would split a larger one
_MOST_GROWTH = 256 << 20
_BATCH_ROWS = 8192
_COPY_BYTES = 8 << 20


@dataclass
class _Field:
    """One of the result's top-level columns."""

    name: str
    described: pa.Field
    stored: footers.Field | None = None  # how the input has it, if no rule writes it
    is_copied: bool = False
    is_int96: bool = False
    is_cast: bool = False  # from the type that each of several parts has it in
    held: list[pa.Array] = field(default_factory=list)
    text: TextChunk | None = None  # what is held instead, if its values come as text

    def can_hold(self, values: pa.Array | Column) -> bool:
        if isinstance(values, Column):
            return not self.held
        return not self.text and all(each.type == values.type for each in self.held[:1])

    def hold(self, values: pa.Array | Column) -> int:
        """Gives their size."""
        if isinstance(values, Column):
            self.text = self.text or TextChunk(self.described.name)
            return self.text.add(values)
        self.held.append(values)
        return int(values.nbytes)

    def encode(self) -> Iterator[tuple[Iterable[Any], Struct]]:
        """The bytes and the footer's entry of each stored column, for the values that are held."""
        if self.text:
            yield self.text.finish()
            return
        values = pa.chunked_array(self.held)
        schema = pa.schema([self.described.with_type(values.type)])
        data, footer = _stored(pa.Table.from_arrays([values], schema=schema), self.is_int96)
        (group,) = items(footer, footers.ROW_GROUPS)
        for column in items(group, footers.COLUMNS):
            yield [data.slice(*footers.extent(column))], column


class ParquetWriter(Writer):
    def __init__(self, target: Target) -> None:
        if not target.shape:
            raise Refusal(
                "The result has no columns, which Parquet cannot hold. Choose another format."
            )
        # Every piece counts as if it were the first, since an offset of 0 means that there is none.
        self._target, self._size, self._rows = target, len(footers.MAGIC), 0
        self._held_bytes = 0
        self._groups: list[Struct] = []
        self._source: Struct = {}
        self._fields = [
            _Field(name, pa.field(name, arrow_type(shape, None)))
            for name, shape in target.shape.items()
        ]
        self._file = target.source
        if target.schema:
            self._follow(pa.ipc.read_schema(pa.py_buffer(target.schema)))
        elif target.layout.format == PARQUET.name:
            self._study_source()
        self._copies = any(each.is_copied for each in self._fields)
        if target.is_first:
            target.write(footers.MAGIC)

    def write(self, block: Block, changes: Changes) -> None:
        assert changes.rows is None or not self._copies, "the target was to keep every row"
        check_growth(changes, _MOST_GROWTH)
        if self._copies and block.source and block.source is not self._file:
            self._file, self._source = block.source, _footer_of(block.source)
        (block := block.without(changes.removed)).as_read().load_columns()
        # Even a column that is copied is read, or damage in it would go on into the result.
        pairs = [(each, self._array(block, changes, each)) for each in self._fields]
        if not all(each.can_hold(values) for each, values in pairs):
            self._flush({})  # INT96 times come in the unit that holds them
        self._held_bytes += sum(each.hold(values) for each, values in pairs if not each.is_copied)
        self._rows += len(changes.input_rows(block))
        if self._copies and isinstance(block, ParquetBlock):
            if block.start + block.size == block.group.size:
                self._flush(items(self._source, footers.ROW_GROUPS)[block.group.number])
        elif self._held_bytes > _GROUP_BYTES:
            self._flush({})

    def finish(self) -> bytes:
        self._flush({})
        with refusing_parquet_damage():
            return msgspec.msgpack.encode(footers.with_row_groups(self._footer(), self._groups))

    @staticmethod
    def file_ending(pieces: Iterable[tuple[int, bytes]]) -> bytes:
        groups, before, footer = [], 0, {}
        for size, ending in pieces:
            footer, shift = msgspec.msgpack.decode(ending), max(0, before - len(footers.MAGIC))
            for group in items(footer, footers.ROW_GROUPS):
                columns = [footers.moved(column, shift) for column in items(group, footers.COLUMNS)]
                groups.append(footers.row_group(columns, group[footers.GROUP_ROWS][1]))
            before += size
        return footers.encode(footers.with_row_groups(footer, groups))

    @staticmethod
    def joined_schema(parts: Sequence[tuple[Source, Layout]]) -> bytes:
        """Empty if all are stored alike, so that columns can be copied."""
        types: dict[str, list[pa.DataType]] = {}
        first, are_alike = None, True
        for source, layout in parts:
            if layout.format != PARQUET.name:
                are_alike = False
                if not layout.delimiter:  # the types of its values are surveyed
                    continue
                own = [pa.string()] * len(layout.names)
            else:
                with open_parquet(source) as file:
                    stored = layout.names, file.schema_arrow, file.schema
                own, first = stored[1].types, first or stored
                are_alike = are_alike and stored == first
            for name, type_ in zip(layout.names, own, strict=True):
                if type_ not in types.setdefault(name, []):
                    types[name].append(type_)
        if first is None or are_alike:
            return b""
        schema = pa.schema((name, _common_type(each)) for name, each in types.items())
        return bytes(schema.serialize().to_pybytes())

    def _follow(self, schema: pa.Schema) -> None:
        types = dict(zip(schema.names, schema.types, strict=True))
        for each in (each for each in self._fields if each.name in types):
            shape, type_ = self._target.shape[each.name], types[each.name]
            each.is_cast = not (shape.written or shape.kinds or type_ == pa.string())
            each.described = pa.field(
                each.name, type_ if each.is_cast else arrow_type(shape, type_)
            )

    def _study_source(self) -> None:
        source, target = self._target.source, self._target
        with open_parquet(source) as file, refusing_parquet_damage():
            self._source = _footer_of(source)
            stored, int96 = footers.fields_of(self._source), int96_fields(file)
            owners = [
                n
                for n, each in enumerate(stored)
                for _ in range(each.leaves.start, each.leaves.stop)
            ]
            groups = items(self._source, footers.ROW_GROUPS)
            if owners != leaf_owners(file) or any(
                len(items(g, footers.COLUMNS)) != len(owners) for g in groups
            ):
                raise ValueError("its lists of columns disagree")
            sizes = [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]
            can_copy = target.keeps_every_row and max(sizes, default=0) <= _MOST_GROUP_ROWS
            positions = {name: position for position, name in enumerate(target.layout.names)}
            schema = file.schema_arrow
            for each in (each for each in self._fields if each.name in positions):
                shape, before = target.shape[each.name], schema[at := positions[each.name]]
                if shape.written:
                    each.described = pa.field(each.name, arrow_type(shape, before.type))
                else:
                    is_unique = schema.get_field_index(before.name) == at
                    each.described = before if is_unique else before.with_name(each.name)
                    each.stored, each.is_int96 = stored[at], at in int96
                    each.is_copied = can_copy and is_unique

    def _array(self, block: Block, changes: Changes, each: _Field) -> Any:
        """An Arrow array, or a `Column` of text."""
        if isinstance(block, ParquetBlock) and each.stored:
            values = block.array(each.name, may_be_encoded=each.is_copied)
            if not each.is_copied and (plain := without_views(values.type)) != values.type:
                values = values.cast(plain)
            return values if changes.rows is None else values.take(changes.rows)
        if (
            each.is_cast
            and isinstance(read := block.as_read(), ParquetBlock)
            and each.name in read.names
        ):
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # it then becomes text
                values = read.array(each.name).cast(each.described.type)
                return values if changes.rows is None else values.take(changes.rows)
        elif each.is_cast:
            return pa.nulls(len(changes.input_rows(block)), each.described.type)
        elif fits(cells := result_column(block, changes, each.name), each.described.type):
            is_text = each.described.type == pa.string()
            return cells if is_text else to_array(cells, each.described.type)
        elif widen(self._target.shape[each.name], cells, each.described.type):
            return pa.nulls(len(cells.codes), each.described.type)
        self._target.misfits.add(each.name)
        return pa.nulls(len(changes.input_rows(block)), each.described.type)

    def _flush(self, original: Struct) -> None:
        if self._rows:
            with self._file.open() as file, refusing_parquet_damage():
                columns = [
                    self._append(*stored)
                    for each in self._fields
                    for stored in (_copy(file, original, each) if each.is_copied else each.encode())
                ]
            self._groups.append(footers.row_group(columns, self._rows))
        self._rows = self._held_bytes = 0
        for each in self._fields:
            each.held, each.text = [], None

    def _append(self, pieces: Iterable[Any], column: Struct) -> Struct:
        start, size = footers.extent(column)
        for piece in pieces:
            self._target.write(piece)
        self._size += size
        return footers.moved(column, self._size - size - start)

    def _footer(self) -> Struct:
        """With no row groups."""
        owners = {each.name: (each.stored, self._source) for each in self._fields}
        footer: Struct = {}
        for is_int96 in (True, False):
            made = [e for e in self._fields if not e.is_copied and e.is_int96 == is_int96]
            schema = pa.schema(e.described.with_type(without_views(e.described.type)) for e in made)
            empty = [pa.nulls(0, type_) for type_ in schema.types]
            _, footer = _stored(pa.Table.from_arrays(empty, schema=schema), is_int96)
            for each, own in zip(made, footers.fields_of(footer), strict=True):
                owners[each.name] = own, footer
        elements, orders = [], []
        for each in self._fields:
            stored, owner = owners[each.name]
            assert stored
            elements += footers.with_types_of(stored, each.stored or stored)
            orders += items(owner, footers.COLUMN_ORDERS)[stored.leaves]
        root = items(footer, footers.SCHEMA)[0] | {
            footers.CHILDREN: (footers.I32, len(self._fields))
        }
        untouched = [each.described.name for each in self._fields if each.stored]
        metadata = carried_over(footers.key_values(self._source), untouched)
        schema = pa.schema([each.described for each in self._fields], metadata)
        metadata[b"ARROW:schema"] = base64.b64encode(schema.serialize())
        # Readers work round old writers' faults, so they must know who wrote the copied columns.
        footer = (self._source if self._copies else footer) | {
            footers.SCHEMA: struct_list([root, *elements]),
            footers.KEY_VALUES: footers.key_value_list(metadata),
        }
        if footers.COLUMN_ORDERS in footer:
            footer[footers.COLUMN_ORDERS] = struct_list(orders)
        return footer


def _stored(table: pa.Table, is_int96: bool) -> tuple[pa.Buffer, Struct]:
    """A Parquet file of one row group, and its footer."""
    pq.write_table(
        table,
        out := pa.BufferOutputStream(),
        row_group_size=_MOST_GROUP_ROWS,
        use_dictionary=all(map(_may_repeat, table.columns)),
        write_batch_size=_BATCH_ROWS,
        use_deprecated_int96_timestamps=is_int96,
        store_schema=False,
    )
    data = out.getvalue()
    return data, footers.decode(data[-footers.footer_size(data[-8:].to_pybytes()) :].to_pybytes())


def _may_repeat(values: pa.ChunkedArray) -> bool:
    """A dictionary of ids or amounts takes long to make, and saves nothing."""
    if not pa.types.is_primitive(values.type) or pa.types.is_float16(values.type):
        return True
    counts = arrays.to_numpy(values[:_BATCH_ROWS].value_counts().field("counts"), np.int64)
    once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
    distinct = len(counts) + once**2 / (2 * twice + 1)  # Chao's estimate, from the first rows
    return bool(2 * distinct < len(values) - values.null_count)


def _copy(file: BinaryIO, group: Struct, each: _Field) -> Iterator[tuple[Iterable[bytes], Struct]]:
    """As `_Field.encode`, from a row group of the input."""
    assert each.stored
    for column in items(group, footers.COLUMNS)[each.stored.leaves]:
        start, size = footers.extent(column)
        file.seek(start)
        yield (file.read(min(_COPY_BYTES, size - at)) for at in range(0, size, _COPY_BYTES)), column


def _footer_of(source: Source) -> Struct:
    with source.open() as raw, refusing_parquet_damage():
        raw.seek(source.size - 8)
        raw.seek(source.size - footers.footer_size(raw.read(8)))
        return footers.decode(raw.read())


def _common_type(types: Sequence[pa.DataType]) -> pa.DataType:
    """The type that holds them all: text, if there is no other."""
    plain = [without_views(t.value_type if pa.types.is_dictionary(t) else t) for t in types]
    is_exact, is_float = pa.types.is_decimal, pa.types.is_floating
    if any(map(is_exact, plain)) and any(map(is_float, plain)):  # Arrow would drop digits
        return pa.string()
    try:
        schemas = [pa.schema([("value", each)]) for each in plain]
        return pa.unify_schemas(schemas, promote_options="permissive")[0].type
    except pa.ArrowException:
        return pa.string()
