"""Reading a file, or several parts, into a table, with each cell checked against its type."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.column import NUMBER
from lookupsite.engine.columns.spool import Spool
from lookupsite.engine.formats.blocks import Block
from lookupsite.engine.formats.file_sets import opened_parts
from lookupsite.engine.formats.joining import (
    first_spellings,
    joined_names,
    layouts_of,
    naming_part,
    respelled,
)
from lookupsite.engine.formats.manifests import RowCount
from lookupsite.engine.formats.notes import Notes, merge_notes
from lookupsite.engine.formats.options import Expected, FileOptions, Layout
from lookupsite.engine.formats.reader import Rows, first_cursor, inspect_file, naming_guesses
from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import Limits
from lookupsite.engine.names import find_name, quoted
from lookupsite.engine.tables import columns
from lookupsite.engine.tables.columns import hints_from, inspect_for_lookup
from lookupsite.engine.tables.rows import cleaned, whole_rows
from lookupsite.engine.tables.specs import ImportSpec
from lookupsite.engine.tables.table import Table
from lookupsite.engine.tables.templates import part_rows
from lookupsite.engine.values.types import TableColumn, TypeSurvey
from lookupsite.errors import Refusal

_HELD_BYTES = 64 << 20  # of all columns together


class Lines:
    """Each row's line in the file. Nearly all follow one another, and take no room."""

    def __init__(self) -> None:
        self._runs: list[Sequence[int] | Array] = []
        self._parts: list[tuple[int, str]] = []  # the first row and the name of each
        self.count = 0

    def extend(self, lines: Array) -> None:
        plain = len(lines) and lines[-1] - lines[0] == len(lines) - 1
        self._runs.append(range(lines[0], lines[-1] + 1) if plain else lines)
        self.count += len(lines)

    def start_part(self, label: str) -> None:
        self._parts.append((self.count, label))

    def place_of(self, row: int) -> str:
        """Its line, and its part if there are several."""
        part = next((label for first, label in reversed(self._parts) if first <= row), "")
        return f"{self.of(row)} of {quoted(part, 200)}" if part else str(self.of(row))

    def of(self, row: int) -> int:
        for run in self._runs:
            if row < len(run):
                return int(run[row])
            row -= len(run)
        raise IndexError(row)


@dataclass(frozen=True)
class Loaded:
    table: Table
    key: list[str]
    lines: Lines
    layout: Layout
    notes: Notes


class _Column:
    def __init__(self, survey: TypeSurvey, rows_before: int, held_bytes: int) -> None:
        self.survey, self.spool, self.bytes = survey, Spool(held_bytes), 0
        self.spool.append(arrays.blanks(rows_before))

    def add(self, cells: Text, lines: Array) -> None:
        cells = cleaned(cells)
        self.survey.add(cells, lines)
        self.spool.append(cells)
        self.bytes += len(arrays.content(cells))


def load(
    given: Sequence[Source],
    spec: ImportSpec,
    known: dict[str, TableColumn],
    usual: FileOptions,
    limits: Limits,
    report: Callable[[float], object],
) -> Loaded:
    """`known` holds the columns of the version that this one is built on."""
    with lookup_parts(given, spec, usual, list(known), limits) as parts:
        layouts = list(parts.layouts.values())
        loader, counts = _Loader(spec, known, layouts[0]), {}
        notes: Notes = {}
        names = list(dict.fromkeys([*layouts[0].names, *joined_names(layouts)]))
        loader.meet(list(dict(spec.template.columns)) if spec.template else names)
        if all(map(columns.names_are_final, layouts)):
            loader.check_names()
        for number, layout in parts.layouts.items():
            cursor, before = first_cursor(layout), loader.lines.count
            loader.lines.start_part(label := parts.label_of(number))
            # While one batch is checked and stored, the next is read.
            with naming_part(label), ThreadPoolExecutor(1) as pool:
                storing: Future[None] = pool.submit(lambda: None)
                source = parts.sources[number]
                for rows in whole_rows(source, layout, limits, cursor, loader.cells_of):
                    storing.result()
                    storing = pool.submit(loader.add, rows)
                    report((number + rows.progress) / len(parts.sources))
                storing.result()
            limits.check_columns(len(loader.columns))
            merge_notes(notes, cursor.notes, part=label)
            counts[number] = loader.lines.count - before
        for promised in parts.row_counts:
            promised.check([source.name for source in parts.sources], counts)
    loaded = loader.finish(notes)
    _check_decimal_marks(loaded.table, layouts)
    return loaded


def _check_decimal_marks(table: Table, layouts: Sequence[Layout]) -> None:
    """A column has one mark, and by one part's comma another's `2.125` would be 2,125."""
    if len({layout.decimal for layout in layouts}) == 1:
        return
    for column in table.columns.values():
        if column.type == "number" and column.format == ",":
            raise Refusal(
                f"Column {quoted(column.name)} has decimal commas, but only some of the parts have "
                "semicolons between their cells. Write all parts alike, or set decimal.",
                "undecided",
            )


