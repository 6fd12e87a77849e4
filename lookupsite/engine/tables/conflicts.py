"""Finding the rows that a changeset means, without losing what others have changed since."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import numpy as np

from lookupsite.engine.columns import arrays, spool
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.columns.hash_index import index_keys
from lookupsite.engine.names import quoted
from lookupsite.engine.tables.diff import compare
from lookupsite.engine.tables.rows import blank_keys, keys_of, spell_key
from lookupsite.engine.tables.specs import Cells, Changeset, RowChange
from lookupsite.engine.tables.table import Table
from lookupsite.engine.values.types import TableColumn
from lookupsite.errors import Conflict, Refusal

_CLASHES_NAMED = 20

Rekeying = Sequence[tuple[Cells, Cells]]  # one version's edited keys, before and after


@dataclass(frozen=True)
class Seen:
    """The table that was edited, if another has become active since."""

    table: Table
    rekeyings: Sequence[Rekeying] = ()  # of the versions between the two, oldest first


@dataclass
class Edits:
    added: list[Cells] = field(default_factory=list)
    updated: dict[int, Cells] = field(default_factory=dict)
    deleted: set[int] = field(default_factory=set)

    def update(self, row: int, cells: Cells) -> None:
        self.updated[row] = self.updated.get(row, {}) | cells


class RowClash(msgspec.Struct, frozen=True):
    row: str  # its key
    problem: str
    mine: str
    can_overwrite: bool = True

    @property
    def id(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:12]


def resolve(table: Table, key: Sequence[str], changes: Changeset, seen: Seen | None) -> Edits:
    """The changeset in terms of `table`'s own rows. Every clash is named in one refusal."""
    resolver = _Resolver(table, key, changes, seen)
    resolver.add(changes.add)
    resolver.put(changes.put)
    for change, row, was in resolver.targets(changes.update):
        resolver.update(row, was, change.cells)
    for _, row, was in resolver.targets(changes.delete):
        resolver.delete(row, was)
    if resolver.clashes:
        raise _conflict(resolver.clashes)
    edits = resolver.edits
    if len(changes) and not (
        edits.added or edits.updated or edits.deleted or changes.alters_columns
    ):
        raise Conflict("A newer version has made all of these changes needless.", "nothing")
    return edits


