"""A worksheet as a CSV, to be filled in elsewhere and sent back."""

import codecs
from collections.abc import Iterator
from itertools import islice

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from enrichment.actions.editing import MOST_CHANGES
from enrichment.recipes import Cells
from enrichment.tables.incoming import cleaned, whole_rows
from ingestion.insight.worksheet import Worksheet
from ingestion.naming import stem
from lookupsite.errors import Refusal
from lookupsite.limits import lookup_limits
from lookupsite.tabular import arrays
from lookupsite.tabular.delimited.writing import csv_bytes
from lookupsite.tabular.names import find_name, free_name, quoted
from lookupsite.tabular.options import Expected, FileOptions
from lookupsite.tabular.reading import inspect_file, what_was_read
from lookupsite.tabular.source import Source

_SUGGESTED = 500  # of the largest misses


def worksheet_response(sheet: Worksheet) -> HttpResponse:
    text = bytes(csv_bytes([arrays.texts(cells) for cells in zip(*_lines(sheet), strict=True)]))
    mark = b"" if text.isascii() else codecs.BOM_UTF8  # or Excel would misread it
    name = f"{stem(sheet.gaps.run.file_name)}-unmatched.csv"
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(mark + text, "text/csv", headers=headers)


def filled_rows(sheet: Worksheet, source: Source, options: FileOptions) -> list[Cells]:
    """The rows in which somebody has given an answer."""
    wanted = sheet.answers or sheet.matched
    rows = _read(sheet, source, options)
    filled = (row for row in rows if any(map(row.get, wanted)))
    return list(islice(filled, MOST_CHANGES + 1))


def _lines(sheet: Worksheet) -> Iterator[list[str]]:
    """The lookup's columns, and after them what helps to fill them in."""
    gaps, names = sheet.gaps, sheet.table.names
    notes = ["(rows)", *([f"({gaps.weight})"] if gaps.weight else []), "(close key)"]
    yield [*names, *(free_name(note, names) for note in notes)]
    misses = gaps.unmatched(sheet.position)
    for gap in gaps.described(misses[:_SUGGESTED]) + gaps.described(misses[_SUGGESTED:], False):
        if row := sheet.draft(gap):
            weight = [] if gap.weight is None else [f"{gap.weight:.2f}"]
            close = " | ".join(gap.suggestion.cells) if gap.suggestion else ""
            yield [*row.values(), str(gap.rows), *weight, close]


def _read(sheet: Worksheet, source: Source, options: FileOptions) -> Iterator[Cells]:
    layout = inspect_file(source, options, lookup_limits(), Expected.columns(sheet.matched))
    headers = {name: find_name(name, layout.names) for name in sheet.table.names}
    if lacking := [name for name in sheet.matched if not headers[name]]:
        message = f"The file has no column {quoted(lacking[0])}.{what_was_read(layout)}"
        raise Refusal(f"{message} Fill in the CSV that the list downloads as.", "no_column")
    for batch in whole_rows(source, layout, lookup_limits()):
        columns = {
            name: cleaned(batch.cells[header]).to_pylist()
            for name, header in headers.items()
            if header
        }
        for cells in zip(*columns.values(), strict=True):
            yield dict(zip(columns, cells, strict=True))
