"""Checking JSON objects and finding their members, in one pass.

It takes what msgspec takes, and half of a surrogate pair too. msgspec words the mistakes. A step
that meets one gives the object's end as its position, where what must come next is then missing.
"""

from typing import NamedTuple

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.kernels.intrinsics import (
    LANES,
    equal_positions,
    load_word,
    lowest_bit,
    prefetch,
    special_positions,
)
from lookupsite.engine.kernels.jit import (
    Bytes,
    Longs,
    OutBytes,
    OutInts,
    OutLongs,
    OutWords,
    inline,
    kernel,
)
from lookupsite.engine.kernels.spans import byte_at

QUOTE, BACKSLASH, SPACE, COMMA, COLON, OPEN, CLOSE, OPEN_LIST, CLOSE_LIST = b'"\\ ,:{}[]'
# Of a member: where its key's text starts and ends, and where its value does.
KEY, KEY_END, VALUE, VALUE_END = range(4)
_SMALLEST_MEMBER, _AHEAD = len('"":0,'), 2048
_ZERO, _MINUS, _PLUS, _POINT, _E, _U, _TAB, _LF, _CR = b"0-+.eu\t\n\r"
_NULL, _TRUE, _FALSE = (int.from_bytes(word, "little") for word in (b"null", b"true", b"false"))
_HIGH_BITS = ~0x7F7F7F7F7F7F7F7F
_IS_ESCAPE, _IS_HEX = (
    np.isin(np.arange(256), list(some)) for some in (b'"\\/bfnrt', b"0123456789abcdefABCDEF")
)


class JsonScan(NamedTuple):
    members: Array  # four numbers each
    firsts: Array  # each object's first member, and then the count of all
    depths: Array  # 0 where a span is not a valid object, and so has no members
    key_orders: Array  # the same for objects in a row whose keys are written alike
    has_odd_keys: bool  # with an escape, or a character that is not ASCII
    faults: int  # spans that start as an object, and are not valid


