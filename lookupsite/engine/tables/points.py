"""Numbers, dates and addresses as points on one line, so that ranges need one implementation.

A point is a row of two unsigned words, the high one first.
"""

from decimal import Decimal

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.kernels.intrinsics import prefetch
from lookupsite.engine.kernels.jit import Ints, OutInts, Words, inline, kernel
from lookupsite.engine.tables.table import Index
from lookupsite.engine.values.numbers import FRACTION, LONG, Numbers, exact_values

_SIGN = np.uint64(1 << 63)
_AHEAD = 8


def number_points(cells: Text, numbers: Numbers) -> Array:
    """The high word is the number as a float. The low word orders long whole numbers within it."""
    points = np.zeros((len(cells), 2))
    points[:, 0] = numbers.values
    long = ((numbers.flags & (LONG | FRACTION)) == LONG).nonzero()[0]
    for row, exact in zip(long, exact_values(cells, numbers, long), strict=True):
        points[row] = float(exact), float(exact - Decimal(repr(float(exact))))
    bits = (points + 0.0).view(np.int64)  # + 0.0 makes -0 into 0
    return np.asarray((bits ^ (bits >> 63)).view(np.uint64) | (~bits.view(np.uint64) & _SIGN))


def integer_points(integers: Array) -> Array:
    points = np.zeros((len(integers), 2), np.uint64)
    points[:, 1] = integers.astype(np.int64, copy=False).view(np.uint64) ^ _SIGN
    return points


def compare_points(points: Array, bound: Array) -> Array:
    """Negative for each point below `bound`, and positive for each above it."""
    high, low = (
        (points[:, word] > bound[word]).view(np.int8)
        - (points[:, word] < bound[word]).view(np.int8)
        for word in (0, 1)
    )
    return np.asarray(2 * high + low)


def just_after(points: Array) -> tuple[Array, Mask]:
    """The next point after each, and whether there is one."""
    after = points.copy()
    after[:, 1] += np.uint64(1)
    after[:, 0] += after[:, 1] == 0
    return after, np.asarray(after.any(axis=1))


def build_search_levels(points: Array) -> Index:
    """The distinct points in order, and a directory that takes a search close to its place.

    Points whose high word is 0, such as all of IPv4, have a directory of their own.
    """
    ordered = points[np.lexsort((points[:, 1], points[:, 0]))]
    fresh = np.ones(len(ordered), bool)
    fresh[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    bounds = ordered[fresh]
    low_bounds = int(bounds[:, 0].searchsorted(np.uint64(0), "right"))
    halves: list[int] = []
    directories: list[Array] = []
    for start, words in ((0, bounds[:low_bounds, 1]), (low_bounds, bounds[low_bounds:, 0])):
        # A few far-out points must not squeeze the rest into one bucket.
        margin = len(words) // 1000
        base, top = (int(words[margin]), int(words[-1 - margin])) if len(words) else (0, 0)
        shift = max(0, (top - base).bit_length() - len(words).bit_length())
        buckets = ((top - base) >> shift) + 1
        floors = (np.arange(buckets, dtype=np.uint64) << np.uint64(shift)) + np.uint64(base)
        directory = np.concatenate([[0], words.searchsorted(floors[1:]), [len(words)]]) + start
        halves += [base, shift, sum(map(len, directories)), buckets]
        directories.append(directory.astype(np.int32))
    return {
        "rungs": bounds.ravel(),
        "halves": np.array(halves, np.uint64),
        "directory": np.concatenate(directories),
    }


def search_bounds(levels: Index, points: Array) -> Array:
    """For each point, how many of the bounds are not above it."""
    lows, highs = arrays.empty(len(points), np.int32), arrays.empty(len(points), np.int32)
    _search(levels["rungs"], levels["halves"], levels["directory"], points.ravel(), lows, highs)
    return lows


@inline
def _bucket(halves: Words, high: np.uint64, low: np.uint64) -> np.uint64:
    half, word = (4, high) if high else (0, low)
    base, shift, first, buckets = halves[half], halves[half + 1], halves[half + 2], halves[half + 3]
    return np.uint64(first + min((max(word, base) - base) >> shift, buckets - np.uint64(1)))


@kernel
def _search(
    bounds: Words, halves: Words, directory: Ints, points: Words, lows: OutInts, highs: OutInts
) -> None:
    for i in range(len(lows)):
        bucket = _bucket(halves, points[2 * i], points[2 * i + 1])
        lows[i], highs[i] = directory[bucket], directory[bucket + np.uint64(1)]
    for i in range(len(lows)):
        ahead = min(i + _AHEAD, len(lows) - 1)
        prefetch(bounds, lows[ahead] + highs[ahead])
        high, low, start, stop = points[2 * i], points[2 * i + 1], lows[i], highs[i]
        while start < stop:
            middle = (start + stop) >> 1
            bound = bounds[2 * middle]
            below = (bound < high) | ((bound == high) & (bounds[2 * middle + 1] <= low))
            start, stop = (middle + 1, stop) if below else (start, middle)
        lows[i] = start
