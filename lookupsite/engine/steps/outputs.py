"""From what a rule found for each query to the column that it writes."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from lookupsite.engine.columns import arrays, spool
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.column import (
    KIND_OF_TYPE,
    NOTHING,
    NUMBER,
    TEXT,
    Column,
    column_of,
    pool,
)
from lookupsite.engine.documents.document import Document, Output, Scalar
from lookupsite.engine.documents.field_names import is_amount, is_read
from lookupsite.engine.formats.json.tokens import join_lists
from lookupsite.engine.matching.format_inference import format_bits
from lookupsite.engine.matching.inputs import constants
from lookupsite.engine.matching.queries import Elements
from lookupsite.engine.tables.table import Index, Table
from lookupsite.engine.values.dates import format_dates, parse_dates
from lookupsite.engine.values.numbers import format_numbers, widest_number
from lookupsite.engine.values.text import clean, clear_empty
from lookupsite.engine.values.types import loses_characters

PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


class OutputValues:
    """One output of a lookup rule. `name` is its column, if it has one and the table has it."""

    def __init__(
        self, table: Table, output: Output, name: str | None, document: Document | None = None
    ) -> None:
        self.output, self._table, self._name = output, table, name
        self.fallback = rule_constant(output.default, output.field, document)
        value = "" if output.value is None else output.value
        self._constant = rule_constant(value, output.field, document)
        self._has_codes = name is not None and self._find_codes(name)
        is_text = name is not None and table.columns[name].type == "text"
        is_wanted = is_text and document is not None and is_read(document, output.field)
        self._format_bits = self._find_formats(name) if name and is_wanted else 0
        if name:
            # An unused value, so that even a batch of no records shows what the column can hold.
            self.fallback = pool([self.fallback, self._typed(self._example())], self.fallback.codes)

    def at(self, rows: Array) -> tuple[Column, Mask]:
        """A record for each row, where -1 is no row, and whether it has a value of its own."""
        if len(rows) > 2 * (self._table.size + 1):  # rows repeat, so each is read only once
            used = np.zeros(self._table.size + 1, bool)
            used[(shifted := rows.astype(np.intp) + 1)] = True
            column, real = self.at(used.nonzero()[0] - 1)
            positions = (used.cumsum() - 1).take(shifted)
            return column.at(positions), real.take(positions)
        if self._name:
            cells = arrays.take(self._table.cells[self._name], rows)
            found = self._typed(clear_empty(cells, self._table.empty_values))
            real = arrays.lengths(found.values) > 0
        else:
            found = replace(self._constant, codes=np.zeros(len(rows), np.int32))
            real = (rows >= 0) & (self.output.value is not None)
        return or_fallback(found, real, self.fallback), real

    def lists(self, owners: Array, rows: Array, size: int) -> tuple[Column, Mask]:
        """A record for each query: the list of its rows' values, unless all are empty."""
        column, real = self.at(rows)
        any_real = np.bincount(owners, real, size) > 0
        return or_fallback(
            join_lists(column, np.bincount(owners, minlength=size)), any_real, self.fallback
        ), any_real

    def _typed(self, cells: Text) -> Column:
        described = self._table.columns[self._name or ""]
        column = column_of(cells, KIND_OF_TYPE[described.type])
        if KIND_OF_TYPE[described.type] == TEXT:
            return _with_formats(column, self._format_bits)
        plain = clean(cells)
        if described.format:
            convert = format_numbers if described.type == "number" else format_dates
            plain = convert(plain, described.format)
        if self._has_codes and len(codes := loses_characters(cells, described.type).nonzero()[0]):
            column.kinds[codes], plain = (
                TEXT,
                arrays.replace(plain, codes, arrays.take(cells, codes)),
            )
        return column if plain is cells else replace(column, normalized=plain)

    def _find_codes(self, name: str) -> bool:
        """Whether a column whose type was only inferred has cells that are to stay text.

        Release 0.1 let `02134` into a column of numbers.
        """
        described, cells = self._table.columns[name], self._table.cells[name]
        if described.is_chosen or KIND_OF_TYPE[described.type] == TEXT:
            return False

        def build() -> Index:
            found = (
                loses_characters(cells[rows], described.type) for rows in spool.row_slices(cells)
            )
            return {"found": np.array([any(each.any() for each in found)])}

        return bool(self._table.index(["codes", name], build)["found"][0])

    def _find_formats(self, name: str) -> int:
        """One `n/a` makes a column of rates text. Its other cells still say what `1.085` is."""
        cells = self._table.cells[name]

        def build() -> Index:
            bits = format_bits(clean(cells[rows]) for rows in spool.row_slices(cells))
            return {"bits": np.array([bits])}

        return int(self._table.index(["formats", name], build)["bits"][0])

    def _example(self) -> Text:
        described = self._table.columns[self._name or ""]
        if described.type != "number":
            return arrays.texts(["true" if described.type == "boolean" else "2000-01-01"])
        widest = partial(widest_number, mark=described.format or ".")
        cells = self._table.cells[described.name]
        found = self._table.index(
            ["widest", described.name], lambda: {"example": widest(spool.transform(widest, cells))}
        )
        return found["example"]


def fallback_for(default: Scalar | None) -> Column:
    return NOTHING if default is None else constants([default])


def rule_constant(value: Scalar | None, field: str, document: Document | None) -> Column:
    """A file's habits must not make an amount of `1.250` into 1,250.

    Nor may a default of `0.00` or `12/31/2099` decide how the file's own cells are read.
    """
    column = fallback_for(value)
    if not (isinstance(value, str) and any(map(str.isdigit, value))):
        return column
    is_number = PLAIN_NUMBER.fullmatch(value)
    if is_number and document and document.decimal != "," and is_amount(document, field):
        return replace(column, kinds=np.full(1, NUMBER, np.uint8))
    follows_setting = parse_dates(cells := clean(column.values)).in_doubt[0]  # as 03.04.2026 does
    return column if follows_setting else _with_formats(column, format_bits([cells]))


def _with_formats(column: Column, bits: int) -> Column:
    return replace(column, formats=np.full_like(column.kinds, bits)) if bits else column


def or_fallback(found: Column, real: Mask, fallback: Column) -> Column:
    if len(real) and np.count_nonzero(real) == len(real):
        return found
    return pool([found, fallback], np.where(real, found.codes, len(found.values)))


def fold_lists(column: Column, real: Mask, elements: Elements) -> tuple[Column, Mask]:
    """From a record for each element to a record for each query."""
    lists = join_lists(column, elements.counts)
    single = np.append(column.codes, 0)[elements.counts.cumsum() - elements.counts]
    codes = np.where(elements.is_list, lists.codes + len(column.values), single)
    return pool([column, lists], codes), np.bincount(elements.owners, ~real, len(codes)) == 0
