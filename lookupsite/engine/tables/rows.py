"""Steps on rows that imports, merges, edits and comparisons share."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from lookupsite.engine.columns import arrays, spool
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.hash_index import KeyIndex, join_keys
from lookupsite.engine.formats.blocks import Block
from lookupsite.engine.formats.formula_guard import unguard
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.formats.reader import Rows, read_rows
from lookupsite.engine.formats.source import Cursor, Source
from lookupsite.engine.limits import Limits, LineFault
from lookupsite.engine.names import quoted
from lookupsite.engine.tables.table import Table
from lookupsite.engine.values.comparable import comparable
from lookupsite.engine.values.text import trim


def keys_of(table: Table, key: Sequence[str], fold: bool = False) -> Text:
    """For each row, a cell that equals another row's when their keys are equal."""
    return join_keys(
        *(
            comparable(table.cells[name], table.columns[name], table.empty_values, fold)
            for name in key
        )
    )


def blank_keys(keys: Text, key: Sequence[str]) -> Mask:
    """Which keys are wholly empty: they hold only the bytes that join their columns."""
    return mask_of(lambda piece: arrays.lengths(piece) == len(key) - 1, keys)


def spell_key(row: dict[str, str], key: Sequence[str]) -> str:
    return ", ".join(quoted(row.get(name, "")) for name in key)


def mask_of(test: Callable[..., Mask], *columns: Text) -> Mask:
    """`test` applied to long columns a slice at a time."""
    mask = np.zeros(len(columns[0]), bool)
    for rows in spool.row_slices(*columns):
        mask[rows] = test(*(column[rows] for column in columns))
    return mask


def rows_where(mask: Mask) -> Array:
    return mask.nonzero()[0].astype(np.int32)


def all_rows(size: int) -> Array:
    return np.arange(size, dtype=np.int32)


def find_all(index: KeyIndex, wanted: Text) -> Array:
    found = np.empty(len(wanted), np.int32)
    for rows in spool.row_slices(wanted):
        found[rows] = index.find(wanted[rows])
    return found


def cells_or_blanks(table: Table, name: str) -> Text:
    if name in table.cells:
        return table.cells[name]
    return arrays.text_of(spool.zeros(table.size + 1, np.int64), b"")


def with_cells(table: Table, cells: Sequence[Text]) -> Table:
    return Table(list(table.columns.values()), cells, table.empty_values)


def splice(old: Text, new: Text, order: Array) -> Text:
    """The cells at `order`, which counts through `old` and then on through `new`."""
    result = spool.Spool(memory_bytes=1 << 20)
    size = len(arrays.content(old)) + len(arrays.content(new))
    step = max(1, min(spool.SLICE_ROWS, spool.SLICE_BYTES * len(order) // max(size, 1)))
    for start in range(0, len(order), step):
        rows = order[start : start + step]
        is_new = rows >= len(old)
        if not is_new.any() and (np.diff(rows) == 1).all():
            result.append(old[int(rows[0]) : int(rows[-1]) + 1])
            continue
        kept = arrays.take(old, np.where(is_new, -1, rows))
        added = arrays.take(new, rows[is_new] - len(old))
        result.append(arrays.replace(kept, is_new.nonzero()[0], added))
    return result.finish()


def whole_rows(
    source: Source,
    layout: Layout,
    limits: Limits,
    cursor: Cursor | None = None,
    cells_of: Callable[[Block, str], Text] | None = None,
) -> Iterator[Rows]:
    """A lookup cannot set a bad row aside, as a run does."""
    for rows in read_rows(source, layout, limits, cursor, cells_of):
        if rows.rejects:
            raise LineFault(rows.rejects[0].line, rows.rejects[0].reason)
        yield rows


def cleaned(cells: Text) -> Text:
    """A file's cells as a lookup keeps them."""
    return unguard(trim(cells))
