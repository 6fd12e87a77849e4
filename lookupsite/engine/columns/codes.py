"""Between values and records: numbering the distinct values, and giving each record its own."""

from collections.abc import Callable

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.kernels.intrinsics import copy
from lookupsite.engine.kernels.jit import (
    Bytes,
    Ints,
    Longs,
    OutBytes,
    OutInts,
    OutLongs,
    inline,
    kernel,
)

_MIX = np.uint64(0x9E3779B97F4A7C15)
_WORTH_A_KERNEL = 2048
_CACHED_BITS = 17  # of a hash table that stays in the processor's cache
_SHORT = 32


def pick(values: Array, codes: Array, out: Array | None = None) -> Array:
    """`values.take(codes)`, for which NumPy would first copy 32-bit codes to 64 bits."""
    is_plain = codes.dtype == np.int32 and codes.ndim == values.ndim == 1
    if is_plain and len(codes) >= _WORTH_A_KERNEL and values.itemsize in _PICKERS:
        picker, as_type = _PICKERS[values.itemsize]
        out = arrays.empty(len(codes), values.dtype) if out is None else out
        source: Array = np.ascontiguousarray(values).view(as_type)
        if picker(source, np.ascontiguousarray(codes), out.view(as_type)):
            return out
    return np.asarray(values.take(codes, out=out))


def pick_text(values: Text, codes: Array) -> Text:
    """`arrays.take`, which is quicker where a few short values go to many records."""
    is_plain = codes.dtype == np.int32 and len(codes) >= max(4 * len(values), _WORTH_A_KERNEL)
    if is_plain and (sizes := arrays.lengths(values)).max(initial=0) <= _SHORT:
        starts, padded = sizes.cumsum() - sizes, np.pad(arrays.content(values), (0, _SHORT))
        room = len(codes) * int(sizes.max(initial=0)) + _SHORT
        offsets, out = arrays.empty(len(codes) + 1, np.int64), arrays.empty(room, np.uint8)
        if _pick_short(starts, sizes, padded, np.ascontiguousarray(codes), offsets, out):
            return arrays.text_of(offsets, out[: offsets[-1]])
    return arrays.take(values, codes)


def group_numbers(numbers: Array) -> tuple[Array, Array]:
    """Of 64-bit integers: the first row with each, and each row's position among those."""
    leaders, keys = np.empty((2, len(numbers)), np.int64)
    groups, enough = arrays.empty(len(numbers), np.int32), (len(numbers) * 2 + 1).bit_length()
    for bits in (min(_CACHED_BITS, enough), enough):
        slots = np.zeros(1 << bits, np.int32)
        if (count := _number(numbers, 64 - bits, slots, keys, leaders, groups)) >= 0:
            break
    return leaders[:count], groups


@kernel
def _number(
    numbers: Longs, shift: int, slots: OutInts, keys: OutLongs, leaders: OutLongs, groups: OutInts
) -> int:
    """Gives the number of groups, or -1 if they would fill over half of the slots."""
    count, last = 0, np.uint64(len(slots) - 1)
    for i in range(len(numbers)):
        hashed = np.uint64(numbers[i]) * _MIX
        at = ((hashed ^ (hashed >> np.uint64(32))) * _MIX) >> np.uint64(shift)
        while slots[at] and keys[np.uint64(slots[at] - 1)] != numbers[i]:
            at = (at + np.uint64(1)) & last
        if not slots[at]:
            if 2 * count >= len(slots):
                return -1
            keys[count], leaders[count] = numbers[i], i
            slots[at] = count = count + 1
        groups[i] = slots[at] - 1
    return count


@inline
def _pick(values: Array, codes: Ints, out: Array) -> bool:
    """Whether every code was in range."""
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        if code >= np.uint64(len(values)):
            return False
        out[i] = values[code]
    return True


@kernel
def _pick_bytes(values: Bytes, codes: Ints, out: OutBytes) -> bool:
    return _pick(values, codes, out)


@kernel
def _pick_ints(values: Ints, codes: Ints, out: OutInts) -> bool:
    return _pick(values, codes, out)


@kernel
def _pick_longs(values: Longs, codes: Ints, out: OutLongs) -> bool:
    return _pick(values, codes, out)


@kernel
def _pick_short(
    starts: Longs, sizes: Longs, data: Bytes, codes: Ints, offsets: OutLongs, out: OutBytes
) -> bool:
    offsets[0] = at = 0
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        if code >= np.uint64(len(sizes)):
            return False
        copy(out, at, data, starts[code], starts[code] + _SHORT)
        offsets[np.uint64(i + 1)] = at = at + sizes[code]
    return True


_PICKERS: dict[int, tuple[Callable[..., bool], type]] = {
    1: (_pick_bytes, np.uint8),
    4: (_pick_ints, np.int32),
    8: (_pick_longs, np.int64),
}
