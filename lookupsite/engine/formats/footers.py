"""Telling the last records of a sheet or a CSV file from a total, or notes, below them."""

import re
from collections.abc import Sequence

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.formats.headers import Row, is_blank
from lookupsite.engine.formats.notes import FOOTER, KEPT_TOTAL, Notes, add_note
from lookupsite.engine.names import counted, quoted
from lookupsite.engine.values.numbers import parse_numbers
from lookupsite.errors import Refusal

MOST_GUESSED_ROWS = 40
NOTED_ROWS = 5  # among the last, a row that is named like a total gets a notice
_TOTAL_WORDS = (
    "totals?|totale?s?|totaal|totalt|sum|summe|suma|summa|somme|gesamt(summe|betrag|ergebnis)?|"
    "zwischensumme|insgesamt|razem|celkem|итого|всего|合计|总计|合計"
)
_TOTAL_WORD = rf"(grand\s*|sub-?)?({_TOTAL_WORDS})\b"
_ANY_TOTAL_WORD = re.compile(_TOTAL_WORDS)
_AFTER_TOTAL = (
    r"(costs?|amount|due|charges?|price|sales|spend|value|for|of|all|incl\w*|excl\w*|net|gross"
    r"|g[eé]n[eé]ral|geral|ht|ttc|usd|eur|gbp|chf)\b|[(\d]"
)
_LIKE_TOTAL = re.compile(rf"(?i)\W*{_TOTAL_WORD}.{{0,40}}|.{{1,40}}\s{_TOTAL_WORD}\W*")
# Unlike `Total Energies`, these name nobody.
_TOTAL = re.compile(rf"(?i)\W*(\w+\s)?{_TOTAL_WORD}\W*?(({_AFTER_TOTAL}).{{0,40}})?")
_NO_NAME = re.compile(rf"(?i)(grand\s*|sub-?)total\W*|totals|({_TOTAL_WORDS})\s*:")
_SURCHARGE = re.compile(r"(?i)(sales )?(tax(es)?|vat|gst|mwst|ust|tva|iva|btw|shipping|discount)\b")
_ROW_COUNT = re.compile(r"(?i)\(?\d[\d,.]* (rows?|records?)\b.*|total\b\D*:\s*\W?\d[\d,. ]*\W?")
_COMMENT = re.compile(r"(?i)(#+|//|;)(\s|(end|eof)\b)|#+$|#[a-z]+:? \S+ ")
_FENCES = ("```", "~~~")  # that end a table copied from Markdown
_END_MARK = re.compile(
    r"(?i)\W*(eof|end|end of (file|report|data|list|export|feed)|end\W+\d.*)\W*"
    r"|(data )?(sources?|notes?|quelle|fuente)\s*:.*|©.*"
)
_TRAILER = re.compile(
    r"(?i)\W*(eof|end|trailer|trl|footer|checksum|(row|record)?[ _]?count)[\W\d]*"
)
_NOTE = re.compile(
    r"(?i)(generated|exported|printed|created|(last )?updated|confidential|copyright|page \d)\b"
    r"|\*|.*\w:(\s|$)"
)


def count_footer(
    head: Sequence[Row],
    tail: Sequence[Row],
    is_whole: bool,
    notes: Notes,
    delimiter: str = ", ",
    usual: int = 0,
) -> int:
    """How many of the rows of `tail`, blank ones included, lie below the last record.

    `head` is the records before `tail`: all of them if `is_whole`, and else the first ones.
    `usual` is how many were skipped in earlier files.
    """
    filled = [n for n, row in enumerate(tail) if not is_blank(row)]
    rows, first = [*head, *(tail[n] for n in filled)], max(len(head), 1)
    if len(rows) < 2 or not filled:
        return 0
    gaps = [len(head) + n for n in range(len(filled)) if _follows_the_first_gap(n, filled)]
    end = _records_end(rows, first, gaps, is_whole, delimiter)
    usual_end = len(head) + sum(n <= filled[-1] - usual for n in filled)
    if first <= usual_end < end and _is_usual_footer(rows[usual_end:end], rows[:usual_end], usual):
        end = usual_end
    if kept := _kept_totals(rows[:end], first, is_whole):
        add_note(notes, KEPT_TOTAL, len(kept), text=delimiter.join(kept[0]))
    if end == len(rows):
        return 0
    add_note(notes, FOOTER, len(rows) - end, text=delimiter.join(rows[end]).rstrip(delimiter))
    return len(tail) - filled[end - len(head)]


