"""Finding rows by key, through a hash table that can be stored and mapped.

A slot holds the top half of a key's hash and the first row that has the key. The hash only
shortlists: the keys themselves are always compared. Stored indexes depend on the hash, so a
change to it needs a new `INDEX_FORMAT`.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lookupsite.engine.columns import spool
from lookupsite.engine.columns.arrays import TEXT, Array, Text, empty, parts, text_of
from lookupsite.engine.kernels.intrinsics import load_word, prefetch
from lookupsite.engine.kernels.jit import (
    Bytes,
    Longs,
    OutInts,
    OutWords,
    Words,
    inline,
    kernel,
)

_MIX = np.uint64(0x9E3779B97F4A7C15)
_ROW_BITS = np.uint64(0xFFFFFFFF)
_HALF, _ONE = np.uint64(32), np.uint64(1)
_AHEAD = 16
_BINARY = pa.large_binary()
# No UTF-8 text holds this byte, so joined cells cannot run together.
_BETWEEN = text_of(np.array([0, 1]), b"\xff").view(_BINARY)[0]


@dataclass(frozen=True)
class KeyIndex:
    keys: Text
    slots: Array

    def find(self, wanted: Text) -> Array:
        """The first row with each wanted key, or -1."""
        offsets, data = parts(wanted)
        return self.find_spans(data, offsets[:-1], offsets[1:])

    def find_spans(self, data: Array, starts: Array, ends: Array) -> Array:
        hashes, rows = empty(len(starts), np.uint64), empty(len(starts), np.int32)
        _hash(data, starts, ends, hashes)
        _probe(self.slots, *parts(self.keys), hashes, data, starts, ends, rows)
        return rows


def index_keys(keys: Text) -> tuple[KeyIndex, Array]:
    """An index of `keys`, and for each row the first row that has the same key."""
    offsets, data = parts(keys)
    slots = spool.zeros(1 << (len(keys) * 3 // 2 + 1).bit_length(), np.uint64)
    first = spool.zeros(len(keys), np.int32)
    for start in range(0, len(keys), spool.SLICE_ROWS):
        bounds = offsets[start : start + spool.SLICE_ROWS + 1]
        hashes = empty(len(bounds) - 1, np.uint64)
        _hash(data, bounds[:-1], bounds[1:], hashes)
        _insert(slots, offsets, data, hashes, start, first)
    return KeyIndex(keys, slots), first


def first_rows(*columns: Text) -> Array:
    """For each row, the first row that has the same cells in all of `columns`."""
    return index_keys(join_keys(*columns))[1]


def join_keys(*columns: Text) -> Text:
    """One key for each row. Keys of several columns are for comparing only, not for reading."""
    return columns[0] if len(columns) == 1 else spool.transform(_join, *columns)


def _join(*columns: Text) -> Text:
    cells = (column.view(_BINARY) for column in columns)
    return pc.binary_join_element_wise(*cells, _BETWEEN).view(TEXT)


def number_groups(first: Array) -> tuple[Array, Array]:
    """From `first_rows`: each group's first row, and each row's group, counted from 0."""
    leaders = (first == np.arange(len(first), dtype=np.int32)).nonzero()[0]
    if len(leaders) == len(first):
        return leaders, first
    numbers = np.empty(len(first), np.int32)
    numbers[leaders] = np.arange(len(leaders), dtype=np.int32)
    return leaders, numbers.take(first)


def as_keys(numbers: Array) -> Text:
    return text_of(np.arange(0, 8 * len(numbers) + 1, 8), np.ascontiguousarray(numbers, np.int64))


@inline
def last_word(data: Bytes, start: int, end: int) -> np.uint64:
    """The last eight bytes of a cell, or all of a shorter one."""
    if end - start >= 8:
        return np.uint64(load_word(data, end - 8))
    if start + 8 <= len(data):
        return np.uint64(load_word(data, start) & ((_ONE << np.uint64(8 * (end - start))) - _ONE))
    word = np.uint64(0)
    for at in range(start, end):
        word |= np.uint64(data[at]) << np.uint64(8 * (at - start))
    return word


@inline
def spans_equal(a: Bytes, a_start: int, a_end: int, b: Bytes, b_start: int, b_end: int) -> bool:
    if a_end - a_start != b_end - b_start:
        return False
    for step in range(0, a_end - a_start - 8, 8):
        if load_word(a, a_start + step) != load_word(b, b_start + step):
            return False
    return bool(last_word(a, a_start, a_end) == last_word(b, b_start, b_end))


@inline
def _seek(
    slots: Words, offsets: Longs, keys: Bytes, hashed: np.uint64, data: Bytes, start: int, end: int
) -> int:
    """The slot that holds the key `data[start:end]`, or the free one where it would go."""
    last = np.uint64(len(slots) - 1)
    at = hashed & last
    while slots[at]:
        if slots[at] >> _HALF == hashed >> _HALF:
            row = (slots[at] & _ROW_BITS) - _ONE
            if spans_equal(keys, offsets[row], offsets[row + _ONE], data, start, end):
                break
        at = (at + _ONE) & last
    return at  # type: ignore[return-value]


@kernel
def _hash(data: Bytes, starts: Longs, ends: Longs, hashes: OutWords) -> None:
    for i in range(len(starts)):
        start, end = starts[i], ends[i]
        hashed = np.uint64(end - start + 1) * _MIX
        for at in range(start, end - 8, 8):
            hashed = (hashed ^ load_word(data, at)) * _MIX
            hashed ^= hashed >> _HALF
        hashed = (hashed ^ last_word(data, start, end)) * _MIX
        hashed = (hashed ^ (hashed >> _HALF)) * _MIX
        hashes[i] = hashed ^ (hashed >> _HALF)


@kernel
def _insert(
    slots: OutWords, offsets: Longs, keys: Bytes, hashes: Words, start: int, first: OutInts
) -> None:
    last = np.uint64(len(slots) - 1)
    for i in range(len(hashes)):
        prefetch(slots, hashes[min(i + _AHEAD, len(hashes) - 1)] & last)
        row = start + i
        at = _seek(slots, offsets, keys, hashes[i], keys, offsets[row], offsets[row + 1])
        if not slots[at]:
            slots[at] = (hashes[i] & ~_ROW_BITS) | np.uint64(row + 1)
        first[row] = np.int64(slots[at] & _ROW_BITS) - 1


@kernel
def _probe(
    slots: Words,
    offsets: Longs,
    keys: Bytes,
    hashes: Words,
    data: Bytes,
    starts: Longs,
    ends: Longs,
    rows: OutInts,
) -> None:
    last, final = np.uint64(len(slots) - 1), len(hashes) - 1
    # A slot leads to an offset, and that to a key. Each is fetched well before its use.
    for i in range(len(hashes)):
        prefetch(slots, hashes[min(i + 2 * _AHEAD, final)] & last)
        at = hashes[i] & last
        while slots[at] and slots[at] >> _HALF != hashes[i] >> _HALF:
            at = (at + _ONE) & last
        rows[i] = np.int64(slots[at] & _ROW_BITS) - 1
    for i in range(len(hashes)):
        far, near, row = rows[min(i + 2 * _AHEAD, final)], rows[min(i + _AHEAD, final)], rows[i]
        prefetch(offsets, far)
        prefetch(offsets, far + 1)
        prefetch(keys, offsets[max(near, 0)])
        prefetch(keys, offsets[near + 1] - 1)
        start, end = starts[i], ends[i]
        if row >= 0 and not spans_equal(keys, offsets[row], offsets[row + 1], data, start, end):
            at = _seek(slots, offsets, keys, hashes[i], data, start, end)
            rows[i] = np.int64(slots[at] & _ROW_BITS) - 1
