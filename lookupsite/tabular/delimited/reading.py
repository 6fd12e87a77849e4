"""Reading CSV: its header, and then its rows from any position."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
from msgspec.structs import replace

from lookupsite.errors import Refusal
from lookupsite.tabular.arrays import Array
from lookupsite.tabular.decoding import count_lines, to_utf8
from lookupsite.tabular.delimited import scanning
from lookupsite.tabular.delimited.block import DelimitedBlock
from lookupsite.tabular.delimited.dialect import guess_dialect
from lookupsite.tabular.delimited.scanning import FIRST, LINE, QUOTE, WIDTH, Scan, scan
from lookupsite.tabular.headers import distinct_names, empty_file, numbered_names
from lookupsite.tabular.limits import Limits, LineFault, spell_size
from lookupsite.tabular.options import FileOptions, Layout
from lookupsite.tabular.window import Window, line_starts, seek_line, with_slack

_ENOUGH_ROWS = 10
_LONGEST_HEAD = 2 << 20
_GUESSES = 256
_CTRL_Z = 0x1A
_TRIAL_BYTES = 8 << 10
_NEWLINE = re.compile(rb"\r\n?|\n|")


def inspect_delimited(window: Window, layout: Layout, options: FileOptions) -> Layout:
    while True:
        # One character to a byte: delimiters and line ends are ASCII whatever the rest is.
        head = str(window.buffer[: window.size].data, "latin-1")
        guess = guess_dialect(head, options)
        if window.ended or (guess and len(guess.rows) >= _ENOUGH_ROWS):
            break
        if window.size >= _LONGEST_HEAD and (guess or not options.skip_rows):
            break
        window.grow()
    if guess is None and not window.ended:
        size = spell_size(_LONGEST_HEAD)
        raise Refusal(f"The first {size} of the file are blank. Take the blank lines out.", "empty")
    if guess is None:
        raise empty_file(options)
    window.limits.check_columns(len(guess.rows[0]))
    window.advance(guess.size, guess.skipped)
    width = len(guess.rows[0])
    first_line = re.split("[\r\n]", head[guess.size :], maxsplit=1)[0]
    layout = replace(
        layout,
        delimiter=guess.delimiter,
        padded=0 < width - 1 <= first_line.count(f"{guess.delimiter} "),
        skipped=guess.skipped,
        start=window.cursor.position,
        lines=guess.skipped,
        usual_width=guess.width,
        decimal=options.decimal or ("," if guess.delimiter == ";" else None),
    )
    return _with_first_row(window, layout)


def read_delimited(window: Window, layout: Layout) -> Iterator[DelimitedBlock]:
    if not window.cursor.exact:
        _seek_row(window, layout)
    window.cursor.start = window.cursor.position
    while not window.finished:
        window.fill()
        block = _next_block(window, layout, window.room)
        if block.size or block.rejects:
            yield block


def _with_first_row(window: Window, layout: Layout) -> Layout:
    buffer, found = _next_rows(window, layout, 1)
    if not len(found.rows):
        raise empty_file(FileOptions())
    width = int(found.rows[0, WIDTH])
    bounds = found.bounds[: width + 1].tolist()
    ending = _NEWLINE.match(buffer[bounds[-1] : found.size].tobytes())
    names = numbered_names(width if layout.has_header else max(width, layout.usual_width))
    window.limits.check_columns(len(names))
    layout = replace(layout, names=names, newline=(ending and ending[0].decode()) or "\n")
    if not layout.has_header:
        return layout
    header = DelimitedBlock(buffer, found, layout, 0)
    given = [header.cells(name)[0].as_py().strip() for name in names]
    names = distinct_names(given)
    spelled = [str(buffer[bounds[n] + 1 : bounds[n + 1]].data, "utf-8") for n in range(width)]
    return replace(
        layout,
        names=names,
        header_cells=[spelled[n] if given[n] == names[n] else "" for n in range(width)],
        start=window.cursor.position,
        lines=window.cursor.lines,
    )


def _next_block(window: Window, layout: Layout, room: int) -> DelimitedBlock:
    lines = window.cursor.lines
    return DelimitedBlock(*_next_rows(window, layout, room), layout, lines)


def _next_rows(window: Window, layout: Layout, room: int) -> tuple[Array, Scan]:
    """Take the rows that start in the next `room` bytes, in UTF-8."""
    cursor, limits = window.cursor, window.limits
    while True:
        buffer = window.buffer
        if window.ended and window.size and buffer[window.size - 1] == _CTRL_Z:
            window.size -= 1  # the end mark that `copy a.csv+b.csv` and older exports leave
        found = _scan(buffer, window.whole_size(), room, layout, window.ended)
        if found.size or not window.size:  # a fault is met again once these rows are done
            break
        _check_unfinished(window, found)
        window.grow()
    size, text = found.size, buffer[: found.size]
    if (converted := to_utf8(text, cursor, limits)) is not text:
        buffer = with_slack(converted)
        found = _scan(buffer, len(converted), len(converted), layout, final=True)
    if found.longest > limits.cell_bytes:
        _check_cells(buffer, found, cursor.lines, limits)
    window.advance(size, found.lines)
    return buffer, found


def _scan(buffer: Array, size: int, room: int, layout: Layout, final: bool) -> Scan:
    return scan(buffer, size, room, layout.delimiter or ",", layout.padded, final)


def _check_unfinished(window: Window, found: Scan) -> None:
    line = window.cursor.lines + count_lines(window.buffer[: found.last_cell]) + 1
    oversized = window.size - found.last_cell > 2 * window.limits.cell_bytes + len('""\r')
    mend = "Close it, and write any quote inside it twice."
    if found.ending == scanning.BAD_QUOTE or (found.ending == scanning.IN_QUOTES and window.ended):
        raise LineFault(line, f"A quote opens a cell here and never closes properly. {mend}")
    if oversized and found.ending == scanning.IN_QUOTES:
        limit = spell_size(window.limits.cell_bytes)
        problem = f"A quote opens a cell here and does not close within the cell limit of {limit}."
        raise LineFault(line, f"{problem} {mend}", "limit")
    if oversized:
        raise window.limits.oversized_cell(line)


def _check_cells(buffer: Array, found: Scan, lines_before: int, limits: Limits) -> None:
    bounds = found.bounds[: found.rows[-1, FIRST] + found.rows[-1, WIDTH] + 1]
    for cell in (np.diff(bounds) - 1 > limits.cell_bytes).nonzero()[0]:
        text = buffer[bounds[cell] + 1 : bounds[cell + 1]]
        quoting = int((text == QUOTE).sum()) // 2 + 1 if text[0] == QUOTE else 0
        if len(text) - quoting > limits.cell_bytes:
            row = max(0, int(found.rows[:, FIRST].searchsorted(cell, "right")) - 1)
            raise limits.oversized_cell(lines_before + int(found.rows[row, LINE]) + 1)


def _seek_row(window: Window, layout: Layout) -> None:
    """Move to the first line from which the text reads as rows of the usual width."""
    seek_line(window)
    sound = []
    for start in islice(line_starts(window), _GUESSES):
        size = window.whole_size() - start
        trial = _scan(window.buffer[start:], size, min(size, _TRIAL_BYTES), layout, window.ended)
        unclosed = trial.ending == scanning.IN_QUOTES and window.ended
        if trial.ending != scanning.BAD_QUOTE and not unclosed:
            sound.append(start)
            if (trial.rows[:3, WIDTH] == layout.usual_width).all():
                window.advance(start)
                return
    window.advance(sound[0] if sound else next(line_starts(window), window.size))
