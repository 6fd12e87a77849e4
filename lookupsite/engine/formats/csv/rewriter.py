"""Rewriting rows as standard CSV, for the scanner.

The scanner knows one dialect, and is fast. This goes a byte at a time, and takes out comment lines,
backslashes before quotes, and the runs of spaces that line columns up. Where the quoting was only
guessed, it also gives a row that makes no sense a second reading. That depends on the row and the
next line alone, so a file reads the same however it is cut into blocks and chunks.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.formats.csv.scanner import CR, LF, QUOTE, SPACE, TAB
from lookupsite.engine.formats.options import NONE, Layout
from lookupsite.engine.formats.window import SLACK
from lookupsite.engine.kernels.jit import Bytes, Longs, OutBytes, OutLongs, inline, kernel, step

# How a row's quotes are read. LITERAL ones are text, in a file that is taken to have quoting.
_DOUBLED, _BACKSLASHED, _LITERAL, _UNQUOTED = range(4)
_WHOLE, _BAD, _CUT_OFF = range(3)
_DELIMITER, _PADDED, _READING, _MAY_ESCAPE, _MAY_BE_LITERAL, _WIDTH, _USUAL, _LONGEST = range(8)
_COMMENTS, _FIRST_COMMENT, _ESCAPED_ROWS, _LITERAL_ROWS = range(4)
_BACKSLASH = ord("\\")


@dataclass(frozen=True)
class Rewritten:
    buffer: Array  # it has the same lines: a comment leaves a blank one
    size: int
    taken: int  # of the original's bytes
    is_stuck: bool  # at a row that cannot be read
    comments: int
    first_comment: int  # its position in the original
    escaped_rows: int
    literal_rows: int


class _Row(NamedTuple):
    state: int
    end: int  # in the original
    written: int  # its end in the copy
    cells: int
    runs_on: bool  # past its first line


def may_escape(layout: Layout) -> bool:
    return layout.quote != NONE and layout.escape == '"' and "escape" not in layout.given


def may_be_literal(layout: Layout) -> bool:
    """Programs that write commas or semicolons quote their cells. Others often do not."""
    is_guessed = layout.quote != NONE and not {"quote", "escape"} & set(layout.given)
    return is_guessed and layout.delimiter in ("\t", "|", " ") and layout.usual_width > 1


def is_aligned(layout: Layout) -> bool:
    return layout.padded and layout.delimiter == " "


def is_standard(layout: Layout) -> bool:
    """Whether the scanner can take the rows as they are."""
    return not is_aligned(layout) and (layout.quote == NONE or layout.escape == '"')


def rewrite_rows(
    buffer: Array, size: int, room: int, layout: Layout, final: bool, cell_bytes: int
) -> Rewritten:
    """The whole rows that start in the first `room` bytes, up to one that cannot be read."""
    reading = _UNQUOTED if layout.quote == NONE else _BACKSLASHED * (layout.escape != '"')
    dialect = np.zeros(8, np.int64)
    dialect[[_DELIMITER, _PADDED, _READING]] = ord(layout.delimiter or ","), layout.padded, reading
    dialect[[_MAY_ESCAPE, _MAY_BE_LITERAL]] = may_escape(layout), may_be_literal(layout)
    dialect[[_WIDTH, _USUAL]] = layout.header_width, layout.usual_width
    dialect[_LONGEST] = 2 * cell_bytes + 2
    comment = np.frombuffer((layout.comment or "").encode(), np.uint8)
    out, counts = arrays.empty(3 * size + SLACK, np.uint8), np.zeros(4, np.int64)
    taken, written, is_stuck = _rewrite(buffer, size, room, final, dialect, comment, out, counts)
    return Rewritten(out, written, taken, is_stuck, *counts.tolist())


@inline
def _line_end(data: Bytes, at: int, size: int) -> int:
    while at < size and data[at] != LF and data[at] != CR:
        at += 1
    return at


@inline
def _next_line(data: Bytes, end: int, size: int) -> int:
    return min(size, end + 1 + (end + 1 < size and data[end] == CR and data[end + 1] == LF))


@inline
def _is_comment(data: Bytes, at: int, size: int, comment: Bytes) -> bool:
    """A space at the end of the mark also stands for the end of the line."""
    while at < size and data[at] == SPACE:
        at += 1
    for n in range(len(comment)):
        byte = data[at + n] if at + n < size else LF
        if byte != comment[n] and not (comment[n] == SPACE and byte in (TAB, CR, LF)):
            return False
    return len(comment) > 0


@inline
def _fits(cells: int, dialect: Longs) -> bool:
    return bool(cells == dialect[_WIDTH] or cells == dialect[_USUAL] or not dialect[_WIDTH])


@inline
def _line_fits(data: Bytes, at: int, end: int, dialect: Longs) -> bool:
    cells = 1
    for byte in data[at:end]:
        cells += byte == dialect[_DELIMITER]
    return bool(cells == dialect[_WIDTH] or cells == dialect[_USUAL])


@inline
def _stands_alone(
    data: Bytes, at: int, size: int, final: bool, dialect: Longs, comment: Bytes, reach: int
) -> int:
    """_WHOLE if the line has the table's width, as have those that its quote would swallow.

    `reach` is where the quoted row would end. With -1 it would not, and the next line decides.
    """
    start = at
    while True:
        end = _line_end(data, at, size)
        if end == size and not final:
            return _CUT_OFF
        is_last = end == size or 0 <= reach <= end
        if at < end and (
            at == start or 0 <= reach <= end or not _is_comment(data, at, size, comment)
        ):
            if not _line_fits(data, at, end, dialect):
                return _BAD
            is_last |= reach < 0 and at > start
        if is_last:
            return _WHOLE
        at = _next_line(data, end, size)


@inline
def _copy_byte(
    data: Bytes, at: int, end: int, escapes: bool, out: OutBytes, to: int
) -> tuple[int, int]:
    """One character of a cell that is written in quotes."""
    if escapes and data[at] == _BACKSLASH and at + 1 < end and data[at + 1] in (QUOTE, _BACKSLASH):
        at += 1
    out[to] = out[to + 1] = data[at]
    return at + 1, to + 1 + (data[at] == QUOTE)


@step
def _copy_row(
    data: Bytes,
    at: int,
    size: int,
    final: bool,
    dialect: Longs,
    reading: int,
    out: OutBytes,
    to: int,
) -> _Row:
    delimiter, escapes = dialect[_DELIMITER], reading == _BACKSLASHED
    aligned, cells, runs_on = dialect[_PADDED] and delimiter == SPACE, 0, False
    while True:
        while dialect[_PADDED] and at < size and data[at] == SPACE:
            out[to] = SPACE
            at, to = at + 1, to + (not aligned)
        if aligned and cells and (at == size or data[at] in (CR, LF)):
            to -= 1
            break
        cells += 1
        if at < size and data[at] == QUOTE and reading <= _BACKSLASHED:
            out[to] = QUOTE
            opened, at, to = at, at + 1, to + 1
            while at < size and (data[at] != QUOTE or (at + 1 < size and data[at + 1] == QUOTE)):
                if at - opened > dialect[_LONGEST]:
                    return _Row(_BAD, at, to, cells, runs_on)
                runs_on |= data[at] == LF or data[at] == CR
                at, to = _copy_byte(data, at + (data[at] == QUOTE), size, escapes, out, to)
            if at == size:
                return _Row(_BAD if final else _CUT_OFF, at, to, cells, runs_on)
            out[to] = QUOTE
            at, to = at + 1, to + 1
            while at < size and data[at] != delimiter and data[at] in (SPACE, TAB):
                out[to] = data[at]
                at, to = at + 1, to + 1
            if at < size and data[at] != delimiter and data[at] not in (CR, LF):
                return _Row(_BAD, at, to, cells, runs_on)
        else:
            end, has_quote = at, False
            while end < size and data[end] != delimiter and data[end] not in (CR, LF):
                has_quote, end = has_quote or data[end] == QUOTE, end + 1
            wraps = has_quote and (escapes or (reading == _LITERAL and data[at] == QUOTE))
            out[to] = QUOTE
            to += wraps
            while at < end:
                if wraps or escapes:
                    at, to = _copy_byte(data, at, end, escapes, out, to)
                else:
                    out[to] = data[at]
                    at, to = at + 1, to + 1
            out[to] = QUOTE
            to += wraps
        if at == size or data[at] != delimiter:
            break
        out[to] = delimiter
        at, to = at + 1, to + 1
    return _Row(_CUT_OFF if at == size and not final else _WHOLE, at, to, cells, runs_on)


@inline
def _choose_reading(
    data: Bytes,
    at: int,
    size: int,
    final: bool,
    dialect: Longs,
    comment: Bytes,
    out: OutBytes,
    to: int,
) -> int:
    """For a row that is not one line of the table's width. -1 if more text is needed to tell."""
    usual = dialect[_READING]
    row = _copy_row(data, at, size, final, dialect, usual, out, to)
    if row.state == _CUT_OFF:  # where the quote closes decides, and not where the block ends
        return -1
    alone = _BAD
    if dialect[_MAY_BE_LITERAL]:
        reach = -1 if row.runs_on and row.state != _WHOLE else row.end
        alone = _stands_alone(data, at, size, final, dialect, comment, reach)
    if alone == _CUT_OFF:
        return -1
    is_wide = row.state == _WHOLE and row.cells > dialect[_WIDTH] and not _fits(row.cells, dialect)
    if dialect[_MAY_ESCAPE] and (alone == _WHOLE or row.state == _BAD or is_wide):
        may_run_on = row.state == _BAD and alone != _WHOLE
        row = _copy_row(data, at, size, final, dialect, _BACKSLASHED, out, to)
        if row.state == _CUT_OFF and may_run_on:
            return -1
        if row.state == _WHOLE and _fits(row.cells, dialect) and (may_run_on or not row.runs_on):
            return _BACKSLASHED
    return _LITERAL if alone == _WHOLE else int(usual)


