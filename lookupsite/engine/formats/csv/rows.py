"""Cells as CSV has them, and a grid of them as lines."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Text
from lookupsite.engine.columns.cell_spans import locate
from lookupsite.engine.formats.csv.scanner import CR, LF, QUOTE
from lookupsite.engine.formats.grids import Grid, cell_at, in_pieces
from lookupsite.engine.formats.window import SLACK, with_slack
from lookupsite.engine.kernels.intrinsics import (
    LANES,
    copy,
    lowest_bit,
    positions_of,
    special_positions,
)
from lookupsite.engine.kernels.jit import Bytes, Ints, Longs, OutBytes, OutLongs, inline, kernel
from lookupsite.engine.kernels.spans import byte_at, copy_cell, copy_short, first_bits


def quote(cells: Text, delimiter: str, quoting: bool = True) -> Text:
    """Without `quoting`, a cell gets quotes only if it could not be told from the next."""
    marks = ord(delimiter), QUOTE if quoting else LF
    if not _may_need_quotes(arrays.content(cells), *marks):
        return cells
    data = with_slack(arrays.content(cells))
    offsets = arrays.empty(len(cells) + 1, np.int64)
    out = arrays.empty(2 * (len(data) + len(cells)), np.uint8)
    _quote(arrays.parts(cells)[0], data, *marks, offsets, out)
    return arrays.text_of(offsets, out)


def csv_lines(grid: Grid, delimiter: str, newline: str) -> Iterator[memoryview]:
    """A line for each row, in pieces. Columns must have their quotes, but spans get them here."""
    write = partial(_join, *grid, ord(delimiter), np.frombuffer(newline.encode(), np.uint8))
    return (piece.data for _, _, piece in in_pieces(grid, write))


@inline
def _put_quoted(out: OutBytes, to: int, data: Bytes, start: int, end: int) -> int:
    out[np.uint64(to)] = QUOTE
    to += 1
    for base in range(start, end, LANES):
        at, quotes = base, positions_of(data, base, QUOTE, QUOTE) & first_bits(end - base)
        while quotes:  # each ends one copy and starts the next, and so comes twice
            mark = base + lowest_bit(quotes)
            to, at, quotes = copy_short(out, to, data, at, mark + 1), mark, quotes & quotes - 1
        to = copy_short(out, to, data, at, min(end, base + LANES))
    out[np.uint64(to)] = QUOTE
    return to + 1


@inline
def _put_cell(
    out: OutBytes, to: int, data: Bytes, start: int, end: int, delimiter: int, quote: int
) -> int:
    at = start
    while True:
        copy_short(out, to + at - start, data, at, end)
        marks = special_positions(data, at, delimiter, quote) & first_bits(end - at)
        while marks:
            if byte_at(data, at + lowest_bit(marks)) in (delimiter, quote, LF, CR):
                return _put_quoted(out, to, data, start, end)
            marks &= marks - 1
        at += LANES
        if at >= end:
            return to + end - start


@kernel
def _may_need_quotes(data: Bytes, delimiter: int, quote: int) -> bool:
    marks, whole = 0, len(data) - len(data) % LANES
    for at in range(0, whole, LANES):
        marks |= special_positions(data, at, delimiter, quote)
    for byte in data[whole:]:
        marks |= (byte == delimiter) | (byte == quote) | (byte <= CR)
    return marks != 0


@kernel
def _quote(
    offsets: Longs, data: Bytes, delimiter: int, quote: int, ends: OutLongs, out: OutBytes
) -> None:
    ends[0] = at = start = 0
    for cell in range(1, len(offsets)):
        end = offsets[cell] - offsets[0]
        ends[cell] = at = _put_cell(out, at, data, start, end, delimiter, quote)
        start = end


@kernel
def _join(
    data: Bytes,
    values: Bytes,
    places: Longs,
    bounds: Ints,
    kinds: Bytes,
    codes: Ints,
    offsets: Longs,
    code_kinds: Bytes,
    size: int,
    read_width: int,
    delimiter: int,
    newline: Bytes,
    first: int,
    out: OutBytes,
) -> tuple[int, int]:
    at = 0
    for row in range(first, size):
        line = at
        for place in places:
            start, end, _ = cell_at(
                row, place, bounds, kinds, codes, offsets, code_kinds, size, read_width
            )
            if at + 2 * (end - start) + SLACK > len(out):
                return row, line
            if place >= 0:
                at = copy_cell(out, at, values, start - len(data), end - len(data))
            else:
                text, start, end = locate(data, values, start, end)
                at = _put_cell(out, at, text, start, end, delimiter, QUOTE)
            out[np.uint64(at)] = delimiter
            at += 1
        at -= 1
        if at == line:  # or one empty cell would be a blank line
            out[at] = out[at + 1] = QUOTE
            at += 2
        at = copy(out, at, newline, 0, len(newline))
    return size, at
