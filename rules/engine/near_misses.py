"""Whether only letter case kept a record from matching."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.compute as pc
from msgspec.structs import replace

from lookupsite.tabular import arrays, spool
from lookupsite.tabular.arrays import Mask, Text
from lookupsite.tabular.table import Table
from lookupsite.tabular.values.text import normalize
from rules.engine.document import Document
from rules.engine.matching import Matcher
from rules.engine.probes import Probes
from rules.engine.steps.looking_up import LookupStep

_THREADS = 4


def match_in_any_case(
    step: LookupStep, document: Document, probes: Probes, probe: int
) -> dict[str, str] | None:
    rule, table = step.rule, step.version.table
    folded = [replace(match, ignore_case=match.op not in ("cidr", "range")) for match in rule.match]
    if folded == rule.match:
        return None
    for match, value in zip(rule.match, probes.cells(np.array([probe])), strict=True):
        # One pass over a large table is far quicker than a second index of it.
        if (
            match.op == "exact"
            and table.columns[match.column].type == "text"
            and not match.as_number
        ):
            table = _rows_equal_to(table, match.column, value)
        if not table.size:
            return None
    rows = Matcher(table, replace(rule, match=folded), document, []).ranked_rows(probes, probe, 1)
    return table.rows(rows)[0] if rows else None


def _rows_equal_to(table: Table, column: str, value: Text) -> Table:
    cells, (wanted,) = table.cells[column], normalize(value, fold=True)

    def equal_in(rows: slice) -> Mask:
        return arrays.to_mask(pc.equal(normalize(cells[rows], fold=True), wanted))

    with ThreadPoolExecutor(_THREADS) as threads:
        equal = list(threads.map(equal_in, spool.row_slices(cells)))
    rows = np.concatenate([np.zeros(0, bool), *equal]).nonzero()[0]
    kept = [spool.take_many(each, rows) for each in table.cells.values()]
    return Table(list(table.columns.values()), kept, table.empty_values)
