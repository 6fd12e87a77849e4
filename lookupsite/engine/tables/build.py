"""Building a version's table from a file or a changeset, and the table before it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.formats.notes import SKIPPED_LINES
from lookupsite.engine.formats.options import FileOptions, Layout
from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import Limits
from lookupsite.engine.names import quoted, suggest_name
from lookupsite.engine.tables.changes import (
    alter_columns,
    apply_edits,
    edited_keys,
    merge,
    reinterpret,
    update,
)
from lookupsite.engine.tables.columns import survey_for
from lookupsite.engine.tables.conflicts import Edits, Rekeying, Seen, resolve
from lookupsite.engine.tables.duplicates import Deduplicated, RepeatedKeys
from lookupsite.engine.tables.loader import Lines, load
from lookupsite.engine.tables.rows import all_rows, rows_where
from lookupsite.engine.tables.specs import Cells, Changeset, ImportSpec
from lookupsite.engine.tables.table import Table
from lookupsite.errors import Refusal

_LINES_SHOWN = 10


@dataclass(frozen=True)
class Base:
    table: Table
    key: Sequence[str]
    options: FileOptions  # that were chosen for earlier files


@dataclass(frozen=True)
class Built:
    table: Table
    key: list[str]
    notes: dict[str, int]
    layout: Layout | None = None
    edits: Edits | None = None
    rekeyed: Rekeying = ()


def from_file(
    source: Source | Sequence[Source],
    spec: ImportSpec,
    base: Base | None = None,
    limits: Limits = Limits(),
    report: Callable[[float], object] = float,
) -> Built:
    """Load a file, or several as one, as a table, or as the version after `base`.

    For example, `from_file(Source.at(path), ImportSpec(key=["code"])).table`. A file that cannot
    be read, a cell that does not fit its type and a repeated key each raise a `Refusal`.
    """
    known, usual = (base.table.columns, base.options) if base else ({}, FileOptions())
    loaded = load(
        [source] if isinstance(source, Source) else source, spec, known, usual, limits, report
    )
    unique = _deduplicate(loaded.table, loaded.key, loaded.lines, spec.kept_rows)
    notes = _notes(unique) | {kind: note.count for kind, note in loaded.notes.items()}
    notes["skipped_lines"] = loaded.layout.skipped + sum(notes.get(k, 0) for k in SKIPPED_LINES)
    if base and spec.mode != "replace":
        if spec.mode == "update":
            _check_update(base, unique.table, loaded.key)
        elif not set(base.key) <= set(loaded.key):
            raise Refusal(
                f"A merge keeps the key, {', '.join(map(quoted, base.key))}, though it may add "
                "columns to it. To choose another key, replace the rows.",
                "rekeyed",
            )
        old, combine = reinterpret(base.table, spec), merge if spec.mode == "merge" else update
        repeats = RepeatedKeys(combine(old, unique.table, loaded.key), loaded.key)
        if old.empty_values != base.table.empty_values and spec.duplicates != "keep":
            _refuse_clashes(repeats, repeats.clashes)
        unique = repeats.deduplicate("keep")
        notes["empty_keys"] = unique.empty_keys
    return Built(unique.table, loaded.key, notes, loaded.layout)


def _check_update(base: Base, new: Table, key: list[str]) -> None:
    if set(base.key) != set(key):
        raise Refusal(
            f"An update finds rows by the lookup's key, {', '.join(map(quoted, base.key))}. To "
            "choose another key, change it first.",
            "rekeyed",
        )
    for name in new.names:
        if name not in base.table.columns:  # perhaps misspelt, or renamed since the file was made
            nearest = suggest_name(name, base.table.names)
            problem = f"The lookup has no column {quoted(name)}, and an update adds none."
            raise Refusal(f"{problem} {nearest or 'Add the column first.'}", "unknown_column")
    if len((repeats := RepeatedKeys(new, key)).clashes):
        raise Refusal(
            f"The file has several rows for the key {repeats.spell_key(int(repeats.clashes[0]))}, "
            "and an update takes one. Set duplicates to first or last, or merge the file.",
            "key_taken",
        )


def from_rows(spec: ImportSpec) -> Built:
    """A first version from the columns and rows that a changeset adds, typed as a file's are."""
    assert spec.changes is not None
    rows, empty_values = spec.changes.add, spec.empty_values or ()
    cells = {n: arrays.texts(row.get(n, "") for row in rows) for n in spec.changes.add_columns}
    lines, numbers, columns = Lines(), all_rows(len(rows)) + 2, []  # the names are line 1
    lines.extend(numbers)
    for name, column in cells.items():
        asked, is_key = spec.types.get(name), name in spec.key
        survey = survey_for(name, None, asked, is_key=is_key, empty_values=empty_values)
        survey.add(column, numbers)
        columns.append(survey.finish())
    table = Table(columns, list(cells.values()), empty_values)
    unique = _deduplicate(table, spec.key, lines, spec.kept_rows)
    return Built(unique.table, spec.key, _notes(unique))


