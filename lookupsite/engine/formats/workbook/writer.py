"""Writing a result as one sheet. Text is always written as text, never as a formula."""

import tempfile
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import xlsxwriter

from lookupsite.engine.columns import arrays, column
from lookupsite.engine.columns.column import Column
from lookupsite.engine.formats.base import Target, Writer
from lookupsite.engine.formats.blocks import Block, Changes, result_columns
from lookupsite.engine.limits import LineFault
from lookupsite.engine.names import quoted
from lookupsite.engine.values.dates import NO_DATE, parse_dates, to_datetime
from lookupsite.engine.values.numbers import LONG, format_numbers, parse_numbers
from lookupsite.engine.values.types import parse_booleans
from lookupsite.errors import Refusal

MOST_ROWS, MOST_CHARACTERS = 1_048_576, 32_767
_FIRST_DAY = datetime(1900, 3, 1)
_OTHER_FORMATS = "Choose CSV, JSON Lines or Parquet as the format."
# A sheet works with 15 digits, so a longer amount below this still has six right places.
_LARGEST_LONG_AMOUNT = 10**9


class ExactNumber(Decimal):
    """Goes into the file with every digit, where XlsxWriter would keep 16."""

    def __format__(self, specifier: str, /, *others: Any) -> str:  # type: ignore[override]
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


class WorkbookWriter(Writer):
    def __init__(self, target: Target) -> None:
        self._target, self._row = target, 0
        self._folder = tempfile.TemporaryDirectory(prefix="workbook-")
        self._path = Path(self._folder.name, "result.xlsx")
        options = {"constant_memory": True, "tmpdir": self._folder.name, "use_zip64": True}
        self._book = xlsxwriter.Workbook(self._path, options)
        self._sheet = self._book.add_worksheet()
        self._day = self._book.add_format({"num_format": "yyyy-mm-dd"})
        self._moment = self._book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for position, (name, shape) in enumerate(target.shape.items()):
            width = 20 if column.DATETIME in shape.kinds else min(max(len(name) + 3, 12), 40)
            self._sheet.set_column(position, position, width)
        if target.layout.has_header:
            self._sheet.freeze_panes(1, 0)
            self._write_row(list(target.shape), 1)

    def write(self, block: Block, changes: Changes) -> None:
        lines = block.lines[changes.input_rows(block)]
        if self._row + len(lines) > MOST_ROWS:
            message = f"The result is over a sheet's limit of {MOST_ROWS:,} rows. {_OTHER_FORMATS}"
            raise Refusal(message, "limit")
        columns = result_columns(block, changes)
        cells = [
            _cells(columns[name], shape.places is not None)
            if name in columns
            else [""] * len(lines)
            for name, shape in self._target.shape.items()
        ]
        for line, *row in zip(lines.tolist(), *cells, strict=True):
            self._write_row(row, line)

    def finish(self) -> bytes:
        with self._folder:
            self._book.close()
            with self._path.open("rb") as file:
                while piece := file.read(1 << 22):
                    self._target.write(piece)
        return b""

    def _write_row(self, values: list[Any], line: int) -> None:
        sheet, row = self._sheet, self._row
        for position, value in enumerate(values):
            if isinstance(value, datetime):
                sheet.write_datetime(
                    row,
                    position,
                    value,
                    self._moment if value.time() != _FIRST_DAY.time() else self._day,
                )
            elif isinstance(value, ExactNumber):
                sheet.write_number(row, position, value)
            elif not isinstance(value, str):
                sheet.write(row, position, value)
            elif (
                len(value) > MOST_CHARACTERS // 2
                and len(value.encode("utf-16-le")) > 2 * MOST_CHARACTERS
            ):
                name = quoted(list(self._target.shape)[position])
                problem = (
                    f"{name} is over a sheet's limit of {MOST_CHARACTERS:,} characters a cell."
                )
                raise LineFault(line, f"{problem} {_OTHER_FORMATS}", "limit")
            else:
                write_text(sheet, row, position, value)
        self._row += 1


def _cells(values: Column, holds_amounts: bool) -> list[Any]:
    """Each record's value as the sheet takes it. What a sheet would alter stays text."""
    typed, kinds = np.array(values.values.to_pylist(), object), values.kinds
    typed[kinds == column.NULL] = ""
    if len(rows := (kinds == column.NUMBER).nonzero()[0]):
        numbers = parse_numbers(arrays.take(values.plain, rows))
        fits = numbers.valid & ((numbers.flags & LONG) == 0)
        typed[rows[fits]] = numbers.read(".")[fits].tolist()
        if holds_amounts:
            long = rows[~fits & (np.abs(numbers.values) < _LARGEST_LONG_AMOUNT)]
            exact = format_numbers(arrays.take(values.plain, long)).to_pylist()
            typed[long] = list(map(ExactNumber, exact))
    if len(rows := (kinds == column.BOOLEAN).nonzero()[0]):
        truths = parse_booleans(arrays.take(values.plain, rows))
        typed[rows[truths >= 0]] = (truths[truths >= 0] > 0).tolist()
    if len(rows := ((kinds == column.DATE) | (kinds == column.DATETIME)).nonzero()[0]):
        moments = parse_dates(arrays.take(values.plain, rows)).read("dmy")
        for row, moment in zip(rows, moments.tolist(), strict=True):
            if moment != NO_DATE and to_datetime(moment) >= _FIRST_DAY:
                typed[row] = to_datetime(moment)
    return list(typed[values.codes])
