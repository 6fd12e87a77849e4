"""Text as it is compared: trimmed, in Unicode NFC, and case-folded on request."""

import unicodedata
from collections.abc import Callable, Sequence

import pyarrow.compute as pc

from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array, Mask, Text
from lookupsite.tabular.native import Bytes, Longs, kernel


def trim(cells: Text) -> Text:
    """Without outer white space, no-break spaces included."""
    return pc.utf8_trim_whitespace(cells) if _may_be_padded(*arrays.parts(cells)) else cells


def normalize(cells: Text, fold: bool = False) -> Text:
    """The form in which two cells are equal. It is `cells` itself where nothing changes."""
    cells = trim(cells)
    lowered = pc.ascii_lower(cells) if fold else cells
    if arrays.is_ascii(arrays.content(cells)):
        return lowered
    # Arrow's lowercase is not case folding, so Python does the cells that need Unicode.
    wide = (~arrays.to_mask(pc.string_is_ascii(cells))).nonzero()[0]
    return rewrite(lowered, wide, _fold if fold else _compose)


def rewrite(cells: Text, rows: Array, change: Callable[[str], str]) -> Text:
    """`cells`, with `change` applied to the few at `rows`."""
    if not len(rows):
        return cells
    before = arrays.take(cells, rows).to_pylist()
    after = list(map(change, before))
    return cells if after == before else arrays.replace(cells, rows, arrays.texts(after))


def is_empty(trimmed: Text, empty_values: Sequence[str] = ()) -> Mask:
    blank: Mask = arrays.lengths(trimmed) == 0
    if empty_values:
        words = arrays.texts(word.strip() for word in empty_values)
        blank |= arrays.to_mask(pc.is_in(trimmed, words))
    return blank


def clear_empty(trimmed: Text, empty_values: Sequence[str]) -> Text:
    """The cells with the words that count as empty made so."""
    return arrays.only(trimmed, ~is_empty(trimmed, empty_values)) if empty_values else trimmed


def _compose(cell: str) -> str:
    return unicodedata.normalize("NFC", cell)


def _fold(cell: str) -> str:
    return _compose(unicodedata.normalize("NFD", cell).casefold())


@kernel
def _may_be_padded(offsets: Longs, data: Bytes) -> bool:
    for i in range(len(offsets) - 1):
        start, end = offsets[i], offsets[i + 1]
        if start < end and not (32 < data[start] < 128 and 32 < data[end - 1] < 128):
            return True
    return False
