"""A version's rows, or those that a search finds, a page at a time."""

import functools
from typing import NamedTuple

import numpy as np

from enrichment.models import LookupVersion
from enrichment.services.storage import table_of
from lookupsite.engine.columns.arrays import Array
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

    def __init__(self, table: Table, words: str) -> None:
        self._bits = np.packbits(matching(list(table.cells.values()), words))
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


def rows_of(version: LookupVersion, search: str = "") -> RowList:
    table, words = table_of(version), search.strip()
    if len(words) > LONGEST_SEARCH:
        raise Refusal(f"A search is at most {LONGEST_SEARCH} characters. Shorten it.", "limit")
    return RowList(table, _search(table, words) if words else range(table.size))
