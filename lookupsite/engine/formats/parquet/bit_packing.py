"""Parquet's encoding of small numbers: runs of one number, between runs that are bit-packed."""

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.kernels.jit import Ints, OutBytes, inline, kernel

_LEAST_RUN = 16


def pack(numbers: Array, bits: int) -> Array:
    out = arrays.empty(len(numbers) * (bits + 4) // 8 + 64, np.uint8)
    return out[: _pack(numbers, bits, out)]


@inline
def _put_size(out: OutBytes, at: int, size: int) -> int:
    while size >= 0x80:
        out[at], at, size = size & 0x7F | 0x80, at + 1, size >> 7
    out[at] = size
    return at + 1


@inline
def _put_packed(out: OutBytes, at: int, numbers: Ints, start: int, stop: int, bits: int) -> int:
    """In groups of eight. The last is filled up with zeros."""
    if start == stop:
        return at
    groups = (stop - start + 7) // 8
    at = _put_size(out, at, groups << 1 | 1)
    end, word, held = at + groups * bits, 0, 0
    for i in range(np.uint64(start), np.uint64(stop)):
        word, held = word | int(np.int64(numbers[i])) << held, held + bits
        if held >= 32:
            for n in range(4):
                out[np.uint64(at + n)] = word >> 8 * n
            at, word, held = at + 4, word >> 32, held - 32
    for rest in range(at, end):
        out[rest], word = word, word >> 8
    return end


@kernel
def _pack(numbers: Ints, bits: int, out: OutBytes) -> int:
    at = done = start = 0
    while start + _LEAST_RUN <= len(numbers):
        number, odd = numbers[start], 0
        for n in range(_LEAST_RUN):
            odd |= numbers[np.uint64(start + n)] ^ number
        if odd:
            start += 8
            continue
        at, done = _put_packed(out, at, numbers, done, start, bits), start + _LEAST_RUN
        while done < len(numbers) and numbers[np.uint64(done)] == number:
            done += 1
        at, start = _put_size(out, at, done - start << 1), done
        for shift in range(0, bits, 8):
            out[at], at = number >> shift, at + 1
    return _put_packed(out, at, numbers, done, len(numbers), bits)
