"""Writing a result as one sheet. Text is always written as text, never as a formula.

Arrow makes the XML a column at a time, where a library that takes cells is ten times slower.
"""

import re
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays, column
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.column import Column, column_of
from lookupsite.engine.formats.base import Target, Writer
from lookupsite.engine.formats.blocks import Block, Changes, result_columns
from lookupsite.engine.formats.workbook.package import DAY_STYLE, MOMENT_STYLE, write_package
from lookupsite.engine.limits import LineFault
from lookupsite.engine.names import quoted
from lookupsite.engine.values.dates import DAY, NO_DATE, parse_dates
from lookupsite.engine.values.numbers import (
    LONG,
    REAL,
    format_numbers,
    number_widths,
    parse_numbers,
)
from lookupsite.engine.values.text import rewrite
from lookupsite.engine.values.types import parse_booleans
from lookupsite.errors import Refusal

MOST_ROWS, MOST_CHARACTERS = 1_048_576, 32_767
_MOST_COLUMNS = 16_384
# A sheet works with 15 digits, so a longer amount below this still has the right cents.
MOST_DIGITS, LARGEST_LONG_AMOUNT = 15, 10**13
_EPOCH, _FIRST_DAY = 25_569, 61  # 1970-01-01 and 1900-03-01, as a sheet counts days
_SLICE_BYTES, _MARKUP_BYTES = 16 << 20, 80
_OTHER_FORMATS = "Choose CSV, JSON Lines or Parquet as the format."
# What XML cannot hold is written as `_x001B_`, so text that looks like that is escaped too.
_UNWRITABLE = "\x00-\x08\x0b-\x1f\ufffe\uffff"
_ESCAPED = re.compile(f"[{_UNWRITABLE}]|_(?=x[0-9A-Fa-f]{{4}}[_{_UNWRITABLE}])")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


class WorkbookWriter(Writer):
    def __init__(self, target: Target) -> None:
        if len(target.shape) > _MOST_COLUMNS:
            problem = f"The result is over a sheet's limit of {_MOST_COLUMNS:,} columns."
            raise Refusal(f"{problem} {_OTHER_FORMATS}", "limit")
        self._target, self._row = target, 0
        self._folder = tempfile.TemporaryDirectory(prefix="workbook-")
        self._path = Path(self._folder.name, "rows.xml")
        self._path.touch()
        if target.layout.has_header:
            self._write_rows(
                {n: column_of(arrays.texts([n])) for n in target.shape}, np.ones(1, int)
            )

    def write(self, block: Block, changes: Changes) -> None:
        lines = block.lines[changes.input_rows(block)]
        if self._row + len(lines) > MOST_ROWS:
            message = f"The result is over a sheet's limit of {MOST_ROWS:,} rows. {_OTHER_FORMATS}"
            raise Refusal(message, "limit")
        self._write_rows(result_columns(block, changes), lines)

    def finish(self) -> bytes:
        shape = self._target.shape
        widths = [
            20 if column.DATETIME in each.kinds else min(max(len(name) + 3, 12), 40)
            for name, each in shape.items()
        ]
        last_cell = f"{_column_name(max(len(shape) - 1, 0))}{max(self._row, 1)}"
        with self._folder, self._path.open("rb") as rows, tempfile.TemporaryFile() as file:
            write_package(file, rows, last_cell, widths, self._target.layout.has_header)
            file.seek(0)
            while piece := file.read(1 << 22):
                self._target.write(piece)
        return b""

    def _write_rows(self, columns: dict[str, Column], lines: Array) -> None:
        _check_lengths({n: columns[n] for n in self._target.shape if n in columns}, lines)
        cells = [
            (_column_name(n), _cells(columns[name], each.places is not None), columns[name].codes)
            for n, (name, each) in enumerate(self._target.shape.items())
            if name in columns
        ]
        sizes = np.full(len(lines), _MARKUP_BYTES * (len(cells) + 1))
        for _, endings, codes in cells:
            sizes += arrays.lengths(endings)[codes]
        with self._path.open("ab") as file:
            for some in arrays.slices(sizes, _SLICE_BYTES):
                numbers = _as_text(np.arange(some.start, some.stop) + self._row + 1)
                parts = []
                for letters, endings, codes in cells:
                    taken = arrays.take(endings, codes[some])
                    whole = _joined(f'<c r="{letters}', numbers, taken)
                    parts.append(arrays.only(whole, arrays.lengths(taken) > 0))
                file.write(
                    arrays.content(_joined('<row r="', numbers, '">', *parts, "</row>")).data
                )
        self._row += len(lines)


