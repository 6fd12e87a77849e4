"""Finding where JSON records lie, before anything is known to be valid."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.formats.json.scanner import (
    BACKSLASH,
    CLOSE,
    CLOSE_LIST,
    COMMA,
    OPEN,
    OPEN_LIST,
    QUOTE,
    SPACE,
)
from lookupsite.engine.formats.window import CR, LF
from lookupsite.engine.kernels.intrinsics import LANES, lowest_bit, positions_of, prefetch
from lookupsite.engine.kernels.jit import Bytes, OutLongs, inline, kernel
from lookupsite.engine.kernels.spans import byte_at, first_bits, running_xor

_FEW_VALUES, _AHEAD = 1 << 17, 2048
_BOM = (0xEF, 0xBB, 0xBF)


@dataclass(frozen=True)
class RecordSpans:
    starts: Array
    ends: Array
    record_lines: Array  # counted from 0
    size: int  # the bytes taken
    lines: int
    closed: bool = False  # the array's closing bracket was taken


class _Taken(NamedTuple):
    records: int
    size: int
    lines: int
    closed: bool


def split_lines(
    buffer: Array, size: int, room: int, final: bool, most: int = 1 << 62
) -> RecordSpans:
    """Up to `most` whole lines that start in the first `room` bytes and are not blank, trimmed."""
    found = arrays.empty(3 * min(size // 2 + 1, most), np.int64)
    return _split(found, _lines(buffer, size, room, final, found))


def split_values(
    buffer: Array, size: int, bracketed: bool, enough: int = 1 << 19, room: int | None = None
) -> RecordSpans:
    """The whole values of an array whose `[` is behind us, or objects that follow one another.

    It may stop once it has `enough`, and does stop once it has taken `room` bytes.
    """
    most = _FEW_VALUES
    while True:  # room for a value at every byte would be 24 times the text
        found = arrays.empty(3 * most, np.int64)
        taken = _values(buffer, size, size if room is None else room, bracketed, found)
        if taken.records < most or most >= enough:
            return _split(found, taken)
        most *= 8


def _split(found: Array, taken: _Taken) -> RecordSpans:
    starts, ends, record_lines = np.ascontiguousarray(found[: 3 * taken.records].reshape(-1, 3).T)
    return RecordSpans(starts, ends, record_lines, taken.size, taken.lines, taken.closed)


@inline
def _note(data: Bytes, start: int, end: int, line: int, found: OutLongs, count: int) -> bool:
    if start + 2 < end and (data[start], data[start + 1], data[start + 2]) == _BOM:
        start += 3  # of a file that was joined on
    while start < end and data[start] <= SPACE and data[start]:
        start += 1
    while start < end and data[end - 1] <= SPACE and data[end - 1]:
        end -= 1
    found[3 * count], found[3 * count + 1], found[3 * count + 2] = start, end, line
    return start < end


@inline
def _ends_line(data: Bytes, at: int, size: int) -> bool:
    byte = byte_at(data, at)
    return byte == LF or (byte == CR and (at + 1 == size or byte_at(data, at + 1) != LF))


@kernel
def _lines(data: Bytes, size: int, room: int, final: bool, found: OutLongs) -> _Taken:
    count = taken = line = 0
    for base in range(0, size, LANES):
        prefetch(data, base + _AHEAD)
        breaks = positions_of(data, base, CR, LF) & first_bits(size - base)
        while breaks:
            at, breaks = base + lowest_bit(breaks), breaks & breaks - 1
            if _ends_line(data, at, size):
                count += _note(data, taken, at, line, found, count)
                taken, line = at + 1, line + 1
                if taken >= room or 3 * count == len(found):
                    return _Taken(count, taken, line, False)
    if final:
        count += _note(data, taken, size, line, found, count)
    return _Taken(count, size if final else taken, line, False)


@kernel
def _values(data: Bytes, size: int, room: int, bracketed: bool, found: OutLongs) -> _Taken:
    count = taken = taken_lines = line = depth = 0
    quoted = escaped = 0  # carried from the last 64 bytes: all ones inside a string, and one bit
    for base in range(0, size, LANES):
        prefetch(data, base + _AHEAD)
        backslashes = positions_of(data, base, BACKSLASH, BACKSLASH) & ~escaped
        quotes, escaped = positions_of(data, base, QUOTE, QUOTE) & ~escaped, 0
        while backslashes:
            bit = backslashes & -backslashes
            quotes, backslashes = quotes & ~(bit << 1), backslashes & ~(bit * 3)
            escaped = bit >> 63 & 1
        breaks = positions_of(data, base, CR, LF)
        inside = running_xor(quotes) ^ quoted
        while breaks & inside:  # such a string is taken to end with its line
            unclosed = breaks & inside
            inside ^= -(unclosed & -unclosed)
        quoted, outside = inside >> 63, ~inside & first_bits(size - base)
        marks = positions_of(data, base, OPEN, OPEN_LIST) | breaks
        marks = (marks | positions_of(data, base, CLOSE, CLOSE_LIST)) & outside
        while True:
            coming = marks
            if not depth and bracketed:
                coming |= positions_of(data, base, COMMA, COMMA) & outside
            if not coming:
                break
            at, outside = base + lowest_bit(coming), outside & (coming ^ -coming)
            byte, marks = byte_at(data, at), marks & outside
            line += _ends_line(data, at, size)
            is_closer = byte | SPACE == CLOSE
            depth += (byte | SPACE == OPEN) - is_closer
            if not (byte == COMMA or (is_closer and depth < 1 - bracketed)):
                continue
            first, closed = taken, bracketed and byte == CLOSE_LIST
            while data[first] <= SPACE:
                taken_lines, first = taken_lines + _ends_line(data, first, size), first + 1
            end = at + 1 - (closed or byte == COMMA)
            count += _note(data, taken, end, taken_lines, found, count) or not closed
            taken, taken_lines, depth = at + 1, line, 0
            if closed or taken >= room or 3 * count == len(found):
                return _Taken(count, taken, taken_lines, closed)
    return _Taken(count, taken, taken_lines, False)
