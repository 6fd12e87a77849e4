"""Finding every cell and row of a block of CSV, 64 bytes at a time.

Each kind of byte becomes one bit mask. A running XOR over the quotes gives the bytes that are
inside quotes. That is wrong after a quote in the middle of a cell, as in `27" screen`, so each
opening quote is checked, and a stray one is taken out of the mask.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.formats.headers import is_numbered
from lookupsite.engine.formats.options import NONE, Layout
from lookupsite.engine.kernels.intrinsics import (
    LANES,
    count_bits,
    load_word,
    lowest_bit,
    positions_of,
    prefetch,
)
from lookupsite.engine.kernels.jit import Bytes, Ints, OutBytes, OutInts, inline, kernel
from lookupsite.engine.kernels.spans import running_xor

QUOTE, CR, LF, SPACE, TAB = b'"\r\n \t'
# Why a scan ended: at a row's end, in a row, in a quoted cell, or at text after a closing quote.
COMPLETE, IN_ROW, IN_QUOTES, BAD_QUOTE = range(4)
FIRST, WIDTH, LINE = range(3)
_AHEAD = 2048
_HIGH_BITS = np.uint64(0x8080808080808080)


@dataclass(frozen=True)
class Scan:
    """Cell `j` of a row lies between `bounds[first + j]` and `bounds[first + j + 1]`."""

    bounds: Array
    rows: Array  # FIRST, WIDTH and LINE of each row that is not blank; lines count from 0
    suspects: Array  # the rows that start as a comment does, or as one of the names
    is_ascii: bool  # if not, the rows may still be
    size: int  # the bytes of whole rows
    lines: int
    longest: int
    ending: int
    last_cell: int  # where the cell starts in which the scan ended


class _Scanned(NamedTuple):
    """How many rows the kernel found, and the last fields of `Scan`."""

    rows: int
    is_ascii: bool
    size: int
    lines: int
    longest: int
    ending: int
    last_cell: int


def scan(
    buffer: Array, size: int, room: int, layout: Layout, final: bool, most: int = 1 << 62
) -> Scan:
    """Up to `most` whole rows of `buffer[:size]` that start in its first `room` bytes."""
    bounds = arrays.empty(size + 2 * LANES, np.int32)
    most = min(most, size // 2 + 1)
    rows, marks = arrays.empty(3 * most, np.int32), arrays.empty(most, np.uint8)
    delimiter = ord(layout.delimiter or ",")
    dialect = delimiter, layout.padded and delimiter != SPACE, layout.quote != NONE
    starts = _pairs(layout.comment or "\ufeff", "\ufeff", *layout.names, *_blank_starts(layout))
    found = _scan(buffer, size, room, *dialect, final, starts, bounds, rows, marks)
    rows, suspects = rows[: 3 * found.rows].reshape(-1, 3), marks[: found.rows].nonzero()[0]
    return Scan(bounds, rows, suspects, *found[1:])


def _blank_starts(layout: Layout) -> list[str]:
    """How the header can start if its first name is blank."""
    if not (layout.skips_headers and len(layout.names) > 1 and is_numbered(layout.names[0])):
        return []
    delimiter = layout.delimiter or ","
    return [delimiter + after for after in (layout.names[1], delimiter, '"', " ")]


@lru_cache(maxsize=16)
def _pairs(*words: str) -> Array:
    """For every two bytes, whether one of `words` starts with them."""
    pairs = np.zeros((256, 256), np.uint8)
    for word in map(str.encode, words):
        pairs[word[0], word[1] if len(word) > 1 else slice(None)] = 1
    return pairs.ravel()


def filled_widths(buffer: Array, bounds: Array, rows: Array) -> Array:
    """Each row's width without its blank last cells."""
    widths = np.empty(len(rows), np.int32)
    _filled_widths(buffer, bounds, rows.ravel(), widths)
    return widths


@inline
def _masks(data: Bytes, at: int, delimiter: int) -> tuple[int, int, int]:
    prefetch(data, at + _AHEAD)
    quotes, breaks = positions_of(data, at, QUOTE, QUOTE), positions_of(data, at, CR, LF)
    return quotes, breaks, positions_of(data, at, delimiter, delimiter)


@inline
def _separates(byte: int, delimiter: int) -> bool:
    return byte == delimiter or byte in (LF, CR)


@inline
def _follows_padding(data: Bytes, at: int, delimiter: int) -> bool:
    while at and data[at - 1] == SPACE:
        at -= 1
    return at == 0 or _separates(data[at - 1], delimiter)


@inline
def _only_padding_follows(data: Bytes, at: int, size: int, delimiter: int) -> bool:
    while at < size and data[at] != delimiter and (data[at] == SPACE or data[at] == TAB):
        at += 1
    return at >= size or _separates(data[at], delimiter)


