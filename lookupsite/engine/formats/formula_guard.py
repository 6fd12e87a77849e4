"""Keeping text that a spreadsheet would run as text."""

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.kernels.jit import Bytes, Longs, OutLongs, kernel
from lookupsite.engine.values.text import rewrite

# Apostrophes before a formula count as part of it, so that `unguard` always undoes `guard`.
_FORMULA = r"(?s)'*(=|[-+@](.*\pL.*[(|!]|.*[(|!].*\pL))"
_EQUALS, _APOSTROPHE = b"='"
_OPENERS, _CALLS = tuple(b"=+-@'"), tuple(b"(|!")


def guard(cells: Text) -> Text:
    return rewrite(cells, _matching(cells, f"^{_FORMULA}"), "'".__add__)


def unguard(cells: Text) -> Text:
    return rewrite(cells, _matching(cells, f"^'{_FORMULA}"), lambda cell: cell[1:])


def _matching(cells: Text, pattern: str) -> Array:
    rows = arrays.empty(len(cells), np.int64)
    rows = rows[: _find_suspects(*arrays.parts(cells), rows)]
    if not len(rows):
        return rows
    return rows[arrays.to_mask(pc.match_substring_regex(arrays.take(cells, rows), pattern))]


@kernel
def _find_suspects(offsets: Longs, data: Bytes, rows: OutLongs) -> int:
    count = 0
    for row in range(len(rows)):
        start, end = offsets[row], offsets[row + 1]
        if start < end and data[np.uint64(start)] in _OPENERS:
            is_suspect = data[start] in (_EQUALS, _APOSTROPHE)
            for byte in data[start:end]:  # or every negative number would be one
                is_suspect |= byte in _CALLS
            rows[count] = row
            count += is_suspect
    return count
