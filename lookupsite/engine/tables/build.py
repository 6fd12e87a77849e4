"""Building a version's table from a file or a changeset, and the table before it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.formats.notes import SKIPPED_LINES
from lookupsite.engine.formats.options import FileOptions, Layout
from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import Limits
from lookupsite.engine.names import quoted
from lookupsite.engine.tables.changes import apply_edits, edited_keys, merge, reinterpret
from lookupsite.engine.tables.conflicts import Edits, Rekeying, Seen, resolve
from lookupsite.engine.tables.duplicates import Deduplicated, RepeatedKeys
from lookupsite.engine.tables.loader import Loaded, load
from lookupsite.engine.tables.rows import rows_where
from lookupsite.engine.tables.specs import ImportSpec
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
    source: Source,
    spec: ImportSpec,
    base: Base | None = None,
    limits: Limits = Limits(),
    report: Callable[[float], object] = float,
) -> Built:
    """Load a file as a table, or as the version after `base`.

    For example, `from_file(Source.at(path), ImportSpec(key=["code"])).table`. A file that cannot
    be read, a cell that does not fit its type and a repeated key each raise a `Refusal`.
    """
    known, usual = (base.table.columns, base.options) if base else ({}, FileOptions())
    loaded = load(source, spec, known, usual, limits, report)
    unique = _deduplicate_file(loaded, spec.kept_rows)
    notes = _notes(unique) | {kind: note.count for kind, note in loaded.notes.items()}
    notes["skipped_lines"] = loaded.layout.skipped + sum(notes.get(k, 0) for k in SKIPPED_LINES)
    if base and spec.mode == "merge":
        if not set(base.key) <= set(loaded.key):
            raise Refusal(
                f"A merge keeps the key, {', '.join(map(quoted, base.key))}, though it may add "
                "columns to it. To choose another key, replace the rows.",
                "rekeyed",
            )
        old = reinterpret(base.table, spec)
        merged = RepeatedKeys(merge(old, unique.table, loaded.key), loaded.key)
        if old.empty_values != base.table.empty_values and spec.duplicates != "keep":
            _refuse_clashes(merged, merged.clashes)
        unique = merged.deduplicate("keep")
        notes["empty_keys"] = unique.empty_keys
    return Built(unique.table, loaded.key, notes, loaded.layout)


def from_changes(spec: ImportSpec, base: Base, seen: Seen | None) -> Built:
    assert spec.changes is not None
    before = reinterpret(base.table, spec)
    edits = resolve(before, spec.key, spec.changes, seen)
    table, fresh = apply_edits(before, spec.key, edits)
    if not table.size:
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


def _deduplicate_file(loaded: Loaded, choice: str | None) -> Deduplicated:
    repeats = RepeatedKeys(loaded.table, loaded.key)
    if choice or not len(repeats.clashes):
        return repeats.deduplicate(choice or "keep")
    row = int(repeats.clashes[0])
    rows = rows_where(repeats.first == repeats.first[row])
    shown = sorted({*rows[: _LINES_SHOWN - 1].tolist(), row})
    lines = [loaded.lines.of(each) for each in shown]
    more = f" and {len(rows) - len(shown):,} more" if len(rows) > len(shown) else ""
    others = np.count_nonzero(np.bincount(repeats.first[repeats.clashes])) - 1
    also = f" So {'does 1 other key' if others == 1 else f'do {others:,} other keys'}." * bool(
        others
    )
    cause = (
        f"The key {repeats.spell_key(row)} has different values on lines "
        f"{', '.join(map(str, lines))}{more}.{also}"
    )
    raise Refusal(
        f"{cause} Set duplicates to first, last or keep, or add a column to the key.",
        "duplicates",
        cause=cause,  # for pages, where the fixes are buttons
        lines=lines,
        names=loaded.table.names,
        rows=[[cell[:200] for cell in each.values()] for each in loaded.table.rows(shown)],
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
