"""CSV's `Reader`, which finds a file's header, and where its records start and end."""

import csv

from msgspec.structs import replace

from lookupsite.engine.formats.csv.block import DelimitedBlock
from lookupsite.engine.formats.csv.dialect import (
    Guess,
    guess_dialect,
    has_aligned_columns,
    has_comments,
    most_cells,
    split_lines,
)
from lookupsite.engine.formats.csv.reader import next_rows, read_delimited, seek_row
from lookupsite.engine.formats.csv.rewriter import may_be_literal, may_escape, rewrite_rows
from lookupsite.engine.formats.csv.scanner import WIDTH
from lookupsite.engine.formats.encodings import to_text
from lookupsite.engine.formats.footers import (
    MOST_GUESSED_ROWS,
    NOTED_ROWS,
    count_footer,
    ends_in_records,
)
from lookupsite.engine.formats.headers import (
    Row,
    bare_name,
    distinct_names,
    empty_file,
    extent,
    has_only_words,
    is_numbered,
    numbered_names,
    starts_with_units,
)
from lookupsite.engine.formats.notes import KEPT_UNITS, Notes, add_note
from lookupsite.engine.formats.options import NONE, Expected, FileOptions, Layout
from lookupsite.engine.formats.text import LINE_END, TextReader
from lookupsite.engine.formats.window import HEAD_BYTES, Window, with_slack
from lookupsite.engine.limits import format_size
from lookupsite.errors import Refusal

_ENOUGH_ROWS = 10
_GLANCED_BYTES = 12 << 10
_LONGEST_HEAD = 2 << 20


class CsvReader(TextReader):
    read_window = staticmethod(read_delimited)
    seek_record = staticmethod(seek_row)

    def inspect_head(
        self, window: Window, layout: Layout, name: str, options: FileOptions, expected: Expected
    ) -> Layout:
        guess, lines = _guess(window, options, expected)
        window.limits.check_columns(len(guess.rows[0]))
        head = window.buffer[: window.size].tobytes().splitlines(keepends=True)
        window.advance(sum(map(len, head[: guess.skipped])), guess.skipped)
        width, first_line = len(guess.rows[0]), "".join(lines[guess.skipped :][:1])
        is_padded = 0 < width - 1 <= first_line.count(f"{guess.delimiter} ")
        layout = replace(
            layout,
            delimiter=guess.delimiter,
            quote=options.quote or (NONE if guess.fields_line and guess.delimiter == "\t" else '"'),
            escape=options.escape or '"',
            comment=guess.comment,
            fields_line=guess.fields_line,
            padded=has_aligned_columns([first_line], " ") if guess.delimiter == " " else is_padded,
            skipped=guess.skipped - bool(guess.names),
            start=window.cursor.position,
            lines=guess.skipped,
            usual_width=guess.width,
            decimal=options.decimal or ("," if guess.delimiter == ";" else None),
        )
        if guess.names:
            window.limits.check_columns(len(guess.names))
            newline = "\r\n" if lines[0].endswith("\r\n") else "\n"
            layout = replace(layout, names=distinct_names(guess.names), newline=newline)
        else:
            layout = _with_first_row(window, layout)
        records = guess.rows[layout.has_header and not guess.names :]
        layout = replace(
            layout,
            most_cells=most_cells(records, len(layout.names)),
            skips_headers=layout.has_header,
            has_only_words=has_only_words(records, layout.names),
        )
        if layout.has_header and starts_with_units(records):
            add_note(
                notes := dict(layout.notes), KEPT_UNITS, 1, text=guess.delimiter.join(records[0])
            )
            layout = replace(layout, notes=notes)
        layout = replace(_with_quoting(window, layout), encoding=window.cursor.encoding)
        # A lookup is read whole before its columns are settled, so it needs no guess.
        return layout if expected.is_lookup else _without_empty_end(window, layout, expected)

    def may_have_footer(self, layout: Layout, options: FileOptions) -> bool:
        return True

    def guess_footer(
        self, layout: Layout, notes: Notes, head: bytes, tail: bytes, is_whole: bool
    ) -> int:
        """The bytes of a total and notes at the end of `tail`."""
        if _ends_in_records(layout, head, tail[layout.start if is_whole else 0 :]):
            return 0
        lines = (tail[layout.start :] if is_whole else tail).splitlines(keepends=True)[
            not is_whole :
        ]
        last: list[Row] = []
        while len(last) < min(len(lines), MOST_GUESSED_ROWS + layout.usual_footer):
            text = to_text(lines[-1 - len(last)], layout.encoding)
            if layout.quote != NONE and text.count('"') % 2:  # it may end a cell of several lines
                break
            row = next(iter(_rows(text, layout)), [])
            if _is_header(row, layout):  # what lies above it ended another file
                break
            last.insert(0, row)
        if is_whole:
            above = b"".join(lines[: len(lines) - len(last)])
        else:
            above = b"".join(head[layout.start :].splitlines(keepends=True)[:-1])
        rows = _rows(to_text(above, layout.encoding), layout)
        records = [row for row in rows if not _is_header(row, layout)]
        count = count_footer(
            records, last, is_whole, notes, layout.delimiter or ",", layout.usual_footer
        )
        return sum(map(len, lines[len(lines) - count :]))


