"""Learning a CSV file's delimiter and header from its head."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from lookupsite.tabular.headers import (
    SAMPLE_ROWS,
    Row,
    find_header,
    is_blank,
    is_comment,
    usual_width,
)
from lookupsite.tabular.options import FileOptions

# Where two fit equally, the earlier wins: commas are common inside cells of a semicolon file.
_DELIMITERS = "\t;,|"
_DECLARATION = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*\r?\n?', re.IGNORECASE)
_LONE_VALUE = re.compile(r'[^,"]+, [^,"]+|[-\d.,\s]+')  # Smith, John or 1,5
csv.field_size_limit(2**31 - 1)  # cells have their own limit, with its own message


@dataclass(frozen=True)
class Guess:
    delimiter: str
    skipped: int  # lines
    size: int  # characters in those lines
    titles: int
    rows: list[Row]  # from the header on

    @property
    def width(self) -> int:
        return usual_width(self.rows)

    def fit(self) -> tuple[float, int]:
        width = len(self.rows[0])
        aligned = sum(is_blank(row[width:]) + 2 * (len(row) == width) for row in self.rows)
        # A wrong delimiter cuts quoted cells open, which leaves their quotes behind.
        quotes = sum("".join(row).count('"') for row in self.rows)
        return aligned / (self.titles + len(self.rows)), -quotes


def guess_dialect(head: str, options: FileOptions) -> Guess | None:
    """None if `head` has no rows."""
    lines = io.StringIO(head, newline="")
    declared = _DECLARATION.fullmatch(lines.readline())
    skip = max(options.skip_rows or 0, 1 if declared else 0)
    if delimiter := options.delimiter or (declared and declared[1].isascii() and declared[1]):
        return _try(head, skip, delimiter, options)
    guesses = (_try(head, skip, each, options) for each in _DELIMITERS if each in head)
    split = [guess for guess in guesses if guess and _splits(guess, options)]
    return max(split, key=Guess.fit) if split else _try(head, skip, ",", options)


def _splits(guess: Guess, options: FileOptions) -> bool:
    return (guess.width if options.header is False else len(guess.rows[0])) > 1


def _try(head: str, skip: int, delimiter: str, options: FileOptions) -> Guess | None:
    numbered = list(_sample(head, skip, delimiter))
    if not numbered:
        return None
    rows = [row for _, row in numbered]
    header = find_header(rows, options)
    top = next((n for n in range(header) if not is_comment(rows[n])), header)
    if top < header and _is_one_column(head, numbered[top:], header - top):
        header = top
    skipped = numbered[header][0]
    size = sum(map(len, islice(io.StringIO(head, newline=""), skipped)))
    return Guess(delimiter, skipped, size, header, rows[header:])


def _is_one_column(head: str, numbered: list[tuple[int, Row]], titles: int) -> bool:
    """Whether the seeming titles are a column, whose later values hold the delimiter."""
    (first, _), (line, _) = numbered[0], numbered[titles]
    widths = [len(row) for _, row in numbered]
    if line - first != titles or max(widths[:titles]) > 1:  # set apart, or padded to the table
        return False
    text = next(islice(io.StringIO(head, newline=""), line, None))
    lone = widths[titles:-1].count(1)  # the last line may be a total
    return 4 * lone >= len(widths) - titles or bool(_LONE_VALUE.fullmatch(text))


def _sample(head: str, skip: int, delimiter: str) -> Iterator[tuple[int, Row]]:
    """Rows that are not blank, each with the number of lines before it."""
    lines = islice(io.StringIO(head, newline=""), skip, None)
    for line in lines:
        if line.strip() and not line.startswith("#"):
            break
        if line.strip():  # read alone, so that a quote in a comment opens nothing
            yield skip, next(csv.reader([line], delimiter=delimiter))
        skip += 1
    else:
        return
    reader = csv.reader(
        chain([line], lines), delimiter=delimiter, skipinitialspace=delimiter != " "
    )
    before, taken = skip, 0
    for row in reader:
        if not is_blank(row):
            yield before, row
            if (taken := taken + 1) == SAMPLE_ROWS:
                return
        before = skip + reader.line_num
