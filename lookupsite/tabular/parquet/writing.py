"""Writing Parquet in pieces that need no second pass: only the footer is made at the end.

From Parquet to Parquet, columns that no rule wrote are copied as they are stored.
"""

import base64
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.parquet as pq

from lookupsite.errors import Refusal
from lookupsite.tabular import arrays
from lookupsite.tabular.blocks import Block, Changes, result_column
from lookupsite.tabular.parquet import footers
from lookupsite.tabular.parquet.footers import Struct, items, struct_list
from lookupsite.tabular.parquet.reading import ParquetBlock, open_parquet, refusing_damage
from lookupsite.tabular.parquet.types import arrow_type, fits, to_array
from lookupsite.tabular.writers import Target

_GROUP_BYTES = 64 << 20
_MOST_GROUP_ROWS = 64 << 20  # Arrow would split a larger one
_COPY_BYTES = 8 << 20
_ARROW_SCHEMA = b"ARROW:schema"


class ParquetWriter:
    def __init__(self, target: Target) -> None:
        if not target.shape:
            raise Refusal(
                "The result has no columns, which Parquet cannot hold. Choose another format."
            )
        # Every piece counts as if it were the first, since an offset of 0 means that there is none.
        self._target, self._size = target, len(footers.MAGIC)
        self._groups: list[Struct] = []
        self._held: list[pa.RecordBatch] = []
        self._before: dict[str, pa.Field] = {}
        self._source: Struct = {}
        if target.layout.format == "parquet":
            self._study_source()
        self._schema = pa.schema(map(self._field, target.shape))
        self._positions = {name: position for position, name in enumerate(target.layout.names)}
        self._copied = [
            name for name, shape in target.shape.items() if self._source and not shape.written
        ]
        self._encoded = pa.schema(
            field
            for name, field in zip(target.shape, self._schema, strict=True)
            if name not in self._copied
        )
        if target.is_first:
            target.write(footers.MAGIC)

    def write(self, block: Block, changes: Changes) -> None:
        block = block.without(changes.removed)
        names = [name for name in self._target.shape if name not in self._copied]
        columns = [
            self._array(block, changes, *pair)
            for pair in zip(names, self._encoded.types, strict=True)
        ]
        self._held.append(pa.record_batch(columns, schema=self._encoded))
        if self._source and isinstance(block, ParquetBlock):
            if block.start + block.size == block.group.size:
                self._flush(items(self._source, footers.ROW_GROUPS)[block.group.number])
        elif sum(batch.nbytes for batch in self._held) > _GROUP_BYTES:
            self._flush(None)

    def finish(self) -> bytes:
        if any(map(len, self._held)):
            self._flush(None)
        _, footer = self._encode([])
        if self._source:
            with refusing_damage():
                footer = self._merged_schema(footer)
        return footers.encode(footers.with_row_groups(footer, self._groups))

    def _study_source(self) -> None:
        source = self._target.source
        with open_parquet(source) as file:
            self._before = dict(zip(self._target.layout.names, file.schema_arrow, strict=True))
            sizes = [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]
        if self._target.keeps_every_row and max(sizes, default=0) <= _MOST_GROUP_ROWS:
            with source.open() as file, refusing_damage():
                file.seek(source.size - 8)
                file.seek(source.size - footers.footer_size(file.read(8)))
                self._source = footers.decode(file.read())

    def _field(self, name: str) -> pa.Field:
        shape, before = self._target.shape[name], self._before.get(name)
        if before is not None and not shape.written:
            return before
        return pa.field(name, arrow_type(shape, None if before is None else before.type))

    def _array(self, block: Block, changes: Changes, name: str, type_: pa.DataType) -> pa.Array:
        if isinstance(block, ParquetBlock) and name not in changes.written:
            values = block.array(name)
            return values if changes.kept is None else values.filter(arrays.to_arrow(changes.kept))
        if fits(values := result_column(block, changes, name), type_):
            return to_array(values, type_)
        self._target.misfits.add(name)
        return pa.nulls(len(values.codes), type_)

    def _encode(self, batches: list[pa.RecordBatch]) -> tuple[pa.Buffer, Struct]:
        out = pa.BufferOutputStream()
        pq.write_table(
            pa.Table.from_batches(batches, self._encoded), out, row_group_size=_MOST_GROUP_ROWS
        )
        data = out.getvalue()
        return data, footers.decode(
            data[-footers.footer_size(data[-8:].to_pybytes()) :].to_pybytes()
        )

    def _flush(self, original: Struct | None) -> None:
        data, footer = self._encode(self._held)
        self._held = []
        (group,) = items(footer, footers.ROW_GROUPS)
        columns = []
        with self._target.source.open() as file, refusing_damage():
            for copied, leaves in self._order(footer):
                for column in items(original if copied and original else group, footers.COLUMNS)[
                    leaves[1]
                ]:
                    start, size = footers.extent(column)
                    columns.append(footers.moved(column, self._size - start))
                    if not copied:
                        self._write(data[start : start + size])
                        continue
                    file.seek(start)
                    for at in range(0, size, _COPY_BYTES):
                        self._write(file.read(min(_COPY_BYTES, size - at)))
        self._groups.append(footers.row_group(columns, (original or group)[footers.GROUP_ROWS][1]))

    def _order(self, encoded: Struct) -> list[tuple[bool, tuple[list[Struct], slice]]]:
        """The result's fields: whether each is copied, and what its own footer says of it."""
        before, new = footers.fields_of(self._source), iter(footers.fields_of(encoded))
        return [
            (True, before[self._positions[name]]) if name in self._copied else (False, next(new))
            for name in self._target.shape
        ]

    def _merged_schema(self, encoded: Struct) -> Struct:
        order = self._order(encoded)
        root = items(encoded, footers.SCHEMA)[0] | {footers.CHILDREN: (footers.I32, len(order))}
        elements = [element for _, (field, _) in order for element in field]
        described = base64.b64encode(self._schema.serialize())
        pairs = [
            pair for pair in items(self._source, footers.KEY_VALUES) if pair[1][1] != _ARROW_SCHEMA
        ]
        pairs.append({1: (footers.BINARY, _ARROW_SCHEMA), 2: (footers.BINARY, described)})
        merged = self._source | {
            footers.SCHEMA: struct_list([root, *elements]),
            footers.KEY_VALUES: struct_list(pairs),
        }
        if footers.COLUMN_ORDERS in merged:
            merged[footers.COLUMN_ORDERS] = struct_list(
                [
                    each
                    for copied, (_, leaves) in order
                    for each in items(self._source if copied else encoded, footers.COLUMN_ORDERS)[
                        leaves
                    ]
                ]
            )
        return merged

    def _write(self, data: bytes | pa.Buffer) -> None:
        self._target.write(memoryview(data))
        self._size += len(data)


def whole_footer(pieces: Iterable[tuple[int, bytes]]) -> bytes:
    """The end of the file, from each piece's size and what its writer finished with."""
    groups, before, footer = [], 0, {}
    for size, ending in pieces:
        footer, shift = footers.decode(ending), max(0, before - len(footers.MAGIC))
        for group in items(footer, footers.ROW_GROUPS):
            columns = [footers.moved(column, shift) for column in items(group, footers.COLUMNS)]
            groups.append(footers.row_group(columns, group[footers.GROUP_ROWS][1]))
        before += size
    return footers.encode(footers.with_row_groups(footer, groups))
