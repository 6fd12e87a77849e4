"""Reading a sheet of a workbook. Formulas give their stored values."""

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
import python_calamine as calamine
from msgspec.structs import replace

from lookupsite.errors import Refusal
from lookupsite.tabular import arrays, column
from lookupsite.tabular.blocks import ColumnBlock
from lookupsite.tabular.column import Column
from lookupsite.tabular.headers import (
    SAMPLE_ROWS,
    empty_file,
    find_header,
    is_blank,
    numbered_names,
)
from lookupsite.tabular.limits import Limits, damaged, spell_size
from lookupsite.tabular.names import distinct_names, find_name, quoted
from lookupsite.tabular.options import FileOptions, Layout
from lookupsite.tabular.source import Cursor, Source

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
    with _opened(source) as workbook:
        for name in _sheets_to_try(workbook, options.sheet):
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            filled = _rows(sheet, options.skip_rows or 0)
            if sample := list(islice(filled, SAMPLE_ROWS)):
                break
        else:
            raise empty_file(options)
        sheets = workbook.sheet_names
    rows = [[_spell(value)[0] for value in row] for _, row in sample]
    limits.check_columns(len(rows[0]))
    header = find_header(rows, options)
    skipped = sample[header][0] - 1
    return replace(
        layout,
        names=distinct_names(rows[header]) if layout.has_header else numbered_names(len(rows[0])),
        skipped=skipped,
        lines=skipped + layout.has_header,
        sheet=name,
        sheets=sheets,
    )


def read_workbook(
    source: Source, layout: Layout, cursor: Cursor, limits: Limits
) -> Iterator[ColumnBlock]:
    with _opened(source) as workbook:
        sheet = workbook.get_sheet_by_name(layout.sheet or "", load_merged_cells=False)
        rows = _rows(sheet, layout.lines)
        while batch := list(islice(rows, _BLOCK_CELLS // len(layout.names) + 1)):
            lines, values = zip(*batch, strict=True)
            columns = [_column(cells, lines, limits) for cells in zip(*values, strict=True)]
            cursor.progress = lines[-1] / (sheet.total_height + 1)
            yield ColumnBlock(dict(zip(layout.names, columns, strict=True)), np.array(lines))


@contextmanager
def _opened(source: Source) -> Iterator[calamine.CalamineWorkbook]:
    try:
        with source.open() as file:
            yield calamine.CalamineWorkbook.from_filelike(file)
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


def _rows(sheet: calamine.CalamineSheet, skip: int) -> Iterator[tuple[int, Sequence[Any]]]:
    """The rows that are not blank, each with its number."""
    if sheet.start is None:
        return
    rows: Iterator[Sequence[Any]] = sheet.iter_rows(preserve_errors=True)
    for line, row in enumerate(islice(rows, skip, None), skip + 1):
        if not is_blank(map(str, row)):
            yield line, row


def _column(values: Sequence[Any], lines: Sequence[int], limits: Limits) -> Column:
    distinct: dict[tuple[str, int], int] = {}
    codes = np.array([distinct.setdefault(_spell(v), len(distinct)) for v in values], np.int32)
    texts, kinds = zip(*distinct, strict=True)
    cells = arrays.texts(texts)
    if (sizes := arrays.lengths(cells)).max() > limits.cell_bytes:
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