def _ends_in_records(layout: Layout, head: bytes, tail: bytes) -> bool:
    first = head[layout.start : layout.start + _GLANCED_BYTES].splitlines(keepends=True)[:-1][:1]
    lines = first + tail[-_GLANCED_BYTES:].splitlines(keepends=True)[1:][-NOTED_ROWS:]
    if layout.usual_footer or any(line.count(b'"') % 2 for line in lines):
        return False
    rows = _rows(to_text(b"".join(lines), layout.encoding), layout)
    if len(rows) != 1 + NOTED_ROWS or _is_header(rows[0], layout):
        return False
    return ends_in_records(rows[0], rows[1:])


def _rows(text: str, layout: Layout) -> list[Row]:
    data = text.encode()
    found = rewrite_rows(with_slack(data), len(data), len(data), layout, True, len(data))
    rows = csv.reader(
        split_lines(found.buffer[: found.size].tobytes().decode()),
        delimiter=layout.delimiter or ",",
        skipinitialspace=layout.padded,
        quoting=csv.QUOTE_NONE if layout.quote == NONE else csv.QUOTE_MINIMAL,
    )
    return [row for row in rows if any(map(str.strip, row))]


def _is_header(row: Row, layout: Layout) -> bool:
    has_a_name = not set(layout.names).isdisjoint(map(str.strip, row))  # far quicker to ask
    if not (layout.has_header and has_a_name):
        return False
    return distinct_names(row[: max(extent(row), len(layout.names))]) == layout.names


def _guess(window: Window, options: FileOptions, expected: Expected) -> tuple[Guess, list[str]]:
    while True:
        lines = split_lines(to_text(window.buffer[: window.size].tobytes(), window.cursor.encoding))
        guess = guess_dialect(lines, options, expected)
        if window.ended or (guess and len(guess.rows) >= _ENOUGH_ROWS):
            break
        if window.size >= _LONGEST_HEAD and (guess or not options.skip_rows):
            break
        window.grow()
    if guess is None and not window.ended:
        size = format_size(_LONGEST_HEAD)
        raise Refusal(f"The first {size} of the file are blank. Take the blank lines out.", "limit")
    if guess is None and has_comments(lines, options):
        raise Refusal(
            "The file has only comment lines: no header and no rows. "
            "If those lines are rows, set comment to none.",
            "empty",
        )
    if guess is None:
        raise empty_file(options)
    return guess, lines


def _with_first_row(window: Window, layout: Layout) -> Layout:
    buffer, found = next_rows(window, layout, 1)
    if not len(found.rows):
        raise empty_file(FileOptions())
    width = int(found.rows[0, WIDTH])
    bounds = found.bounds[: width + 1].tolist()
    ending = LINE_END.match(buffer[bounds[-1] : found.size].tobytes())
    names = numbered_names(width if layout.has_header else max(width, layout.usual_width))
    window.limits.check_columns(len(names))
    layout = replace(layout, names=names, newline=(ending and ending[0].decode()) or "\n")
    if not layout.has_header:
        return layout
    header = DelimitedBlock(buffer, found, layout, 0)
    given = [bare_name(header.cells(name)[0].as_py()) for name in names]
    names = distinct_names(given)
    formatted = [str(buffer[bounds[n] + 1 : bounds[n + 1]].data, "utf-8") for n in range(width)]
    return replace(
        layout,
        names=names,
        header_cells=[formatted[n] if given[n] == names[n] else "" for n in range(width)],
        start=window.cursor.position,
        lines=window.cursor.lines,
    )


def _without_empty_end(window: Window, layout: Layout, expected: Expected) -> Layout:
    """Less the last columns that have no name, if no row of the head fills them.

    A later row that does is too long, and so is rejected.
    """
    names, width = layout.names, len(layout.header_cells)
    while width > 1 and not layout.header_cells[width - 1] and is_numbered(names[width - 1]):
        if expected.count_in(names[width - 1 : width]):
            break
        width -= 1
    if width == len(layout.header_cells):
        return layout
    window.fill(HEAD_BYTES)
    rows = _rows(to_text(window.buffer[: window.size].tobytes(), layout.encoding), layout)
    fitting = (row for row in rows if len(row) <= (layout.most_cells or len(row)))
    # A no-break space fills a cell here, as it does where long rows are set aside.
    filled = (n for row in fitting for n, cell in enumerate(row, 1) if cell.strip(" \t"))
    width = max([width, *filled])
    cells, unnamed = layout.header_cells[:width], len(names[width:])
    return replace(layout, names=names[:width], header_cells=cells, unnamed_cells=unnamed)


def _with_quoting(window: Window, layout: Layout) -> Layout:
    """If rows of the head need a second reading, and all of them fit it, it is the file's own."""
    size, longest = window.whole_size(), window.limits.cell_bytes
    found = rewrite_rows(window.buffer, size, size, layout, window.ended, longest)
    if (found.escaped_rows or found.is_stuck) and may_escape(layout):
        escaped = replace(layout, escape="\\")
        other = rewrite_rows(window.buffer, size, size, escaped, window.ended, longest)
        if not other.is_stuck and other.taken >= found.taken:
            return escaped
    if found.literal_rows and may_be_literal(layout):
        lines = window.buffer[: found.taken].tobytes().splitlines()
        widths = {
            line.count((layout.delimiter or "").encode()) + 1 for line in lines if line.strip()
        }
        if widths == {layout.usual_width} and not any(
            c.startswith('"') for c in layout.header_cells
        ):
            return replace(layout, quote=NONE)
    return layout
