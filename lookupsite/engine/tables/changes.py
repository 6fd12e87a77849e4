"""Changing a table: merging another into it, altering its columns, and applying row edits."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow.compute as pc
from msgspec.structs import replace

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.hash_index import index_keys
from lookupsite.engine.columns.spool import row_slices
from lookupsite.engine.names import find_name, quoted
from lookupsite.engine.tables.columns import hints_from, joint_column, survey_for
from lookupsite.engine.tables.conflicts import Edits
from lookupsite.engine.tables.rows import (
    all_rows,
    blank_keys,
    cells_or_blanks,
    find_all,
    keys_of,
    rows_where,
    splice,
)
from lookupsite.engine.tables.specs import Cells, Changeset, ImportSpec
from lookupsite.engine.tables.table import Table
from lookupsite.engine.values.types import TableColumn, lossy_cell
from lookupsite.errors import Conflict, Refusal

# Merging: a key's rows are replaced in place, whole, and new keys go last.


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


def update(base: Table, new: Table, key: Sequence[str]) -> Table:
    """Every row with one of `new`'s keys takes its other cells from there. New keys go last."""
    columns = dict(base.columns)
    for name, column in new.columns.items():
        if name in columns:
            column = joint_column(columns[name], base.cells[name], column, new.cells[name])
        columns[name] = column
    key_columns = [columns[name] for name in key]
    old_keys, new_keys = (
        keys_of(Table(key_columns, [each.cells[name] for name in key], new.empty_values), key)
        for each in (base, new)
    )
    successors = find_all(index_keys(new_keys)[0], old_keys)
    successors[blank_keys(old_keys, key)] = -1
    is_fresh = np.ones(new.size, bool)
    is_fresh[successors[successors >= 0]] = False
    fresh = rows_where(is_fresh) + base.size
    kept = np.concatenate([all_rows(base.size), fresh])
    taken = np.concatenate(
        [np.where(successors < 0, kept[: base.size], successors + base.size), fresh]
    )
    cells = [
        splice(
            cells_or_blanks(base, name),
            cells_or_blanks(new, name),
            taken if name in new.columns and name not in key else kept,
        )
        for name in columns
    ]
    return Table(list(columns.values()), cells, new.empty_values)


def renamed(table: Table, names: Mapping[str, str]) -> Table:
    columns = [replace(each, name=names.get(name, name)) for name, each in table.columns.items()]
    seen: set[str] = set()
    for column in columns:
        if column.name in seen:
            problem = f"A newer version has another column named {quoted(column.name)}."
            raise Conflict(f"{problem} Choose another name.", "edit_conflict")
        seen.add(column.name)
    return Table(columns, list(table.cells.values()), table.empty_values)


def alter_columns(table: Table, changes: Changeset) -> Table:
    """A column that somebody else has dropped or added meanwhile counts as done."""
    for name in changes.rename_columns:
        if name not in table.columns:
            raise Conflict(
                f"A newer version has no column {quoted(name)} to rename.", "edit_conflict"
            )
    kept = [name for name in table.names if name not in changes.drop_columns]
    table = Table(
        [table.columns[n] for n in kept], [table.cells[n] for n in kept], table.empty_values
    )
    table = renamed(table, changes.rename_columns)
    columns = {
        name: TableColumn(name) for name in [*table.names, *changes.add_columns]
    } | table.columns
    cells = [cells_or_blanks(table, name) for name in columns]
    return Table(list(columns.values()), cells, table.empty_values)


# Applying a changeset to the active table, which may be newer than the one that was edited.


def apply_edits(table: Table, key: Sequence[str], edits: Edits) -> tuple[Table, Array]:
    """The changed table, and those of its rows that have a key that they did not have before."""
    rows, rekeyed = _new_rows(table, key, edits)
    order = all_rows(table.size + len(edits.added))
    order[list(edits.updated)] = table.size + all_rows(len(edits.updated))
    order[table.size :] += len(edits.updated)
    order = np.delete(order, list(edits.deleted))
    columns, cells = [], []
    for name, column in table.columns.items():
        old, new = table.cells[name], arrays.texts(row.get(name, "") for row in rows)
        columns.append(joint_column(column, old, _checked(column, new, table), new))
        untouched = not (edits.added or edits.deleted) and not any(
            name in changed for changed in edits.updated.values()
        )
        cells.append(old if untouched else splice(old, new, order))
    fresh = rows_where(np.isin(order, table.size + np.array(rekeyed, np.int32)))
    return Table(columns, cells, table.empty_values), fresh


def edited_keys(table: Table, key: Sequence[str], edits: Edits) -> list[tuple[Cells, Cells]]:
    pairs = (
        ({name: row[name] for name in key}, {name: (row | cells)[name] for name in key})
        for row, cells in zip(table.rows(list(edits.updated)), edits.updated.values(), strict=True)
    )
    return [(before, after) for before, after in pairs if before != after]


def reinterpret(table: Table, spec: ImportSpec) -> Table:
    """The same cells, with the spec's empty words, and as text in the columns that it widens."""
    asked = {find_name(name, table.names): to for name, to in spec.types.items()}
    columns = [
        TableColumn(name)
        if asked.get(name) == "text"
        else replace(column, is_chosen=column.is_chosen or asked.get(name) == column.type)
        for name, column in table.columns.items()
    ]
    result = Table(columns, list(table.cells.values()), spec.empty_values or ())
    if no_longer_empty := [word for word in table.empty_values if word not in result.empty_values]:
        words = arrays.texts(no_longer_empty)
        for column in columns:
            cells = table.cells[column.name]
            _checked(column, _among(cells, words), result)
    return result


def _among(cells: Text, words: Text) -> Text:
    found = (
        pc.unique(cells[rows].filter(pc.is_in(cells[rows], words))) for rows in row_slices(cells)
    )
    return arrays.concat(list(found))


def _new_rows(table: Table, key: Sequence[str], edits: Edits) -> tuple[list[Cells], list[int]]:
    """The updated rows, whole, and then the added ones; and which of them have a new key."""
    before = table.rows(list(edits.updated))
    after = [row | cells for row, cells in zip(before, edits.updated.values(), strict=True)]
    rekeyed = [n for n, row in enumerate(before) if any(row[k] != after[n][k] for k in key)]
    rows = after + edits.added
    if not all(any(row.values()) for row in rows):
        raise Refusal("A row is wholly empty. Fill in a cell, or delete the row.")
    return rows, rekeyed + list(range(len(after), len(rows)))


def _checked(column: TableColumn, cells: Text, table: Table) -> TableColumn:
    hints = hints_from(column)
    survey = survey_for(
        column.name,
        column,
        None,
        empty_values=table.empty_values,
        decimal=hints.get("decimal"),
        date_order=hints.get("date_order"),
    )
    try:
        survey.add(cells, all_rows(len(cells)))
        return survey.finish()
    except Refusal as refusal:  # its message speaks of a file's lines
        cell = f"{quoted(refusal.details['value'])} in column {quoted(column.name)}"
        if refusal.code == "undecided":
            raise Refusal(f"{cell} can be read in two ways. Write it as 2026-01-31.") from None
        if refusal.details.get("type"):
            message = lossy_cell(refusal.details["value"], column.name, column.type)
            raise Refusal(message, "misfit", column=column.name, type=column.type) from None
        problem = f"{cell} does not fit its type, {column.type}."
        fix = "Correct the cell, or make the column text."
        raise Refusal(f"{problem} {fix}", "misfit", column=column.name) from None
