"""Finding the header among the first rows of a sheet or a CSV file, and naming the columns."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import dropwhile, takewhile
from typing import TypeAlias

from msgspec.structs import replace

from lookupsite.engine.formats.notes import HEADERS, KEPT_HEADERS, Notes, add_note
from lookupsite.engine.formats.options import Expected, FileOptions, Layout
from lookupsite.engine.limits import LineFault
from lookupsite.engine.names import INVISIBLE, free_name
from lookupsite.errors import Refusal

Row: TypeAlias = Sequence[str]
_TITLES_TRIED = 16
SAMPLE_ROWS = 200
_AMOUNT, _UNIT = re.compile(r"[-+]?\d[\d.,]*"), re.compile(r"(?![-+(]?\d).{1,16}")


def is_blank(row: Iterable[str]) -> bool:
    return not any(map(str.strip, row))


def is_comment(row: Row) -> bool:
    return row[0].startswith("#")


def extent(row: Row) -> int:
    """Its width without the empty cells that spreadsheets pad rows with."""
    return next((n for n in range(len(row), 0, -1) if row[n - 1].strip()), 0)


def find_header(rows: Sequence[Row], options: FileOptions) -> int:
    """Which of `rows` is the header, or the first record if there is none. None are blank."""
    if options.skip_rows is not None:
        return 0
    comments = sum(1 for _ in takewhile(is_comment, rows))
    width = usual_width(rows[comments:] or rows)
    top = next((n for n in range(comments) if len(rows[n]) == width), min(comments, len(rows) - 1))
    if options.header is False:
        return top
    table = list(dropwhile(lambda row: extent(row) == 1, rows[top:])) or rows
    margin = min(sum(1 for _ in takewhile(is_blank, zip(row))) for row in table)
    furthest, shared = max(map(extent, table)), _shared_extent(table, margin)
    for n, row in enumerate(rows[top:], top):
        end = min(width, furthest if len(row) < width else shared)
        if not (_is_title(row, margin, end) or (n < comments and len(row) != width)):
            return n
    return top


def usual_width(rows: Sequence[Row]) -> int:
    if len(rows[0]) == 1 and sum(len(row) > 1 for row in rows) < 2:
        return 1  # one row with a comma in it does not make a title of all the rest
    lower, everywhere = Counter(map(len, rows[len(rows) // 2 :])), Counter(map(len, rows))
    return max(lower, key=lambda width: (lower[width], width > 1, everywhere[width], width))


def bare_name(header: str) -> str:
    return header.strip().strip(INVISIBLE).strip()


def repeats_header(row: Row, layout: Layout, line: int, notes: Notes) -> bool:
    """Files that were joined end to end have their headers among the rows."""
    names = layout.names
    given = [bare_name(bare_name(cell).strip('"')) for cell in row[: extent(row)]]
    named, shared = distinct_names(given), set(given) & set(names)
    is_same = named == names[: len(named)] and all(map(is_numbered, names[len(named) :]))
    is_other = len(shared) > 1 and (
        shared == set(names) or (len(shared) > 2 and shared == set(given))
    )
    # A list of words can have `word` in it, and `Type,Name` can be a row under `Name,Type`.
    is_short = len(given) == 1 if is_same else is_other and len(given) == 2
    if is_short and layout.has_only_words and not row[0].startswith("\ufeff"):
        add_note(notes, KEPT_HEADERS, 1, line)
        return False
    if is_same:
        add_note(notes, HEADERS, 1, line)
    elif is_other:
        raise LineFault(
            line,
            "The header comes again here with other columns, or in another order, so the rows "
            "below it do not fit the first header. Send the two tables as separate files.",
        )
    return is_same


def has_only_words(records: Sequence[Row], names: Sequence[str]) -> bool:
    """Whether no column is one of numbers, codes or addresses, where a name would stand out."""
    rows = list(takewhile(lambda row: not set(row) <= set(names), records))
    return not any(
        2 * sum(bool(re.search(r"\d|\w[.@]\w", "".join(row[n : n + 1]))) for row in rows)
        > len(rows)
        for n in range(min(len(names), 2))
    )


def starts_with_units(records: Sequence[Row]) -> bool:
    """Whether the first row says no more than `kg` or `(EUR)`, over columns of numbers."""
    units = {n: cell.strip() for row in records[:1] for n, cell in enumerate(row) if cell.strip()}
    has_numbers = False
    for n, unit in units.items():
        below = [cell for row in records[1:] if (cell := "".join(row[n : n + 1]).strip())]
        is_numeric = bool(below) and all(map(_AMOUNT.fullmatch, below))
        if not _UNIT.fullmatch(unit) or not (is_numeric or unit[0] in "-(["):
            return False
        has_numbers |= is_numeric
    return has_numbers and len(records[0]) > 1


def distinct_names(headers: Sequence[str]) -> list[str]:
    """A name for each header: blanks become `column_3`, and a repeated `id` becomes `id_2`."""
    headers = list(map(bare_name, headers))
    taken, seen, names = set(headers), {""}, []
    for number, header in enumerate(headers, 1):
        name = free_name(header or f"column_{number}", taken) if header in seen else header
        seen.add(header)
        taken.add(name)
        names.append(name)
    return names


def numbered_names(width: int) -> list[str]:
    return distinct_names([""] * width)


def is_numbered(name: str) -> bool:
    """Whether this is the name that a column with no header gets."""
    return bool(re.fullmatch(r"column_\d+", name))


def empty_file(options: FileOptions) -> Refusal:
    after = (
        f" after the {options.skip_rows:,} lines that skip_rows skips" if options.skip_rows else ""
    )
    return Refusal(f"The file is empty{after}: it has no header and no rows.", "empty")


def _shared_extent(table: Sequence[Row], margin: int) -> int:
    """How far a quarter of the rows reach, or the first if it is a run of three names or more.

    A few notes beside a sheet's table must not make titles of the rows above them.
    """
    extents, first = sorted(map(extent, table), reverse=True), table[0][margin : extent(table[0])]
    named = extent(table[0]) if len(first) > 2 and all(map(str.strip, first)) else 0
    return max(named, [*extents, 1][max(1, len(extents) // 4)])


def _is_title(row: Row, margin: int, end: int) -> bool:
    """The table fills the columns from `margin` to before `end`."""
    filled, width = sum(1 for cell in row if cell.strip()), end - margin
    return width > 1 and (extent(row) <= margin + 1 or filled < width / 2)


def best_header(
    layout: Layout,
    inspect: Callable[[FileOptions], Layout],
    options: FileOptions,
    expected: Expected,
) -> Layout:
    """`layout`, or another reading of the file if only that has the expected columns.

    A header of one name can look like a title, or be names with spaces between them. A full
    title can look like a header.
    """
    if expected.is_met_by(layout.names):
        return layout
    if layout.delimiter and not options.delimiter:
        with suppress(Refusal):
            spaced = inspect(replace(options, delimiter=" "))
            is_table = spaced.usual_width == len(spaced.names) and len(layout.names) == 1
            if is_table and expected.count_in(spaced.names) > expected.count_in(layout.names):
                return spaced
    for skip_rows in range(_TITLES_TRIED if layout.has_header and options.skip_rows is None else 0):
        with suppress(Refusal):
            other = inspect(replace(options, skip_rows=skip_rows))
            if _could_be_header(other, skip_rows, layout) and expected.is_met_by(other.names):
                return other
    return layout


def _could_be_header(other: Layout, skip_rows: int, guess: Layout) -> bool:
    """Or is it a row under the guessed header, that happens to hold the names?"""
    is_wider = _named(other) > _named(guess)
    follows_a_gap = _named(guess) == 1 and other.skipped > skip_rows > guess.skipped
    follows_a_comment = guess.names[0].startswith("#") and guess.names[0] != "#"
    return other.skipped < guess.skipped or is_wider or follows_a_gap or follows_a_comment


def _named(layout: Layout) -> int:
    return sum(not is_numbered(name) for name in layout.names)
