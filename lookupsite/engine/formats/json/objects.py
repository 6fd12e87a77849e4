"""The members of many JSON objects, found in one pass over text that is known to be valid."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property, lru_cache

import msgspec
import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.column import Column, encode
from lookupsite.engine.columns.hash_index import spans_equal
from lookupsite.engine.formats.json.tokens import loads, read_spans
from lookupsite.engine.formats.window import with_slack
from lookupsite.engine.kernels.intrinsics import LANES, lowest_bit, positions_of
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

QUOTE, BACKSLASH, SPACE, COMMA, COLON, OPEN, CLOSE, OPEN_LIST, CLOSE_LIST = b'"\\ ,:{}[]'
# Of a member: where its key's text starts and ends, and where its value does.
KEY, KEY_END, VALUE, VALUE_END = range(4)
_MEMBER_BYTES = 16
_SMALLEST_MEMBER = len('"":0,')
_NO_MARKS = np.empty(0, np.int32)


class Objects:
    """Each span of `buffer` is an object. A span that holds anything else has no members."""

    def __init__(self, buffer: Array, starts: Array, ends: Array) -> None:
        self.buffer, self.starts, self.ends = buffer, starts, ends
        self.firsts = arrays.empty(len(starts) + 1, np.int64)
        self.depths = arrays.empty(len(starts), np.int32)
        most = int((ends - starts).sum()) // _SMALLEST_MEMBER + 1
        members, self._tags = arrays.empty(4 * most, np.int32), arrays.empty(most + LANES, np.uint8)
        found = self.firsts, self.depths, members, self._tags
        self._has_escaped_keys = _scan(buffer, starts, ends, *found)
        self._flat = members[: 4 * self.firsts[-1]]

    @classmethod
    def of(cls, texts: Text) -> "Objects":
        offsets, data = arrays.parts(texts)
        return cls(with_slack(data), offsets[:-1], offsets[1:])

    def take(self, rows: Array) -> "Objects":
        """Those objects, with no second scan."""
        taken, firsts, stops = copy(self), self.firsts[rows], self.firsts[rows + 1]
        for cached in ("numbered_keys", "encoded_keys", "_members_by_key"):
            vars(taken).pop(cached, None)
        taken.starts, taken.ends, taken.depths = (
            self.starts[rows],
            self.ends[rows],
            self.depths[rows],
        )
        taken.firsts, tags = arrays.parts(arrays.gather(self._tags, firsts, stops))
        members = arrays.gather(
            self._flat.view(np.uint8), firsts * _MEMBER_BYTES, stops * _MEMBER_BYTES
        )
        taken._tags, taken._flat = with_slack(tags), arrays.content(members).view(np.int32)
        return taken

    @property
    def members(self) -> Array:
        return self._flat.reshape(-1, 4)

    @cached_property
    def numbered_keys(self) -> tuple[list[str], Array]:
        """The keys as they are written, in the order first seen, and the one of each member."""
        codes, new = (
            arrays.empty(len(self.members), np.int32),
            arrays.empty(len(self.members), np.int64),
        )
        new = new[: _number_keys(self.buffer, self.firsts, self._flat, codes, new)]
        starts, ends = (self.members[new, part].astype(np.int64) for part in (KEY, KEY_END))
        keys = encode(arrays.gather(self.buffer, starts, ends))
        is_done = len(keys.values) == len(new)
        return keys.values.to_pylist(), codes if is_done else keys.codes.take(codes)

    @cached_property
    def encoded_keys(self) -> dict[str, list[Array]]:
        """Every key, in order, with the ways in which it is written."""
        found: dict[str, list[Array]] = {}
        for key in self.numbered_keys[0]:
            found.setdefault(loads(f'"{key}"'), []).append(np.frombuffer(key.encode(), np.uint8))
        return found

    def grid(self, keys: Sequence[str]) -> Column:
        """The values of those keys, with a row of codes for each object."""
        written, codes = self.numbered_keys
        places = {key: place for place, key in enumerate(keys)}
        columns = np.array([places.get(loads(f'"{key}"'), -1) for key in written], np.int32)
        # After the members' values comes an empty one, for the keys that an object lacks.
        return read_spans(self.buffer, *self._placed(columns, len(keys), len(codes)))

    def find(self, key: str, marks: Array = _NO_MARKS) -> Array:
        """Each object's member with that key, or -1. Of repeats the last counts; all are marked."""
        written = self.encoded_keys.get(key, []) if self._has_escaped_keys else [_plainly(key)]
        found = np.empty(len(self.starts), np.int64)
        found.fill(-1)
        for encoded in written:
            _find(self.buffer, self.firsts, self._flat, self._tags, encoded, found, marks)
        return found

    def find_among_all(self, key: str) -> Array:
        """`find`, for one who will ask for every key."""
        found = self._members_by_key.get(key)
        return self.find(key) if found is None else found.astype(np.int64)

    @cached_property
    def _members_by_key(self) -> dict[str, Array]:
        """Empty if most objects lack most keys, which would make it large."""
        (keys, codes), size = self.numbered_keys, len(self.starts)
        if self._has_escaped_keys or len(keys) * size > 4 * len(codes):
            return {}
        columns = np.arange(len(keys), dtype=np.int32)
        return dict(zip(keys, self._placed(columns, len(keys), -1)[2].T, strict=True))

    def _placed(self, columns: Array, width: int, missing: int) -> tuple[Array, Array, Array]:
        """Where the members' values lie, and each object's member in each column."""
        codes, size = self.numbered_keys[1], len(self.starts)
        starts, ends = (arrays.empty(len(codes) + 1, np.int64) for _ in range(2))
        (cells := arrays.empty(size * width, np.int32)).fill(missing)
        _place(self.firsts, self._flat, codes, columns, width, starts, ends, cells)
        return starts, ends, cells.reshape(size, width)

    def spans(self, members: Array) -> tuple[Array, Array]:
        """Where the values of `members` lie. -1 gives an empty span."""
        starts, ends = np.empty(len(members), np.int64), np.empty(len(members), np.int64)
        _spans(self._flat, members, starts, ends)
        return starts, ends

    def tokens(self, members: Array) -> Text:
        return arrays.gather(self.buffer, *self.spans(members))

    def openers(self, members: Array) -> Array:
        """The first byte of each value, or 0."""
        starts, ends = self.spans(members)
        return np.asarray(self.buffer[starts] * (ends > starts))


