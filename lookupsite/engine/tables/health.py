"""Health checks: what in a table's keys and ranges will surprise a rule."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays, spool
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.hash_index import first_rows
from lookupsite.engine.kernels.jit import Ints, OutBytes, Words, kernel
from lookupsite.engine.names import end_names, quoted
from lookupsite.engine.tables.points import integer_points, number_points
from lookupsite.engine.tables.rows import blank_keys, keys_of, mask_of, rows_where
from lookupsite.engine.tables.table import Index, Table
from lookupsite.engine.values.addresses import parse_addresses
from lookupsite.engine.values.dates import NO_DATE, parse_dates
from lookupsite.engine.values.numbers import Numbers, parse_numbers
from lookupsite.engine.values.text import clean, is_empty

_ORDERED = {"number": "number", "date": "date", "datetime": "date", "ip": "ip"}
_TOP = np.uint64(2**64 - 1)


def range_pairs(table: Table) -> Iterator[tuple[str, str]]:
    """Those named as a start and an end, else the two columns of bare addresses that lead."""
    for start in table.names:
        ends = end_names(start, table.names)
        yield from ((start, end) for end in ends[:1] if _scale(table, start, end))
    first_two = list(table.columns.values())[:2]
    if [(c.name, c.type) for c in first_two] == [("column_1", "ip"), ("column_2", "ip")]:
        yield "column_1", "column_2"


def check_range(table: Table, key: Sequence[str], start: str, end: str) -> tuple[Array, Array]:
    """The reversed rows, and the overlapping ones in the order of their starts.

    Where a bound is part of the key, only rows that share the rest of the key can overlap.
    """
    scale = _scale(table, start, end)
    lows, low_known = _points(table, start, scale, is_end=False)
    highs, high_known = _points(table, end, scale, is_end=True)
    backwards = (lows[0] > highs[0]) | ((lows[0] == highs[0]) & (lows[1] > highs[1]))
    known = low_known & high_known
    rest = [name for name in key if name not in (start, end)]
    groups = np.zeros(table.size, np.int32)
    if rest:
        groups = first_rows(keys_of(table, rest))
        if len(rest) == len(key) and (groups == np.arange(table.size, dtype=np.int32)).all():
            groups[:] = 0  # the key merely names each range
    order = np.lexsort((lows[1], lows[0], groups)).astype(np.int32)
    order = order[(known & ~backwards)[order]]
    overlapping = np.zeros(table.size, np.uint8)
    _mark_overlaps(order, groups, lows[0], lows[1], highs[0], highs[1], overlapping)
    return rows_where(known & backwards), order[overlapping.view(bool)[order]]


def _scale(table: Table, start: str, end: str) -> str | None:
    """A key column is never inferred as a number, so text may hold numbers too."""
    scales = {_ORDERED.get(table.columns[name].type) for name in (start, end)} - {None}
    if scales:
        return scales.pop() if len(scales) == 1 else None
    head = arrays.concat([table.cells[name][:1000] for name in (start, end)])
    fits = ~np.isnan(parse_numbers(head).values) | is_empty(head, table.empty_values)
    return "number" if fits.all() else None


def _points(table: Table, name: str, scale: str | None, is_end: bool) -> tuple[Array, Array]:
    """Each bound as a high and a low word that sort as it does, and whether it could be read."""
    words = spool.zeros(2 * table.size, np.uint64).reshape(2, -1)
    known = np.zeros(table.size, bool)
    for rows in spool.row_slices(table.cells[name]):
        cells = clean(table.cells[name][rows])
        points, known[rows] = _read(cells, scale, table.columns[name].format, is_end)
        words[:, rows] = points.T
        is_open = is_empty(cells, table.empty_values)
        words[:, rows][:, is_open] = _TOP if is_end else 0
        known[rows] |= is_open
    return words, known


def _read(cells: Text, scale: str | None, format_: str | None, is_end: bool) -> tuple[Array, Mask]:
    if scale == "ip":
        addresses = parse_addresses(cells, integers=True)
        return addresses.last if is_end else addresses.first, addresses.valid
    if scale == "date":
        dates = parse_dates(cells)
        moments = dates.read(format_ or "dmy")
        return integer_points(
            dates.last_moments(moments) if is_end else moments
        ), moments != NO_DATE
    parsed = parse_numbers(cells)
    numbers = Numbers(parsed.read(format_ or "."), parsed.flags)
    return number_points(cells, numbers), ~np.isnan(numbers.values)


@kernel
def _mark_overlaps(
    order: Ints,
    groups: Ints,
    low_a: Words,
    low_b: Words,
    high_a: Words,
    high_b: Words,
    out: OutBytes,
) -> None:
    """Taken by their starts, a range overlaps if it starts within the one that reaches furthest."""
    furthest = -1
    for row in order:
        if furthest >= 0 and groups[row] == groups[furthest]:
            reach = (high_a[furthest], high_b[furthest])
            if (low_a[row], low_b[row]) <= reach:
                out[row] = out[furthest] = 1
            if (high_a[row], high_b[row]) <= reach:
                continue
        furthest = row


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
