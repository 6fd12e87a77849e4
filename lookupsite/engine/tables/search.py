"""Finding the rows in which any cell holds some text, whatever its case."""

import functools
import os
import unicodedata
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Mask, Text
from lookupsite.engine.kernels.intrinsics import LANES, load_word, lowest_bit, positions_of
from lookupsite.engine.kernels.jit import Bytes, Longs, OutBytes, inline, kernel

_SLICE_BYTES = 1 << 20  # small enough to stay in the processor's cache between passes
_CASED_CHARACTERS = 0x1E944  # none above this has a case
_FOLD_GROWTH = 3
_HIGH_BITS = np.uint64(0x8080808080808080)
_A, _Z, _TO_LOWER = b"AZ "


def matching(columns: Sequence[Text], words: str) -> Mask:
    """Which rows have a cell that holds `words`."""
    forms = {unicodedata.normalize(form, words).casefold() for form in ("NFC", "NFD")}
    needles = [np.frombuffer(form.encode(errors="replace"), np.uint8) for form in forms]
    found = np.zeros(len(columns[0]), np.uint8)
    if not words:
        return np.ones(len(found), bool)

    def search(offsets: Longs, data: Bytes, hits: OutBytes) -> None:
        plain = arrays.is_ascii(data[offsets[0] : offsets[-1]])
        for needle in needles:
            if arrays.is_ascii(needle):
                _scan(offsets, data, needle, hits)
            if not plain:
                folded = np.empty(_FOLD_GROWTH * int(np.diff(offsets).max()), np.uint8)
                _scan_wide(offsets, data, needle, *arrays.parts(_folds()), folded, hits)

    def search_share(share: int) -> None:
        for offsets, data in map(arrays.parts, columns):
            start, stop = len(found) * share // threads, len(found) * (share + 1) // threads
            step = max(1, _SLICE_BYTES * len(found) // max(int(offsets[-1] - offsets[0]), 1))
            for at in range(start, stop, step):
                end = min(at + step, stop)
                search(offsets[at : end + 1], data, found[at:end])

    threads = min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(search_share, range(threads)))
    return found.view(bool)


@functools.cache
def _folds() -> Text:
    """For each character, its case folding, or nothing if that is itself."""
    characters = map(chr, range(_CASED_CHARACTERS))
    return arrays.texts("" if (folded := one.casefold()) == one else folded for one in characters)


@inline
def _holds(data: Bytes, at: int, needle: Bytes) -> bool:
    for i in range(len(needle)):
        byte = data[at + i]
        if (byte | _TO_LOWER if _A <= byte <= _Z else byte) != needle[i]:
            return False
    return True


@inline
def _upper(byte: int) -> int:
    return byte ^ _TO_LOWER if _A <= byte ^ _TO_LOWER <= _Z else byte


@inline
def _cell_at(offsets: Longs, row: int, at: int) -> int:
    """The cell that holds byte `at`. It is `row` or a later one, and usually near."""
    step = 1
    while row + step < len(offsets) and offsets[row + step] <= at:
        row += step
        step *= 2
    while step > 1:
        step //= 2
        if row + step < len(offsets) and offsets[row + step] <= at:
            row += step
    return row


@kernel
def _scan(offsets: Longs, data: Bytes, needle: Bytes, hits: OutBytes) -> None:
    """Reads the cells end to end, and stops only where the needle's first and last bytes fit."""
    size, row = len(needle), 0
    head, tail = int(needle[0]), int(needle[size - 1])
    at, end = offsets[0], offsets[len(offsets) - 1] - size + 1
    while at < end:
        width, candidates = 1, 1
        if at + LANES <= end:
            width = LANES
            candidates = positions_of(data, at, head, _upper(head))
            candidates &= positions_of(data, at + size - 1, tail, _upper(tail))
        while candidates:
            start = at + lowest_bit(candidates)
            candidates &= candidates - 1
            if _holds(data, start, needle):
                row = _cell_at(offsets, row, start)
                if start + size <= offsets[row + 1]:
                    hits[row] = 1
                    rest = offsets[row + 1] - at  # the rest of this cell can add nothing
                    candidates = candidates >> rest << rest if rest < LANES else 0
        at += width


@inline
def _fold(data: Bytes, at: int, end: int, starts: Longs, folds: Bytes, out: OutBytes) -> int:
    """Fold the UTF-8 in `data[at:end]` into `out`, and give its size there."""
    size = 0
    while at < end:
        lead = int(data[at])
        width = min(1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0), end - at)
        code = lead if width == 1 else lead & (0x7F >> width)
        for i in range(at + 1, at + width):
            code = code << 6 | int(data[i]) & 0x3F
        if code < _CASED_CHARACTERS and starts[code] < starts[code + 1]:
            for i in range(starts[code], starts[code + 1]):
                out[size] = folds[i]
                size += 1
        else:
            for i in range(at, at + width):
                out[size] = data[i]
                size += 1
        at += width
    return size


@kernel
def _scan_wide(
    offsets: Longs,
    data: Bytes,
    needle: Bytes,
    starts: Longs,
    folds: Bytes,
    folded: OutBytes,
    hits: OutBytes,
) -> None:
    """Skips to each cell that is not ASCII, and looks in its case folding."""
    row, at, end = 0, offsets[0], offsets[len(offsets) - 1]
    while at < end:
        if at + 8 <= end and not load_word(data, at) & _HIGH_BITS:
            at += 8
        elif data[at] < 0x80:
            at += 1
        else:
            row = _cell_at(offsets, row, at)
            at = offsets[row + 1]
            size = _fold(data, offsets[row], at, starts, folds, folded)
            for start in range(size - len(needle) + 1):
                if _holds(folded, start, needle):
                    hits[row] = 1
                    break