def _check_lengths(columns: dict[str, Column], lines: Array) -> None:
    faults = []
    for place, (name, values) in enumerate(columns.items()):
        long = (arrays.lengths(values.values) > MOST_CHARACTERS) & (values.kinds != column.NULL)
        for n in long.nonzero()[0].tolist():
            long[n] = len(values.values[n].as_py().encode("utf-16-le")) > 2 * MOST_CHARACTERS
        if long.any() and (records := long[values.codes]).any():
            faults.append((int(records.argmax()), place, name))
    if faults:
        record, _, name = min(faults)
        problem = (
            f"{quoted(name)} is over a sheet's limit of {MOST_CHARACTERS:,} characters a cell."
        )
        raise LineFault(int(lines[record]), f"{problem} {_OTHER_FORMATS}", "limit")


def _cells(values: Column, holds_amounts: bool) -> Text:
    """Each value's XML, from after its cell's name. What a sheet would alter stays text."""
    kinds, is_filled = values.kinds, arrays.lengths(values.values) > 0
    texts = _joined(
        '" t="inlineStr"><is><t xml:space="preserve">', _escaped(values.values), "</t></is></c>"
    )
    cells = arrays.only(texts, is_filled & (kinds != column.NULL))

    def put(rows: Array, stored: Text, attribute: str = "") -> None:
        nonlocal cells
        cells = arrays.replace(cells, rows, _joined(f'"{attribute}><v>', stored, "</v></c>"))

    if len(rows := (kinds == column.NUMBER).nonzero()[0]):
        numbers = parse_numbers(arrays.take(values.plain, rows))
        fits = numbers.valid & ((numbers.flags & LONG) == 0) & np.isfinite(numbers.read("."))
        put(rows[fits], _as_text(numbers.read(".")[fits]))
        # A sheet's sums pass over text, so a long number that a float holds is a number too.
        long = rows[~fits & (np.abs(numbers.values) < LARGEST_LONG_AMOUNT)]
        if not holds_amounts:
            long = long[number_widths(arrays.take(values.plain, long)) == REAL]
        put(long, format_numbers(arrays.take(values.plain, long)))  # with every digit
    if len(rows := (kinds == column.BOOLEAN).nonzero()[0]):
        truths = parse_booleans(arrays.take(values.plain, rows))
        put(rows[truths >= 0], _as_text(truths[truths >= 0]), ' t="b"')
    if len(rows := ((kinds == column.DATE) | (kinds == column.DATETIME)).nonzero()[0]):
        moments = parse_dates(arrays.take(values.plain, rows)).read("dmy")
        days, has_time = moments // DAY + _EPOCH + moments % DAY / DAY, moments % DAY != 0
        fits = (moments != NO_DATE) & (days >= _FIRST_DAY)
        for chosen, style in ((fits & ~has_time, DAY_STYLE), (fits & has_time, MOMENT_STYLE)):
            put(rows[chosen], _as_text(days[chosen]), f' s="{style}"')
    return cells


def _escaped(cells: Text) -> Text:
    odd = arrays.to_mask(pc.match_substring_regex(cells, f"[{_UNWRITABLE}]|_x")).nonzero()[0]
    cells = rewrite(cells, odd, partial(_ESCAPED.sub, lambda found: f"_x{ord(found[0]):04X}_"))
    for mark, entity in _ENTITIES.items():
        if (arrays.content(cells) == ord(mark)).any():
            cells = pc.replace_substring(cells, mark, entity)
    return cells


def _as_text(numbers: Array) -> Text:
    return arrays.to_arrow(numbers).cast(arrays.TEXT)


def _joined(*parts: str | Text) -> Text:
    given = (arrays.texts([part])[0] if isinstance(part, str) else part for part in (*parts, ""))
    return pc.binary_join_element_wise(*given)


def _column_name(position: int) -> str:
    # Every command imports this module for its limits, and XlsxWriter is slow to import.
    from xlsxwriter.utility import xl_col_to_name

    return str(xl_col_to_name(position))
