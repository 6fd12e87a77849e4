"""Finding the cells that repeat in every column of a block of text, in one pass over it.

Column by column, each pass would fetch the whole block from memory again.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.kernels.intrinsics import load_word, prefetch
from lookupsite.engine.kernels.jit import Bytes, Ints, OutInts, OutLongs, OutWords, inline, kernel

_BATCH_CELLS, _TILE_ROWS, _TILE_BYTES = 4 << 20, 128, 256 << 10
_TRIAL_ROWS, _TRIAL_DISTINCT = 1024, 972
_MOST_DISTINCT = 1 << 15
_MIX, _OTHER_MIX = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_ALL_BITS, _HALF = np.uint64(2**64 - 1), np.uint64(32)


class Spans(NamedTuple):
    """A column's values, as where they lie, and each record's position among them."""

    starts: Array
    ends: Array
    codes: Array


def column_batches(rows: int, width: int) -> Iterator[range]:
    """Runs of columns that have few enough cells for one pass."""
    step = max(1, _BATCH_CELLS // max(rows, 1))
    return (range(first, min(first + step, width)) for first in range(0, width, step))


def column_spans(
    data: Array, marks: Array, starts: Array, sizes: Array, width: int, are_pairs: bool
) -> Iterator[Spans]:
    """Each record has `sizes` cells, whose marks begin at `starts`. Its other cells are empty.

    Marks are pairs of a start and an end, or else the positions of the bytes between cells. `data`
    goes on for eight bytes after the last. In a column with few repeats, the search is given up.
    """
    rows = len(starts)
    most = min(max(rows // 2, min(rows, _TRIAL_ROWS)), _MOST_DISTINCT)
    slots = arrays.empty(width << (2 * most).bit_length(), np.int32)
    keys, gap = arrays.empty(4 * most * width, np.uint64), int(not are_pairs)
    used, counts, limits = (np.full(width, each, np.int32) for each in (0, 0, most))
    firsts, codes = (arrays.empty(rows * width, np.int32) for _ in range(2))
    starts, sizes = (np.ascontiguousarray(each, np.int32) for each in (starts, sizes))
    _number(data, marks, starts, sizes, gap, slots, used, keys, counts, limits, firsts, codes)
    for column, count in enumerate(counts.tolist()):
        bounds = arrays.empty(count, np.int64), arrays.empty(count, np.int64)
        _bounds(marks, firsts[column * rows :][:count], gap, *bounds)
        yield Spans(*bounds, codes[column * rows :][:rows])


@inline
def _span(marks: Ints, place: int, gap: int) -> tuple[int, int]:
    if place < 0:
        return 0, 0
    return marks[np.uint64(place)] + gap, marks[np.uint64(place + 1)] + 0


@inline
def _words(data: Bytes, start: int, size: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    """From a cell's start, middle and end. They hold all of a cell of up to 24 bytes."""
    last = max(size - 8, 0)
    mask = _ALL_BITS if size >= 8 else ~(_ALL_BITS << np.uint64(8 * size))
    first, middle = load_word(data, start), load_word(data, start + min(last, 8))
    return first & mask, middle & mask, load_word(data, start + last) & mask


@inline
def _code(data: Bytes, start: int, end: int, slots: OutInts, keys: OutWords, count: int) -> int:
    """The cell's number among a column's `count` values. If it is new, it is added as the next."""
    size = end - start
    one, two, three = _words(data, start, size)
    hashed = (one + np.uint64(size)) * _MIX ^ (two * _OTHER_MIX >> np.uint64(7))
    for step in range(16, size - 8, 8):
        hashed = (hashed ^ hashed >> _HALF) * _MIX ^ load_word(data, start + step)
    hashed = (hashed ^ hashed >> _HALF ^ three * _OTHER_MIX) * _MIX
    at = np.int64(hashed >> np.uint64(40))
    while True:
        at = at + 1 & len(slots) - 1
        slot = slots[np.uint64(at)]
        if not slot:
            slots[np.uint64(at)] = count + 1
            for n, word in enumerate((one, two, three, np.uint64(start << 32 | size))):
                keys[np.uint64(4 * count + n)] = word
            return count
        known = slot - 1
        a, b, c = (
            keys[np.uint64(4 * known)],
            keys[np.uint64(4 * known + 1)],
            keys[np.uint64(4 * known + 2)],
        )
        where = np.int64(keys[np.uint64(4 * known + 3)])
        odd = (a ^ one) | (b ^ two) | (c ^ three) | np.uint64(where & 0xFFFFFFFF ^ size)
        if not odd:
            for step in range(16, size - 8, 8):
                odd |= load_word(data, start + step) ^ load_word(data, (where >> 32) + step)
            if not odd:
                return int(known)


@kernel
def _number(
    data: Bytes,
    marks: Ints,
    starts: Ints,
    sizes: Ints,
    gap: int,
    slots: OutInts,
    used: OutInts,
    keys: OutWords,
    counts: OutInts,
    limits: OutInts,
    firsts: OutInts,
    codes: OutInts,
) -> None:
    """Each column has its own part of the last seven.

    It takes a few rows at a time, which stay in the cache, and those column by column, which makes
    its branches easy to predict.
    """
    width, rows = len(counts), len(starts)
    room, most = len(slots) // width, len(keys) // (4 * width)
    for top in range(0, rows, _TILE_ROWS):
        bottom = min(top + _TILE_ROWS, rows)
        # The next rows are fetched meanwhile, a share with each column.
        near = min(starts[min(bottom, rows - 1)], len(marks) - 1)
        far = min(starts[min(bottom + _TILE_ROWS, rows - 1)], len(marks) - 1)
        ahead, share = marks[near], min(marks[far] - marks[near], _TILE_BYTES) // width + 1
        for column in range(width):
            for at in range(ahead + column * share, ahead + (column + 1) * share, 64):
                prefetch(data, at)
            for at in range(
                far + column * (far - near) // width, far + (column + 1) * (far - near) // width, 16
            ):
                prefetch(marks, at)
            count, base, limit = counts[column] + 0, column * rows, limits[column]
            own_slots, own_keys = slots[column * room :][: used[column]], keys[column * 4 * most :]
            # A table grows with its values, so that those of all columns stay in the cache.
            if count < limit and used[column] < min(room, 3 * (count + _TILE_ROWS)):
                used[column] = min(room, max(4 * used[column], 4 * _TILE_ROWS))
                own_slots = slots[column * room :][: used[column]]
                own_slots[:] = 0
                for known in range(count):
                    start, end = _span(marks, firsts[base + known], gap)
                    _code(data, start, end, own_slots, own_keys, known)
            for row in range(top, bottom):
                has_cell = column < sizes[np.uint64(row)]
                place = starts[np.uint64(row)] + column * (2 - gap) if has_cell else -1
                code = count
                if count < limit:
                    start, end = _span(marks, place, gap)
                    code = _code(data, start, end, own_slots, own_keys, count)
                codes[np.uint64(base + row)] = code
                if code == count:
                    firsts[np.uint64(base + count)], count = place, count + 1
            counts[column] = count
            if bottom == _TRIAL_ROWS and count > _TRIAL_DISTINCT:
                limits[column] = 0


@kernel
def _bounds(marks: Ints, places: Ints, gap: int, starts: OutLongs, ends: OutLongs) -> None:
    for i in range(len(places)):
        starts[i], ends[i] = _span(marks, places[i], gap)
