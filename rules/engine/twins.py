"""Rows that agree in every cell that a rule matches on. Only the first of them is ever tried."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow.compute as pc

from lookupsite.tabular import arrays, spool
from lookupsite.tabular.arrays import Array, Mask
from lookupsite.tabular.keys import first_rows
from lookupsite.tabular.table import Index, Table

_NONE: Index = {"none": np.zeros(0, bool)}


class Twins:
    def __init__(self, table: Table, matched: Sequence[str], outputs: Sequence[str]) -> None:
        """With no `matched` columns, every row stands for itself."""
        self._table, self._matched, self._outputs = table, matched, outputs
        self._first: Array | None = None
        self._conflicts: Array | None = None
        if matched:
            self._first = table.index(["twins", matched], self._find_twins).get("first")
        if self._first is not None:
            build = partial(self._find_conflicts, self._first)
            self._conflicts = table.index(["conflicts", matched, outputs], build)["rows"].view(bool)

    def leaders(self) -> Array:
        rows = np.arange(self._table.size, dtype=np.int32)
        return rows if self._first is None else rows[self._first == rows]

    def with_followers(self, leaders: Array) -> Array:
        return leaders if self._first is None else np.isin(self._first, leaders).nonzero()[0]

    def conflict(self, leaders: Array) -> Mask:
        """Which stand for a twin with other outputs. -1 is no row."""
        if self._conflicts is None:
            return np.zeros(len(leaders), bool)
        return np.asarray(self._conflicts[leaders] & (leaders >= 0))

    def outputs_differ(self, rows: Array, others: Array) -> Mask:
        differs = np.zeros(len(rows), bool)
        for name in self._outputs if len(rows) else ():
            take = partial(spool.take_many, self._table.cells[name])
            differs |= arrays.to_mask(pc.not_equal(take(rows), take(others)))
        return differs

    def output_numbers(self, leaders: Array) -> Array:
        """Equal where the outputs are, and -1 for a leader in conflict."""
        cells = [spool.take_many(self._table.cells[name], leaders) for name in self._outputs]
        numbers = first_rows(*cells) if cells else np.zeros(len(leaders), np.int32)
        return np.where(self.conflict(leaders), -1, numbers)

    def _find_twins(self) -> Index:
        first = first_rows(*(self._table.cells[name] for name in self._matched))
        return {"first": first} if (first != np.arange(len(first))).any() else _NONE

    def _find_conflicts(self, first: Array) -> Index:
        later = (first != np.arange(len(first))).nonzero()[0]
        conflicts = np.zeros(len(first), np.uint8)
        conflicts[first[later[self.outputs_differ(later, first[later])]]] = True
        return {"rows": conflicts}
