"""Finding the rows that a changeset means, without losing what others have changed since."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from enrichment.recipes import Cells, Changeset, RowChange
from enrichment.tables.rows import blank_keys, keys_of, spell_key
from lookupsite.errors import Conflict, Refusal
from lookupsite.tabular import arrays, spool
from lookupsite.tabular.arrays import Array
from lookupsite.tabular.keys import index_keys
from lookupsite.tabular.names import quoted
from lookupsite.tabular.table import Table
from lookupsite.tabular.values.types import TableColumn


@dataclass
class Edits:
    added: list[Cells] = field(default_factory=list)
    updated: dict[int, Cells] = field(default_factory=dict)
    deleted: set[int] = field(default_factory=set)

    def update(self, row: int, cells: Cells) -> None:
        self.updated[row] = self.updated.get(row, {}) | cells


def resolve(table: Table, key: Sequence[str], changes: Changeset, seen: Table | None) -> Edits:
    """The changeset in terms of `table`'s own rows."""
    edits = Edits(added=list(changes.add))
    for cells, row in zip(changes.put, _by_key(table, key, changes.put), strict=True):
        if row < 0:
            edits.added.append(cells)
        else:
            edits.update(row, {name: cell for name, cell in cells.items() if name not in key})
    for change, row, was, now in _targets(table, key, changes.update, seen):
        if not changes.overwrite:
            _guard(key, was, now, [n for n, cell in change.cells.items() if now.get(n) != cell])
        if row < 0:
            edits.added.append(was | change.cells)
        else:
            edits.update(row, change.cells)
    for _, row, was, now in _targets(table, key, changes.delete, seen):
        if row >= 0:
            _guard(key, was, now, [] if changes.overwrite else now)
            edits.deleted.add(row)
    return edits


def _targets(
    table: Table, key: Sequence[str], changes: Sequence[RowChange], seen: Table | None
) -> Iterator[tuple[RowChange, int, Cells, Cells]]:
    """Each change with its row (or -1), and that row as the editor saw it and as it is now."""
    keyed = [change for change in changes if change.id is None]
    for change, row in zip(keyed, _by_key(table, key, [c.key or {} for c in keyed]), strict=True):
        if row < 0:
            raise Refusal(f"No row has the key {spell_key(change.key or {}, key)}. Add it instead.")
        [cells] = table.rows([row])
        yield change, row, cells, cells
    numbered = [change for change in changes if change.id is not None]
    ids = [change.id for change in changes if change.id is not None]
    before = (seen or table).rows(ids)
    rows = _follow(seen, table, key, before) if seen and ids else ids
    for change, row, was, now in zip(numbered, rows, before, table.rows(rows), strict=True):
        yield change, row, was, now if row >= 0 else {}


def _guard(key: Sequence[str], was: Cells, now: Cells, names: Iterable[str]) -> None:
    """Refuse to write over the named cells if somebody else has changed one."""
    for name in names:
        if not now or was.get(name, "") != now[name]:
            theirs = f"set {quoted(name)} to {quoted(now[name])} in" if now else "removed"
            raise Conflict(
                f"A newer version has {theirs} the row {spell_key(was, key)}, so these changes "
                "were not saved. Look at that row, and edit it again.",
                "edit_conflict",
            )


def _follow(seen: Table, table: Table, key: Sequence[str], rows: list[Cells]) -> list[int]:
    """Where rows of `seen` now are: by a key that only they have, or else by all their cells."""
    found = np.full(len(rows), -1)
    if all(name in seen.columns for name in key):
        columns = [table.columns[name] for name in key]
        found, count = _locate(table, columns, rows)
        found[(count != 1) | (_locate(seen, columns, rows)[1] != 1)] = -1
    if (found < 0).any():
        shared = [TableColumn(name) for name in table.names if name in seen.columns]
        same, count = _locate(table, shared, rows)
        found = np.where((found < 0) & (count == 1), same, found)
    return list(found.tolist())


def _by_key(table: Table, key: Sequence[str], rows: Sequence[Cells]) -> list[int]:
    if not rows:
        return []
    found, count = _locate(table, [table.columns[name] for name in key], rows)
    if count.max() > 1:
        raise Refusal(
            f"Several rows have the key {spell_key(rows[int(count.argmax())], key)}. Edit the one "
            "that you mean on the lookup's page, or name it by its id."
        )
    return list(found.tolist())


def _locate(
    table: Table, columns: Sequence[TableColumn], rows: Sequence[Cells]
) -> tuple[Array, Array]:
    """For each of `rows`: a row of `table` that equals it in `columns`, and how many do."""
    names = [column.name for column in columns]
    cells = [arrays.texts(row.get(name, "") for row in rows) for name in names]
    wanted = keys_of(Table(columns, cells, table.empty_values), names)
    index, first = index_keys(wanted)
    found, count = np.full(len(rows), -1), np.zeros(len(rows), np.int64)
    held = [table.cells[name] for name in names]
    for part in spool.row_slices(*held):
        piece = Table(columns, [column[part] for column in held], table.empty_values)
        hits = index.find(keys_of(piece, names))
        at = (hits >= 0).nonzero()[0]
        found[hits[at]] = part.start + at
        count += np.bincount(hits[at], minlength=len(rows))
    blank = blank_keys(wanted, names)
    return np.where(blank, -1, found[first]), np.where(blank, 0, count[first])