@lru_cache(maxsize=4096)
def _plainly(key: str) -> Array:
    return np.frombuffer(msgspec.json.encode(key)[1:-1], np.uint8)


@inline
def _after_string(data: Bytes, at: int, seen: tuple[int, int]) -> tuple[int, bool, tuple[int, int]]:
    """From a string's opening quote: the position after it, and whether it has escapes.

    `seen` is a position and the quotes and backslashes from there, which serve several strings.
    """
    at, escapes = at + 1, False
    while True:
        if at - seen[0] >= LANES:
            seen = at, positions_of(data, at, QUOTE, BACKSLASH)
        marks = seen[1] & (-1 << (at - seen[0]))
        if not marks:
            at = seen[0] + LANES
            continue
        at = seen[0] + lowest_bit(marks)
        if data[np.uint64(at)] == QUOTE:
            return at + 1, escapes, seen
        at, escapes = at + 2, True


@inline
def _after_value(data: Bytes, at: int, seen: tuple[int, int]) -> tuple[int, int, tuple[int, int]]:
    """The position after the value at `at`, and its depth."""
    if data[at] == QUOTE:
        at, _, seen = _after_string(data, at, seen)
        return at, 0, seen
    if data[at] != OPEN and data[at] != OPEN_LIST:
        while data[at] != COMMA and data[at] != CLOSE and data[at] > SPACE:
            at += 1
        return at, 0, seen
    depth = deepest = 1
    at += 1
    while depth:
        byte = data[at]
        if byte == QUOTE:
            at, _, seen = _after_string(data, at, seen)
            continue
        depth += (byte in (OPEN, OPEN_LIST)) - (byte in (CLOSE, CLOSE_LIST))
        deepest = max(deepest, depth)
        at += 1
    return at, deepest, seen


