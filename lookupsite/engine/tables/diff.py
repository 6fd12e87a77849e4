"""Which rows two tables differ in."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays, spool
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.hash_index import index_keys, join_keys
from lookupsite.engine.tables.rows import (
    all_rows,
    blank_keys,
    cells_or_blanks,
    find_all,
    keys_of,
    rows_where,
)
from lookupsite.engine.tables.table import Index, Table
from lookupsite.engine.values.types import TableColumn


def compare(old: Table, new: Table, key: Sequence[str]) -> Index:
    """The rows `added` to and `changed` in `new`, and `removed` and `changed_from` in `old`."""
    partners = pair_rows(old, new, key)
    changed = rows_where(_differing(old, new, partners))
    remains = np.zeros(old.size, bool)
    remains[partners[partners >= 0]] = True
    return {
        "added": rows_where(partners < 0),
        "removed": rows_where(~remains),
        "changed": changed,
        "changed_from": partners[changed],
    }


def pair_rows(old: Table, new: Table, key: Sequence[str]) -> Array:
    """For each new row, the old row that it is a later state of, or -1."""
    old_keys, new_keys = _keys(old, new, key), _keys(new, old, key)
    partners, old_rest, new_rest = _pair(old_keys, new_keys, blank_keys(new_keys, key))
    if not len(new_rest):
        return partners
    # Among rows that share a key, equal ones pair first, and then a key's only remaining two.
    shared = [name for name in new.names if name in old.columns]
    old_whole, new_whole = (
        join_keys(*(spool.take_many(table.cells[name], rest) for name in shared))
        for table, rest in ((old, old_rest), (new, new_rest))
    )
    equal, _, _ = _pair(old_whole, new_whole, unfit=np.zeros(len(new_rest), bool))
    partners[new_rest[equal >= 0]] = old_rest[equal[equal >= 0]]
    old_rest, new_rest = np.delete(old_rest, equal[equal >= 0]), new_rest[equal < 0]
    new_keys = spool.take_many(new_keys, new_rest)
    last, _, _ = _pair(spool.take_many(old_keys, old_rest), new_keys, blank_keys(new_keys, key))
    partners[new_rest[last >= 0]] = old_rest[last[last >= 0]]
    return partners


def _keys(table: Table, other: Table, key: Sequence[str]) -> Text:
    """A key column that was widened to text is compared as text on both sides."""
    columns = [
        column if column.type == other.columns[name].type else TableColumn(name)
        for name in key
        for column in [table.columns[name]]
    ]
    return keys_of(Table(columns, [table.cells[name] for name in key], table.empty_values), key)


def _pair(old: Text, new: Text, unfit: Mask) -> tuple[Array, Array, Array]:
    """Pairs cells that occur once on each side. Also gives each side's other rows in common."""
    index, first = index_keys(old)
    found = find_all(index, new)
    del index  # the largest array here
    crowded = np.zeros(len(old) + 1, bool)  # the extra one is where -1 lands
    crowded[first[first != all_rows(len(old))]] = True
    claimant = np.full(len(old) + 1, -1, np.int32)
    claimant[found] = all_rows(len(new))
    crowded[found[(claimant[found] != all_rows(len(new))) | unfit]] = True
    crowded &= claimant >= 0
    crowded[-1] = False
    unpaired = crowded[found]
    found[unpaired] = -1
    return found, rows_where(crowded[first]), rows_where(unpaired)


def _differing(old: Table, new: Table, partners: Array) -> Mask:
    differs = np.zeros(new.size, bool)
    for name in dict.fromkeys([*new.names, *old.names]):
        before, after = cells_or_blanks(old, name), cells_or_blanks(new, name)
        for rows in spool.row_slices(after):
            unequal = pc.not_equal(arrays.take(before, partners[rows]), after[rows])
            differs[rows] |= arrays.to_mask(unequal)
    return np.asarray(differs & (partners >= 0))