class _Resolver:
    def __init__(
        self, table: Table, key: Sequence[str], changes: Changeset, seen: Seen | None
    ) -> None:
        self.table, self.key, self.changes, self.seen = table, key, changes, seen
        self.edits, self.clashes = Edits(), list[RowClash]()
        # The table in which the editor found rows by key, if its columns allow that.
        self._keyed = seen.table if seen and set(key) <= set(seen.table.names) else None

    def add(self, rows: Sequence[Cells]) -> None:
        """A key that somebody else has just added is the same row, and not a second one."""
        theirs = np.full(len(rows), -1)
        if self._keyed and rows:
            found, count = self._locate(self.table, rows)
            theirs = np.where((count == 1) & (self._locate(self._keyed, rows)[1] == 0), found, -1)
        for cells, row in zip(rows, theirs.tolist(), strict=True):
            if row < 0:
                self.edits.added.append(self._placeable(cells, cells))
            else:
                self.update(
                    row, {name: cells.get(name, "") for name in self.key}, self._rest(cells)
                )

    def put(self, rows: Sequence[Cells]) -> None:
        found = _by_key(self.table, self.key, rows)
        for cells, row, was in zip(rows, found, self._as_seen(rows, found), strict=True):
            if row < 0:
                self.edits.added.append(self._placeable(cells, cells))
            else:
                self.update(row, was, self._rest(cells))

    def update(self, row: int, was: Cells, cells: Cells) -> None:
        cells = self._placeable(was, cells)
        if row < 0:
            if self._wins(was, "has removed it, or changed its key", "You changed it."):
                self.edits.added.append(was | cells)
            return
        now = self._row(row) if self.seen else was
        wanted = {
            name: cell
            for name, cell in cells.items()
            if now[name] in (cell, was.get(name, ""))
            or self._wins(was, _has_set(name, now), f"You have {quoted(cell)}.")
        }
        if wanted or not cells:
            self.edits.update(row, wanted)

    def delete(self, row: int, was: Cells) -> None:
        if row < 0:
            if self._has_new_keys:
                problem = "has removed it, or changed its key"
                self._wins(was, problem, "You deleted it.", can_overwrite=False)
            return
        now = self._row(row) if self.seen else was
        changed = [name for name, cell in now.items() if was.get(name, "") != cell]
        if not changed or self._wins(was, _has_set(changed[0], now), "You deleted it."):
            self.edits.deleted.add(row)

    def targets(self, changes: Sequence[RowChange]) -> Iterator[tuple[RowChange, int, Cells]]:
        """Each change with its row (or -1), and that row as the editor saw it."""
        keyed = [change for change in changes if change.id is None]
        keys = [change.key or {} for change in keyed]
        found = _by_key(self.table, self.key, keys)
        if -1 in found:
            missing = spell_key(keys[found.index(-1)], self.key)
            raise Refusal(f"No row has the key {missing}. Add it instead.")
        yield from zip(keyed, found, self._as_seen(keys, found), strict=True)
        numbered = [change for change in changes if change.id is not None]
        ids = [change.id for change in changes if change.id is not None]
        before = (self.seen.table if self.seen else self.table).rows(ids)
        rows = self._follow(self.seen, before) if self.seen and ids else ids
        yield from zip(numbered, rows, before, strict=True)

    def _wins(self, row: Cells, problem: str, mine: str, can_overwrite: bool = True) -> bool:
        """Whether the editor has chosen their own side of this clash. If undecided, it is noted."""
        clash = RowClash(spell_key(row, self.key), problem, mine, can_overwrite)
        side = self.changes.resolved.get(clash.id)
        if side is None and not (self.changes.overwrite and can_overwrite):
            self.clashes.append(clash)
        return can_overwrite and (side == "mine" if side else self.changes.overwrite)

    def _placeable(self, row: Cells, cells: Cells) -> Cells:
        """A rollback may have taken a column away."""
        for name, cell in cells.items():
            if cell and name not in self.table.columns:
                problem, mine = f"has no column {quoted(name)}", f"You have {quoted(cell)}."
                self._wins(row, problem, mine, can_overwrite=False)
        return {name: cell for name, cell in cells.items() if name in self.table.columns}

    def _as_seen(self, keys: Sequence[Cells], rows: Sequence[int]) -> list[Cells]:
        """Rows that are named by key, as the editor read them."""
        if not (self._keyed and self.changes.checks_keys and keys):
            return self.table.rows(rows)
        then = self._keyed.rows(self._locate(self._keyed, keys)[0])
        return [
            row | {name: cells.get(name, "") for name in self.key if not row[name]}
            for row, cells in zip(then, keys, strict=True)
        ]

    def _follow(self, seen: Seen, rows: list[Cells]) -> list[int]:
        """Where rows of `seen` now are: by a key that only they have, or by all their cells."""
        found = np.full(len(rows), -1)
        if self._keyed:
            found, count = self._locate(self.table, _rekeyed(rows, seen.rekeyings))
            found[(count != 1) | (self._locate(self._keyed, rows)[1] != 1)] = -1
        if (found < 0).any():
            shared = [TableColumn(name) for name in self.table.names if name in seen.table.columns]
            same, count = locate(self.table, shared, rows)
            found = np.where((found < 0) & (count == 1), same, found)
        return list(found.tolist())

    @cached_property
    def _has_new_keys(self) -> bool:
        """If not, a row that is missing has been deleted, and has not taken another key."""
        return not self._keyed or bool(len(compare(self._keyed, self.table, self.key)["added"]))

    def _locate(self, table: Table, rows: Sequence[Cells]) -> tuple[Array, Array]:
        return locate(table, [self.table.columns[name] for name in self.key], rows)

    def _row(self, row: int) -> Cells:
        return {name: cells[row].as_py() for name, cells in self.table.cells.items()}

    def _rest(self, cells: Cells) -> Cells:
        return {name: cell for name, cell in cells.items() if name not in self.key}


def _has_set(name: str, row: Cells) -> str:
    return f"has set {quoted(name)} to {quoted(row[name])}"


def _conflict(clashes: list[RowClash]) -> Conflict:
    named = [f"Row {each.row}: it {each.problem}." for each in clashes[:_CLASHES_NAMED]]
    if len(clashes) > len(named):
        named.append(f"There are {len(clashes) - len(named):,} more in clashes.")
    cause = "A newer version has changed the same rows, so nothing was saved."
    return Conflict(
        " ".join([cause, *named]),
        "edit_conflict",
        cause=cause,
        clashes=[msgspec.to_builtins(each) | {"id": each.id} for each in clashes],
    )


def _rekeyed(rows: list[Cells], rekeyings: Sequence[Rekeying]) -> list[Cells]:
    for pairs in filter(None, rekeyings):
        names = list(pairs[0][0])
        later = {tuple(before[name] for name in names): after for before, after in pairs}
        rows = [row | later.get(tuple(row.get(name, "") for name in names), {}) for row in rows]
    return rows


def _by_key(table: Table, key: Sequence[str], rows: Sequence[Cells]) -> list[int]:
    if not rows:
        return []
    found, count = locate(table, [table.columns[name] for name in key], rows)
    if count.max() > 1:
        raise Refusal(
            f"Several rows have the key {spell_key(rows[int(count.argmax())], key)}. Edit the one "
            "that you mean on the lookup's page, or name it by its id."
        )
    return list(found.tolist())


def locate(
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
