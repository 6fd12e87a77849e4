"""Writing Parquet in pieces that need no second pass: only the footer is made at the end.

From Parquet to Parquet, columns that no rule wrote are copied as they are stored, unless rows can
be dropped or split. Either way they keep their types, even those that Arrow does not know.
"""

import base64
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.parquet as pq

from lookupsite.engine.columns import arrays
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
from lookupsite.engine.formats.parquet.types import (
    arrow_type,
    fits,
    to_array,
    to_dictionary,
    widen,
    without_views,
)
from lookupsite.engine.formats.source import Source
from lookupsite.errors import Refusal

_GROUP_BYTES = 64 << 20
_MOST_GROUP_ROWS = 64 << 20  # Arrow would split a larger one
_MOST_GROWTH = 256 << 20
_ENCODED_TEXT = pa.dictionary(pa.int32(), pa.large_string())
_FEW_ROWS, _BATCH_ROWS, _DICTIONARY_BYTES = 1024, 8192, 4 << 20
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

    def encode(self) -> tuple[pa.Buffer, Struct]:
        """A Parquet file of the values that are held, and its footer."""
        type_ = self.held[0].type if self.held else without_views(self.described.type)
        values, repeats = pa.chunked_array(self.held, type_), True
        if self.held and type_ == _ENCODED_TEXT != self.described.type:
            distinct = [each.dictionary for each in self.held]
            repeats = 2 * sum(map(len, distinct)) <= len(values) or len(values) < _FEW_ROWS
            is_small = sum(each.nbytes for each in distinct) < _DICTIONARY_BYTES
            values = (
                values.combine_chunks() if repeats and is_small else values.cast(type_.value_type)
            )
        schema = pa.schema([self.described.with_type(values.type)])
        table = pa.Table.from_arrays([values], schema=schema)
        out, self.held = pa.BufferOutputStream(), []
        pq.write_table(
            table,
            out,
            row_group_size=_MOST_GROUP_ROWS,
            use_dictionary=repeats,
            write_batch_size=_BATCH_ROWS,
            use_deprecated_int96_timestamps=self.is_int96,
        )
        data = out.getvalue()
        return data, footers.decode(
            data[-footers.footer_size(data[-8:].to_pybytes()) :].to_pybytes()
        )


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
        block = block.without(changes.removed)
        # Even a column that is copied is read, or damage in it would go on into the result.
        pairs = [(each, self._array(block, changes, each)) for each in self._fields]
        if any(each.held and each.held[0].type != values.type for each, values in pairs):
            self._flush({})  # INT96 times come in the unit that holds them
        for each, values in pairs:
            each.held += [] if each.is_copied else [values]
            self._held_bytes += 0 if each.is_copied else _decoded_size(values)
        self._rows += len(pairs[0][1])
        if self._copies and isinstance(block, ParquetBlock):
            if block.start + block.size == block.group.size:
                self._flush(items(self._source, footers.ROW_GROUPS)[block.group.number])
        elif self._held_bytes > _GROUP_BYTES:
            self._flush({})

    def finish(self) -> bytes:
        self._flush({})
        with refusing_parquet_damage():
            return footers.encode(footers.with_row_groups(self._footer(), self._groups))

    @staticmethod
    def file_ending(pieces: Iterable[tuple[int, bytes]]) -> bytes:
        groups, before, footer = [], 0, {}
        for size, ending in pieces:
            footer, shift = footers.decode(ending), max(0, before - len(footers.MAGIC))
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

    def _array(self, block: Block, changes: Changes, each: _Field) -> pa.Array:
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
            return to_dictionary(cells) if is_text else to_array(cells, each.described.type)
        elif widen(self._target.shape[each.name], cells, each.described.type):
            return pa.nulls(len(cells.codes), each.described.type)
        self._target.misfits.add(each.name)
        return pa.nulls(len(changes.input_rows(block)), each.described.type)

    def _flush(self, original: Struct) -> None:
        self._held_bytes = 0
        if not self._rows:
            for each in self._fields:
                each.held = []
            return
        columns = []
        with self._file.open() as file, refusing_parquet_damage():
            for each in self._fields:
                if each.is_copied and each.stored:
                    source, stored = file, items(original, footers.COLUMNS)[each.stored.leaves]
                else:
                    data, footer = each.encode()
                    (group,) = items(footer, footers.ROW_GROUPS)
                    source, stored = pa.BufferReader(data), items(group, footers.COLUMNS)
                for column in stored:
                    start, size = footers.extent(column)
                    columns.append(footers.moved(column, self._size - start))
                    source.seek(start)
                    for at in range(0, size, _COPY_BYTES):
                        self._target.write(source.read(min(_COPY_BYTES, size - at)))
                    self._size += size
        self._groups.append(footers.row_group(columns, self._rows))
        self._rows = 0

    def _footer(self) -> Struct:
        """With no row groups."""
        elements, orders = [], []
        for each in self._fields:
            footer = self._source if each.is_copied else each.encode()[1]
            own = each.stored if each.is_copied and each.stored else footers.fields_of(footer)[0]
            elements += footers.with_types_of(own, each.stored or own)
            orders += items(footer, footers.COLUMN_ORDERS)[own.leaves]
        _, footer = _Field("", pa.field("", pa.bool_())).encode()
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


def _decoded_size(values: pa.Array) -> int:
    if values.type != _ENCODED_TEXT:
        return int(values.nbytes)
    lengths = arrays.to_arrow(arrays.lengths(values.dictionary)).take(values.indices)
    return int(values.indices.nbytes + (lengths.sum().as_py() or 0))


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
