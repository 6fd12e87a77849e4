"""A run's totals as a CSV file for programs, or as a workbook for people."""

import io
import tempfile
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from lookupsite.engine.columns import arrays
from lookupsite.engine.formats.csv.writer import csv_bytes
from lookupsite.engine.formats.workbook.writer import (
    LARGEST_LONG_AMOUNT,
    MOST_CHARACTERS,
    MOST_DIGITS,
)
from lookupsite.engine.names import free_name
from lookupsite.engine.runner.totals import Groups, StoredTotals
from lookupsite.engine.steps.split import EXACT

EMPTY = "(empty)"
_AT_ONCE = 10_000
_TEXT_NOTE = f"Sums of over {MOST_DIGITS} digits are text here, which Excel's own sums leave out."
_MONEY, _COUNT = "#,##0.00;-#,##0.00", "#,##0"


class ExactNumber(Decimal):
    """Goes into the file with every digit, where XlsxWriter would keep 16."""

    def __format__(self, specifier: str, /, *others: Any) -> str:
        return super().__format__("f")


def write_text(sheet: Any, row: int, position: int, value: str, style: Any = None) -> None:
    if value.startswith("<r>") and value.endswith("</r>"):  # or it would be taken for XML
        sheet.write_rich_string(
            row, position, value[0], value[1], value[2:], *filter(None, [style])
        )
    elif value:
        sheet.write_string(row, position, value, style)
    elif style:
        sheet.write_blank(row, position, None, style)


class Line(NamedTuple):
    """Of the reconciliation. A sum is None where the input lacks its field."""

    label: str
    rows: int
    sums: list[str | None]


def reconciliation(totals: StoredTotals, groups: Groups) -> list[Line]:
    """From the input to the result. Each line but the last adds to the one before."""
    came, dropped, result = totals.input, totals.dropped, groups.total
    changes = [
        f"{EXACT.subtract(EXACT.add(Decimal(left), Decimal(gone)), Decimal(had)):f}"
        for had, gone, left in zip(came.sums, dropped.sums, result.sums, strict=True)
    ]
    less = [f"{EXACT.minus(Decimal(each)):f}" for each in dropped.sums]
    added = result.rows + dropped.rows - came.rows
    by_rules = [Line("Added by rules", added, [*changes])]
    return [
        Line("Input", came.rows, totals.input_sums),
        *(by_rules if added or any(map(Decimal, changes)) else ()),
        Line("Dropped", -dropped.rows, [*less]),
        Line("Result", result.rows, [*result.sums]),
    ]


def totals_csv(by: Sequence[str], summed: Sequence[str], groups: Groups) -> bytes:
    header = [arrays.texts([name]) for name in (*by, free_name("rows", [*by, *summed]), *summed)]
    rows = arrays.to_arrow(groups.rows).cast(arrays.TEXT)
    columns = [*groups.values, rows, *(each.text() for each in groups.sums)]
    return bytes(csv_bytes(header)) + bytes(csv_bytes(columns))


def totals_workbook(
    by: Sequence[str], totals: StoredTotals, groups: Groups, about: dict[str, str]
) -> bytes:
    """A sheet of the groups with their total, and one that reconciles it and says `about` what."""
    import xlsxwriter  # slow to import, and most commands write no workbook

    out = io.BytesIO()
    with tempfile.TemporaryDirectory(prefix="totals-") as folder:
        book = xlsxwriter.Workbook(out, {"constant_memory": True, "tmpdir": folder})
        sheet = _Sheet(book, "Totals", by or [""], totals.sum, _widths(by, groups))
        for values, rows, sums in _lines(groups):
            sheet.add([value or EMPTY for value in values] or ["All rows"], rows, sums)
        sheet.filter()
        total = groups.total
        sheet.add(["Total", *[""] * (len(by) - 1)], total.rows, total.sums, is_total=True)
        sheet.note({"Note": _TEXT_NOTE} if sheet.has_text else {})

        sheet = _Sheet(book, "Reconciliation", [""], totals.sum, [24])
        for line in (lines := reconciliation(totals, groups)):
            sheet.add([line.label], line.rows, line.sums, is_total=line is lines[-1])
        sheet.note(about)
        book.close()
    return out.getvalue()


def _lines(groups: Groups) -> Iterator[tuple[list[str], int, list[str]]]:
    for start in range(0, len(groups), _AT_ONCE):
        yield from (
            (each.values, each.rows, each.sums) for each in groups[start : start + _AT_ONCE]
        )


def _fits(number: Decimal) -> bool:
    is_short = len(number.normalize(EXACT).as_tuple().digits) <= MOST_DIGITS
    return is_short or number.copy_abs() < LARGEST_LONG_AMOUNT


def _widths(by: Sequence[str], groups: Groups) -> list[int]:
    longest = (int(arrays.lengths(cells).max(initial=0)) for cells in groups.values)
    return [
        min(max(size, len(name), 10) + 4, 60) for name, size in zip(by, longest, strict=True)
    ] or [14]


class _Sheet:
    """Labels, a count of rows and sums, under a header. It prints one page wide."""

    has_text = False  # in place of a sum

    def __init__(
        self, book: Any, name: str, labels: Sequence[str], summed: Sequence[str], widths: list[int]
    ) -> None:
        self._sheet = sheet = book.add_worksheet(name)
        self._row, self._last = 0, len(labels) + len(summed)
        self._formats = {
            is_total: [
                book.add_format({"num_format": shown, "bold": is_total, "top": int(is_total)})
                for shown in ("General", _COUNT, _MONEY)
            ]
            for is_total in (False, True)
        }
        names = [*labels, "Rows", *summed]
        for at, width in enumerate([*widths, 14, *(max(len(n) + 5, 20) for n in summed)]):
            sheet.set_column(at, at, width)
            style = {"bold": True, "bottom": 1, "bg_color": "#F1F3F5"}
            heading = book.add_format(style | {"align": "left" if at < len(labels) else "right"})
            write_text(sheet, 0, at, names[at], heading)
        sheet.freeze_panes(1, 0)
        sheet.repeat_rows(0)
        sheet.fit_to_pages(1, 0)
        sheet.set_footer("&L&A&RPage &P of &N")

    def add(
        self, labels: list[str], rows: int, sums: Sequence[str | None], is_total: bool = False
    ) -> None:
        sheet, (text, count, money) = self._sheet, self._formats[is_total]
        self._row = row = self._row + 1
        for at, label in enumerate(labels):
            write_text(sheet, row, at, label[: MOST_CHARACTERS // 2], text)
        sheet.write_number(row, len(labels), rows, count)
        for at, amount in enumerate(sums, len(labels) + 1):
            if amount is not None and _fits(number := ExactNumber(amount)):
                sheet.write_number(row, at, number, money)
            else:
                write_text(sheet, row, at, amount or "", money)
                self.has_text |= amount is not None

    def filter(self) -> None:
        self._sheet.autofilter(0, 0, self._row, self._last)

    def note(self, about: dict[str, str]) -> None:
        for row, pair in enumerate(about.items(), self._row + 2):
            for at, text in enumerate(pair):
                write_text(self._sheet, row, at, text)