def ends_in_records(first: Row, last: Sequence[Row]) -> bool:
    """Whether it is plain from the first record and the last rows that there is no footer.

    If so, `count_footer` would find nothing to skip or note, and would take twenty times as long.
    """
    row, label = last[-1], _label(last[-1])
    is_full = _filled(row) > 1 and 2 * _filled(row) >= _filled(first)
    is_sentence = all(cell.startswith(" ") for cell in row[1:])
    is_mark = _COMMENT.match(label) or _END_MARK.fullmatch(label) or _TOTAL.fullmatch(label)
    if is_mark or is_sentence or not is_full or not (row[0].strip() or _words(row)):
        return False
    return not any(map(is_named_total, last))


def is_named_total(row: Row) -> bool:
    if not _ANY_TOTAL_WORD.search(" ".join(row).casefold()):  # far quicker to ask
        return False
    return any(_LIKE_TOTAL.fullmatch(cell.strip()) for cell in row) and bool(_numbers(row))


def _records_end(
    rows: Sequence[Row], first: int, gaps: Sequence[int], is_whole: bool, delimiter: str
) -> int:
    """The rows before `first` are records. Those at `gaps` follow a blank line."""
    records, end = rows[: max(1, min(200, len(rows) // 2))], len(rows)
    while end > first and _is_end_mark(rows[end - 1], records):
        end -= 1
    remarks = prose = end
    while remarks > first and _is_remark(rows[remarks - 1], records, delimiter):
        remarks -= 1
    if (totals := _totals_start(rows[:remarks], first, is_whole)) < remarks:
        return totals
    # With no total above them, notes need a gap, and must not read like a record's name.
    while prose > remarks and _is_prose(rows[prose - 1], records):
        prose -= 1
    return next((n for n in gaps if prose <= n < end), end)


def _totals_start(rows: Sequence[Row], first: int, is_whole: bool) -> int:
    end = len(rows)
    if max(map(len, rows)) < 2:
        return end
    if _TOTAL.fullmatch(_label(rows[-1])):  # an invoice ends in a subtotal, taxes and a total
        taxes = end - 1
        while taxes > first and _SURCHARGE.match(_label(rows[taxes - 1])):
            taxes -= 1
        if first < taxes < end - 1 and _is_total(rows[taxes - 1], rows[: taxes - 1], is_whole):
            end = taxes
    while end > first and _is_total(rows[end - 1], rows[: end - 1], is_whole):
        end -= 1
    return end


def _kept_totals(rows: Sequence[Row], first: int, is_whole: bool) -> list[Row]:
    """The last records that may be totals all the same."""
    return [
        rows[n]
        for n in range(max(first, len(rows) - NOTED_ROWS), len(rows))
        if is_named_total(rows[n])
        and (
            _has_gaps(rows[n], rows[:n])
            or (n == len(rows) - 1 and _words(rows[n]) == 1)
            or (n == len(rows) - 1 and any(_sums(rows[n], rows[:n], is_whole)))
        )
    ]


def _is_usual_footer(last: Sequence[Row], records: Sequence[Row], lines: int) -> bool:
    """Whether this file has the footer of earlier ones. It is refused if that is in doubt."""
    records = records[-200:]
    shapes, width = set(map(_shape, records)), min(map(len, records))

    def is_footer(row: Row) -> bool:
        label = _label(row)
        is_named = (
            _TRAILER.fullmatch(label) or _TOTAL.fullmatch(label) or _ROW_COUNT.fullmatch(label)
        )
        is_odd = _shape(row) not in shapes and (len(row) < width or _is_prose(row, records))
        return bool(is_named) or is_odd

    if all(map(is_footer, last)):
        return True
    if not any(is_footer(row) or _shape(row) not in shapes for row in last):
        return False
    raise Refusal(
        f"Earlier files ended in {counted(lines, 'line')} to skip, but here "
        f"{quoted(', '.join(last[0]))} may be a record. "
        f"Set skip_footer to 0 to keep every line, or to {lines}.",
        "skip_footer",
    )


def _follows_the_first_gap(place: int, filled: Sequence[int]) -> bool:
    """In a file with a blank line after every row, a gap says nothing."""
    gaps = [filled[n] - filled[n - 1] > 1 for n in range(1, place + 1)]
    return bool(gaps) and gaps[-1] and 2 * sum(gaps[:-1]) < len(gaps)


def _label(row: Row) -> str:
    return next(filter(None, map(str.strip, row)), "")


def _filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def _numbers(row: Row) -> list[int]:
    """The positions of the cells that are numbers."""
    valid = parse_numbers(arrays.texts(cell.strip() for cell in row)).valid
    return [n for n in range(len(row)) if valid[n]]


def _words(row: Row) -> int:
    return _filled(row) - len(_numbers(row))


def _shape(row: Row) -> tuple[tuple[bool, ...], tuple[int, ...]]:
    """Which cells are filled, and which are numbers."""
    return tuple(bool(cell.strip()) for cell in row), tuple(_numbers(row))


def _has_gaps(row: Row, above: Sequence[Row]) -> bool:
    """Whether the row leaves empty a column which nearly all of the others fill."""
    near = [other for other in above[-200:] if not _SURCHARGE.match(_label(other))]
    others = [other for other in near if not _TOTAL.fullmatch(_label(other))] or above[-200:]
    return any(
        not "".join(row[n : n + 1]).strip()
        and sum(bool("".join(other[n : n + 1]).strip()) for other in others) >= 0.9 * len(others)
        for n in range(max(map(len, others), default=0))
    )


def _is_end_mark(row: Row, records: Sequence[Row]) -> bool:
    """Such as `# END` or `Source: IMF`, which need no gap above them, unless records start so."""
    label, width = _label(row), max(map(len, records))
    if label in _FENCES and _filled(row) == 1:
        return True
    is_text = _filled(row) == 1 or len(row) != width or "".join(row[1:]).startswith(" ")
    if _COMMENT.match(label):
        return is_text and not any(_label(record)[:1] == label[0] for record in records)
    is_alone = _filled(row) == 1 and (" " in label or len(row) < width or label == "EOF")
    is_mark = (is_alone or (is_text and ":" in label)) and _END_MARK.fullmatch(label)
    return bool(is_mark) and width > 1 and not any(_END_MARK.fullmatch(_label(r)) for r in records)


def _is_remark(row: Row, records: Sequence[Row], delimiter: str) -> bool:
    """A few words, where the records have many cells; or a sentence that its commas cut up."""
    label = _label(row)
    if _ROW_COUNT.fullmatch(label) or (_LIKE_TOTAL.fullmatch(label) and _filled(row) > 1):
        return False
    if _is_end_mark(row, records):
        return True
    if len(row) > 1 and all(cell.startswith(" ") for cell in row[1:]) and delimiter == ",":
        return not any(cell.startswith(" ") for record in records for cell in record[1:])
    usual = min(map(_filled, records))
    return usual > 1 and (_filled(row) == 1 or 2 * _filled(row) < usual) and not _numbers([label])


def _is_prose(row: Row, records: Sequence[Row]) -> bool:
    """`Prices exclude tax` is, and `Bank of America` is not."""

    def lower_words(text: str) -> int:
        return sum(word.isalpha() and word.islower() for word in text.strip(".").split())

    label, labels = _label(row), list(map(_label, records))
    if _END_MARK.fullmatch(label) or _COMMENT.match(label) or _NOTE.match(label):
        return not any(map(_NOTE.match, labels))
    text = " ".join(row) if row[-1].startswith(" ") else label
    is_sentence = lower_words(text) > max(1, *map(lower_words, labels)) and len(text.split()) > 2
    return is_sentence and (text != label or _filled(row) == 1)


def _is_total(row: Row, above: Sequence[Row], is_whole: bool) -> bool:
    """`Total` can be a supplier, so the row has to add up, and to say less than a record does."""
    label, has_gaps, words = _label(row), _has_gaps(row, above), _words(row)
    if _filled(row) == 1 and has_gaps and _ROW_COUNT.fullmatch(label):
        return True
    if not _numbers(row):
        return False
    if not words:
        is_bare = has_gaps and not row[0].strip() and len(above) > 1
        return is_bare and all(_sums(row, above, is_whole))
    if not _TOTAL.fullmatch(label) or (words > 1 and not has_gaps):
        return False
    is_plain = re.fullmatch(_TOTAL_WORDS, label.lower())
    if _NO_NAME.fullmatch(label) or (is_plain and has_gaps and not is_whole):
        return True
    # Beside its sums a total may have an average, but then it has no other words.
    sums = _sums(row, above, is_whole)
    return any(sums) if has_gaps and words == 1 else all(sums)


def _sums(row: Row, above: Sequence[Row], is_whole: bool) -> list[bool]:
    """For each number in the row, whether it is the sum of its column."""
    return [
        _adds_up(row[n].strip(), [other[n : n + 1] for other in above], is_whole)
        for n in _numbers(row)
    ]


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
