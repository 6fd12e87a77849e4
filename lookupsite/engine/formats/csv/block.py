"""A block of CSV rows, whose cells are copied out only when they are asked for."""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.cell_spans import CellSpans
from lookupsite.engine.columns.column import TEXT, Column, encode_repeats
from lookupsite.engine.columns.repeats import column_batches, column_spans
from lookupsite.engine.formats.blocks import Block, Reject
from lookupsite.engine.formats.csv.scanner import (
    FIRST,
    LINE,
    QUOTE,
    SPACE,
    WIDTH,
    Scan,
    filled_widths,
)
from lookupsite.engine.formats.footers import is_named_total
from lookupsite.engine.formats.headers import repeats_header
from lookupsite.engine.formats.notes import KEPT_TOTAL, SHORT_ROWS, Notes, add_note
from lookupsite.engine.formats.options import NONE, Layout
from lookupsite.engine.kernels.intrinsics import LANES, lowest_bit, positions_of, prefetch
from lookupsite.engine.kernels.jit import (
    Bytes,
    Ints,
    Longs,
    OutBytes,
    OutInts,
    OutLongs,
    inline,
    kernel,
)
from lookupsite.engine.kernels.spans import byte_at, copy_cell, copy_short, first_bits
from lookupsite.engine.names import INVISIBLE

_AHEAD = 32


class DelimitedBlock(Block):
    layout: Layout

    def __init__(self, buffer: Array, scan: Scan, layout: Layout, lines_before: int) -> None:
        self.buffer, self.bounds, self.rows, self.bytes = buffer, scan.bounds, scan.rows, scan.size
        self.longest = scan.longest
        self.names, self.layout, self._first_line = layout.names, layout, lines_before + 1
        self._columns: dict[str, Column] = {}

    @property
    def size(self) -> int:
        return len(self.rows)

    @cached_property
    def lines(self) -> Array:  # type: ignore[override]
        return self.rows[:, LINE].astype(np.int64) + self._first_line

    def with_rows(self, rows: Array, lines: Array) -> "DelimitedBlock":
        block = copy(self)
        block.rows, block.lines, block._columns = rows, lines, {}
        return block

    def cells(self, name: str) -> Text:
        return self._cells(self.rows, self.names.index(name))

    def column(self, name: str) -> Column:
        return self._columns.get(name) or encode_repeats(self.cells(name))

    def load_fields(self, names: Iterable[str]) -> None:
        self._columns |= {name: self.column(name) for name in names if name in self.names}

    def load_columns(self) -> None:
        for batch in column_batches(self.size, len(self.names)):
            rows = self.rows[:, FIRST] + batch.start, self.rows[:, WIDTH] - batch.start
            found = column_spans(self.buffer, self.bounds, *rows, len(batch), are_pairs=False)
            for position, (starts, ends, codes) in zip(batch, found, strict=True):
                values = self._unquoted(starts, np.append(0, (ends - starts).cumsum()))
                self._columns[self.names[position]] = Column(
                    values, np.full(len(values), TEXT, np.uint8), codes
                )

    def cell_spans(self, names: Sequence[str]) -> CellSpans:
        places = {name: position for position, name in enumerate(self.names)}
        columns, shape = np.array([places[name] for name in names]), (self.size, len(names))
        spans = arrays.empty(2 * self.size * len(names), np.int32)
        (kinds := arrays.empty(self.size * len(names), np.uint8)).fill(TEXT)
        out = arrays.empty(self.bytes + LANES, np.uint8)
        size = _place(
            self.buffer, self.bounds, self.rows.ravel(), columns, *self._quoting, spans, out
        )
        return CellSpans(self.buffer, out[:size], spans.reshape(*shape, 2), kinds.reshape(shape))

    def keep_records(self, suspects: Array, notes: Notes) -> None:
        """Leave out the header where it comes again, and reject rows that are too long.

        `suspects` are the rows that start as the header does.
        """
        if self.layout.skips_headers and len(suspects):
            self._skip_headers(suspects, notes)
        widths = self.rows[:, WIDTH]
        if len(short := (widths < len(self.names)).nonzero()[0]):
            add_note(notes, SHORT_ROWS, len(short), self._line(short[0]))
        if widths.max(initial=0) > len(self.names):
            self._set_aside_long_rows()

    def total_at(self, row: int) -> str | None:
        """That row's text, if it is named like a total."""
        first, width = self.rows[row, FIRST], self.rows[row, WIDTH]
        text = str(self.buffer[self.bounds[first] + 1 : self.bounds[first + width]].data, "utf-8")
        cells = [cell.strip('" ') for cell in text.split(self.layout.delimiter)]
        return text if is_named_total(cells) else None

    def _line(self, row: int) -> int:
        return int(self.rows[row, LINE]) + self._first_line

    @property
    def _quoting(self) -> tuple[bool, bool]:
        return self.layout.padded, self.layout.quote != NONE

    def _cells(self, rows: Array, position: int) -> Text:
        starts, offsets = arrays.empty(len(rows), np.int64), arrays.empty(len(rows) + 1, np.int64)
        _locate(self.bounds, rows.ravel(), position, starts, offsets)
        return self._unquoted(starts, offsets)

    def _unquoted(self, starts: Array, offsets: Array) -> Text:
        out = arrays.empty(int(offsets[-1]) + LANES, np.uint8)
        _unquote(self.buffer, starts, *self._quoting, offsets, out)
        return arrays.text_of(offsets, out)

    def _skip_headers(self, suspects: Array, notes: Notes) -> None:
        names = arrays.texts(["", *self.names])
        for position in range(min(len(self.names), 3)):
            cells = pc.utf8_trim(self._cells(self.rows[suspects], position), f'" \t{INVISIBLE}')
            suspects = suspects[arrays.to_mask(pc.is_in(cells, names))]
        rows = self.rows[suspects]
        columns = (self._cells(rows, n).to_pylist() for n in range(rows[:, WIDTH].max(initial=0)))
        repeats = [
            row
            for row, *cells in zip(suspects.tolist(), *columns, strict=True)
            if repeats_header(cells, self.layout, self._line(row), notes)
        ]
        if repeats:
            for row in repeats:  # each of the joined files may end in its own total
                if row and (total := self.total_at(row - 1)):
                    add_note(notes, KEPT_TOTAL, 1, text=total)
            self.rows = np.delete(self.rows, repeats, axis=0)

    def _set_aside_long_rows(self) -> None:
        widths = self.rows[:, WIDTH]
        is_long = filled_widths(self.buffer, self.bounds, self.rows) > len(self.names)
        is_long |= widths > (self.layout.most_cells or widths)
        long = self.rows[is_long]
        starts = self.bounds[long[:, FIRST]].astype(np.int64) + 1
        texts = arrays.gather(self.buffer, starts, self.bounds[long[:, FIRST] + long[:, WIDTH]])
        self.rejects = [
            Reject(line + self._first_line, _too_wide(cells, self.layout), text)
            for line, cells, text in zip(
                long[:, LINE].tolist(), long[:, WIDTH].tolist(), texts.to_pylist(), strict=True
            )
        ]
        self.rows = self.rows[~is_long]


