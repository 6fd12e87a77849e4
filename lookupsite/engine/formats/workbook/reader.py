"""Reading a sheet of a workbook. Formulas give their stored values."""

import csv
import io
import re
import struct
import zipfile
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast
from xml.parsers.expat import ExpatError

import numpy as np
import pyarrow.compute as pc
import python_calamine as calamine
from msgspec.structs import replace
from xlsxwriter.utility import xl_col_to_name
from zlib_ng import zlib_ng

from lookupsite.engine.columns import arrays, column
from lookupsite.engine.formats.blocks import ColumnBlock, Reject, check_cells
from lookupsite.engine.formats.footers import MOST_GUESSED_ROWS, count_footer, is_named_total
from lookupsite.engine.formats.headers import (
    SAMPLE_ROWS,
    Row,
    distinct_names,
    empty_file,
    extent,
    find_header,
    has_only_words,
    numbered_names,
    repeats_header,
)
from lookupsite.engine.formats.notes import (
    BLANK_LINES,
    FOOTER,
    KEPT_TOTAL,
    MERGED_NUMBERS,
    Notes,
    add_note,
)
from lookupsite.engine.formats.options import FileOptions, Layout
from lookupsite.engine.formats.source import Cursor, Source
from lookupsite.engine.formats.workbook.other_kinds import CalamineWorkbook
from lookupsite.engine.formats.workbook.package import members_of
from lookupsite.engine.formats.workbook.sheets import Sheet, Workbook
from lookupsite.engine.formats.workbook.xlsx import MAIN_PART, XlsxWorkbook
from lookupsite.engine.limits import Limits, refusing_damage
from lookupsite.engine.names import find_name, quoted
from lookupsite.engine.values.text import trim
from lookupsite.errors import Refusal

_BLOCK_CELLS, _BLOCK_ROWS = 1_000_000, 1 << 16
_SUMMED_ROWS = 5000  # to tell a total by
_COVER = re.compile(
    r"(?i)(cover|title)( ?(sheet|page))?|read ?me|about|info|instructions|contents|legend|notes"
)
_DAMAGE: tuple[Any, ...] = (
    *(calamine.CalamineError, zipfile.BadZipFile, zlib.error, zlib_ng.error, struct.error),
    *(EOFError, LookupError, OSError, RuntimeError, StopIteration, ValueError),
    *(AttributeError, OverflowError, SyntaxError, TypeError, ExpatError),
)


def sheets_to_try(source: Source, wanted: str | None) -> list[str]:
    """The one that is named, or else the visible ones. Hidden ones count if those are empty."""
    tabs = _workbook(source).tabs
    names = [tab.name for tab in tabs]
    if wanted is None:
        sheets = [tab for tab in tabs if tab.has_cells]
        visible = [sheet.name for sheet in sheets if sheet.is_visible]
        has_data = any(_sheet(source, name).last_line for name in visible)
        return visible if has_data else [sheet.name for sheet in sheets]
    if (name := find_name(wanted, names)) is None:
        raise Refusal(
            f"The workbook has no sheet {quoted(wanted)}. It has {', '.join(map(quoted, names))}.",
            "sheet",
            sheets=names,
        )
    return [name]


def inspect_sheet(source: Source, layout: Layout, limits: Limits, options: FileOptions) -> Layout:
    sheet = _sheet(source, options.sheet or "")
    first = sheet.after(options.skip_rows or 0)
    if not (rows := sheet.texts(first, first + SAMPLE_ROWS)):
        raise empty_file(options)
    header = find_header(rows, options)
    skipped = int(sheet.lines[first + header]) - 1
    names = _names(rows[header:]) if layout.has_header else numbered_names(len(rows[0]))
    limits.check_columns(len(names))
    return replace(
        layout,
        names=names,
        skipped=skipped,
        lines=skipped + layout.has_header,
        skips_headers=layout.has_header,
        has_only_words=has_only_words(rows[header + 1 :], names),
        sheet=options.sheet,
        sheets=[tab.name for tab in _workbook(source).tabs],
    )


def is_short(source: Source, layout: Layout) -> bool:
    return _sheet(source, layout.sheet or "").last_line <= SAMPLE_ROWS


def is_cover(source: Source, layout: Layout, others: Sequence[Layout]) -> bool:
    """Whether the sheet tells of the others: by its name, in sentences, or by listing columns."""
    if not is_short(source, layout):
        return False
    sheet = _sheet(source, layout.sheet or "")
    rows = sheet.texts(0, SAMPLE_ROWS)
    records = rows[sheet.after(layout.lines) :]
    if not records or _COVER.fullmatch(layout.sheet or ""):
        return True
    for cells in zip(*rows, strict=True):
        if any(
            len(other.names) > 1 and set(other.names) <= set(cells)
            for other in others
            if other is not layout
        ):
            return True
    is_one_column = all(sum(map(bool, row)) == 1 for row in records)
    sentences = sum(bool(re.search(r" [a-z]+ [a-z]|: ", "".join(row))) for row in records)
    return is_one_column and 2 * sentences >= len(records)


def with_footer(source: Source, layout: Layout, options: FileOptions) -> Layout:
    """The footer of a long sheet is found only by reading it."""
    layout, sheet = (
        replace(layout, skip_footer=options.skip_footer),
        _sheet(source, layout.sheet or ""),
    )
    if layout.skip_footer == 0 or sheet.last_line > _SUMMED_ROWS:
        return layout
    notes = dict(layout.notes)
    end = int(sheet.lines[: _footer_start(sheet, layout, notes)].max(initial=layout.lines))
    lines = options.skip_footer or (notes[FOOTER].count if FOOTER in notes else 0)
    return replace(layout, end=end, skip_footer=lines, notes=notes)


