"""Storing a row group's column of text.

A `Column` is already what Parquet stores, values and codes, and Arrow's writer would look up every
cell again. This one takes half its time.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.column import NULL, Column, encode
from lookupsite.engine.formats.parquet import footers
from lookupsite.engine.formats.parquet.bit_packing import pack
from lookupsite.engine.formats.parquet.footers import BINARY, I32, I64, LIST, STRUCT, Struct
from lookupsite.engine.kernels.intrinsics import copy, load_word
from lookupsite.engine.kernels.jit import Bytes, Ints, Longs, OutBytes, OutInts, inline, kernel

_PAGE_ROWS, _PAGE_BYTES = 1 << 16, 1 << 20
_FEW_ROWS, _DICTIONARY_BYTES = 1024, 4 << 20
_LONGEST_STATISTIC = 4096
_PLAIN, _RLE, _RLE_DICTIONARY = 0, 3, 8
_BYTE_ARRAY, _SNAPPY = 6, 1
_CODEC = pa.Codec("snappy")


class TextChunk:
    """Takes a column block by block, and then gives its pages."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._values: list[Text] = []
        self._codes: list[Array] = []  # of the records that are not null
        self._levels: list[Array] = []  # 1 for each of those, and 0 for the others
        self._sizes: list[int] = []
        self._pages: list[Any] = []
        self._unpacked = 0

    def add(self, column: Column) -> int:
        """Gives the size of the cells. A value that no record has may be a dropped row's secret."""
        size, count = len(column.codes), len(column.values)
        codes, used = arrays.empty(size, np.int32), arrays.empty(count, np.int32)
        numbers, levels = (column.kinds > NULL).astype(np.int32) - 2, arrays.empty(size, np.int32)
        offsets, given = (
            arrays.parts(column.values)[0],
            np.ascontiguousarray(column.codes, np.int32),
        )
        filled, distinct, total = _renumber(offsets, given, numbers, used, codes, levels)
        is_same = distinct == count and (used[1:] > used[:-1]).all()
        self._values.append(
            column.values if is_same else arrays.take(column.values, used[:distinct])
        )
        self._codes.append(codes[:filled])
        self._levels.append(levels)
        self._sizes.append(int(total + 4 * size))
        return self._sizes[-1]

    def finish(self) -> tuple[list[Any], Struct]:
        """The bytes, and their entry for a footer, as if they were the first in a file."""
        rows, filled = sum(map(len, self._levels)), sum(map(len, self._codes))
        has_repeats = 2 * sum(map(len, self._values)) <= rows or rows < _FEW_ROWS
        dictionary = encode(arrays.concat(self._values)) if has_repeats and filled else None
        if dictionary and len(arrays.content(dictionary.values)) < _DICTIONARY_BYTES:
            self._write_encoded(dictionary)
            encodings, first = [_PLAIN, _RLE, _RLE_DICTIONARY], sum(map(len, self._pages[:2]))
        else:
            self._write_plain()
            encodings, first = [_PLAIN, _RLE], 0
        start = len(footers.MAGIC)
        details: Struct = {
            1: (I32, _BYTE_ARRAY),
            2: (LIST, (I32, encodings)),
            3: (LIST, (BINARY, [self._name.encode()])),
            4: (I32, _SNAPPY),
            5: (I64, rows),
            footers.UNPACKED_BYTES: (I64, self._unpacked),
            footers.BYTES: (I64, sum(map(len, self._pages))),
            footers.DATA_OFFSET: (I64, start + first),
            footers.STATISTICS: (STRUCT, _statistics(self._values, rows - filled)),
        }
        if first:
            details[footers.DICTIONARY_OFFSET] = I64, start
        return self._pages, {footers.DETAILS: (STRUCT, details)}

    def _write_encoded(self, dictionary: Column) -> None:
        values, before = dictionary.values, 0
        header = {7: (STRUCT, {1: (I32, len(values)), 2: (I32, _PLAIN)})}
        self._add_page(footers.DICTIONARY_PAGE, header, _plain(values, np.arange(len(values)), b""))
        bits = max(1, (len(values) - 1).bit_length())
        for group in arrays.slices(np.array(list(map(len, self._levels))), _PAGE_ROWS):
            for own, codes in zip(self._values[group], self._codes[group], strict=True):
                _translate(dictionary.codes[before:], codes)
                before += len(own)
            levels, codes = (np.concatenate(each[group]) for each in (self._levels, self._codes))
            body: list[Any] = [
                _packed_levels(levels),
                bytes([bits]),
                pack(codes, bits).data,
            ]
            self._add_data_page(len(levels), _RLE_DICTIONARY, b"".join(body))
        self._values = [values]

    def _write_plain(self) -> None:
        blocks = zip(self._codes, self._levels, self._sizes, strict=True)
        for values, block in zip(self._values, blocks, strict=True):
            for own_codes, own_levels in _page_rows(*block):
                body = _plain(values, own_codes, _packed_levels(own_levels))
                self._add_data_page(len(own_levels), _PLAIN, body)

    def _add_data_page(self, rows: int, encoding: int, body: Any) -> None:
        header = {1: (I32, rows), 2: (I32, encoding), 3: (I32, _RLE), 4: (I32, _RLE)}
        if rows:
            self._add_page(footers.DATA_PAGE, {5: (STRUCT, header)}, body)

    def _add_page(self, kind: int, header: Struct, body: Any) -> None:
        packed = _CODEC.compress(body, asbytes=True)
        sizes = {1: (I32, kind), 2: (I32, len(body)), 3: (I32, len(packed))}
        self._pages += [written := footers.encode_struct(sizes | header), packed]
        self._unpacked += len(written) + len(body)