@inline
def _tag(data: Bytes, start: int, end: int) -> int:
    """One byte that most other keys do not share."""
    return int(((end - start) * 37 + data[start] * 5 + data[end - 1]) & 255) if start < end else 0


@kernel
def _scan(
    data: Bytes,
    starts: Longs,
    ends: Longs,
    firsts: OutLongs,
    depths: OutInts,
    members: OutInts,
    tags: OutBytes,
) -> bool:
    firsts[0] = count = 0
    escaped_keys = False
    for i in range(len(starts)):
        at, deepest, seen = starts[i], 0, (-LANES, 0)
        is_object = at < ends[i] and data[at] == OPEN
        while is_object and data[np.uint64(at)] != CLOSE:
            at += 1
            if data[np.uint64(at)] != QUOTE:
                continue
            key = at + 1
            at, escapes, seen = _after_string(data, at, seen)
            key_end, escaped_keys = at - 1, escaped_keys | escapes
            at += 1
            while data[np.uint64(at)] <= SPACE or data[np.uint64(at)] == COLON:
                at += 1
            value = at
            at, depth, seen = _after_value(data, at, seen)
            member = members[4 * count : 4 * count + 4]
            member[KEY], member[KEY_END], member[VALUE], member[VALUE_END] = key, key_end, value, at
            tags[count] = _tag(data, key, key_end)
            deepest, count = max(deepest, depth), count + 1
        firsts[i + 1], depths[i] = count, deepest + 1
    return escaped_keys


@kernel
def _find(
    data: Bytes,
    firsts: Longs,
    members: Ints,
    tags: Bytes,
    key: Bytes,
    found: OutLongs,
    marks: OutInts,
) -> None:
    tag, owner, count = _tag(key, 0, len(key)), 0, firsts[len(found)]
    for base in range(0, count, LANES):
        alike = positions_of(tags, base, tag, tag)
        alike &= (1 << (count - base)) - 1 if count - base < LANES else -1
        while alike:
            member = base + lowest_bit(alike)
            alike &= alike - 1
            start = members[4 * member + KEY]
            same = members[4 * member + KEY_END] - start == len(key)
            for at in range(len(key) * same):
                same &= data[start + at] == key[at]
            if same:
                while firsts[owner + 1] <= member:
                    owner += 1
                found[owner] = max(found[owner], member)
                if len(marks):
                    marks[member] = 1


@kernel
def _spans(members: Ints, chosen: Longs, starts: OutLongs, ends: OutLongs) -> None:
    for i in range(len(chosen)):
        starts[i] = members[4 * chosen[i] + VALUE] if chosen[i] >= 0 else 0
        ends[i] = members[4 * chosen[i] + VALUE_END] if chosen[i] >= 0 else 0


@kernel
def _number_keys(data: Bytes, firsts: Longs, members: Ints, codes: OutInts, new: OutLongs) -> int:
    """A key that the object before had in the same place gets its number. Others are `new`."""
    count = 0
    for i in range(len(firsts) - 1):
        before = firsts[max(i - 1, 0)]
        for member in range(firsts[i], firsts[i + 1]):
            here, there = members[4 * member : 4 * member + 4], members[4 * before : 4 * before + 4]
            if before < firsts[i] and spans_equal(
                data, here[KEY], here[KEY_END], data, there[KEY], there[KEY_END]
            ):
                codes[member] = codes[before]
            else:
                codes[member], new[count] = count, member
                count += 1
            before += 1
    return count


@kernel
def _place(
    firsts: Longs,
    members: Ints,
    codes: Ints,
    columns: Ints,
    width: int,
    starts: OutLongs,
    ends: OutLongs,
    cells: OutInts,
) -> None:
    end = 0
    for i in range(len(firsts) - 1):
        for member in range(firsts[i], firsts[i + 1]):
            starts[member], end = members[4 * member + VALUE], members[4 * member + VALUE_END]
            ends[member] = end
            if columns[codes[member]] >= 0:
                cells[i * width + columns[codes[member]]] = member
    starts[len(codes)] = ends[len(codes)] = end