def read_workbook(
    source: Source, layout: Layout, limits: Limits, cursor: Cursor, ahead: int
) -> Generator[ColumnBlock, None, None]:
    sheet = _sheet(source, layout.sheet or "")
    stop = len(sheet.lines) if layout.end is None else sheet.after(layout.end)
    if layout.end is None and layout.skip_footer != 0:
        stop = _footer_start(sheet, layout, cursor.notes)
    if (first := sheet.after(layout.lines)) < stop:
        add_note(
            cursor.notes, BLANK_LINES, int(sheet.lines[stop - 1]) - layout.lines - (stop - first)
        )
    step = min(_BLOCK_CELLS // max(sheet.cells.codes.shape[1], 1) + 1, _BLOCK_ROWS)
    for start in range(first, stop, step):
        rows = slice(start, min(start + step, stop))
        cursor.progress = int(sheet.lines[rows.stop - 1]) / sheet.last_line
        yield _block(sheet, rows, layout, cursor.notes, limits)


def _footer_start(sheet: Sheet, layout: Layout, notes: Notes) -> int:
    """The row after the last record."""
    last_line = sheet.last_line
    cut = max(
        layout.lines, last_line - (layout.skip_footer or MOST_GUESSED_ROWS + layout.usual_footer)
    )
    first = sheet.after(cut)
    tail = dict(zip(sheet.lines[first:].tolist(), sheet.texts(first, last_line), strict=True))
    if layout.skip_footer:
        add_note(notes, FOOTER, len(tail), text=", ".join(next(iter(tail.values()), ())))
        return first
    head = sheet.texts(sheet.after(layout.lines), sheet.after(min(cut, _SUMMED_ROWS)))
    texts = [tail.get(line, []) for line in range(cut + 1, last_line + 1)]
    while layout.names in texts:  # what lies above a header ended another table
        head += filter(any, [texts.pop(0)])
    count = count_footer(head, texts, cut <= _SUMMED_ROWS, notes, usual=layout.usual_footer)
    return sheet.after(last_line - count)


def _names(table: Sequence[Row]) -> list[str]:
    """Past the header's last name, only what most rows fill is a column."""
    most_reach = sorted(map(extent, table))[(len(table) - 1) // 2]
    return distinct_names(table[0][: max(extent(table[0]), most_reach)])


def _block(sheet: Sheet, rows: slice, layout: Layout, notes: Notes, limits: Limits) -> ColumnBlock:
    names, grid, lines = layout.names, sheet.cells.codes[rows], sheet.lines[rows]
    if len(merged := sheet.merged_numbers[rows].nonzero()[0]):
        example = sheet.column(sheet.merged_numbers[rows][merged[:1]]).cell(0)
        add_note(notes, MERGED_NUMBERS, len(merged), int(lines[merged[0]]), example)
    is_long = np.asarray(sheet.is_filled[grid[:, len(names) :]].any(axis=1))
    is_record, is_suspect = ~is_long, np.full(len(lines), layout.skips_headers)
    for cells in map(sheet.column, grid.T[:2]):
        is_name = arrays.to_mask(pc.is_in(trim(cells.values), arrays.texts(["", *names])))
        is_suspect &= (is_name & (cells.kinds <= column.TEXT))[cells.codes]
    suspects = is_suspect.nonzero()[0]
    for row, texts in zip(suspects.tolist(), sheet.texts_of(grid[suspects]), strict=True):
        if repeats_header(texts, layout, int(lines[row]), notes):
            is_record[row] = is_long[row] = False
            above = row - 1
            if (
                row
                and is_record[above]
                and is_named_total(total := sheet.texts_of(grid[[above]])[0])
            ):
                add_note(notes, KEPT_TOTAL, 1, text=", ".join(total))
    columns = dict(zip(names, map(sheet.column, grid[is_record].T), strict=False))
    block = ColumnBlock(columns, lines[is_record])
    for each in columns.values():
        check_cells(each, block.lines, limits)
    long = zip(lines[is_long].tolist(), sheet.texts_of(grid[is_long]), strict=True)
    block.rejects = [_reject(line, row, sheet.left) for line, row in long]
    return block


def _reject(line: int, row: Row, left: int) -> Reject:
    width, text = extent(row), io.StringIO()
    csv.writer(text).writerow(row[:width])
    reason = (
        f"The row has a cell in column {xl_col_to_name(left + width - 1)}, beyond the header's "
        "last. Give that column a header, or clear the cell."
    )
    return Reject(line, reason, text.getvalue().removesuffix("\r\n"))


def _workbook(source: Source) -> Workbook:
    if "workbook" not in source.loaded:
        members = members_of(source)
        is_xlsx = any(member.filename == MAIN_PART for member in members)
        with _refusing_damage():
            book = XlsxWorkbook(source, members) if is_xlsx else CalamineWorkbook(source)
        source.loaded["workbook"] = book
    return cast(Workbook, source.loaded["workbook"])


def _sheet(source: Source, name: str) -> Sheet:
    if (key := f"sheet {name}") not in source.loaded:
        with _refusing_damage():
            source.loaded[key] = _workbook(source).load(name)
    return cast(Sheet, source.loaded[key])


@contextmanager
def _refusing_damage() -> Iterator[None]:
    with refusing_damage("workbook", _DAMAGE):
        try:
            yield
        except calamine.PasswordError:
            raise Refusal(
                "The workbook has a password. Save it without one.", "unreadable"
            ) from None
        except calamine.CalamineError as error:
            if "limit" in str(error):
                raise Refusal(
                    f"The sheet is too large ({error}). Save it as CSV.", "limit"
                ) from None
            raise
