"""A block of JSON records."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.cell_spans import CellSpans
from lookupsite.engine.columns.column import Column, encode_repeats
from lookupsite.engine.columns.repeats import column_batches, column_spans
from lookupsite.engine.formats.blocks import Block, BlockPosition, Changes, Reject
from lookupsite.engine.formats.growth import check_growth
from lookupsite.engine.formats.json.editor import edit
from lookupsite.engine.formats.json.objects import Objects
from lookupsite.engine.formats.json.paths import splits, tokens_at
from lookupsite.engine.formats.json.rows import json_rows
from lookupsite.engine.formats.json.tokens import read_spans, read_tokens, write_tokens


class JsonBlock(Block):
    nested = True
    before = b""  # the text of the object around the records, since the last block
    place: BlockPosition | None = None

    def __init__(self, objects: Objects, lines: Array, rejects: Sequence[Reject] = ()) -> None:
        self.objects, self.lines, self.rejects = objects, lines, rejects
        self._columns: dict[str, Column] = {}

    @cached_property
    def names(self) -> list[str]:  # type: ignore[override]
        return list(self.objects.encoded_keys)

    def column(self, name: str) -> Column:
        if name not in self._columns:  # a typed result is surveyed before it is written
            self._load(
                [each for each in dict.fromkeys([name, *self.names]) if each not in self._columns]
            )
        return self._columns[name]

    def _load(self, names: Sequence[str]) -> None:
        for batch in column_batches(self.size, len(names)):
            some = names[batch.start : batch.stop]
            marks = self.objects.cell_spans(some, as_written=True).bounds.ravel()
            records = np.arange(self.size) * 2 * len(some), np.full(self.size, len(some))
            found = column_spans(self.objects.buffer, marks, *records, len(some), are_pairs=True)
            for name, (starts, ends, codes) in zip(some, found, strict=True):
                self._columns[name] = read_spans(self.objects.buffer, starts, ends, codes)

    def cell_spans(self, names: Sequence[str]) -> CellSpans:
        return self.objects.cell_spans(names)

    def position(self) -> BlockPosition | None:
        return self.place

    def field(self, name: str) -> Column:
        return _column(tokens_at(self.objects, name))

    def has(self, name: str) -> Mask:
        return super().has(name) if splits(name) else self.objects.find(name) >= 0

    def without(self, names: Sequence[str]) -> Block:
        if not names:
            return self
        return JsonBlock(Objects.of(edit(self.objects, {}, names)), self.lines, self.rejects)


def field_inside(block: Block, path: str) -> Column:
    """The field that `Block.path_of` gave a path to."""
    assert block.layout
    parent = max((n for n in block.layout.nested_names if path.startswith(f"{n}.")), key=len)
    if direct := block.as_read().struct_field(parent, path[len(parent) + 1 :]):
        return direct
    whole = block.column(parent)
    opening, closing, null, nothing = arrays.texts(['{"_":', "}", "null", ""])
    values = pc.if_else(arrays.to_arrow(arrays.lengths(whole.values) > 0), whole.values, null)
    objects = Objects.of(pc.binary_join_element_wise(opening, values, closing, nothing))
    found = _column(tokens_at(objects, "_" + path[len(parent) :]))
    return found.at(whole.codes)


def json_records(block: Block, changes: Changes, end: str) -> Text:
    """The JSON text of each output row, followed by `end`."""
    check_growth(changes)
    if isinstance(block, JsonBlock):
        objects = block.objects if changes.rows is None else block.objects.take(changes.rows)
        values = {name: _tokens(column) for name, column in changes.written.items()}
        records = edit(objects, values, changes.removed, end, changes.literal)
        if changes.removed and changes.chosen is not None:
            return pc.if_else(arrays.to_arrow(changes.chosen), records, edit(objects, {}, (), end))
        return records
    return json_rows(block, changes, end)


def _column(tokens: Text) -> Column:
    distinct = encode_repeats(tokens)
    return read_tokens(distinct.values, distinct.codes)


def _tokens(column: Column) -> Text:
    return arrays.take(write_tokens(column, absent_as_null=False), column.codes)
