"""A block of CSV rows, whose cells are copied out only when they are asked for."""

from functools import cached_property

import numpy as np

from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array, Text
from lookupsite.tabular.blocks import Block, Reject
from lookupsite.tabular.column import Column, encode_repeats
from lookupsite.tabular.delimited.scanning import (
    FIRST,
    LINE,
    QUOTE,
    SPACE,
    WIDTH,
    Scan,
    filled_widths,
)
from lookupsite.tabular.machine import LANES, copy, positions_of, prefetch
from lookupsite.tabular.native import Bytes, Ints, Longs, OutBytes, OutLongs, kernel
from lookupsite.tabular.options import Layout

_AHEAD = 32


class DelimitedBlock(Block):
    """Its rows are no wider than the header. Those that cannot be made so are rejects."""

    layout: Layout

    def __init__(self, buffer: Array, scan: Scan, layout: Layout, lines_before: int) -> None:
        self.buffer, self.bounds, self.rows, self.bytes = buffer, scan.bounds, scan.rows, scan.size
        self.longest = scan.longest
        self.names, self.layout, self._first_line = layout.names, layout, lines_before + 1
        if len(self.rows) and self.rows[:, WIDTH].max() > len(self.names):
            self._set_aside_long_rows()

    @property
    def size(self) -> int:
        return len(self.rows)

    @cached_property
    def lines(self) -> Array:  # type: ignore[override]
        return self.rows[:, LINE].astype(np.int64) + self._first_line

    def cells(self, name: str) -> Text:
        starts, offsets = arrays.empty(self.size, np.int64), arrays.empty(self.size + 1, np.int64)
        _locate(self.bounds, self.rows.ravel(), self.names.index(name), starts, offsets)
        out = arrays.empty(int(offsets[-1]) + LANES, np.uint8)
        _unquote(self.buffer, starts, self.layout.padded, offsets, out)
        return arrays.text_of(offsets, out)

    def column(self, name: str) -> Column:
        return encode_repeats(self.cells(name))

    def _set_aside_long_rows(self) -> None:
        width = len(self.names)
        filled = filled_widths(self.buffer, self.bounds, self.rows)
        long = self.rows[filled > width]
        starts = self.bounds[long[:, FIRST]].astype(np.int64) + 1
        texts = arrays.gather(self.buffer, starts, self.bounds[long[:, FIRST] + long[:, WIDTH]])
        self.rejects = [
            Reject(line + self._first_line, _too_wide(cells, self.layout), text)
            for line, cells, text in zip(
                long[:, LINE].tolist(),
                filled[filled > width].tolist(),
                texts.to_pylist(),
                strict=True,
            )
        ]
        self.rows = self.rows[filled <= width]


def _too_wide(cells: int, layout: Layout) -> str:
    other = ", or set a delimiter that none holds" if len(layout.names) == 1 else ""
    return (
        f"The row has {cells} cells but the {'header' if layout.has_header else 'table'} has "
        f"{len(layout.names)}. Put quotes around any cell that holds the delimiter{other}."
    )


@kernel
def _locate(bounds: Ints, rows: Ints, column: int, starts: OutLongs, offsets: OutLongs) -> None:
    offsets[0] = total = 0
    for row in range(len(starts)):
        start = end = 0
        if column < rows[3 * row + WIDTH]:
            cell = rows[3 * row + FIRST] + column
            start, end = bounds[cell] + 1, bounds[cell + 1]
        total += end - start
        starts[row], offsets[row + 1] = start, total


@kernel
def _unquote(data: Bytes, starts: Longs, padded: bool, offsets: OutLongs, out: OutBytes) -> None:
    """Copy the cells out. `offsets` comes with their sizes as written, and is corrected."""
    at = written = 0
    for row in range(len(starts)):
        coming = starts[min(row + _AHEAD, len(starts) - 1)]
        prefetch(data, coming)
        prefetch(data, coming + LANES - 1)
        start = starts[row]
        end = start + offsets[row + 1] - written
        written = offsets[row + 1]
        while padded and start < end and data[start] == SPACE:
            start += 1
        escaped = False
        if start < end and data[start] == QUOTE:
            start, end = start + 1, end - 1
            while data[end] != QUOTE:
                end -= 1
            size = end - start
            escaped = (
                size >= LANES or positions_of(data, start, QUOTE, QUOTE) & ((1 << size) - 1) != 0
            )
        if escaped:
            while start < end:
                out[at] = data[start]
                at += 1
                start += 2 if data[start] == QUOTE else 1
        elif end - start <= LANES:
            copy(out, at, data, start, start + LANES)  # a fixed size needs no call
            at += end - start
        else:
            at = copy(out, at, data, start, end)
        offsets[row + 1] = at
