"""Cells as CSV has them, and a grid of them as lines."""

from collections.abc import Iterator

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.formats.csv.scanner import CR, LF, QUOTE
from lookupsite.engine.formats.grids import find_special
from lookupsite.engine.kernels.intrinsics import copy
from lookupsite.engine.kernels.jit import Bytes, Ints, Longs, OutBytes, OutLongs, inline, kernel
from lookupsite.engine.kernels.spans import copy_cell

_PIECE_BYTES = 4 << 20


def quote(cells: Text, delimiter: str, quoting: bool = True) -> Text:
    """Without `quoting`, a cell gets quotes only if it could not be told from the next."""
    marks = ord(delimiter), QUOTE if quoting else LF
    if not (suspects := find_special(cells, *marks)).any():
        return cells
    offsets = arrays.empty(len(cells) + 1, np.int64)
    out = arrays.empty(2 * (len(arrays.content(cells)) + len(cells)), np.uint8)
    _quote(*arrays.parts(cells), suspects, *marks, offsets, out)
    return arrays.text_of(offsets, out)


def csv_lines(cells: Text, codes: Array, delimiter: str, newline: str) -> Iterator[memoryview]:
    """A line for each row of `codes`, in pieces. Cells get the quotes that they need."""
    suspects = find_special(cells, ord(delimiter), QUOTE)
    grid = *arrays.parts(cells), suspects, codes.ravel(), codes.shape[1]
    marks = ord(delimiter), np.frombuffer(newline.encode(), np.uint8)
    done, room = 0, min(_PIECE_BYTES, 2 * len(arrays.content(cells)) + 8 * codes.size)
    while done < len(codes):
        done, size = _join(*grid, *marks, done, out := arrays.empty(room, np.uint8))
        if size:
            yield out.data[:size]
        else:
            room *= 2


@inline
def _put_suspect(
    out: OutBytes, at: int, data: Bytes, start: int, end: int, delimiter: int, quote: int
) -> int:
    out[at], to, is_special = QUOTE, at + 1, False
    for source in range(np.uint64(start), np.uint64(end)):
        byte = data[source]
        is_special |= (byte == delimiter) | (byte == quote) | (byte == LF) | (byte == CR)
        out[np.uint64(to)] = out[np.uint64(to + 1)] = byte
        to += 1 + (byte == QUOTE)
    out[to] = QUOTE
    return to + 1 if is_special else int(copy(out, at, data, start, end))


@kernel
def _quote(
    offsets: Longs,
    data: Bytes,
    suspects: Bytes,
    delimiter: int,
    quote: int,
    ends: OutLongs,
    out: OutBytes,
) -> None:
    ends[0] = at = 0
    for cell in range(len(suspects)):
        if suspects[cell]:
            at = _put_suspect(out, at, data, offsets[cell], offsets[cell + 1], delimiter, quote)
        else:
            at = copy_cell(out, at, data, offsets[cell], offsets[cell + 1])
        ends[cell + 1] = at


@kernel
def _join(
    offsets: Longs,
    data: Bytes,
    suspects: Bytes,
    codes: Ints,
    width: int,
    delimiter: int,
    newline: Bytes,
    first: int,
    out: OutBytes,
) -> tuple[int, int]:
    """Write the rows from `first` on that fit. Gives the next row and the bytes written."""
    at = 0
    for row in range(first, len(codes) // width):
        line = at
        for place in range(np.uint64(row * width), np.uint64((row + 1) * width)):
            cell = np.uint64(codes[place])
            start, end = offsets[cell], offsets[cell + np.uint64(1)]
            if at + 2 * (end - start) + len('"",\r\n') > len(out):
                return row, line
            if suspects[cell]:
                at = _put_suspect(out, at, data, start, end, delimiter, QUOTE)
            else:
                at = copy_cell(out, at, data, start, end)
            out[np.uint64(at)] = delimiter
            at += 1
        at -= 1
        if at == line:  # or one empty cell would be a blank line
            out[at] = out[at + 1] = QUOTE
            at += 2
        at = copy(out, at, newline, 0, len(newline))
    return len(codes) // width, at
