"""A version's rows, or those that a search finds, a page at a time."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from enrichment.models import LookupVersion
from enrichment.services.storage import table_of
from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.names import find_name, quoted, suggest_name
from lookupsite.engine.tables.rows import mask_of
from lookupsite.engine.tables.search import matching
from lookupsite.engine.tables.specs import Cells
from lookupsite.engine.tables.table import Table
from lookupsite.errors import Refusal

LONGEST_SEARCH = 500
_BLOCK_BYTES = 1024


class TableRow(NamedTuple):
    id: int  # its position, which holds for as long as the version does
    cells: Cells


class _Hits:
    """One bit a row, so that a search that finds all of a huge table is still small to keep."""

    def __init__(self, table: Table, words: str, column: str | None, value: str) -> None:
        found = matching(list(table.cells.values()), words)
        if column is not None:
            wanted = arrays.texts([value])[0]
            found &= mask_of(lambda c: arrays.to_mask(pc.equal(c, wanted)), table.cells[column])
        self._bits = np.packbits(found)
        blocks = np.arange(0, len(self._bits), _BLOCK_BYTES)
        counts = np.add.reduceat(np.bitwise_count(self._bits), blocks, dtype=np.int64)
        self._before = np.concatenate([[0], counts.cumsum()])

    def __len__(self) -> int:
        return int(self._before[-1])

    def __getitem__(self, wanted: slice) -> Array:
        start, stop, _ = wanted.indices(len(self))
        first = int(self._before.searchsorted(start, "right")) - 1
        last = int(self._before.searchsorted(stop))
        bits = np.unpackbits(self._bits[first * _BLOCK_BYTES : last * _BLOCK_BYTES])
        skip = start - int(self._before[first])
        return np.asarray(bits.nonzero()[0][skip : skip + stop - start] + first * _BLOCK_BYTES * 8)


_search = functools.lru_cache(maxsize=8)(_Hits)


class RowList:
    """Has a length and slices, which is all that paging needs."""

    def __init__(self, table: Table, ids: "range | Array | _Hits") -> None:
        self.table, self._ids = table, ids

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, wanted: slice) -> list[TableRow]:
        ids = [int(id) for id in self._ids[wanted]]
        return list(map(TableRow, ids, self.table.rows(ids)))


def rows_of(
    version: LookupVersion, search: str = "", column: str | None = None, value: str | None = None
) -> RowList:
    table, words = table_of(version), search.strip()
    if len(words) > LONGEST_SEARCH:
        raise Refusal(f"A search is at most {LONGEST_SEARCH} characters. Shorten it.", "limit")
    if (column is None) != (value is None):
        raise Refusal("To find rows by a cell, give both column and value.")
    name = None if column is None else column_in(column, table.names)
    if not table.size or not (words or name):
        return RowList(table, range(table.size))
    return RowList(table, _search(table, words, name, value or ""))


def column_in(given: str, names: Sequence[str]) -> str:
    if (name := find_name(given, names)) is None:
        raise Refusal(f"The lookup has no column {quoted(given)}. {suggest_name(given, names)}")
    return name
