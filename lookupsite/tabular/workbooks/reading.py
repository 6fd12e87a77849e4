"""Reading a sheet of a workbook. Formulas give their stored values."""

import csv
import datetime as dt
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeAlias, cast

import numpy as np
import python_calamine as calamine
from msgspec.structs import replace
from xlsxwriter.utility import xl_col_to_name

from lookupsite.errors import Refusal
from lookupsite.tabular import arrays, column
from lookupsite.tabular.blocks import ColumnBlock, Reject
from lookupsite.tabular.column import Column
from lookupsite.tabular.headers import (
    SAMPLE_ROWS,
    Row,
    distinct_names,
    empty_file,
    extent,
    find_header,
    is_blank,
    numbered_names,
)
from lookupsite.tabular.limits import Limits, damaged, spell_size
from lookupsite.tabular.names import find_name, quoted
from lookupsite.tabular.options import FileOptions, Layout
from lookupsite.tabular.source import Cursor, Source

_NumberedRow: TypeAlias = tuple[int, Sequence[Any]]
_BLOCK_CELLS = 200_000
_UNPACKED_FACTOR = 10  # honest workbooks stay below it at the size limit


def check_workbook_size(packed: int, unpacked: int, limits: Limits) -> None:
    if packed > limits.workbook_bytes or unpacked > _UNPACKED_FACTOR * limits.workbook_bytes:
        raise Refusal(
            f"The workbook is over the size limit of {spell_size(limits.workbook_bytes)}, or of "
            f"{spell_size(_UNPACKED_FACTOR * limits.workbook_bytes)} unpacked. Save it as CSV.",
            "limit",
        )


def inspect_workbook(
    source: Source, layout: Layout, options: FileOptions, limits: Limits
) -> Layout:
    workbook = _workbook(source)
    for name in _sheets_to_try(workbook, options.sheet):
        if sample := list(islice(_rows(_sheet(source, name), options.skip_rows or 0), SAMPLE_ROWS)):
            break
    else:
        raise empty_file(options)
    rows = [_texts(row) for _, row in sample]
    header = find_header(rows, options)
    skipped = sample[header][0] - 1
    names = _names(rows[header:]) if layout.has_header else numbered_names(len(rows[0]))
    limits.check_columns(len(names))
    return replace(
        layout,
        names=names,
        skipped=skipped,
        lines=skipped + layout.has_header,
        sheet=name,
        sheets=workbook.sheet_names,
    )


def read_workbook(
    source: Source, layout: Layout, cursor: Cursor, limits: Limits
) -> Iterator[ColumnBlock]:
    sheet = _sheet(source, layout.sheet or "")
    rows = _rows(sheet, layout.lines)
    while batch := list(islice(rows, _BLOCK_CELLS // sheet.width + 1)):
        cursor.progress = batch[-1][0] / (sheet.total_height + 1)
        yield _block(batch, layout.names, limits)


def _names(table: Sequence[Row]) -> list[str]:
    """Past the header's last name, only what most rows fill is a column."""
    most_reach = sorted(map(extent, table))[(len(table) - 1) // 2]
    return distinct_names(table[0][: max(extent(table[0]), most_reach)])


def _block(batch: list[_NumberedRow], names: list[str], limits: Limits) -> ColumnBlock:
    lines, rows, rejects = [], [], []
    for line, row in batch:
        if is_blank(map(str, row[len(names) :])):
            lines.append(line)
            rows.append(row)
        else:
            rejects.append(_reject(line, _texts(row)))
    columns = {
        name: _column([row[n] for row in rows], lines, limits) for n, name in enumerate(names)
    }
    block = ColumnBlock(columns, np.array(lines, np.int64))
    block.rejects = rejects
    return block


def _reject(line: int, row: Row) -> Reject:
    width, text = extent(row), io.StringIO()
    csv.writer(text).writerow(row[:width])
    reason = (
        f"The row has a cell in column {xl_col_to_name(width - 1)}, beyond the header's last. "
        "Give that column a header, or clear the cell."
    )
    return Reject(line, reason, text.getvalue().removesuffix("\r\n"))


def _workbook(source: Source) -> calamine.CalamineWorkbook:
    if "workbook" not in source.loaded:
        with _refusing_damage(), source.open() as file:
            source.loaded["workbook"] = calamine.CalamineWorkbook.from_filelike(file)
    return cast(calamine.CalamineWorkbook, source.loaded["workbook"])


def _sheet(source: Source, name: str) -> calamine.CalamineSheet:
    if (key := f"sheet {name}") not in source.loaded:
        with _refusing_damage():
            source.loaded[key] = _workbook(source).get_sheet_by_name(name, load_merged_cells=False)
    return cast(calamine.CalamineSheet, source.loaded[key])


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError:
        raise Refusal("The workbook has a password. Save it without one.", "unreadable") from None
    except calamine.CalamineError as error:
        if "limit" in str(error):
            raise Refusal(f"The sheet is too large ({error}). Save it as CSV.", "limit") from None
        raise damaged("workbook", error) from None


def _sheets_to_try(workbook: calamine.CalamineWorkbook, wanted: str | None) -> list[str]:
    names = workbook.sheet_names
    if wanted is None:
        sheets = [s for s in workbook.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        sheets.sort(key=lambda sheet: sheet.visible != calamine.SheetVisibleEnum.Visible)
        return [sheet.name for sheet in sheets]
    if (name := find_name(wanted, names)) is None:
        raise Refusal(
            f"The workbook has no sheet {quoted(wanted)}. It has {', '.join(map(quoted, names))}."
        )
    return [name]


def _rows(sheet: calamine.CalamineSheet, skip: int) -> Iterator[_NumberedRow]:
    """The rows that are not blank."""
    if sheet.start is None:
        return
    rows: Iterator[Sequence[Any]] = sheet.iter_rows(preserve_errors=True)
    for line, row in enumerate(islice(rows, skip, None), skip + 1):
        if not is_blank(map(str, row)):
            yield line, row


def _texts(row: Sequence[Any]) -> Row:
    return [_spell(value)[0] for value in row]


def _column(values: Sequence[Any], lines: Sequence[int], limits: Limits) -> Column:
    distinct: dict[tuple[str, int], int] = {}
    codes = np.array([distinct.setdefault(_spell(v), len(distinct)) for v in values], np.int32)
    cells, kinds = arrays.texts(text for text, _ in distinct), [kind for _, kind in distinct]
    if (sizes := arrays.lengths(cells)).max(initial=0) > limits.cell_bytes:
        raise limits.oversized_cell(lines[int(sizes[codes].argmax())])
    return Column(cells, np.array(kinds, np.uint8), codes)


def _spell(value: Any) -> tuple[str, int]:
    match value:
        case str():
            return value, column.TEXT if value else column.NULL
        case bool():
            return str(value).lower(), column.BOOLEAN
        case int() | float():
            # A spreadsheet shows 15 digits. What lies beyond them in a fraction is binary noise.
            exact = float(value).is_integer() and abs(value) < 1e21
            shown = np.format_float_positional(float(value if exact else f"{value:.15g}"), trim="-")
            return shown if len(shown) < 32 else f"{value:.15g}", column.NUMBER
        case dt.datetime():
            return value.isoformat(), column.DATETIME
        case dt.date():
            return value.isoformat(), column.DATE
        case dt.timedelta():
            minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
            sign = "-" if value.days < 0 else ""
            return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds:02}", column.TEXT
        case calamine.CellError():
            return value.value, column.TEXT
    return str(value), column.TEXT
