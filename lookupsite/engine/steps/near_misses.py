"""Whether only letter case kept a record from matching."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from msgspec.structs import replace

from lookupsite.engine.columns import spool
from lookupsite.engine.columns.arrays import Mask, Text
from lookupsite.engine.documents.document import Document, LookupRule, Match
from lookupsite.engine.matching.matcher import Matcher
from lookupsite.engine.matching.queries import Queries
from lookupsite.engine.matching.registry import CASELESS_OPERATORS, OPERATORS
from lookupsite.engine.tables.table import Table
from lookupsite.engine.values.text import clean, normalize
from lookupsite.errors import Refusal

_THREADS = 4


def in_any_case(rule: LookupRule) -> LookupRule:
    folded = [replace(m, ignore_case=m.op not in CASELESS_OPERATORS) for m in rule.match]
    return replace(rule, match=folded)


def match_in_any_case(
    rule: LookupRule, table: Table, document: Document, queries: Queries, query: int
) -> dict[str, str] | None:
    """One pass over a large table is far quicker than a second index of it."""
    values = queries.cells(np.array([query]))
    if not any(map(_case_counts, rule.match, values)):
        return None
    rule = in_any_case(rule)
    for match, value in zip(rule.match, values, strict=True):
        if not (table := _shortlist(table, match, value)).size:
            return None
    try:
        rows = Matcher(table, rule, document, []).ranked_rows(queries, query, 1)
    except Refusal:  # the few rows that are left may not show the format of their bounds
        return None
    return table.rows(rows)[0] if rows else None


def _case_counts(match: Match, value: Text) -> bool:
    text = value[0].as_py()
    has_letters = text.lower() != text.upper()
    return has_letters and not match.ignore_case and match.op not in CASELESS_OPERATORS


def _shortlist(table: Table, match: Match, value: Text) -> Table:
    could_match = OPERATORS[match.op or ""].could_match
    if could_match is None or match.as_number or table.columns[match.column].type != "text":
        return table
    cells, wanted = table.cells[match.column], normalize(value, fold=True)[0].as_py()

    def kept_in(rows: slice) -> Mask:
        return could_match(normalize(clean(cells[rows]), fold=True), wanted)

    with ThreadPoolExecutor(_THREADS) as threads:
        kept = list(threads.map(kept_in, spool.row_slices(cells)))
    rows = np.concatenate([np.zeros(0, bool), *kept]).nonzero()[0]
    columns = [spool.take_many(each, rows) for each in table.cells.values()]
    return Table(list(table.columns.values()), columns, table.empty_values)
