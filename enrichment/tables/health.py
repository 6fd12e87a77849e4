"""What in a table will surprise a rule."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from enrichment.tables.ranges import check_range, range_pairs
from enrichment.tables.rows import blank_keys, keys_of, mask_of, rows_where
from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array, Mask, Text
from lookupsite.tabular.keys import first_rows
from lookupsite.tabular.names import quoted
from lookupsite.tabular.table import Index, Table

_MONTHS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_DAMAGED = (
    rf"^(\d([.,]\d+)?E\+\d+|\d\d?-({_MONTHS})|#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!)|#{{3,}})$"
)
_WORDS = {
    "case": (
        "Keys that differ only by case",
        "A rule that ignores case finds all of them, and prefers the one spelled as its input is.",
    ),
    "empty": ("Empty keys", "An empty cell matches nothing, so no input finds these rows by key."),
    "damaged": (
        "Keys that a spreadsheet has damaged",
        "These look like codes that were turned into a rounded number, a date or an error. Save "
        "the column as text at its source.",
    ),
    "reversed": ("Reversed ranges from {} to {}", "These end before they start, so nothing fits."),
    "overlapping": (
        "Overlapping ranges from {} to {}",
        "An input in the overlap finds several rows, and the narrower one wins.",
    ),
}


def examine(table: Table, key: Sequence[str]) -> Index:
    """The rows of each finding. A range's findings are named with its columns' positions."""
    keys = keys_of(table, key)
    damaged = np.zeros(table.size, bool)
    for name in key:
        damaged |= mask_of(_looks_damaged, table.cells[name])
    found = {
        "case": _differing_by_case(table, key, keys),
        "empty": rows_where(blank_keys(keys, key)),
        "damaged": rows_where(damaged),
    }
    for start, end in range_pairs(table):
        place = f"{table.names.index(start)}-{table.names.index(end)}"
        found[f"reversed-{place}"], found[f"overlapping-{place}"] = check_range(
            table, key, start, end
        )
    return found


def describe(finding: str, table: Table) -> tuple[str, str]:
    """Its title, and its effect on rules."""
    kind, *positions = finding.split("-")
    title, effect = _WORDS[kind]
    return title.format(*(quoted(table.names[int(at)]) for at in positions)), effect


def _looks_damaged(cells: Text) -> Mask:
    return arrays.to_mask(pc.match_substring_regex(cells, _DAMAGED))


def _differing_by_case(table: Table, key: Sequence[str], keys: Text) -> Array:
    """With the rows of one key side by side."""
    exact, folded = first_rows(keys), first_rows(keys_of(table, key, fold=True))
    mixed = np.zeros(table.size, bool)
    mixed[folded[exact != folded]] = True
    rows = rows_where(mixed[folded])
    return rows[folded[rows].argsort(kind="stable")]
