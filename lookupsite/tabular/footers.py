"""Telling the last records of a sheet or a CSV file from a total, or notes, below them."""

import re
from collections.abc import Sequence

import numpy as np

from lookupsite.tabular import arrays
from lookupsite.tabular.headers import Row, is_blank
from lookupsite.tabular.notes import FOOTER, KEPT_TOTAL, Notes, add_note
from lookupsite.tabular.values.numbers import parse_numbers

MOST_GUESSED_ROWS = 40
_TOTAL_WORDS = (
    "totals?|totale?s?|totaal|totalt|sum|summe|suma|summa|somme|gesamt(summe|betrag|ergebnis)?|"
    "insgesamt|razem|celkem|итого|всего|合计|总计|合計"
)
_TOTAL = re.compile(rf"(?i)\W*(grand\s*|sub-?)?({_TOTAL_WORDS})\b.{{0,40}}")
_NO_NAME = re.compile(rf"(?i)(grand\s*|sub-?)total\W*|totals|({_TOTAL_WORDS})\s*:")
_ROW_COUNT = re.compile(r"(?i)\(?\d[\d,.]* (rows?|records?)\b.*|total\b\D*:\s*\W?\d[\d,. ]*\W?")


def count_footer(
    head: Sequence[Row], tail: Sequence[Row], is_whole: bool, notes: Notes, delimiter: str = ", "
) -> int:
    """How many of the rows of `tail`, blank ones included, lie below the last record.

    `head` is the records before `tail`: all of them if `is_whole`, and else the first ones.
    `Total` can be a supplier, so a row of that name has to add up, too.
    """
    filled = [n for n, row in enumerate(tail) if not is_blank(row)]
    rows = [*head, *(tail[n] for n in filled)]
    if len(rows) < 2 or max(map(len, rows)) < 2:
        return 0
    end = len(rows)
    while end > max(len(head), 1) and _is_note(rows[end - 1], rows[: end - 1], delimiter):
        end -= 1
    notes_start = end
    while end > max(len(head), 1) and _is_total(rows[end - 1], rows[: end - 1], is_whole):
        end -= 1
    if end == notes_start:  # with no total above them, notes need a gap
        below = range(end - len(head), len(filled))
        gaps = (n for n in below if _follows_the_first_gap(n, filled))
        end = len(head) + next(gaps, len(filled))
    if end == notes_start and _TOTAL.fullmatch(_label(rows[end - 1])) and _has_gaps(rows, end - 1):
        add_note(notes, KEPT_TOTAL, 1, text=delimiter.join(rows[end - 1]))
    if end == len(rows):
        return 0
    add_note(notes, FOOTER, len(rows) - end, text=delimiter.join(rows[end]).rstrip(delimiter))
    return len(tail) - filled[end - len(head)]


def _follows_the_first_gap(place: int, filled: Sequence[int]) -> bool:
    """In a file with a blank line after every row, a gap says nothing."""
    gaps = [filled[n] - filled[n - 1] > 1 for n in range(1, place + 1)]
    return bool(gaps) and gaps[-1] and 2 * sum(gaps[:-1]) < len(gaps)


def _label(row: Row) -> str:
    return next(filter(None, map(str.strip, row)), "")


def _filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def _has_gaps(rows: Sequence[Row], place: int) -> bool:
    """Whether that row leaves empty a column which nearly all of the others fill."""
    row, others = rows[place], rows[max(0, place - 200) : place]
    return any(
        not "".join(row[n : n + 1]).strip()
        and sum(bool("".join(other[n : n + 1]).strip()) for other in others) >= 0.9 * len(others)
        for n in range(max(map(len, others), default=0))
    )


def _is_note(row: Row, above: Sequence[Row], delimiter: str) -> bool:
    """A few words, where the records have many cells; or prose that its commas cut up."""
    records = above[: max(1, min(200, len(above) // 2 + 1))]
    usual = min(map(_filled, records))
    if _ROW_COUNT.fullmatch(_label(row)) or (_TOTAL.fullmatch(_label(row)) and _filled(row) > 1):
        return False
    if len(row) > 1 and all(cell.startswith(" ") for cell in row[1:]) and delimiter == ",":
        return not any(cell.startswith(" ") for record in records for cell in record[1:])
    if usual < 2 or not (_filled(row) == 1 or 2 * _filled(row) < usual):
        return False
    label, labels = _label(row), [_label(record) for record in records]
    is_longer = len(label) > max(len(each) for each in labels) + 2
    is_wordier = label.count(" ") > max(each.count(" ") for each in labels)
    is_cut_short = " " in label and len(row) < min(map(len, records))
    return not _is_number(label) and (is_longer or is_wordier or is_cut_short or ":" in label[-1])


def _is_number(cell: str) -> bool:
    return bool(parse_numbers(arrays.texts([cell])).valid[0])


def _is_total(row: Row, above: Sequence[Row], is_whole: bool) -> bool:
    label, has_gaps = _label(row), _has_gaps([*above[-200:], row], len(above[-200:]))
    if _filled(row) == 1 and has_gaps and _ROW_COUNT.fullmatch(label):
        return True
    numbers = [n for n, cell in enumerate(row) if _is_number(cell.strip())]
    is_bare = len(numbers) == _filled(row) and has_gaps and not row[0].strip() and len(above) > 1
    if not numbers or not (is_bare or _TOTAL.fullmatch(label)):
        return False
    if _NO_NAME.fullmatch(label) and (has_gaps or len(numbers) + 1 == _filled(row)):
        return True
    sums = [_adds_up(row[n].strip(), [r[n : n + 1] for r in above], is_whole) for n in numbers]
    if is_bare:
        return all(sums)
    return any(sums) or (
        not is_whole and has_gaps and re.fullmatch(_TOTAL_WORDS, label.lower()) is not None
    )


def _adds_up(total: str, column: Sequence[Row], is_whole: bool) -> bool:
    """Of a large file only some rows are at hand, and a total is at least their sum."""
    numbers = parse_numbers(arrays.texts([total, *("".join(cell).strip() for cell in column)]))
    for mark in numbers.evidence() or ".,":
        values = numbers.read(mark)
        claimed, found = values[0], np.nansum(values[1:])
        places = len(re.sub(r"\D", "", total.rpartition(mark)[2])) if mark in total else 0
        # Each row may have been rounded, and so may the total.
        slack = min(10.0**-places * (0.5 + len(column) ** 0.5 * bool(places)), abs(claimed) / 100)
        if (
            abs(claimed - found) <= slack + abs(claimed) * 1e-12
            if is_whole
            else abs(claimed) >= abs(found)
        ):
            return bool(found)
    return False
