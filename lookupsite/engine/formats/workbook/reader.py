"""Reading a sheet of a workbook. Formulas give their stored values."""

import csv
import datetime as dt
import io
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice, repeat
from typing import Any, TypeAlias, cast
from xml.parsers.expat import ExpatError

import numpy as np
import python_calamine as calamine
from msgspec.structs import replace
from xlsxwriter.utility import xl_col_to_name

from lookupsite.engine.columns import arrays, column
from lookupsite.engine.columns.column import Column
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
    is_blank,
    numbered_names,
    repeats_header,
)
from lookupsite.engine.formats.notes import FOOTER, KEPT_TOTAL, MERGED_NUMBERS, Notes, add_note
from lookupsite.engine.formats.options import FileOptions, Layout
from lookupsite.engine.formats.source import Cursor, Source
from lookupsite.engine.formats.workbook.padding import Padding, padded, read_padding
from lookupsite.engine.formats.workbook.trial import try_loading
from lookupsite.engine.limits import Limits, format_size, refusing_damage
from lookupsite.engine.names import find_name, quoted
from lookupsite.errors import Refusal

_NumberedRow: TypeAlias = tuple[int, Sequence[Any]]
_BLOCK_CELLS = 200_000
_UNPACKED_FACTOR = 10  # honest workbooks stay below it at the size limit
_SUMMED_ROWS = 5000  # to tell a total by
_COVER = re.compile(
    r"(?i)(cover|title)( ?(sheet|page))?|read ?me|about|info|instructions|contents|legend|notes"
)
_DAMAGE = (
    *(calamine.CalamineError, zipfile.BadZipFile, zlib.error, ExpatError, SyntaxError),
    *(EOFError, LookupError, OSError, RuntimeError, StopIteration, ValueError),
)


@dataclass
class _Sheet:
    cells: calamine.CalamineSheet
    merged: list[tuple[tuple[int, int], tuple[int, int]]] = field(default_factory=list)
    padding: Padding = field(default_factory=Padding)

    @property
    def last_line(self) -> int:
        return self.cells.end[0] + 1 if self.cells.end else 0


def check_workbook_size(packed: int, unpacked: int, limits: Limits) -> None:
    if packed > limits.workbook_bytes or unpacked > _UNPACKED_FACTOR * limits.workbook_bytes:
        raise Refusal(
            f"The workbook is over the size limit of {format_size(limits.workbook_bytes)}, or of "
            f"{format_size(_UNPACKED_FACTOR * limits.workbook_bytes)} unpacked. Save it as CSV.",
            "limit",
        )


def sheets_to_try(source: Source, wanted: str | None) -> list[str]:
    """The one that is named, or else the visible ones. Hidden ones count if those are empty."""
    workbook = _workbook(source)
    names = workbook.sheet_names
    if wanted is None:
        sheets = [s for s in workbook.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        visible = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
        has_data = any(_sheet(source, name).cells.start is not None for name in visible)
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
    if not (sample := list(islice(_rows(sheet, options.skip_rows or 0), SAMPLE_ROWS))):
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
        skips_headers=layout.has_header,
        has_only_words=has_only_words(rows[header + 1 :], names),
        sheet=options.sheet,
        sheets=_workbook(source).sheet_names,
    )


def is_short(source: Source, layout: Layout) -> bool:
    return _sheet(source, layout.sheet or "").last_line <= SAMPLE_ROWS


def is_cover(source: Source, layout: Layout, others: Sequence[Layout]) -> bool:
    """Whether the sheet tells of the others: by its name, in sentences, or by listing columns."""
    if not is_short(source, layout):
        return False
    rows = {line: _texts(row) for line, row in _rows(_sheet(source, layout.sheet or ""), 0)}
    records = [row for line, row in rows.items() if line > layout.lines]
    if not records or _COVER.fullmatch(layout.sheet or ""):
        return True
    for cells in zip(*rows.values(), strict=True):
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
    records = _without_footer(_rows(sheet, layout.lines), sheet.last_line, layout, notes)
    end = max((line for line, _ in records), default=layout.lines)
    lines = options.skip_footer or (notes[FOOTER].count if FOOTER in notes else 0)
    return replace(layout, end=end, skip_footer=lines, notes=notes)