@kernel
def _rewrite(
    data: Bytes,
    size: int,
    room: int,
    final: bool,
    dialect: Longs,
    comment: Bytes,
    out: OutBytes,
    counts: OutLongs,
) -> tuple[int, int, bool]:
    at = to = 0
    while at < min(room, size):
        if _is_comment(data, at, size, comment):
            end, written = _line_end(data, at, size), to
            if end == size and not final:
                break
            counts[_FIRST_COMMENT] = counts[_FIRST_COMMENT] if counts[_COMMENTS] else at
            counts[_COMMENTS] += 1
            out[written] = SPACE  # or the line ends around it could join into one
            written += 1
        else:
            reading = dialect[_READING]
            row = _copy_row(data, at, size, final, dialect, reading, out, to)
            if row.state != _WHOLE or row.runs_on or not _fits(row.cells, dialect):
                reading = _choose_reading(data, at, size, final, dialect, comment, out, to)
                if reading < 0:
                    break
                row = _copy_row(data, at, size, final, dialect, reading, out, to)
                if row.state != _WHOLE:
                    return at, to, row.state == _BAD
                counts[_ESCAPED_ROWS] += reading == _BACKSLASHED
                counts[_LITERAL_ROWS] += reading == _LITERAL
            end, written = row.end, row.written
        at, to = _next_line(data, end, size), written
        for byte in data[end:at]:
            out[to] = byte
            to += 1
    return at, to, False