class _Loader:
    def __init__(self, spec: ImportSpec, known: dict[str, TableColumn], layout: Layout) -> None:
        self.spec, self.known, self.layout = spec, known, layout
        self.names: dict[str, str] = {}  # by header
        self.columns: dict[str, _Column] = {}
        self.lines = Lines()
        # Typed numbers that are to stand beside old cells are given their decimal comma.
        joins = spec.mode != "replace" and format_of(layout).is_typed and layout.decimal != "."
        self._with_commas = [name for name, each in known.items() if joins and each.format == ","]

    def cells_of(self, block: Block, header: str) -> Text:
        if not find_name(header, self._with_commas):
            return block.cells(header)
        column = block.column(header)
        numbers = (column.kinds == NUMBER).nonzero()[0]
        respelled = pc.replace_substring(arrays.take(column.values, numbers), ".", ",")
        return arrays.take(arrays.replace(column.values, numbers, respelled), column.codes)

    def meet(self, headers: Sequence[str]) -> None:
        if not (new := [header for header in headers if header not in self.names]):
            return
        self.names |= columns.known_names(new, [n for n in self.known if n not in self.columns])
        names = list(self.names.values())
        key = {find_name(name.strip(), names) for name in self.spec.key}
        types = {find_name(name.strip(), names): to for name, to in self.spec.types.items()}
        for header in new:
            name = self.names[header]
            survey = self._survey(name, types.get(name), name in key)
            self.columns[name] = _Column(survey, self.lines.count, _HELD_BYTES // len(names))

    def check_names(self) -> list[str]:
        """Gives the key, as the table spells it."""
        names = list(self.columns)
        if any("\0" in name for name in names):
            raise Refusal("A column's name holds a NUL character. Take it out.", "unreadable")
        with naming_guesses(self.layout):
            if self.spec.mode != "update":
                columns.check_none_missing(self.known, names)
            for name in self.spec.types:
                columns.column_named(name, names, "to give a type to")
            key = [columns.column_named(name, names, "to use as a key") for name in self.spec.key]
        return list(dict.fromkeys(key))

    def add(self, rows: Rows) -> None:
        rows = part_rows(rows, self.spec.template) if self.spec.template else rows
        self.meet(list(rows.cells))
        for header, cells in rows.cells.items():
            self.columns[self.names[header]].add(cells, rows.lines)
        for header in self.names.keys() - rows.cells.keys():  # which only other parts have
            self.columns[self.names[header]].add(arrays.blanks(len(rows.lines)), rows.lines)
        self.lines.extend(rows.lines)

    def finish(self, notes: Notes) -> Loaded:
        if not any(column.bytes for column in self.columns.values()):
            raise Refusal("The file has no rows. A version needs at least one.", "empty")
        key = self.check_names()
        wanted = {*self.known, *key}
        kept = [
            self.columns[name]
            for name in dict.fromkeys([*self.known, *self.columns])
            if name in self.columns
            and not columns.is_leftover(name, self.columns[name].bytes, wanted)
        ]
        table = Table(
            [column.survey.finish() for column in kept],
            [column.spool.finish() for column in kept],
            self.spec.empty_values or (),
        )
        return Loaded(table, key, self.lines, self.layout, notes)

    def _survey(self, name: str, asked: str | None, is_key: bool) -> TypeSurvey:
        existing = self.known.get(name)
        hints = hints_from(existing) if existing else {}
        has_points = format_of(self.layout).is_typed and name not in self._with_commas
        if has_points and hints.get("decimal") == ",":
            del hints["decimal"]  # this file's own numbers have a point, whatever the last had
        return columns.survey_for(
            name,
            existing,
            asked or ("text" if self.spec.template and not existing else None),
            is_key=is_key,
            empty_values=self.spec.empty_values or (),
            decimal=self.layout.decimal or hints.get("decimal"),
            date_order=self.layout.date_order or hints.get("date_order"),
        )


@dataclass(frozen=True)
class LookupParts:
    sources: Sequence[Source]
    layouts: dict[int, Layout]  # of those that are not empty, by number
    row_counts: Sequence[RowCount] = ()

    def label_of(self, number: int) -> str:
        """The part's name, where a message must say which part it means."""
        return self.sources[number].name if len(self.sources) > 1 else ""


@contextmanager
def lookup_parts(
    given: Sequence[Source],
    spec: ImportSpec,
    usual: FileOptions,
    known: Sequence[str],
    limits: Limits,
) -> Iterator[LookupParts]:
    def inspect(source: Source) -> Layout:
        if spec.template:
            return inspect_file(
                source, spec.options, limits, Expected.columns(spec.template.headers)
            )
        is_update = spec.mode == "update"
        return inspect_for_lookup(source, spec.options, usual, spec.key, known, limits, is_update)

    member = spec.options.member or usual.member
    with opened_parts(given, member, limits) as (sources, chosen):
        found = layouts_of(sources, inspect)
        spellings = first_spellings(found, {})
        layouts = {n: respelled(layout, spellings) for n, layout in enumerate(found) if layout}
        are_alike = len({frozenset(each.names) for each in layouts.values()}) == 1
        if len(given) == 1 and not (are_alike or member or chosen.row_counts):
            inspect(given[0])  # an archive of different tables, so this asks which one is meant
        if spec.mode == "update" and not are_alike:
            raise Refusal(
                "The parts of an update must have the same columns, or the cells that one lacks "
                "would be emptied. Send them one at a time."
            )
        yield LookupParts(sources, layouts, chosen.row_counts)
