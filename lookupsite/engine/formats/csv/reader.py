"""Reading the rows of a CSV file, from any position."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.formats.csv import scanner
from lookupsite.engine.formats.csv.block import DelimitedBlock
from lookupsite.engine.formats.csv.dialect import FIELDS_LINE
from lookupsite.engine.formats.csv.rewriter import (
    Rewritten,
    is_standard,
    may_be_literal,
    may_escape,
    rewrite_rows,
)
from lookupsite.engine.formats.csv.scanner import CR, FIRST, LF, LINE, QUOTE, WIDTH, Scan, scan
from lookupsite.engine.formats.encodings import count_lines, to_text, to_utf8
from lookupsite.engine.formats.headers import is_blank, repeats_header
from lookupsite.engine.formats.notes import BLANK_LINES, COMMENTS, KEPT_TOTAL, add_note
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.formats.window import (
    BLOCK_RECORDS,
    Window,
    line_starts,
    seek_line,
    with_slack,
)
from lookupsite.engine.limits import Limits, LineFault, format_size

_GUESSES = 256
_TRIAL_BYTES = 8 << 10


def read_delimited(window: Window, layout: Layout) -> Iterator[DelimitedBlock]:
    while not window.finished:
        window.fill()
        lines = window.cursor.lines
        buffer, found = next_rows(window, layout, window.room)
        block = DelimitedBlock(buffer, found, layout, lines)
        block.keep_records(found.suspects, window.cursor.notes)
        total = layout.skips_headers and block.size and block.total_at(-1)
        if total and _is_at_header(window, layout):
            add_note(window.cursor.notes, KEPT_TOTAL, 1, text=total)
        if block.size or block.rejects:
            yield block


def _is_at_header(window: Window, layout: Layout) -> bool:
    """The next block will not know the row above its first."""
    window.fill(_TRIAL_BYTES)
    text = to_text(
        window.buffer[: min(window.size, _TRIAL_BYTES)].tobytes(), window.cursor.encoding
    )
    cells = re.split("[\r\n]", text.lstrip("\r\n"), maxsplit=1)[0].split(layout.delimiter)
    with suppress(LineFault):  # the next block raises it, by its line
        return not is_blank(cells) and repeats_header(cells, layout, 0, {})
    return False


def next_rows(window: Window, layout: Layout, room: int) -> tuple[Array, Scan]:
    """Take the rows that start in the next `room` bytes, in UTF-8 and standard CSV."""
    cursor, limits = window.cursor, window.limits
    while not (rows := _scan_rows(window, layout, room)):
        window.grow()
    buffer, found, taken = rows
    text = buffer[: found.size]
    converted = text if found.is_ascii else to_utf8(text, cursor, limits, layout.code_page)
    if converted is not text:
        buffer = with_slack(converted)
        found = scan(buffer, len(converted), len(converted), layout, final=True)
    if found.longest > limits.cell_bytes:
        _check_cells(buffer, found, cursor.lines, limits)
    window.advance(taken, found.lines)
    return buffer, found


def _scan_rows(window: Window, layout: Layout, room: int) -> tuple[Array, Scan, int] | None:
    """Last comes how many of the window's bytes they took. None if no row ends in the window.

    A fault after the first row is met again once the rows before it are done.
    """
    buffer, size, limits = window.buffer, window.whole_size(), window.limits
    found = scan(buffer, size, room, layout, window.ended, 2 * BLOCK_RECORDS)
    if not window.size or not _needs_rewriting(buffer, found, layout):
        add_note(window.cursor.notes, BLANK_LINES, _lines_outside_rows(buffer, found))
        return buffer, found, found.size
    standard = rewrite_rows(buffer, size, room, layout, window.ended, limits.cell_bytes)
    if not standard.taken:
        _check_unfinished(window, found, standard.is_stuck)
        return None
    _note_comments(window, standard, layout)
    found = scan(standard.buffer, standard.size, standard.size, layout, final=True)
    blank = _lines_outside_rows(standard.buffer, found) - standard.comments
    add_note(window.cursor.notes, BLANK_LINES, blank)
    return standard.buffer, found, standard.taken


def _lines_outside_rows(buffer: Array, found: Scan) -> int:
    rows, is_unended = found.rows, bool(found.size) and buffer[found.size - 1] not in (CR, LF)
    if found.lines + is_unended == len(rows):
        return 0
    # A cell can hold line breaks, so only those from each row's end to the next row are counted.
    # That row's first byte keeps a CR apart from the next gap's LF.
    starts = np.append(0, found.bounds[rows[:, FIRST] + rows[:, WIDTH]])
    ends = np.append(found.bounds[rows[:, FIRST]] + 2, found.size)
    gaps = arrays.content(arrays.gather(buffer, starts, ends))
    return count_lines(gaps) + is_unended - len(rows)


def _needs_rewriting(buffer: Array, found: Scan, layout: Layout) -> bool:
    """Unless it is plain that `rewrite_rows` would leave these rows as they are."""
    if not (is_standard(layout) and found.size):
        return True
    if layout.comment:
        firsts = buffer[found.bounds[found.rows[found.suspects, FIRST]] + 1]
        if np.isin(firsts, [ord(" "), ord(layout.comment[0])]).any():
            return True
    if found.ending == scanner.BAD_QUOTE:
        return True
    widths, usual = found.rows[:, WIDTH], (layout.header_width, layout.usual_width)
    if may_escape(layout) and widths.max(initial=0) > max(usual):
        return b'\\"' in buffer[: found.size].tobytes() or may_be_literal(layout)
    lines = found.lines + (buffer[found.size - 1] not in (CR, LF))
    if may_be_literal(layout) and not (lines == len(widths) and np.isin(widths, usual).all()):
        return bool((buffer[: found.size] == QUOTE).any())
    return False


def _note_comments(window: Window, found: Rewritten, layout: Layout) -> None:
    if not found.comments:
        return
    cursor, before = window.cursor, window.buffer[: found.first_comment]
    line = cursor.lines + count_lines(before) + 1
    text = to_text(window.buffer[found.first_comment : found.taken].tobytes(), cursor.encoding)
    add_note(cursor.notes, COMMENTS, found.comments, line, re.split("[\r\n]", text, maxsplit=1)[0])
    for named in FIELDS_LINE.finditer(text) if layout.fields_line else ():
        if named[1] != layout.fields_line:
            problem = "The log's fields change here, so its later rows do not fit the first names."
            line += text.count("\n", 0, named.start())
            raise LineFault(line, f"{problem} Send its two parts as separate files.")


def _check_unfinished(window: Window, found: Scan, is_stuck: bool) -> None:
    """No whole row is in the window. `found` is the scanner's view of why."""
    limits = window.limits
    line = window.cursor.lines + count_lines(window.buffer[: found.last_cell]) + 1
    oversized = window.size - found.last_cell > 2 * limits.cell_bytes + len('""\r')
    fix = "Close it, and write any quote in it twice. If quotes are just text, set quote to none."
    if is_stuck and (window.ended or found.ending != scanner.IN_QUOTES):
        raise LineFault(line, f"A quote opens a cell here and never closes properly. {fix}")
    if is_stuck:
        limit = format_size(limits.cell_bytes)
        problem = f"A quote opens a cell here and does not close within the cell limit of {limit}."
        raise LineFault(line, f"{problem} {fix}", "limit")
    if oversized and found.ending == scanner.IN_ROW:
        raise limits.oversized_cell(line)


