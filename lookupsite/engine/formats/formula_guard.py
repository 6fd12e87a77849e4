"""Keeping text that a spreadsheet would run as text."""

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.cell_spans import CellSpans, locate
from lookupsite.engine.kernels.jit import Bytes, Ints, Longs, OutBytes, OutLongs, inline, kernel
from lookupsite.engine.values.text import rewrite

# Apostrophes before a formula count as part of it, so that `unguard` always undoes `guard`.
_FORMULA = r"(?s)'*(=|[-+@](.*\pL.*[(|!]|.*[(|!].*\pL))"
_EQUALS, _APOSTROPHE = b"='"
_IS_OPENER, _CALLS = np.isin(np.arange(256), list(b"=+-@'")), tuple(b"(|!")


def guard(cells: Text) -> Text:
    return rewrite(cells, _matching(cells, f"^{_FORMULA}"), "'".__add__)


def unguard(cells: Text) -> Text:
    return rewrite(cells, _matching(cells, f"^'{_FORMULA}"), lambda cell: cell[1:])


def may_need_guard(spans: CellSpans) -> Mask:
    """For each column."""
    found = np.zeros(spans.kinds.shape[1], np.uint8)
    _find_suspect_columns(spans.data, spans.decoded, spans.bounds.ravel(), found)
    return found.view(bool)


def _matching(cells: Text, pattern: str) -> Array:
    rows = arrays.empty(len(cells), np.int64)
    rows = rows[: _find_suspects(*arrays.parts(cells), rows)]
    if not len(rows):
        return rows
    return rows[arrays.to_mask(pc.match_substring_regex(arrays.take(cells, rows), pattern))]


@inline
def _is_suspect(data: Bytes, start: int, end: int) -> bool:
    if start == end or not _IS_OPENER[data[np.uint64(start)]]:
        return False
    is_suspect = data[start] in (_EQUALS, _APOSTROPHE)
    for byte in data[start:end]:  # or every negative number would be one
        is_suspect |= byte in _CALLS
    return is_suspect


@kernel
def _find_suspects(offsets: Longs, data: Bytes, rows: OutLongs) -> int:
    count = 0
    for row in range(len(rows)):
        if _is_suspect(data, offsets[row], offsets[row + 1]):
            rows[count] = row
            count += 1
    return count


@kernel
def _find_suspect_columns(data: Bytes, decoded: Bytes, bounds: Ints, found: OutBytes) -> None:
    for first in range(0, len(bounds), max(2 * len(found), 1)):
        row = bounds[first : first + 2 * len(found)]
        for column in range(len(found)):
            text, start, end = locate(data, decoded, row[2 * column], row[2 * column + 1])
            if _is_suspect(text, start, end):
                found[column] = 1