@inline
def _is_blank(data: Bytes, start: int, end: int) -> bool:
    quotes = 0
    for at in range(start, end):
        if data[at] == QUOTE:
            quotes += 1
        elif data[at] != SPACE and data[at] != TAB:
            return False
    return quotes == 0 or (quotes == 2 and data[start] == QUOTE)


@inline
def _first_pair(data: Bytes, at: int, end: int) -> int:
    while at < end and (data[at] == QUOTE or data[at] == SPACE):
        at += 1
    return int(np.int64(data[at]) * 256 + data[at + 1])


@inline
def _filled_width(data: Bytes, bounds: Ints, first: int, width: int) -> int:
    while width and _is_blank(data, bounds[first + width - 1] + 1, bounds[first + width]):
        width -= 1
    return width


@kernel
def _filled_widths(data: Bytes, bounds: Ints, rows: Ints, widths: OutInts) -> None:
    for row in range(len(widths)):
        widths[row] = _filled_width(data, bounds, rows[3 * row + FIRST], rows[3 * row + WIDTH])


@kernel
def _scan(
    data: Bytes,
    size: int,
    room: int,
    delimiter: int,
    padded: bool,
    quoting: bool,
    final: bool,
    starts: Bytes,
    bounds: OutInts,
    rows: OutInts,
    marks: OutBytes,
) -> _Scanned:
    bounds[0] = -1
    found = 1
    count = first = line = row_line = taken = longest = bad = 0
    # Carried from the last 64 bytes: all ones inside quotes, and two single bits.
    quoted, may_open, just_closed, wide = 0, 1, 0, np.uint64(0)
    coming = _masks(data, 0, delimiter)
    for at in range(0, size + final, LANES):
        quotes, breaks, ends = coming
        coming = _masks(data, at + LANES, delimiter)  # early, so that no branch waits for them
        quotes = quotes if quoting else 0
        for word in range(at, at + LANES, 8):
            wide |= load_word(data, word)
        if size - at < LANES:
            past = 1 << (size - at)
            quotes, ends, breaks = quotes & (past - 1), ends & (past - 1), breaks & (past - 1)
            breaks |= past if final else 0  # the last row needs no line end
        ends |= breaks

        inside, bad = quoted, 0
        if quotes | just_closed:
            allowed = may_open
            while True:
                inside = running_xor(quotes) ^ quoted
                closing = quotes & ~inside
                stray = quotes & inside & ~((ends | closing) << 1 | allowed)
                if not stray:
                    break
                if padded and _follows_padding(data, at + lowest_bit(stray), delimiter):
                    allowed |= stray & -stray
                else:
                    quotes ^= stray & -stray
            bad = (closing << 1 | just_closed) & ~(ends | quotes)
            while bad and _only_padding_follows(data, at + lowest_bit(bad), size, delimiter):
                bad &= bad - 1
            if bad:
                before = (bad & -bad) - 1
                ends, breaks = ends & before, breaks & before
            quoted, just_closed = inside >> 63, closing >> 63 & 1
        ends &= ~inside
        may_open = ends >> 63 & 1 | just_closed

        # Eight at a time, whether or not there are so many: a branch would cost more.
        base, left = found, ends
        found += count_bits(ends)
        for group in range(base, found, 8):
            for slot in range(8):
                bounds[np.uint64(group + slot)] = at + lowest_bit(left)
                left &= left - 1

        while breaks:
            bit = breaks & -breaks
            breaks ^= bit
            end = at + lowest_bit(bit)
            crlf = end + 1 < size and data[end] == CR and data[end + 1] == LF
            line += end < size and not crlf
            if not ends & bit:
                continue
            last = base + count_bits(ends & (bit - 1))
            start, width = bounds[first] + 1, last - first
            # A lone "" is a record with an empty cell, not a blank line.
            if start < end and (
                not _is_blank(data, start, bounds[first + 1])
                or _filled_width(data, bounds, first, width)
                or (width == 1 and data[start] == QUOTE)
            ):
                rows[3 * count + FIRST] = first
                rows[3 * count + WIDTH] = width
                rows[3 * count + LINE] = row_line
                marks[count] = starts[_first_pair(data, start, end)]
                count += 1
                longest = max(longest, end - start)
            first = last
            if not crlf:
                taken, row_line = min(end + 1, size), line
                if taken >= room or count == len(marks):
                    is_ascii = not wide & _HIGH_BITS
                    return _Scanned(count, is_ascii, taken, row_line, longest, COMPLETE, taken)
        if bad:
            break
    ending = BAD_QUOTE if bad else IN_QUOTES if quoted else IN_ROW
    is_ascii = not wide & _HIGH_BITS
    return _Scanned(count, is_ascii, taken, row_line, longest, ending, bounds[found - 1] + 1)