def from_changes(spec: ImportSpec, base: Base, seen: Seen | None) -> Built:
    assert spec.changes is not None
    changes = spec.changes
    if dropped := [name for name in spec.key if name in changes.drop_columns]:
        raise Refusal(
            f"The column {quoted(dropped[0])} is in the key. Change the key first.", "key"
        )
    spec = replace(spec, key=[changes.rename_columns.get(name, name) for name in spec.key])
    before = reinterpret(alter_columns(base.table, changes), spec)
    edits = resolve(before, spec.key, changes, seen and _altered(seen, changes))
    table, fresh = apply_edits(before, spec.key, edits)
    if before.size and not table.size:
        raise Refusal("That would leave no rows. Keep one, or remove the lookup.", "empty")
    repeats = RepeatedKeys(table, spec.key)
    if not spec.changes and spec.kept_rows:  # only a setting changes, so the choice applies
        unique = repeats.deduplicate(spec.kept_rows)
        return Built(unique.table, spec.key, _notes(unique))
    if spec.duplicates != "keep":
        # Keys that were repeated before this change are not its fault.
        clashes = repeats.clashes
        caused = np.isin(repeats.first[clashes], repeats.first[fresh]) | (not spec.changes)
        _refuse_clashes(repeats, clashes[caused])
    unique, rekeyed = repeats.deduplicate("keep"), edited_keys(before, spec.key, edits)
    return Built(unique.table, spec.key, _notes(unique), edits=edits, rekeyed=rekeyed)


def _altered(seen: Seen, changes: Changeset) -> Seen:
    rekeyings = [renamed_keys(pairs, changes.rename_columns) for pairs in seen.rekeyings]
    return Seen(alter_columns(seen.table, changes), rekeyings)


def renamed_keys(pairs: Rekeying, names: Mapping[str, str]) -> Rekeying:
    def rename(cells: Cells) -> Cells:
        return {names.get(name, name): cell for name, cell in cells.items()}

    return [(rename(before), rename(after)) for before, after in pairs]


def _deduplicate(table: Table, key: list[str], places: Lines, choice: str | None) -> Deduplicated:
    repeats = RepeatedKeys(table, key)
    if choice or not len(repeats.clashes):
        return repeats.deduplicate(choice or "keep")
    row = int(repeats.clashes[0])
    rows = rows_where(repeats.first == repeats.first[row])
    shown = sorted({*rows[: _LINES_SHOWN - 1].tolist(), row})
    lines = [places.of(each) for each in shown]
    more = f" and {len(rows) - len(shown):,} more" if len(rows) > len(shown) else ""
    others = np.count_nonzero(np.bincount(repeats.first[repeats.clashes])) - 1
    also = f" So {'does 1 other key' if others == 1 else f'do {others:,} other keys'}." * bool(
        others
    )
    cause = (
        f"The key {repeats.spell_key(row)} has different values on lines "
        f"{', '.join(map(places.place_of, shown))}{more}.{also}"
    )
    raise Refusal(
        f"{cause} Set duplicates to first, last or keep, or add a column to the key.",
        "duplicates",
        cause=cause,  # for pages, where the fixes are buttons
        lines=lines,
        names=table.names,
        rows=[[cell[:200] for cell in each.values()] for each in table.rows(shown)],
    )


def _refuse_clashes(repeats: RepeatedKeys, clashes: Array) -> None:
    if len(clashes):
        keys = dict.fromkeys(map(repeats.spell_key, clashes[:_LINES_SHOWN].tolist()))
        more = ", and there are more" * (len(clashes) > _LINES_SHOWN)
        raise Refusal(
            f"Two rows would have the key {', and two '.join(keys)}{more}. Change one of them, or "
            "use another key.",
            "key_taken",
        )


def _notes(unique: Deduplicated) -> dict[str, int]:
    return {
        "identical_rows": unique.identical,
        "repeated_keys": unique.dropped,
        "empty_keys": unique.empty_keys,
    }
