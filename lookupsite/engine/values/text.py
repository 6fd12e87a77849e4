"""Text as it is compared: cleaned, in Unicode NFC, and case-folded on request.

Stored indexes hold text in this form, so a change to it needs a new `INDEX_FORMAT`.
"""

import unicodedata
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.kernels.jit import Bytes, Longs, OutBytes, OutLongs, kernel
from lookupsite.engine.names import INVISIBLE

_EQUALS, _DROPPED = ord("="), 0xFF
# For each character up to U+FFFF: the ASCII one that it counts as, or 0 if it stays.
_SUBSTITUTES = np.zeros(1 << 16, np.uint8)
_SUBSTITUTES[list(map(ord, INVISIBLE))] = _DROPPED
_SUBSTITUTES[list(map(ord, "\u00a0\u2007\u202f"))] = ord(" ")
_SUBSTITUTES[ord("＋") : ord("：") + 1] = list(b"+,-./0123456789:")


def trim(cells: Text) -> Text:
    """Without outer white space, no-break spaces included."""
    return pc.utf8_trim_whitespace(cells) if _may_be_padded(*arrays.parts(cells)) else cells


def clean(cells: Text) -> Text:
    """Trimmed, and without what cannot be seen or what only a spreadsheet needs.

    Invisible characters go, a no-break space becomes a space, full-width numbers become plain ones,
    and `="0123"` becomes `0123`. It is `cells` itself where nothing changes.
    """
    if not arrays.is_ascii(text := arrays.content(cells)):
        offsets, out = arrays.empty(len(cells) + 1, np.int64), arrays.empty(len(text), np.uint8)
        if _substitute(*arrays.parts(cells), _SUBSTITUTES, offsets, out):
            cells = arrays.text_of(offsets, out)
    if not _may_be_padded(*arrays.parts(cells)):
        return cells
    cells = pc.utf8_trim_whitespace(cells)
    wrapped = arrays.to_mask(pc.starts_with(cells, '="')).nonzero()[0]
    if not len(wrapped):
        return cells
    bare = pc.replace_substring_regex(arrays.take(cells, wrapped), r'^="\s*([^"]*?)\s*"$', r"\1")
    return arrays.replace(cells, wrapped, bare)


def normalize(cells: Text, fold: bool = False) -> Text:
    """The form in which two cleaned cells are equal. It is `cells` itself where nothing changes."""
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


def compared(cells: Text, empty_values: Sequence[str]) -> Text:
    """The cells as rules see them: cleaned, and empty where they count as empty."""
    return clear_empty(clean(cells), empty_values)


def _compose(cell: str) -> str:
    return unicodedata.normalize("NFC", cell)


def _fold(cell: str) -> str:
    return _compose(unicodedata.normalize("NFD", cell).casefold())


@kernel
def _may_be_padded(offsets: Longs, data: Bytes) -> bool:
    for i in range(len(offsets) - 1):
        start, end = offsets[i], offsets[i + 1]
        if start < end and (
            data[start] == _EQUALS or not (32 < data[start] < 128 and 32 < data[end - 1] < 128)
        ):
            return True
    return False


@kernel
def _substitute(offsets: Longs, data: Bytes, table: Bytes, ends: OutLongs, out: OutBytes) -> bool:
    ends[0] = to = 0
    for i in range(len(offsets) - 1):
        at, end = offsets[i], offsets[i + 1]
        while at < end:
            lead, size, code = np.int64(data[at]), 1, 0
            if 0xC0 <= lead < 0xE0 and at + 1 < end:
                size, code = 2, (lead & 0x1F) << 6 | data[at + 1] & 0x3F
            elif 0xE0 <= lead < 0xF0 and at + 2 < end:
                size, code = (
                    3,
                    (lead & 0xF) << 12 | (data[at + 1] & 0x3F) << 6 | data[at + 2] & 0x3F,
                )
            out[to] = table[code] or lead
            to += table[code] != _DROPPED
            at += size if table[code] else 1
        ends[i + 1] = to
    return bool(to != offsets[len(offsets) - 1] - offsets[0])