def scan(buffer: Array, starts: Array, ends: Array) -> JsonScan:
    firsts = arrays.empty(len(starts) + 1, np.int64)
    depths, orders = arrays.empty(len(starts), np.int32), arrays.empty(len(starts), np.int32)
    size = int((ends - starts).sum())
    members = arrays.empty(4 * (size // _SMALLEST_MEMBER + 2), np.int32)
    marks, closers = arrays.empty(size // LANES + 3, np.uint64), arrays.empty(size + 2, np.uint8)
    found = _scan(buffer, starts, ends, marks, closers, members, firsts, depths, orders)
    return JsonScan(members[: 4 * firsts[-1]], firsts, depths, orders, *found)


@inline
def _after_space(data: Bytes, at: int, end: int) -> int:
    while byte_at(data, at) <= SPACE and at < end and byte_at(data, at) in (SPACE, _LF, _CR, _TAB):
        at += 1
    return at


@inline
def _after_digits(data: Bytes, at: int, end: int) -> int:
    start = at
    while at < end and 0 <= byte_at(data, at) - _ZERO <= 9:
        at += 1
    return at if at > start else end + 1


@inline
def after_number(data: Bytes, at: int, end: int) -> int:
    """Past `end` if it is not written as JSON has numbers."""
    at += byte_at(data, at) == _MINUS
    at = at + 1 if byte_at(data, at) == _ZERO else _after_digits(data, at, end)
    if at < end and byte_at(data, at) == _POINT:
        at = _after_digits(data, at + 1, end)
    if at < end and byte_at(data, at) | SPACE == _E:
        at = _after_digits(data, at + 1 + (byte_at(data, at + 1) in (_MINUS, _PLUS)), end)
    return at


@inline
def _after_scalar(data: Bytes, at: int, end: int) -> int:
    word = np.int64(load_word(data, at))
    if word & 0xFFFFFFFF in (_NULL, _TRUE):
        return min(at + 4, end)
    if word & 0xFFFFFFFFFF == _FALSE:
        return min(at + 5, end)
    return min(after_number(data, at, end), end)


@inline
def _after_string(data: Bytes, at: int, start: int, end: int, marks: OutBytes) -> tuple[int, bool]:
    """From its opening quote. With the position comes whether it has escapes.

    `marks` has a bit for each quote, backslash and control character from `start` on.
    """
    at, has_escapes = at + 1, False
    while at < end:
        near = np.int64(load_word(marks, (at - start) >> 3)) >> ((at - start) & 7)
        if not near:
            at += LANES - 8
            continue
        at += lowest_bit(near)
        if at >= end:
            break
        byte = byte_at(data, at)
        if byte == QUOTE:
            return at + 1, has_escapes
        letter, at, has_escapes = byte_at(data, at + 1), at + 2, True
        is_valid = _IS_ESCAPE[letter]
        if letter == _U:
            is_valid = _IS_HEX[data[at]] & _IS_HEX[data[at + 1]]
            is_valid &= _IS_HEX[data[at + 2]] & _IS_HEX[data[at + 3]]
        if byte != BACKSLASH or not is_valid:
            break
    return end, has_escapes


@inline
def _is_ascii(data: Bytes, at: int, size: int) -> bool:
    near = load_word(data, at) | load_word(data, at + 8) | load_word(data, at + 16)
    if size <= 24 and not np.int64(near) & _HIGH_BITS:  # a loop would be mispredicted
        return True
    bits = np.int64(0)
    while size >= 8:
        bits, at, size = bits | np.int64(load_word(data, at)), at + 8, size - 8
    bits |= np.int64(load_word(data, at)) & ((1 << 8 * size) - 1)
    return not bits & _HIGH_BITS


@kernel
def _scan(
    data: Bytes,
    starts: Longs,
    ends: Longs,
    words: OutWords,
    closers: OutBytes,
    members: OutInts,
    firsts: OutLongs,
    depths: OutInts,
    orders: OutInts,
) -> tuple[bool, int]:
    firsts[0] = count = faults = before = 0
    has_odd_keys, marks = False, words.view(np.uint8)
    for i in range(len(starts)):
        start, end, first = starts[i], ends[i], count
        depth = deepest = 0
        is_alike = i > 0
        if start < end and byte_at(data, start) == OPEN:
            for word in range((end - start + LANES - 1) >> 6):
                prefetch(data, start + word * LANES + _AHEAD)
                words[word] = special_positions(data, start + word * LANES, QUOTE, BACKSLASH)
            at, closer = start, 0
            while at < end:  # at a value
                byte, is_opened = byte_at(data, at), False
                if byte == QUOTE:
                    at, _ = _after_string(data, at, start, end, marks)
                elif byte | SPACE == OPEN:
                    closers[np.uint64(depth)], closer, depth = closer, byte + 2, depth + 1
                    at, deepest = _after_space(data, at + 1, end), max(deepest, depth)
                    is_opened = byte_at(data, at) != closer
                else:
                    at = _after_scalar(data, at, end)
                if not is_opened:
                    while True:
                        if depth == 1 and count > first:
                            members[np.uint64(4 * (count - 1) + VALUE_END)] = at
                        at = _after_space(data, at, end)
                        if byte_at(data, at) != closer or not depth or at >= end:
                            break
                        at, depth = at + 1, depth - 1
                        closer = byte_at(closers, depth)
                    if byte_at(data, at) != COMMA or not depth or at >= end:
                        break
                    at = _after_space(data, at + 1, end)
                if closer != CLOSE:
                    continue

                # Mostly the object before has the same key here, whose colon is then checked too.
                quote, there, key_size, size = at, np.uint64(4 * (before + count - first)), 0, 0
                if depth == 1 and before + count - first < first:
                    key = members[there]
                    key_size = members[there + np.uint64(KEY_END)] - key
                    size = members[there + np.uint64(VALUE)] - key + 1
                    if lowest_bit(~equal_positions(data, at, key - 1)) < size:
                        size = 0
                if size:
                    at += size
                else:
                    if byte_at(data, at) != QUOTE:
                        break
                    at, has_escapes = _after_string(data, at, start, end, marks)
                    key_size, at = at - quote - 2, _after_space(data, at, end)
                    if at >= end or byte_at(data, at) != COLON:
                        break
                    at += 1
                    if depth == 1:
                        has_odd_keys |= has_escapes or not _is_ascii(data, quote + 1, key_size)
                    is_alike &= depth > 1
                if at >= end:
                    break
                at = _after_space(data, at, end)
                if depth == 1:
                    here = np.uint64(4 * count)
                    members[here], members[here + np.uint64(VALUE)] = quote + 1, at
                    members[here + np.uint64(KEY_END)] = quote + 1 + key_size
                    count += 1
            if depth or at != end:
                count, deepest, faults = first, 0, faults + 1
        orders[i] = orders[i - 1] if is_alike and count - first == first - before else i
        firsts[i + 1], depths[i], before = count, deepest, first
    return has_odd_keys, faults
