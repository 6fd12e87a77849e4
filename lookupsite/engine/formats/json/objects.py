"""The members of many JSON objects, left where they lie in their text."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property, lru_cache

import msgspec
import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.cell_spans import CellSpans
from lookupsite.engine.columns.column import ABSENT, TEXT, encode
from lookupsite.engine.columns.hash_index import spans_equal
from lookupsite.engine.formats.json.scanner import BACKSLASH, KEY, KEY_END, VALUE, VALUE_END, scan
from lookupsite.engine.formats.json.tokens import loads, put_unescaped, slack_parts, token_content
from lookupsite.engine.formats.window import SLACK
from lookupsite.engine.kernels.intrinsics import lowest_bit, positions_of
from lookupsite.engine.kernels.jit import Bytes, Ints, Longs, OutBytes, OutInts, OutLongs, kernel
from lookupsite.engine.names import visible

_MEMBER_BYTES = 16
_NO_MARKS = np.empty(0, np.int32)


class Objects:
    """Each span of `buffer` is an object. A span that holds anything else has no members.

    Nor has an object that is not valid, which only text that `may_be_invalid` can hold.
    """

    def __init__(
        self, buffer: Array, starts: Array, ends: Array, may_be_invalid: bool = False
    ) -> None:
        self.buffer, self.starts, self.ends = buffer, starts, ends
        found = scan(buffer, starts, ends)
        self._flat, self.firsts, self.depths, self._orders, self._has_odd_keys, faults = found
        assert may_be_invalid or not faults, "the JSON was to be valid"

    @classmethod
    def of(cls, texts: Text, may_be_invalid: bool = False) -> "Objects":
        offsets, data = slack_parts(texts)
        return cls(data, offsets[:-1], offsets[1:], may_be_invalid)

    def take(self, rows: Array) -> "Objects":
        """Those objects, with no second scan."""
        taken, firsts, stops = copy(self), self.firsts[rows], self.firsts[rows + 1]
        for cached in ("numbered_keys", "encoded_keys", "_keys_by_visible"):
            vars(taken).pop(cached, None)
        taken.starts, taken.ends = self.starts[rows], self.ends[rows]
        taken.depths, taken._orders = self.depths[rows], self._orders[rows]
        members = self._flat.view(np.uint8), firsts * _MEMBER_BYTES, stops * _MEMBER_BYTES
        offsets, flat = arrays.parts(arrays.gather(*members))
        taken.firsts, taken._flat = offsets // _MEMBER_BYTES, flat[: offsets[-1]].view(np.int32)
        return taken

    @property
    def members(self) -> Array:
        return self._flat.reshape(-1, 4)

    @cached_property
    def numbered_keys(self) -> tuple[list[str], Array]:
        """The keys as they are written, in the order first seen, and the one of each member.

        Objects whose keys are those of the one before are passed over.
        """
        codes, new = (arrays.empty(len(self.members), each) for each in (np.int32, np.int64))
        size, count = _number_keys(self.buffer, self.firsts, self._orders, self._flat, codes, new)
        starts, ends = (self.members[new[:count], part].astype(np.int64) for part in (KEY, KEY_END))
        keys = encode(arrays.gather(self.buffer, starts, ends))
        return keys.values.to_pylist(), keys.codes.take(codes[:size])

    @cached_property
    def encoded_keys(self) -> dict[str, list[Array]]:
        """Every key, in order, with the ways in which it is written."""
        found: dict[str, list[Array]] = {}
        for key in self.numbered_keys[0]:
            found.setdefault(loads(f'"{key}"'), []).append(np.frombuffer(key.encode(), np.uint8))
        return found

    def cell_spans(self, keys: Sequence[str], as_written: bool = False) -> CellSpans:
        """The values of those keys. `as_written`, strings keep their quotes and escapes."""
        (written, codes), shape = self.numbered_keys, (len(self.starts), len(keys))
        places = {key: place for place, key in enumerate(keys)}
        columns = np.array([places.get(loads(f'"{key}"'), -1) for key in written], np.int32)
        bounds = arrays.empty(2 * len(self.starts) * len(keys), np.int32)
        kinds = arrays.empty(len(self.starts) * len(keys), np.uint8)
        out = arrays.empty(
            int((self.ends - self.starts).sum()) * (not as_written) + SLACK, np.uint8
        )
        found = self.buffer, self.ends, self.firsts, self._orders, self._flat, columns.take(codes)
        size = _place(*found, len(keys), as_written, bounds, kinds, out)
        return CellSpans(self.buffer, out[:size], bounds.reshape(*shape, 2), kinds.reshape(shape))

    def find(self, key: str, marks: Array = _NO_MARKS) -> Array:
        """Each object's member with that key, or -1. Of repeats the last counts; all are marked.

        Where an object lacks that very key, one that differs by invisible characters stands in.
        """
        if not self._has_odd_keys:
            return self._find_written([_plainly(key)], marks)
        found = self._find_written(self.encoded_keys.get(key, []), marks)
        for other in self._keys_by_visible.get(visible(key), []):
            if other != key:
                alike = self._find_written(self.encoded_keys[other], marks)
                found = np.where(found < 0, alike, found)
        return found

    @cached_property
    def _keys_by_visible(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for key in sorted(self.encoded_keys):  # or their order would depend on the other objects
            found.setdefault(visible(key), []).append(key)
        return found

    def _find_written(self, written: Sequence[Array], marks: Array) -> Array:
        found = np.empty(len(self.starts), np.int64)
        found.fill(-1)
        for encoded in written:
            _find(self.buffer, self.firsts, self._orders, self._flat, encoded, found, marks)
        return found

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
    return np.frombuffer(msgspec.json.encode(visible(key))[1:-1], np.uint8)


@kernel
def _find(
    data: Bytes,
    firsts: Longs,
    orders: Ints,
    members: Ints,
    key: Bytes,
    found: OutLongs,
    marks: OutInts,
) -> None:
    earliest = latest = -1  # the key's places in an object
    for i in range(len(found)):
        first = firsts[i]
        if not i or orders[i] != orders[i - 1] or (len(marks) and earliest != latest):
            earliest = latest = -1
            for member in range(first, firsts[i + 1]):
                start, end = members[4 * member + KEY], members[4 * member + KEY_END]
                if end - start == len(key) and spans_equal(data, start, end, key, 0, len(key)):
                    earliest, latest = member - first if latest < 0 else earliest, member - first
                    if len(marks):
                        marks[member] = 1
        if latest >= 0:
            found[i] = max(found[i], first + latest)
            if len(marks):
                marks[first + latest] = 1


@kernel
def _spans(members: Ints, chosen: Longs, starts: OutLongs, ends: OutLongs) -> None:
    for i in range(len(chosen)):
        starts[i] = members[4 * chosen[i] + VALUE] if chosen[i] >= 0 else 0
        ends[i] = members[4 * chosen[i] + VALUE_END] if chosen[i] >= 0 else 0


@kernel
def _number_keys(
    data: Bytes, firsts: Longs, orders: Ints, members: Ints, codes: OutInts, new: OutLongs
) -> tuple[int, int]:
    """A key that the object before had in the same place gets its number. Others are `new`."""
    size = count = 0
    for i in range(len(orders)):
        if i and orders[i] == orders[i - 1]:
            continue
        width = firsts[i] - firsts[max(i - 1, 0)]  # of the object before
        for member in range(firsts[i], firsts[i + 1]):
            here, there = members[4 * member :], members[4 * (member - width) :]
            if member - width < firsts[i] and spans_equal(
                data, here[KEY], here[KEY_END], data, there[KEY], there[KEY_END]
            ):
                codes[size] = codes[size - width]
            else:
                codes[size], new[count] = count, member
                count += 1
            size += 1
    return size, count


@kernel
def _place(
    data: Bytes,
    ends: Longs,
    firsts: Longs,
    orders: Ints,
    members: Ints,
    columns: Ints,
    width: int,
    as_written: bool,
    bounds: OutInts,
    kinds: OutBytes,
    decoded: OutBytes,
) -> int:
    """`columns` has that of each member which `_number_keys` saw."""
    size = seen = 0
    for i in range(len(orders)):
        own, backslash = members[4 * firsts[i] : 4 * firsts[i + 1]], -1
        count = firsts[i + 1] - firsts[i]
        seen += count if not i or orders[i] != orders[i - 1] else 0
        kinds[i * width : (i + 1) * width] = ABSENT
        bounds[2 * i * width : 2 * (i + 1) * width] = 0
        for member in range(count):
            column = columns[np.uint64(seen - count + member)]
            if column < 0:
                continue
            start, end = own[4 * member + VALUE], own[4 * member + VALUE_END]
            cell = i * width + column
            kind, inner, inner_end = token_content(data, start, end)
            if not as_written:
                start, end = inner, inner_end
                if backslash < start:
                    backslash, found = start, 0
                    while backslash < ends[i] and not found:
                        found = positions_of(data, backslash, BACKSLASH, BACKSLASH)
                        backslash += lowest_bit(found)
                if backslash < end and kind == TEXT:
                    start, size = len(data) + size, put_unescaped(decoded, size, data, start, end)
                    end = len(data) + size
            kinds[np.uint64(cell)] = kind
            bounds[np.uint64(2 * cell)], bounds[np.uint64(2 * cell + 1)] = start, end
    return size
