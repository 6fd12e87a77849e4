"""Cells as CSV."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Text
from lookupsite.engine.formats.csv.scanner import CR, LF, QUOTE
from lookupsite.engine.formats.formula_guard import guard
from lookupsite.engine.kernels.intrinsics import copy
from lookupsite.engine.kernels.jit import Bytes, Longs, OutBytes, OutLongs, inline, kernel


def csv_bytes(
    columns: Sequence[Text], raw: bool = False, delimiter: str = ",", newline: str = "\n"
) -> memoryview:
    """A line for each row. Unless `raw`, no cell is one that a spreadsheet would run."""
    return join_rows([escape(cells, delimiter, raw) for cells in columns], delimiter, newline)


def join_rows(escaped: Sequence[Text], delimiter: str, newline: str) -> memoryview:
    between, end, nothing = arrays.texts([delimiter, newline, ""])
    *others, last = escaped
    if not others:  # or an empty cell would be a blank line
        empty = (arrays.lengths(last) == 0).nonzero()[0]
        last = arrays.replace(last, empty, arrays.texts(['""'] * len(empty)))
    ended = pc.binary_join_element_wise(last, nothing, end)
    return arrays.content(pc.binary_join_element_wise(*others, ended, between)).data


def escape(cells: Text, delimiter: str, raw: bool, quoting: bool = True) -> Text:
    """Without `quoting`, a cell gets quotes only if it could not be told from the next."""
    quote = QUOTE if quoting else LF
    cells = cells if raw else guard(cells)
    text = arrays.content(cells)
    if not _needs_quotes(text, ord(delimiter), quote):
        return cells
    offsets = arrays.empty(len(cells) + 1, np.int64)
    out = arrays.empty(2 * (len(text) + len(cells)), np.uint8)
    _quote(*arrays.parts(cells), ord(delimiter), quote, offsets, out)
    return arrays.text_of(offsets, out)


@inline
def _has_special(data: Bytes, start: int, end: int, delimiter: int, quote: int) -> bool:
    special = False
    for at in range(np.uint64(start), np.uint64(end)):  # no early way out, so that it vectorises
        byte = data[at]
        special |= (
            (byte == np.uint8(delimiter)) | (byte == np.uint8(quote)) | (byte == LF) | (byte == CR)
        )
    return special


@kernel
def _needs_quotes(data: Bytes, delimiter: int, quote: int) -> bool:
    return _has_special(data, 0, len(data), delimiter, quote)


@kernel
def _quote(
    offsets: Longs, data: Bytes, delimiter: int, quote: int, ends: OutLongs, out: OutBytes
) -> None:
    ends[0] = at = 0
    for cell in range(len(offsets) - 1):
        start, end = offsets[cell], offsets[cell + 1]
        if _has_special(data, start, end, delimiter, quote):
            out[at] = QUOTE
            for source in range(start, end):
                out[at + 1] = out[at + 2] = data[source]
                at += 2 if data[source] == QUOTE else 1
            out[at + 1] = QUOTE
            at += 2
        else:
            at = copy(out, at, data, start, end)
        ends[cell + 1] = at
