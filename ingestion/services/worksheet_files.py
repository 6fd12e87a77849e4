"""A worksheet as a CSV, to be filled in elsewhere and sent back."""

import codecs
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from enrichment.services.edits import MOST_CHANGES
from ingestion.services.worksheets import MOST_NAMED, Worksheet
from lookupsite.common.limits import lookup_limits
from lookupsite.engine.columns import arrays
from lookupsite.engine.formats.csv.writer import csv_bytes
from lookupsite.engine.formats.file_sets import opened_table
from lookupsite.engine.formats.options import Expected, FileOptions
from lookupsite.engine.formats.reader import inspect_file, what_was_read
from lookupsite.engine.formats.source import Source
from lookupsite.engine.names import find_name, free_name, quoted, suggest_name
from lookupsite.engine.tables.rows import cleaned, whole_rows
from lookupsite.engine.tables.specs import Cells
from lookupsite.errors import Refusal

_SUGGESTED = 500  # of the largest misses

Key = tuple[str, ...]  # a cell for each of the rule's matches


def worksheet_csv(sheet: Worksheet) -> bytes:
    text = bytes(csv_bytes([arrays.texts(cells) for cells in zip(*_lines(sheet), strict=True)]))
    mark = b"" if text.isascii() else codecs.BOM_UTF8  # or Excel would misread it
    return mark + text


def filled_rows(sheet: Worksheet, source: Source, options: FileOptions) -> list[Cells]:
    """The rows in which somebody has given an answer. Each must be for a value of the list."""
    sheet.check_takes_rows()
    wanted, rows = sheet.answers or sheet.matched, list[Cells]()
    spellings: defaultdict[Key, list[Key]] = defaultdict(list)
    for entry in sheet.listed:
        spellings[_without_zeros(entry.values)].append(tuple(entry.values))
    repeats: Counter[Key] = Counter()
    for row in _read(sheet, source, options):
        if len(spellings.get(key := _key(sheet, row), ())) > 1:
            repeats[key] += 1
        if any(map(row.get, wanted)):
            rows.append(row)
            if len(rows) > MOST_CHANGES:
                raise Refusal(f"One save takes up to {MOST_CHANGES:,} rows.", "limit")
    strays = []
    for row, entries in zip(rows, sheet.entries_for(rows), strict=True):
        meant = spellings.get(key := _key(sheet, row), [])
        if not entries and len(meant) == 1 and meant[0] != key:  # a spreadsheet dropped its zeros
            for match, cell in zip(sheet.rule.match, meant[0], strict=True):
                if cell != row[match.column]:
                    row[match.column] = row[match.end_column or match.column] = cell
        elif not entries or repeats[key] > 1:
            strays.append(key)
    if strays:
        raise _stray_rows(list(dict.fromkeys(strays)))
    return rows


def _key(sheet: Worksheet, row: Cells) -> Key:
    return tuple(row[match.column] for match in sheet.rule.match)


def _without_zeros(values: Iterable[str]) -> Key:
    return tuple(value.lstrip("0") or "0" if value.isdigit() else value for value in values)


def _stray_rows(keys: Sequence[Key]) -> Refusal:
    named = ", ".join(quoted(" · ".join(key)) for key in keys[:MOST_NAMED])
    more = f" and {len(keys) - MOST_NAMED:,} more" if len(keys) > MOST_NAMED else ""
    return Refusal(
        f"Nothing was saved, as it is not clear which unmatched value is meant by {named}{more}. "
        "A spreadsheet may have rewritten a long number or a date. Open the CSV with its columns "
        "as text, or take those rows out.",
        "unknown_value",
    )


def _lines(sheet: Worksheet) -> Iterator[list[str]]:
    """The lookup's columns, and after them what helps to fill them in."""
    analysis, names = sheet.analysis, sheet.table.names
    notes = ["(rows)", *([f"({analysis.weight})"] if analysis.weight else []), "(close key)"]
    yield [*names, *(free_name(note, names) for note in notes)]
    misses = analysis.unmatched(sheet.position)
    listed = analysis.described(misses[:_SUGGESTED]) + analysis.described(
        misses[_SUGGESTED:], False
    )
    for entry, draft in zip(listed, sheet.drafts(listed), strict=True):
        if row := draft.cells:
            weight = [] if entry.weight is None else [f"{entry.weight:.2f}"]
            close = " | ".join(entry.suggestion.cells) if entry.suggestion else ""
            yield [*row.values(), str(entry.rows), *weight, close]


def _read(sheet: Worksheet, given: Source, options: FileOptions) -> Iterator[Cells]:
    with opened_table(given, options.member, lookup_limits()) as source:
        yield from _rows(sheet, source, options)


def _rows(sheet: Worksheet, source: Source, options: FileOptions) -> Iterator[Cells]:
    layout = inspect_file(source, options, lookup_limits(), Expected.columns(sheet.matched))
    headers = {name: find_name(name, layout.names) for name in sheet.table.names}
    if lacking := [name for name in sheet.matched if not headers[name]]:
        message = f"The file has no column {quoted(lacking[0])}.{what_was_read(layout)}"
        fix = f"Fill in the CSV of the rule {quoted(sheet.rule.name)}, or choose the file's rule."
        raise Refusal(f"{message} {fix}", "no_column")
    for batch in whole_rows(source, layout, lookup_limits()):
        for header, cells in batch.cells.items():
            is_known = header in headers.values() or header.startswith("(")
            if not is_known and len(arrays.content(cleaned(cells))):
                raise Refusal(
                    f"The lookup has no column {quoted(header)}, so what is under it would be "
                    f"lost. {suggest_name(header, sheet.table.names)} Rename it, or put its name "
                    "in brackets to have it passed over.",
                    "no_column",
                )
        columns = {
            name: cleaned(batch.cells[header]).to_pylist()
            for name, header in headers.items()
            if header
        }
        for row in zip(*columns.values(), strict=True):
            yield dict(zip(columns, row, strict=True))
