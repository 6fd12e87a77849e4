"""What the head of a file says about the version that it would make."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow.compute as pc

from enrichment.models import LookupVersion
from enrichment.services.storage import empty_table_like
from lookupsite.common.limits import lookup_limits
from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.formats.options import FileOptions, Layout
from lookupsite.engine.formats.reader import first_rows_of, what_was_read
from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import LineFault
from lookupsite.engine.names import find_name
from lookupsite.engine.tables import columns
from lookupsite.engine.tables.duplicates import RepeatedKeys, is_unique, likely_key
from lookupsite.engine.tables.loader import lookup_parts
from lookupsite.engine.tables.rows import cleaned
from lookupsite.engine.tables.specs import ImportSpec
from lookupsite.engine.tables.table import Table
from lookupsite.engine.values.types import TYPES, TableColumn, TypeSurvey
from lookupsite.errors import Refusal

LIKELY_EMPTY = ("NULL", "null", "\\N", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "(null)", "-")
_YEAR = re.compile(r"(19|20)\d\d")  # often the name of a column of numbers
_SURVEYED_ROWS, _SHOWN_ROWS = 1000, 12


@dataclass(frozen=True)
class PreviewColumn:
    name: str
    type: str  # as inferred, or as the lookup has it
    is_new: bool
    is_unique: bool  # so far, which makes it a likely key


@dataclass(frozen=True)
class ImportPreview:
    layout: Layout
    columns: list[PreviewColumn]
    rows: list[tuple[str, ...]]
    likely_key: list[str]
    likely_empty: list[str]
    problems: list[str]  # that would fail the version
    sign_of_data: tuple[str, str] | None  # a first row's cell and type that speak against a header


def preview(
    source: Source | Sequence[Source], spec: ImportSpec, base: LookupVersion | None = None
) -> ImportPreview:
    """Of several parts, the first is shown."""
    spec, limits = spec.completed(base), lookup_limits()
    known = empty_table_like(base).columns if base else {}
    usual = base.lookup.usual_options if base else FileOptions()
    given = [source] if isinstance(source, Source) else source
    with lookup_parts(given, spec, usual, list(known), limits) as parts:
        number, layout = next(iter(parts.layouts.items()))
        head = first_rows_of(parts.sources[number], layout, limits, _SURVEYED_ROWS)
    names = columns.known_names(layout.names, known)
    cells = {names[header]: cleaned(cells) for header, cells in head.cells.items()}
    problems = [LineFault(reject.line, reject.reason).message for reject in head.rejects[:1]]
    try:
        needed = spec.key if spec.mode == "update" and base else known
        if columns.names_are_final(layout) and len(parts.layouts) == 1:
            columns.check_none_missing([name for name in needed if name in known], list(cells))
    except Refusal as refusal:
        problems.append(refusal.message + what_was_read(layout))
    problems += islice(_misfits(cells, head.lines, known, spec), 1)
    cells = {
        name: column
        for name, column in cells.items()
        if not columns.is_leftover(name, len(arrays.content(column)), known)
    }
    texts = {name: column.to_pylist() for name, column in cells.items()}
    problems += _repeated_key(cells, head.lines, spec)
    return ImportPreview(
        layout,
        [
            PreviewColumn(
                name,
                known[name].type if name in known else _infer(name, column, spec, layout),
                is_new=name not in known,
                is_unique=is_unique(texts[name]),
            )
            for name, column in cells.items()
        ],
        list(islice(zip(*texts.values(), strict=True), _SHOWN_ROWS)),
        likely_key(texts),
        [
            word
            for word in likely_empty_in(list(cells.values()))
            if word not in (spec.empty_values or ())
        ],
        problems,
        None if layout.has_header else _sign_of_data(list(cells.values()), layout),
    )


def _misfits(
    cells: dict[str, Text], lines: Array, known: dict[str, TableColumn], spec: ImportSpec
) -> Iterator[str]:
    """What the columns whose types are given, and not inferred, will be refused for."""
    asked = {find_name(name, list(cells)): type_ for name, type_ in spec.types.items()}
    for name, column in cells.items():
        if asked.get(name) in TYPES or (name in known and name not in asked):
            try:
                empty = spec.empty_values or ()
                columns.survey_for(name, known.get(name), asked.get(name), empty_values=empty).add(
                    column, lines
                )
            except Refusal as refusal:
                yield refusal.message


def _repeated_key(cells: dict[str, Text], lines: Array, spec: ImportSpec) -> Iterator[str]:
    key = [name for wanted in spec.key if (name := find_name(wanted, list(cells)))]
    if spec.kept_rows or not key or len(key) < len(spec.key):
        return
    table = Table(list(map(TableColumn, cells)), list(cells.values()), spec.empty_values or ())
    repeats = RepeatedKeys(table, key)
    for row in repeats.clashes[:1].tolist():
        yield (
            f"The key {repeats.spell_key(row)} has different values on lines "
            f"{lines[repeats.first[row]]} and {lines[row]}. Change the key, or choose which rows "
            "to keep when a key is repeated."
        )


def _sign_of_data(cells: list[Text], layout: Layout) -> tuple[str, str] | None:
    """A first row is data if it fits every column that is not text, as names seldom do."""
    signs = []
    for column in cells:
        if (type_ := _infer("", column[1:], ImportSpec(), layout)) == "text":
            continue
        if _infer("", column, ImportSpec(), layout) != type_:
            return None
        if (first := column[0].as_py()) and not _YEAR.fullmatch(first):
            signs.append((first, type_))
    return next(iter(signs), None)


def _infer(name: str, cells: Text, spec: ImportSpec, layout: Layout) -> str:
    survey = TypeSurvey(
        name,
        is_key=name in spec.key,
        empty_values=spec.empty_values or (),
        decimal=layout.decimal,
        date_order=layout.date_order,
    )
    survey.add(cells, np.arange(len(cells)))
    return survey.finish().type


def likely_empty_in(cells: list[Text]) -> list[str]:
    found = arrays.to_mask(pc.is_in(arrays.texts(LIKELY_EMPTY), arrays.concat(cells)))
    return [word for word, present in zip(LIKELY_EMPTY, found, strict=True) if present]
