"""Merging: a key's rows are replaced in place, whole, and new keys go last."""

from collections.abc import Sequence

import numpy as np

from enrichment.tables.rows import (
    all_rows,
    blank_keys,
    cells_or_blanks,
    find_all,
    keys_of,
    rows_where,
    splice,
)
from enrichment.tables.spelling import joint_column
from lookupsite.tabular.arrays import Array
from lookupsite.tabular.keys import index_keys
from lookupsite.tabular.table import Table


def merge(base: Table, new: Table, key: Sequence[str]) -> Table:
    """`new` has every column of `base`, and perhaps more."""
    columns = [
        joint_column(base.columns[name], base.cells[name], column, new.cells[name])
        if name in base.columns
        else column
        for name, column in new.columns.items()
    ]
    old = Table(columns, [cells_or_blanks(base, name) for name in new.names], new.empty_values)
    order = _merged_order(old, new, key)
    cells = [splice(old.cells[name], new.cells[name], order) for name in new.names]
    return Table(columns, cells, new.empty_values)


def _merged_order(old: Table, new: Table, key: Sequence[str]) -> Array:
    index, first = index_keys(keys_of(new, key))
    old_keys = keys_of(old, key)
    successors = find_all(index, old_keys)
    del index  # the largest array here
    successors[blank_keys(old_keys, key)] = -1
    replaced, survivors = rows_where(successors >= 0), rows_where(successors < 0)
    places = np.full(new.size, old.size, np.int32)
    np.minimum.at(places, successors[replaced], replaced)
    # Each row is placed by the old row that it stands for, and ties keep their order.
    return np.concatenate([survivors, all_rows(new.size) + old.size])[
        np.concatenate([survivors, places[first]]).argsort(kind="stable")
    ]