def read_workbook(
    source: Source, layout: Layout, limits: Limits, cursor: Cursor, ahead: int
) -> Generator[ColumnBlock, None, None]:
    sheet = _sheet(source, layout.sheet or "")
    rows = _rows(sheet, layout.lines, layout.end, cursor.notes)
    if layout.end is None and layout.skip_footer != 0:
        rows = _without_footer(rows, sheet.last_line, layout, cursor.notes)
    while batch := list(islice(rows, _BLOCK_CELLS // sheet.cells.width + 1)):
        cursor.progress = batch[-1][0] / sheet.last_line
        yield _block(batch, layout, cursor.notes, limits)


def _without_footer(
    rows: Iterator[_NumberedRow], last_line: int, layout: Layout, notes: Notes
) -> Iterator[_NumberedRow]:
    cut = max(
        layout.lines, last_line - (layout.skip_footer or MOST_GUESSED_ROWS + layout.usual_footer)
    )
    head: list[Row] = []
    tail: dict[int, Sequence[Any]] = {}
    for line, row in rows:
        if line > cut:
            tail[line] = row
            continue
        if line <= _SUMMED_ROWS:
            head.append(_texts(row))
        yield line, row
    texts = [_texts(tail.get(line, ())) for line in range(cut + 1, last_line + 1)]
    if layout.skip_footer:
        count = len(texts)
        add_note(notes, FOOTER, len(tail), text=", ".join(next(filter(None, texts), ())))
    else:
        while layout.names in texts:  # what lies above a header ended another table
            head += filter(any, [texts.pop(0)])
        count = count_footer(head, texts, cut <= _SUMMED_ROWS, notes, usual=layout.usual_footer)
    yield from ((line, row) for line, row in tail.items() if line <= last_line - count)


def _names(table: Sequence[Row]) -> list[str]:
    """Past the header's last name, only what most rows fill is a column."""
    most_reach = sorted(map(extent, table))[(len(table) - 1) // 2]
    return distinct_names(table[0][: max(extent(table[0]), most_reach)])


def _block(batch: list[_NumberedRow], layout: Layout, notes: Notes, limits: Limits) -> ColumnBlock:
    names, lines, rejects = layout.names, [], []
    rows: list[Sequence[Any]] = []
    known = {"", *names} if layout.skips_headers else set()
    for line, row in batch:
        is_suspect = all(isinstance(cell, str) and cell.strip() in known for cell in row[:2])
        if is_suspect and repeats_header(_texts(row), layout, line, notes):
            if rows and is_named_total(above := _texts(rows[-1])):
                add_note(notes, KEPT_TOTAL, 1, text=", ".join(above))
        elif is_blank(map(str, row[len(names) :])):
            lines.append(line)
            rows.append(row)
        else:
            rejects.append(_reject(line, _texts(row)))
    by_column = zip(*rows, strict=False) if rows else repeat(())
    columns = dict(zip(names, map(_column, by_column), strict=False))
    block = ColumnBlock(columns, np.array(lines, np.int64))
    for cells in columns.values():
        check_cells(cells, block.lines, limits)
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
        try_loading(source)
        with _refusing_damage(), source.open() as file:
            source.loaded["workbook"] = calamine.CalamineWorkbook.from_filelike(file)
    return cast(calamine.CalamineWorkbook, source.loaded["workbook"])


def _sheet(source: Source, name: str) -> _Sheet:
    if (key := f"sheet {name}") not in source.loaded:
        with _refusing_damage(), source.open() as file:
            try_loading(source, name)
            cells = _workbook(source).get_sheet_by_name(name, load_merged_cells=True)
            sheet = source.loaded[key] = _Sheet(cells)
            with suppress(calamine.MergedCellsNotSupported):
                sheet.merged = cells.merged_cell_ranges or []
            if zipfile.is_zipfile(file):
                sheet.padding = read_padding(zipfile.ZipFile(file), name, cells.end or (0, 0))
    return cast(_Sheet, source.loaded[key])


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


def _rows(
    sheet: _Sheet, skip: int, end: int | None = None, notes: Notes | None = None
) -> Iterator[_NumberedRow]:
    """The rows that are not blank, as the sheet shows them."""
    if sheet.cells.start is None:
        return
    margin = sheet.cells.start[1]  # Calamine leaves out empty columns at the left
    columns = range(margin, margin + sheet.cells.width)
    padded_columns = [at - margin for at in sheet.padding.columns if at in columns]
    merges = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged:
        if top < bottom and left in columns:
            merges[top].append((left - margin, bottom))
    filling: dict[int, tuple[int, Any]] = {}
    rows: Iterator[list[Any]] = sheet.cells.iter_rows(preserve_errors=True)
    for number, row in enumerate(islice(rows, end)):
        if is_blank(map(str, row)):  # also where a whole record is merged over several rows
            continue
        for at in padded_columns:
            value, code = row[at], sheet.padding.format_at(number, at + margin)
            if code and type(value) in (int, float) and abs(value) < 1e21:
                row[at] = padded(_format(value)[0], code)
        if filling := {at: merge for at, merge in filling.items() if number <= merge[0]}:
            for at, (_, value) in filling.items():
                row[at] = value
            numbers = [value for _, value in filling.values() if type(value) in (int, float)]
            if numbers and notes is not None and number >= skip:
                add_note(notes, MERGED_NUMBERS, 1, number + 1, _format(numbers[0])[0])
        filling |= {at: (bottom, row[at]) for at, bottom in merges.get(number, ())}
        if number >= skip:
            yield number + 1, row


def _texts(row: Sequence[Any]) -> Row:
    return [_format(value)[0] for value in row]


def _column(values: Sequence[Any]) -> Column:
    """A value that repeats is formatted once."""
    # True equals 1, and 0 equals -0, but they are not written alike.
    is_plain = set(map(type, values)) <= {str, float, int, dt.date, dt.datetime}
    is_plain = is_plain and len({repr(value) for value in values if value == 0}) < 2
    keys = values if is_plain else [(type(value), str(value)) for value in values]
    distinct = dict(zip(keys, values, strict=True))
    places = dict(zip(distinct, range(len(distinct)), strict=True))
    codes = np.fromiter(map(places.__getitem__, keys), np.int32, len(keys))
    read = list(map(_format, distinct.values()))
    kinds = np.array([kind for _, kind in read], np.uint8)
    return Column(arrays.texts(text for text, _ in read), kinds, codes)


def _format(value: Any) -> tuple[str, int]:
    match value:
        case str():
            return value, column.TEXT if value else column.NULL
        case bool():
            return str(value).lower(), column.BOOLEAN
        case int() | float():
            # A spreadsheet shows 15 digits. What lies beyond them in a fraction is binary noise.
            if "e" not in (shown := f"{value:.15g}"):
                return shown, column.NUMBER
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