def _page_rows(codes: Array, levels: Array, size: int) -> Iterator[tuple[Array, Array]]:
    """A block's codes and levels, cut into as many pages as cells of that size fill."""
    step, done = max(1, len(levels) * _PAGE_BYTES // max(size, 1)), 0
    for start in range(0, len(levels), step):
        count = int(np.count_nonzero(some := levels[start : start + step]))
        yield codes[done : done + count], some
        done += count


def _packed_levels(levels: Array) -> bytes:
    packed = pack(levels, 1)
    return len(packed).to_bytes(4, "little") + packed.tobytes()


def _plain(values: Text, codes: Array, lead: bytes) -> Array:
    """`lead`, and then each cell after its length."""
    offsets, data = arrays.parts(values)
    codes = codes.astype(np.int32, copy=False)
    out = arrays.empty(len(lead) + _plain_size(offsets, codes), np.uint8)
    out.data[: len(lead)] = lead
    _put_plain(offsets, data, codes, out[len(lead) :])
    return out


def _statistics(values: list[Text], nulls: int) -> Struct:
    found: Struct = {3: (I64, nulls)}
    ends = [
        text[at].as_py() for text in values if len(text) for at in _extremes(*arrays.parts(text))
    ]
    least, most = min(ends, default=None), max(ends, default="")
    if least is not None and max(len(least.encode()), len(most.encode())) <= _LONGEST_STATISTIC:
        found |= {5: (BINARY, most.encode()), 6: (BINARY, least.encode())}
    return found


@kernel
def _renumber(
    offsets: Longs, given: Ints, numbers: OutInts, used: OutInts, codes: OutInts, levels: OutInts
) -> tuple[int, int, int]:
    """Number the values as they are first used. `numbers` starts as -1, or -2 for a null."""
    filled = distinct = total = 0
    for row in range(len(given)):
        value = np.uint64(given[row])
        number = numbers[value]
        if number == -1:
            used[distinct] = value
            number = numbers[value] = distinct
            distinct += 1
        codes[np.uint64(filled)], levels[row] = number, number >= 0
        filled += number >= 0
        total += offsets[value + np.uint64(1)] - offsets[value]
    return filled, distinct, total


@kernel
def _plain_size(offsets: Longs, codes: Ints) -> int:
    size = 0
    for code in codes:
        size += 4 + offsets[np.uint64(code + 1)] - offsets[np.uint64(code)]
    return size


@kernel
def _put_plain(offsets: Longs, data: Bytes, codes: Ints, out: OutBytes) -> None:
    at = 0
    for code in codes:
        start, end = offsets[np.uint64(code)], offsets[np.uint64(code + 1)]
        for n in range(4):
            out[np.uint64(at + n)] = end - start >> 8 * n
        at = copy(out, at + 4, data, start, end)


@kernel
def _translate(meanings: Ints, codes: OutInts) -> None:
    for i in range(len(codes)):
        codes[i] = meanings[np.uint64(codes[i])]


@inline
def _is_before(offsets: Longs, data: Bytes, one: int, other: int) -> bool:
    at, end = offsets[np.uint64(one)], offsets[np.uint64(one + 1)]
    to, stop = offsets[np.uint64(other)], offsets[np.uint64(other + 1)]
    while at + 8 <= end and to + 8 <= stop and load_word(data, at) == load_word(data, to):
        at, to = at + 8, to + 8
    while at < end and to < stop and data[np.uint64(at)] == data[np.uint64(to)]:
        at, to = at + 1, to + 1
    return bool(to < stop and (at == end or data[np.uint64(at)] < data[np.uint64(to)]))


@kernel
def _extremes(offsets: Longs, data: Bytes) -> tuple[int, int]:
    """The positions of the first and the last value, in the order of their bytes."""
    least = most = 0
    for i in range(1, len(offsets) - 1):
        if _is_before(offsets, data, i, least):
            least = i
        elif _is_before(offsets, data, most, i):
            most = i
    return least, most
