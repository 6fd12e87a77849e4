"""Rows that share a key, and which columns would make a key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lookupsite.engine.columns import spool
from lookupsite.engine.columns.arrays import Array, Mask
from lookupsite.engine.columns.hash_index import first_rows
from lookupsite.engine.names import find_name
from lookupsite.engine.tables.rows import (
    all_rows,
    blank_keys,
    keys_of,
    rows_where,
    spell_key,
    with_cells,
)
from lookupsite.engine.tables.table import Table


@dataclass(frozen=True)
class Deduplicated:
    table: Table
    identical: int  # rows left out as copies of an earlier one
    dropped: int  # rows left out by `first` or `last`
    empty_keys: int


class RepeatedKeys:
    """Finds a table's repeated keys, and leaves out their extra rows."""

    def __init__(self, table: Table, key: Sequence[str]) -> None:
        self.table, self.key = table, key
        self._keys = keys_of(table, key)
        self._blank = blank_keys(self._keys, key)
        self.first = first_rows(self._keys)
        self._repeated = self.first != all_rows(table.size)

    @cached_property
    def clashes(self) -> Array:
        """The rows that have an earlier row's key, and other values."""
        return rows_where(self._repeated & ~self._copies & ~self._blank)

    def spell_key(self, row: int) -> str:
        return spell_key(self.table.rows([row])[0], self.key)

    def deduplicate(self, choice: str) -> Deduplicated:
        """The table with each row once, and with `first` or `last` each key once."""
        keep = ~self._copies
        identical = int(self._copies.sum())
        if choice in ("first", "last") and len(self.clashes):
            keep &= self._blank
            keep |= ~self._blank & (~self._repeated if choice == "first" else self._last_of_key())
        table, kept = self.table, int(keep.sum())
        if kept < table.size:
            rows = rows_where(keep)
            table = with_cells(table, [spool.take_many(c, rows) for c in table.cells.values()])
        dropped = self.table.size - kept - identical
        return Deduplicated(table, identical, dropped, int((self._blank & keep).sum()))

    @cached_property
    def _copies(self) -> Mask:
        """Which rows are the same as an earlier one."""
        copies = np.zeros(self.table.size, bool)
        if not self._repeated.any():
            return copies
        involved = self._repeated.copy()
        involved[self.first[self._repeated]] = True
        rows = rows_where(involved)
        # An empty key may be spelled in several ways, so there its cells count too.
        keyless = np.where(self._blank[rows], rows, -1)
        cells = [
            spool.take_many(column, keyless if name in self.key else rows)
            for name, column in self.table.cells.items()
        ]
        copies[rows] = first_rows(spool.take_many(self._keys, rows), *cells) != all_rows(len(rows))
        return copies

    def _last_of_key(self) -> Mask:
        rows = all_rows(self.table.size)
        last = np.zeros_like(rows)
        np.maximum.at(last, self.first, rows)
        return np.asarray(last[self.first] == rows)


Columns = Mapping[str, Sequence[str]]


def likely_key(columns: Columns) -> list[str]:
    """One column that is never empty or repeated, else the first with one that completes it."""
    names = list(columns)
    if unique := [name for name in names if is_unique(columns[name])]:
        # Beside a code, an id is the table's own row number, which no record holds.
        code = find_name("code", unique) if unique[0].lower() == "id" else None
        return [code or unique[0]]
    rows = set(zip(*columns.values(), strict=True))
    if len({row[0] for row in rows}) < len(rows):
        for place, name in enumerate(names):
            if len({(row[0], row[place]) for row in rows}) == len(rows):
                return [names[0], name]
    return names[:1]


def is_unique(cells: Sequence[str]) -> bool:
    return len({*cells} - {""}) == len(cells)
