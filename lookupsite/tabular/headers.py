"""Finding the header among the first rows of a sheet or a CSV file."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import TypeAlias

from lookupsite.errors import Refusal
from lookupsite.tabular.options import FileOptions

Row: TypeAlias = Sequence[str]
SAMPLE_ROWS = 200


def is_blank(row: Iterable[str]) -> bool:
    return not any(map(str.strip, row))


def is_comment(row: Row) -> bool:
    return row[0].startswith("#")


def find_header(rows: Sequence[Row], options: FileOptions) -> int:
    """Which of `rows` is the header, or the first record if there is none. None are blank."""
    if options.skip_rows is not None:
        return 0
    comments = sum(1 for _ in takewhile(is_comment, rows))
    width = usual_width(rows[comments:] or rows)
    top = next((n for n in range(comments) if len(rows[n]) == width), min(comments, len(rows) - 1))
    if options.header is False:
        return top
    # Spreadsheets pad rows with empty cells, which do not widen the table.
    filled_width = min(width, max(map(_extent, rows)))
    headers = (
        n
        for n in range(top, len(rows))
        if not (_is_title(rows[n], filled_width) or (n < comments and len(rows[n]) != width))
    )
    return next(headers, top)


def usual_width(rows: Sequence[Row]) -> int:
    if len(rows[0]) == 1 and sum(len(row) > 1 for row in rows) < 2:
        return 1  # one row with a comma in it does not make a title of all the rest
    widths = Counter(len(row) for row in rows[len(rows) // 2 :])
    return max(widths, key=lambda width: (widths[width], width))


def numbered_names(width: int) -> list[str]:
    return [f"column_{number}" for number in range(1, width + 1)]


def empty_file(options: FileOptions) -> Refusal:
    after = (
        f" after the {options.skip_rows:,} lines that skip_rows skips" if options.skip_rows else ""
    )
    return Refusal(f"The file is empty{after}: it has no header and no rows.", "empty")


def _extent(row: Row) -> int:
    return next((n for n in range(len(row), 0, -1) if row[n - 1].strip()), 0)


def _is_title(row: Row, width: int) -> bool:
    filled = sum(1 for cell in row if cell.strip())
    return width > 1 and (_extent(row) == 1 or filled < width / 2)
