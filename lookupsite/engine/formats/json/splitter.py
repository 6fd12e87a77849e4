"""Finding where JSON records lie, before anything is known to be valid."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.formats.json.objects import (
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
from lookupsite.engine.kernels.intrinsics import LANES, lowest_bit, positions_of
from lookupsite.engine.kernels.jit import Bytes, OutLongs, inline, kernel

_FEW_VALUES = 1 << 17
_BOM = (0xEF, 0xBB, 0xBF)


@dataclass(frozen=True)
class Split:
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


def split_lines(buffer: Array, size: int, room: int, final: bool) -> Split:
    """The whole lines that start in the first `room` bytes and are not blank, trimmed."""
    found = arrays.empty(3 * (size // 2 + 1), np.int64)
    return _split(found, _lines(buffer, size, room, final, found))


def split_values(buffer: Array, size: int, bracketed: bool, enough: int = 1 << 19) -> Split:
    """The whole values of an array whose `[` is behind us, or objects that follow one another.

    It may stop once it has `enough`.
    """
    most = _FEW_VALUES
    while True:  # room for a value at every byte would be 24 times the text
        found = arrays.empty(3 * most, np.int64)
        taken = _values(buffer, size, bracketed, found)
        if taken.records < most or most >= enough:
            return _split(found, taken)
        most *= 8


def _split(found: Array, taken: _Taken) -> Split:
    starts, ends, record_lines = np.ascontiguousarray(found[: 3 * taken.records].reshape(-1, 3).T)
    return Split(starts, ends, record_lines, taken.size, taken.lines, taken.closed)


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


@kernel
def _lines(data: Bytes, size: int, room: int, final: bool, found: OutLongs) -> _Taken:
    count = taken = line = at = 0
    while taken < room:
        breaks = positions_of(data, at, CR, LF)
        at += lowest_bit(breaks) if breaks else LANES
        if at >= size:
            if final:
                count += _note(data, taken, size, line, found, count)
                taken = size
            break
        if breaks:
            count += _note(data, taken, at, line, found, count)
            at += 2 if data[at] == CR and at + 1 < size and data[at + 1] == LF else 1
            taken, line = at, line + 1
    return _Taken(count, taken, line, False)


@inline
def _string_end(data: Bytes, at: int, size: int) -> int:
    """Its closing quote, or else the end of its line, or `size` or more."""
    while at < size:
        marks = positions_of(data, at, QUOTE, BACKSLASH) | positions_of(data, at, LF, LF)
        at += lowest_bit(marks) if marks else LANES
        if marks and at < size:
            if data[at] != BACKSLASH:
                break
            at += 2
    return at


@kernel
def _values(data: Bytes, size: int, bracketed: bool, found: OutLongs) -> _Taken:
    count = taken = taken_lines = line = depth = at = 0
    first_line = -1
    while at < size and 3 * count < len(found):
        byte = data[at]
        if first_line < 0 and byte > SPACE:
            first_line = line
        ended = False
        if byte == QUOTE:
            at = _string_end(data, at + 1, size)
            line += at < size and data[at] == LF
        elif byte in (OPEN, OPEN_LIST):
            depth += 1
        elif byte in (CLOSE, CLOSE_LIST):
            depth -= 1
            ended = depth < 0 or (depth == 0 and not bracketed)
        elif byte == COMMA:
            ended = depth == 0 and bracketed
        else:
            line += byte == LF or (byte == CR and (at + 1 == size or data[at + 1] != LF))
        at += 1
        if ended:
            closed = bracketed and byte == CLOSE_LIST
            end = at - (closed or byte == COMMA)
            count += _note(data, taken, end, first_line, found, count) or not closed
            taken, taken_lines, first_line, depth = at, line, -1, 0
            if closed:
                return _Taken(count, taken, taken_lines, True)
    return _Taken(count, taken, taken_lines, False)
