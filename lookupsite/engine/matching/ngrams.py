"""Finding the cells that hold a text, through an index of every run of six bytes, or n-gram.

Only the places of the text's rarest n-gram are tried. That leaves out texts that are shorter, or
have no rare n-gram, and the caller must look for those in another way.
"""

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Mask, Text
from lookupsite.engine.columns.hash_index import last_word, spans_equal
from lookupsite.engine.kernels.intrinsics import prefetch
from lookupsite.engine.kernels.jit import Bytes, Ints, Longs, OutInts, OutLongs, inline, kernel
from lookupsite.engine.matching.buckets import Pairs
from lookupsite.engine.tables.table import Index

MOST_BYTES = 8 << 20  # of the cells. The index takes up to 16 times as much
_SIZE = 6
_FEW_PLACES, _MOST_PLACES = 1, 32
_MIX, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_AHEAD = 16


def index_ngrams(cells: Text) -> Index:
    """Bucket `n` is `places[starts[n]:starts[n + 1]]`. A place is a cell, and a position in it."""
    size = len(arrays.content(cells))
    starts, places = np.zeros((1 << size.bit_length()) + 1, np.int32), np.zeros(size + 1, np.int64)
    _index(*arrays.parts(cells), starts, places)
    return {"starts": starts, "places": places[: starts[-1] + 1]}


def find_holders(index: Index, cells: Text, texts: Text) -> tuple[Pairs, Mask]:
    """Each text with the cells that hold it, some more than once; and the texts left out."""
    firsts, counts, shifts = (arrays.empty(len(texts), np.int64) for _ in range(3))
    _choose(*arrays.parts(texts), index["starts"], firsts, counts, shifts)
    counts[left_out := counts > _MOST_PLACES] = 0
    owners, tried = arrays.expand(firsts, counts)
    places = index["places"].take(tried)
    count = _try(*arrays.parts(texts), shifts, *arrays.parts(cells), owners, places)
    return (owners[:count], places[:count]), left_out


@inline
def _bucket(data: Bytes, at: int, starts: Ints) -> int:
    hashed = last_word(data, at, at + _SIZE) * _MIX
    return np.int64(hashed >> _HALF) & (len(starts) - 2)  # type: ignore[return-value]


@kernel
def _index(offsets: Longs, data: Bytes, starts: OutInts, places: OutLongs) -> None:
    for cell in range(len(offsets) - 1):
        for at in range(offsets[cell], offsets[cell + 1] - _SIZE + 1):
            starts[_bucket(data, at, starts)] += 1
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]
    for cell in range(len(offsets) - 1):
        for at in range(offsets[cell], offsets[cell + 1] - _SIZE + 1):
            bucket = _bucket(data, at, starts)
            starts[bucket] -= 1
            places[starts[bucket]] = cell << 32 | (at - offsets[cell])


@kernel
def _choose(
    offsets: Longs, data: Bytes, starts: Ints, firsts: OutLongs, counts: OutLongs, shifts: OutLongs
) -> None:
    """For each text, a small bucket, and where that bucket's n-gram is in the text."""
    for i in range(len(counts)):
        coming = min(i + _AHEAD, len(counts) - 1)
        for at in range(
            max(offsets[coming], offsets[coming + 1] - _SIZE - 2), offsets[coming + 1] - _SIZE + 1
        ):
            prefetch(starts, _bucket(data, at, starts))
        start, at = offsets[i], offsets[i + 1] - _SIZE
        firsts[i], counts[i] = 0, _MOST_PLACES + 1 if offsets[i + 1] > start else 0
        # Three are nearly free, since they were fetched ahead.
        while at >= start and counts[i] > _FEW_PLACES * (at < offsets[i + 1] - _SIZE - 2):
            bucket = _bucket(data, at, starts)
            if starts[bucket + 1] - starts[bucket] < counts[i]:
                firsts[i], shifts[i] = starts[bucket], at - start
                counts[i] = starts[bucket + 1] - starts[bucket]
            at -= 1


@kernel
def _try(
    offsets: Longs,
    data: Bytes,
    shifts: Longs,
    bounds: Longs,
    cells: Bytes,
    owners: OutLongs,
    places: OutLongs,
) -> int:
    """Moves the pairs that hold to the front, each with its cell for its place, and counts them."""
    count, final = 0, len(owners) - 1
    for i in range(len(owners)):
        prefetch(bounds, places[min(i + 2 * _AHEAD, final)] >> 32)
        prefetch(cells, bounds[places[min(i + _AHEAD, final)] >> 32])
        owner, cell = owners[i], places[i] >> 32
        start = bounds[cell] + (places[i] & 0xFFFFFFFF) - shifts[owner]
        end = start + offsets[owner + 1] - offsets[owner]
        is_inside = bounds[cell] <= start and end <= bounds[cell + 1]
        if is_inside and spans_equal(cells, start, end, data, offsets[owner], offsets[owner + 1]):
            owners[count], places[count] = owner, cell
            count += 1
    return count
