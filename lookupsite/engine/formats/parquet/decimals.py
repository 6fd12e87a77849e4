"""Decimal arrays as text, with all their places. Arrow's cast is slower, and writes `0E-11`."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Text
from lookupsite.engine.kernels.intrinsics import LANES, copy
from lookupsite.engine.kernels.jit import Bytes, OutBytes, OutLongs, Words, inline, kernel
from lookupsite.engine.kernels.spans import copy_short
from lookupsite.engine.values.text import rewrite

_MOST_DIGITS, _END = 38, 48  # digits are written backwards from there
_DOT, _MINUS = b".-"
_FOURS = np.frombuffer("".join(f"{n:04}" for n in range(10_000)).encode(), np.uint8)
_BASE, _HALF, _LOW_BITS = np.uint64(10_000), np.uint64(32), np.uint64(0xFFFFFFFF)


def format_decimals(values: pa.Array) -> Text:
    """Empty where the value is null."""
    if not (pa.types.is_decimal128(values.type) and 0 <= values.type.scale <= _MOST_DIGITS):
        cells = pc.coalesce(values.cast(arrays.TEXT), arrays.texts([""])[0])
        rows = arrays.to_mask(pc.match_substring(cells, "E")).nonzero()[0]
        return rewrite(cells, rows, lambda cell: f"{Decimal(cell):f}")
    words = np.frombuffer(
        values.buffers()[1] or b"", np.uint64, 2 * len(values), 16 * values.offset
    )
    valid = arrays.to_mask(values.is_valid()).view(np.uint8)
    offsets = arrays.empty(len(values) + 1, np.int64)
    out = arrays.empty(len(values) * _END + 2 * LANES, np.uint8)
    _format(words, valid, values.type.scale, _FOURS, np.empty(2 * LANES, np.uint8), offsets, out)
    return arrays.text_of(offsets, out)


@inline
def _put_digits(low: np.uint64, high: np.uint64, fours: Bytes, digits: OutBytes) -> int:
    """Gives where they start, with no zero in front but for that of 0."""
    at = _END
    while True:
        if high:  # long division, 32 bits at a time
            middle = high % _BASE << _HALF | low >> _HALF
            last = middle % _BASE << _HALF | low & _LOW_BITS
            high, low, rest = high // _BASE, middle // _BASE << _HALF | last // _BASE, last % _BASE
        else:
            low, rest = low // _BASE, low % _BASE
        at, four = at - 4, np.int64(rest)
        copy(digits, at, fours, 4 * four, 4 * four + 4)
        if not low | high:
            return int(at + (four < 1000) + (four < 100) + (four < 10))


@kernel
def _format(
    words: Words,
    valid: Bytes,
    scale: int,
    fours: Bytes,
    digits: OutBytes,
    ends: OutLongs,
    out: OutBytes,
) -> None:
    ends[0] = to = 0
    for i in range(len(valid)):
        if valid[i]:
            low, high = words[2 * i], words[2 * i + 1]
            if np.int64(high) < 0:
                low, high = ~low + np.uint64(1), ~high + np.uint64(low == 0)
                out[to], to = _MINUS, to + 1
            first = _put_digits(low, high, fours, digits)
            point = _END - scale
            if point <= first:
                for at in range(to, to + 2 + first - point, 4):
                    copy(out, at, fours, 0, 4)
                out[np.uint64(to + 1)] = _DOT
                to = copy_short(out, to + 2 + first - point, digits, first, _END)
            else:
                to = copy_short(out, to, digits, first, point)
                out[np.uint64(to)] = _DOT
                to = copy_short(out, to + (point < _END), digits, point, _END)
        ends[i + 1] = to
