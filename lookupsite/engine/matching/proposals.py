"""Proposing how to match a column, from what its cells hold."""

import re

import numpy as np
from msgspec.structs import replace

from lookupsite.engine.columns import arrays, spool
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.hash_index import first_rows
from lookupsite.engine.documents.document import LookupRule, Match
from lookupsite.engine.formats.headers import numbered_names
from lookupsite.engine.matching.one_of import array_elements
from lookupsite.engine.matching.version_table import VersionTable
from lookupsite.engine.names import end_names
from lookupsite.engine.tables.points import compare_points
from lookupsite.engine.tables.table import Index, Table
from lookupsite.engine.values.addresses import parse_addresses
from lookupsite.engine.values.comparable import comparable
from lookupsite.engine.values.text import compared

_SAMPLE_ROWS = 10_000
_REGEX_SIGN = re.compile(r"[\\^$(\[]")


def resolve_matches(rule: LookupRule, version: VersionTable) -> LookupRule:
    """The rule with an operator for each match, and the table's own names for its columns."""
    return replace(rule, match=[_resolve_match(match, version) for match in rule.match])


def propose_match(table: Table, column: str) -> tuple[str, str | None]:
    """The operator that suits a column, and the end column that goes with it."""
    addresses = _host_bits(table, column)
    if addresses is None and _holds_arrays(table.cells[column]):
        return "one_of", None
    if addresses is None:
        return "wildcard" if _holds_wildcards(table.cells[column]) else "exact", None
    if addresses.any():
        return "cidr", None
    ends = end_names(column, table.names) or _next_if_ordered(table, column)
    end = next((end for end in ends if _host_bits(table, end) is not None), None)
    return ("range", end) if end else ("exact", None)


def differs_only_by_case(table: Table, column: str) -> bool:
    cells, described = table.cells[column], table.columns[column]

    def build() -> Index:
        folded = comparable(cells, described, table.empty_values, fold=True)
        if folded is cells:  # it has no capitals
            return {"differs": np.zeros(1, bool)}
        first = first_rows(folded)
        later = (first != np.arange(len(first), dtype=np.int32)).nonzero()[0]
        one, other = (
            comparable(spool.take_many(cells, rows), described, table.empty_values)
            for rows in (later, first[later])
        )
        return {"differs": np.array([not one.equals(other)])}

    return described.type == "text" and bool(table.index(["case", column], build)["differs"][0])


def _resolve_match(match: Match, version: VersionTable) -> Match:
    column, end = (
        version.column(match.column),
        match.end_column and version.column(match.end_column),
    )
    op = match.op or ("range" if end else None)
    if op is None:
        op, end = propose_match(version.table, column)
    elif op == "range" and end is None:
        end = propose_match(version.table, column)[1]
    return replace(match, column=column, end_column=end, op=op)


def _holds_arrays(cells: Text) -> bool:
    head = cells[:_SAMPLE_ROWS]
    return bool(array_elements(head)[2].sum() * 2 > np.count_nonzero(arrays.lengths(head)))


def _holds_wildcards(cells: Text) -> bool:
    filled = [cell for cell in cells[:_SAMPLE_ROWS].to_pylist() if cell]
    starred = [cell for cell in filled if "*" in cell]
    return len(starred) * 2 > len(filled) and not any(map(_REGEX_SIGN.search, starred))


def _host_bits(table: Table, column: str) -> Array | None:
    """The size of the widest network in each stretch of the column, if it holds addresses."""
    typed = table.columns[column].type == "ip"

    def read(cells: Text) -> Array:
        cells = compared(cells, table.empty_values)
        return np.asarray(
            parse_addresses(cells, typed, ports=typed).host_bits[arrays.lengths(cells) > 0]
        )

    cells = table.cells[column]
    if not typed and not (len(head := read(cells[:_SAMPLE_ROWS])) and (head >= 0).all()):
        return None
    return np.array([read(cells[rows]).max(initial=0) for rows in spool.row_slices(cells)])


def _next_if_ordered(table: Table, column: str) -> list[str]:
    """With no header to go by, the end is the next column if it is never below this one."""
    names = table.names
    pair = names[names.index(column) :][:2]
    if names != numbered_names(len(names)) or len(pair) < 2:
        return []
    first, last = (parse_addresses(table.cells[name][:_SAMPLE_ROWS], True) for name in pair)
    ordered = compare_points(last.first, first.first.T) >= 0
    return pair[1:] if (ordered & first.valid & last.valid).all() else []