def _check_cells(buffer: Array, found: Scan, lines_before: int, limits: Limits) -> None:
    bounds = found.bounds[: found.rows[-1, FIRST] + found.rows[-1, WIDTH] + 1]
    for cell in (np.diff(bounds) - 1 > limits.cell_bytes).nonzero()[0]:
        text = buffer[bounds[cell] + 1 : bounds[cell + 1]]
        quoting = int((text == QUOTE).sum()) // 2 + 1 if text[0] == QUOTE else 0
        if len(text) - quoting > limits.cell_bytes:
            row = max(0, int(found.rows[:, FIRST].searchsorted(cell, "right")) - 1)
            raise limits.oversized_cell(lines_before + int(found.rows[row, LINE]) + 1)


def seek_row(window: Window, layout: Layout) -> None:
    """Move to the first line from which the text reads as rows of the usual width."""
    seek_line(window)
    sound = []
    for start in islice(line_starts(window), _GUESSES):
        buffer, size, final = window.buffer[start:], window.whole_size() - start, window.ended
        if not is_standard(layout):
            found = rewrite_rows(
                buffer, size, _TRIAL_BYTES, layout, final, window.limits.cell_bytes
            )
            if found.is_stuck:
                continue
            buffer, size, final = found.buffer, found.size, True
        trial = scan(buffer, size, min(size, _TRIAL_BYTES), layout, final)
        unclosed = trial.ending == scanner.IN_QUOTES and final
        if trial.ending != scanner.BAD_QUOTE and not unclosed:
            sound.append(start)
            if (trial.rows[:3, WIDTH] == layout.usual_width).all():
                window.advance(start)
                return
    window.advance(sound[0] if sound else next(line_starts(window), window.size))
