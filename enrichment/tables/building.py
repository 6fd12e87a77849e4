"""Following a recipe: from a file or a changeset, and the table before it, to the next table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from enrichment.recipes import Recipe
from enrichment.tables.changes import apply_edits, edited_keys, reinterpret
from enrichment.tables.duplicates import Repeats, Settled
from enrichment.tables.loading import Loaded, load
from enrichment.tables.merging import merge
from enrichment.tables.rows import rows_where
from enrichment.tables.targets import Edits, Rekeying, Seen, resolve
from lookupsite.errors import Refusal
from lookupsite.tabular.arrays import Array
from lookupsite.tabular.limits import Limits
from lookupsite.tabular.names import quoted
from lookupsite.tabular.notes import SKIPPED_LINES
from lookupsite.tabular.options import FileOptions, Layout
from lookupsite.tabular.source import Source
from lookupsite.tabular.table import Table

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
    recipe: Recipe,
    base: Base | None,
    limits: Limits,
    report: Callable[[float], None],
) -> Built:
    known, usual = (base.table.columns, base.options) if base else ({}, FileOptions())
    loaded = load(source, recipe, known, usual, limits, report)
    settled = _settle_file(loaded, recipe.kept_rows)
    notes = _notes(settled) | {kind: note.count for kind, note in loaded.notes.items()}
    notes["skipped_lines"] = loaded.layout.skipped + sum(notes.get(k, 0) for k in SKIPPED_LINES)
    if base and recipe.mode == "merge":
        if not set(base.key) <= set(loaded.key):
            raise Refusal(
                f"A merge keeps the key, {', '.join(map(quoted, base.key))}, though it may add "
                "columns to it. To choose another key, replace the rows.",
                "rekeyed",
            )
        old = reinterpret(base.table, recipe)
        merged = Repeats(merge(old, settled.table, loaded.key), loaded.key)
        if old.empty_values != base.table.empty_values and recipe.duplicates != "keep":
            _refuse_clashes(merged, merged.clashes)
        settled = merged.settle("keep")
        notes["empty_keys"] = settled.empty_keys
    return Built(settled.table, loaded.key, notes, loaded.layout)


def from_changes(recipe: Recipe, base: Base, seen: Seen | None) -> Built:
    assert recipe.changes is not None
    before = reinterpret(base.table, recipe)
    edits = resolve(before, recipe.key, recipe.changes, seen)
    table, fresh = apply_edits(before, recipe.key, edits)
    if not table.size:
        raise Refusal("That would leave no rows. Keep one, or remove the lookup.", "empty")
    repeats = Repeats(table, recipe.key)
    if not recipe.changes and recipe.kept_rows:  # only a setting changes, so the choice applies
        settled = repeats.settle(recipe.kept_rows)
        return Built(settled.table, recipe.key, _notes(settled))
    if recipe.duplicates != "keep":
        # Keys that were repeated before this change are not its fault.
        clashes = repeats.clashes
        caused = np.isin(repeats.first[clashes], repeats.first[fresh]) | (not recipe.changes)
        _refuse_clashes(repeats, clashes[caused])
    settled, rekeyed = repeats.settle("keep"), edited_keys(before, recipe.key, edits)
    return Built(settled.table, recipe.key, _notes(settled), edits=edits, rekeyed=rekeyed)


def _settle_file(loaded: Loaded, choice: str | None) -> Settled:
    repeats = Repeats(loaded.table, loaded.key)
    if choice or not len(repeats.clashes):
        return repeats.settle(choice or "keep")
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
        cause=cause,  # for pages, where the mends are buttons
        lines=lines,
        names=loaded.table.names,
        rows=[[cell[:200] for cell in each.values()] for each in loaded.table.rows(shown)],
    )


def _refuse_clashes(repeats: Repeats, clashes: Array) -> None:
    if len(clashes):
        keys = dict.fromkeys(map(repeats.spell_key, clashes[:_LINES_SHOWN].tolist()))
        more = ", and there are more" * (len(clashes) > _LINES_SHOWN)
        raise Refusal(
            f"Two rows would have the key {', and two '.join(keys)}{more}. Change one of them, or "
            "use another key.",
            "key_taken",
        )


def _notes(settled: Settled) -> dict[str, int]:
    return {
        "identical_rows": settled.identical,
        "repeated_keys": settled.dropped,
        "empty_keys": settled.empty_keys,
    }