def _too_wide(cells: int, layout: Layout) -> str:
    if cells <= (layout.most_cells or 0) and layout.has_header:
        return (
            f"The row has a cell in column {cells}, beyond the header's last name. "
            "Give that column a name, or put quotes around any cell that holds the delimiter."
        )
    other = ", or set a delimiter that none holds" if len(layout.names) == 1 else ""
    return (
        f"The row has {cells} cells but the {'header' if layout.has_header else 'table'} has "
        f"{len(layout.names)}. Put quotes around any cell that holds the delimiter{other}."
    )


@inline
def _cell_bounds(bounds: Ints, first: int, width: int, column: int) -> tuple[int, int]:
    if column >= width:
        return 0, 0
    cell = np.uint64(first + column)
    return bounds[cell] + 1, bounds[cell + np.uint64(1)] + 0


@inline
def _content(
    data: Bytes, start: int, end: int, padded: bool, quoting: bool
) -> tuple[int, int, bool]:
    """A cell's bounds inside its quotes, and whether it has doubled ones."""
    while padded and start < end and byte_at(data, start) == SPACE:
        start += 1
    if not (quoting and start < end and byte_at(data, start) == QUOTE):
        return start, end, False
    start, end = start + 1, end - 1
    while byte_at(data, end) != QUOTE:
        end -= 1
    at, quotes = start, positions_of(data, start, QUOTE, QUOTE)
    while not quotes:
        at += LANES
        quotes = positions_of(data, at, QUOTE, QUOTE)
    return start, end, at + lowest_bit(quotes) < end


@inline
def _put_undoubled(out: OutBytes, to: int, data: Bytes, at: int, end: int) -> int:
    while at < end:
        base, stop = at, min(end, at + LANES)
        quotes = positions_of(data, base, QUOTE, QUOTE) & first_bits(stop - base)
        while quotes:
            mark = base + lowest_bit(quotes)
            to, at = copy_short(out, to, data, at, mark + 1), mark + 2
            quotes ^= quotes & (quotes & -quotes) * 3
        if at < stop:
            to, at = copy_short(out, to, data, at, stop), stop
    return to


@kernel
def _locate(bounds: Ints, rows: Ints, column: int, starts: OutLongs, offsets: OutLongs) -> None:
    offsets[0] = total = 0
    for row in range(len(starts)):
        prefetch(bounds, rows[3 * min(row + _AHEAD, len(starts) - 1) + FIRST] + column)
        start, end = _cell_bounds(bounds, rows[3 * row + FIRST], rows[3 * row + WIDTH], column)
        total += end - start
        starts[row], offsets[row + 1] = start, total


@kernel
def _unquote(
    data: Bytes, starts: Longs, padded: bool, quoting: bool, offsets: OutLongs, out: OutBytes
) -> None:
    """Copy the cells out. `offsets` comes with their sizes as written, and is corrected."""
    at = written = 0
    for row in range(len(starts)):
        coming = starts[min(row + _AHEAD, len(starts) - 1)]
        prefetch(data, coming)
        prefetch(data, coming + LANES - 1)
        end, written = starts[row] + offsets[row + 1] - written, offsets[row + 1]
        start, end, is_doubled = _content(data, starts[row], end, padded, quoting)
        if is_doubled:
            offsets[row + 1] = at = _put_undoubled(out, at, data, start, end)
        else:
            offsets[row + 1] = at = copy_cell(out, at, data, start, end)


@kernel
def _place(
    data: Bytes,
    bounds: Ints,
    rows: Ints,
    columns: Longs,
    padded: bool,
    quoting: bool,
    spans: OutInts,
    decoded: OutBytes,
) -> int:
    at = size = 0
    for row in range(len(rows) // 3):
        first, width = rows[3 * row + FIRST], rows[3 * row + WIDTH]
        for column in columns:
            start, end = _cell_bounds(bounds, first, width, column)
            start, end, is_doubled = _content(data, start, end, padded, quoting)
            if is_doubled:
                start, size = len(data) + size, _put_undoubled(decoded, size, data, start, end)
                end = len(data) + size
            spans[np.uint64(at)], spans[np.uint64(at + 1)] = start, end
            at += 2
    return size
