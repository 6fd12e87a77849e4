"""Learning a CSV file's delimiter, comments and header from its head."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, takewhile

from lookupsite.engine.formats.csv.rewriter import rewrite_rows
from lookupsite.engine.formats.headers import (
    SAMPLE_ROWS,
    Row,
    find_header,
    is_blank,
    is_comment,
    usual_width,
)
from lookupsite.engine.formats.options import NONE, Expected, FileOptions, Layout
from lookupsite.engine.formats.window import with_slack

FIELDS_LINE = re.compile(r"(?im)^#fields(?::| |\t)[ \t]*(.*?)\s*$")  # as Zeek and W3C logs have it

# Where two fit equally, the earlier wins: commas are common inside cells of a semicolon file.
_DELIMITERS = "\t;,|"
_COMMENT_MARKS = ("#", "//", ";")
_DECLARATION = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*\r?\n?', re.IGNORECASE)
_OPENING_FENCE = re.compile(r"(```|~~~)\w*\s*")  # of a table copied from Markdown
_LONE_VALUE = re.compile(r'[^,"]+, [^,"]+|[-\d.,\s]+')  # Smith, John or 1,5
_COLOUR = re.compile(r"#([0-9a-fA-F]{3}){1,2}\b")
_DATA = re.compile(r"\W?\d|\w+://|[\w-]+[.@][a-z]{2}")  # how few names of columns start
_NAME = re.compile(r"[^\W\d][^\s:]*( [^\s:]+)?")

csv.field_size_limit(2**31 - 1)  # cells have their own limit, with its own message


@dataclass(frozen=True)
class Guess:
    delimiter: str
    skipped: int  # lines above `rows`
    titles: int
    rows: list[Row]  # from the header on, or from the first record if the names are in a comment
    comment: str | None = None
    names: Row | None = None  # from a comment
    fields_line: str | None = None

    @property
    def width(self) -> int:
        return usual_width(self.rows)

    def fit(self) -> tuple[float, int]:
        width = len(self.rows[0])
        aligned = sum(is_blank(row[width:]) + 2 * (len(row) == width) for row in self.rows)
        # A wrong delimiter cuts quoted cells open, which leaves their quotes behind.
        quotes = sum("".join(row).count('"') for row in self.rows)
        return aligned / (self.titles + len(self.rows)), -quotes


def split_lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def guess_dialect(lines: list[str], options: FileOptions, expected: Expected) -> Guess | None:
    """None if `lines` hold no rows."""
    declared = _DECLARATION.fullmatch(lines[0]) if lines else None
    is_fenced = options.skip_rows is None and lines and _OPENING_FENCE.fullmatch(lines[0])
    skip = max(options.skip_rows or 0, 1 if declared or is_fenced else 0)
    if declared and declared[1].isascii():
        options = options.over(FileOptions(delimiter=declared[1]))
    filled = [line.lstrip(" ") for line in lines[bool(declared) :] if line.strip()]
    marks = [options.comment] if options.comment else _COMMENT_MARKS
    mark = next((mark for mark in marks if filled and filled[0].startswith(mark)), options.comment)
    if mark in (None, NONE):
        return _guess_table(lines, skip, options)
    if options.header is not False and (log := _guess_log(lines, skip, mark, options)):
        return log
    table = _guess_table(_without_comments(lines, mark), skip, options)
    if (comment := options.comment or _comment_mark(filled, mark, table)) is None:
        return _guess_table(lines, skip, options)
    if comment != mark:
        table = _guess_table(_without_comments(lines, comment), skip, options)
    if table is None:
        return None
    table = replace(table, comment=comment)
    if options.header is False:
        return table
    return _with_commented_header(table, lines[skip : table.skipped], options, expected)


def most_cells(rows: list[Row], width: int) -> int:
    """`width`, unless the records as a rule end in a delimiter.

    A row with an unquoted delimiter in it ends so too, if the last column is empty.
    """
    long = [row for row in rows if len(row) > width]
    ending = [row for row in long if is_blank(row[width:])]
    if not ending:
        return width
    cells, count = Counter(map(len, long)).most_common(1)[0]
    if count >= 0.9 * len(rows):
        return cells
    # Where only some end so, their numbers must show that no cell has moved.
    exact = [row for row in rows if len(row) == width]
    shapes = {_data_cells(row) for row in exact} - {()}
    is_in_place = all(_data_cells(row) in shapes for row in ending)
    may_be_shifted = any(is_blank(row[-1:]) for row in exact) or not is_in_place
    return width if may_be_shifted or 2 * count < len(rows) else cells


def has_comments(lines: list[str], options: FileOptions) -> bool:
    marks = options.comment or _COMMENT_MARKS
    below = (line.strip() for line in lines[options.skip_rows or 0 :])
    return any(line.startswith(marks) and line.strip(";") for line in below)


def _data_cells(row: Row) -> tuple[int, ...]:
    return tuple(n for n, cell in enumerate(row) if _DATA.match(cell.strip()))


def _without_comments(lines: list[str], mark: str) -> list[str]:
    return [" \n" if f"{line.strip()} ".startswith(mark) else line for line in lines]


def _comment_mark(lines: list[str], mark: str, table: Guess | None) -> str | None:
    """`#fff,white` and `;a;b` start with a mark too, and are rows. `table` is the other lines."""

    def is_tight(line: str) -> bool:
        return bool(line.removeprefix(mark)[:1].strip())

    def has_width(line: str) -> bool:
        return table is None or len(_cells(line, table.delimiter)) == table.width

    marked = [line for line in lines[:SAMPLE_ROWS] if line.startswith(mark)]
    leading = list(takewhile(lambda line: line.startswith(mark), lines))
    if all(is_tight(line) and has_width(line) for line in leading):
        return None
    if table and mark == table.delimiter:
        is_row = all(is_tight(line) or (has_width(line) and table.width > 2) for line in leading)
        return None if is_row else f"{mark} "
    if _is_header_over_keys(marked, mark):
        is_plain = len(leading) > 1 and all(map(is_tight, marked[1:]))
        return None if is_plain or (table is None and not is_tight(marked[1])) else f"{mark} "
    keys = [
        line for line in marked if is_tight(line) and has_width(line) and line.strip(f"{mark}\r\n")
    ]
    records = len(table.rows) - 1 if table else 0
    are_keys = keys and (len(keys) >= max(records, 2) or all(map(_COLOUR.match, keys)))
    return f"{mark} " if are_keys else mark


def _is_header_over_keys(marked: list[str], mark: str) -> bool:
    """As `# Ref,name` is over `#1,Ann`. Comments that hold commas have spaces after them."""
    delimiter = max(_DELIMITERS, key=marked[0].count)
    names, *rows = (_cells(line, delimiter) for line in marked)
    if not rows or len(names) < 2 or any(name.startswith(" ") for name in names):
        return False
    is_key = re.match(rf"{re.escape(mark)}(\w| \d)", marked[1])
    return bool(is_key) and len(rows[0]) == len(names)


def _guess_log(lines: list[str], skip: int, mark: str, options: FileOptions) -> Guess | None:
    top = list(takewhile(lambda line: line.startswith(mark) or not line.strip(), lines))
    named = next(filter(None, map(FIELDS_LINE.match, reversed(top))), None)
    if not named or re.search("[,;|]", named[1]):  # that is prose about the fields
        return None
    skip, first = max(skip, len(top)), "".join(lines[len(top) :][:1])
    delimiter = options.delimiter or ("\t" if "\t" in named[1] + first else " ")
    names = named[1].split("\t" if "\t" in named[1] else None)
    rows = [row for _, row in _sample(_without_comments(lines, mark), skip, delimiter, options)]
    if rows and usual_width(rows) == 1 < len(names):
        return None
    return Guess(delimiter, skip, 0, rows or [names], mark, names, named[1])


def _with_commented_header(
    table: Guess, above: list[str], options: FileOptions, expected: Expected
) -> Guess:
    """The last comment may name the columns, as `# id,url` does."""
    comments = [line.strip() for line in above if any(map(str.isalnum, line))]
    mark = (table.comment or "").strip()
    if not comments or not comments[-1].startswith(mark):
        return table
    names = _cells(comments[-1].lstrip(mark).strip(), table.delimiter)
    if len(names) != table.width:
        return table
    found, found_below = expected.count_in(names), expected.count_in(table.rows[0])
    if found < found_below or (found == found_below and not _are_names(names, table.rows)):
        return table
    if len(comments) == 1 and " " in names[0].strip() and not options.comment:
        names = _cells(comments[0], table.delimiter)  # as in "# of items"
    return replace(table, names=names)


def _are_names(names: Row, rows: list[Row]) -> bool:
    first, *others = (any(_DATA.match(cell.strip()) for cell in row) for row in rows)
    if len(names) < 2 or not all(cell.strip() and not _DATA.match(cell.strip()) for cell in names):
        return False
    return first or (not any(others) and all(map(_NAME.fullmatch, names)))


def _cells(line: str, delimiter: str) -> Row:
    return next(csv.reader([line], delimiter=delimiter), [])


def _guess_table(lines: list[str], skip: int, options: FileOptions) -> Guess | None:
    if options.delimiter:
        return _try(lines, skip, options.delimiter, options)
    head = "".join(lines)
    guesses = (_try(lines, skip, each, options) for each in _DELIMITERS if each in head)
    split = [guess for guess in guesses if guess and _splits(guess, options)]
    return max(split, key=Guess.fit) if split else _try(lines, skip, ",", options)


def _splits(guess: Guess, options: FileOptions) -> bool:
    return (guess.width if options.header is False else len(guess.rows[0])) > 1


def _try(lines: list[str], skip: int, delimiter: str, options: FileOptions) -> Guess | None:
    numbered = list(_sample(lines, skip, delimiter, options))
    if not numbered:
        return None
    rows = [row for _, row in numbered]
    header = find_header(rows, options)
    top = next((n for n in range(header) if not is_comment(rows[n])), header)
    if top < header and _is_one_column(lines, numbered[top:], header - top):
        header = top
    return Guess(delimiter, numbered[header][0], header, rows[header:])


def _is_one_column(lines: list[str], numbered: list[tuple[int, Row]], titles: int) -> bool:
    """Whether the seeming titles are a column, whose later values hold the delimiter."""
    (first, _), (line, _) = numbered[0], numbered[titles]
    widths = [len(row) for _, row in numbered]
    if line - first != titles or max(widths[:titles]) > 1:  # set apart, or padded to the table
        return False
    lone = widths[titles:-1].count(1)  # the last line may be a total
    return 4 * lone >= len(widths) - titles or bool(_LONE_VALUE.fullmatch(lines[line]))


def _sample(
    lines: list[str], skip: int, delimiter: str, options: FileOptions
) -> Iterator[tuple[int, Row]]:
    """Rows that are not blank, each with the number of lines before it."""
    for line in lines[skip:]:
        if line.strip() and not line.startswith("#"):
            break
        if line.strip():  # read alone, so that a quote in it opens nothing
            yield skip, _cells(line, delimiter)
        skip += 1
    reader = csv.reader(
        _standard_lines(lines[skip:], delimiter, options),
        delimiter=delimiter,
        skipinitialspace=delimiter != " ",
        quoting=csv.QUOTE_NONE if options.quote == NONE else csv.QUOTE_MINIMAL,
    )
    before, taken = skip, 0
    for row in reader:
        if not is_blank(row):
            yield before, row
            if (taken := taken + 1) == SAMPLE_ROWS:
                return
        before = skip + reader.line_num


def has_aligned_columns(lines: list[str], delimiter: str) -> bool:
    return delimiter == " " and any(
        "  " in line.strip() for line in islice(filter(str.strip, lines), 1)
    )


def _standard_lines(lines: list[str], delimiter: str, options: FileOptions) -> Iterator[str]:
    """As the reader will take them. The table's width is not known yet, so any will do."""
    widths = (line.count(delimiter) + 1 for line in lines if delimiter in line.strip())
    layout = Layout(
        format="csv",
        names=[],
        delimiter=delimiter,
        quote=options.quote or '"',
        escape=options.escape or '"',
        padded=delimiter != " " or has_aligned_columns(lines, delimiter),
        usual_width=next(widths, 0),
        given=[name for name in ("quote", "escape") if getattr(options, name)],
    )
    text = "".join(lines).encode()
    found = rewrite_rows(with_slack(text), len(text), len(text), layout, True, len(text))
    standard = found.buffer[: found.size].tobytes()
    return io.StringIO((standard + text[found.taken :]).decode(), newline="")
