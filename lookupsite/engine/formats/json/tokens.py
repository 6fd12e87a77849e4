"""Between columns and the JSON text of their values."""

import re
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays, column
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.column import Column
from lookupsite.engine.formats.json.scanner import BACKSLASH, QUOTE, SPACE, after_number
from lookupsite.engine.formats.window import SLACK, with_slack
from lookupsite.engine.kernels.intrinsics import (
    LANES,
    copy,
    count_bits,
    lowest_bit,
    positions_of,
    prefetch,
    special_positions,
)
from lookupsite.engine.kernels.jit import Bytes, Longs, OutBytes, OutLongs, inline, kernel, step
from lookupsite.engine.kernels.spans import byte_at, copy_cell, copy_short, first_bits
from lookupsite.engine.values.dates import format_dates
from lookupsite.engine.values.numbers import format_numbers
from lookupsite.engine.values.types import parse_booleans
from lookupsite.errors import Refusal

_AHEAD = 32
_MOST_ELEMENTS = 3_000_000  # each takes about 200 bytes
_KINDS = np.full(256, column.NUMBER, np.uint8)
_KINDS[list(b'"tfn[{')] = (
    column.TEXT,
    column.BOOLEAN,
    column.BOOLEAN,
    column.NULL,
    column.LIST,
    column.OBJECT,
)
_U, LONGEST_ESCAPE = ord("u"), len("\\u0000")
_NULL, _HEX = np.frombuffer(b"null", np.uint8), np.frombuffer(b"0123456789abcdef", np.uint8)
_LEADS = np.array([0, 0xC0, 0xE0, 0xF0], np.uint8)
# The letter that follows the backslash for each byte that needs one, and the way back.
_LETTERS, _MEANINGS = np.zeros(256, np.uint8), np.arange(256, dtype=np.uint8)
_LETTERS[:SPACE] = _U
_LETTERS[list(b'"\\\b\f\n\r\t')] = list(b'"\\bfnrt')
_MEANINGS[list(b"bfnrt")] = list(b"\b\f\n\r\t")
_ESCAPE = re.compile(rb"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f][0-9a-f]{2}")
_ANY = msgspec.json.Decoder()
_ELEMENTS = msgspec.json.Decoder(list[msgspec.Raw])
_WORDS = arrays.texts(["false", "true"])


def loads(text: Any, decoder: msgspec.json.Decoder[Any] = _ANY) -> Any:
    """Half of a surrogate pair, as in a log line that was cut short, is read as U+FFFD."""
    try:
        return decoder.decode(text)
    except msgspec.DecodeError:
        data = text.encode() if isinstance(text, str) else bytes(text)
        return decoder.decode(_ESCAPE.sub(lambda found: found[1] or rb"\ufffd", data))


def read_tokens(tokens: Text, codes: Array) -> Column:
    """The column of these JSON values. An empty token is an absent field."""
    bounds, data = slack_parts(tokens)
    return read_spans(data, bounds[:-1], bounds[1:], codes)


def read_spans(data: Array, starts: Array, ends: Array, codes: Array) -> Column:
    """`read_tokens`, for tokens that lie in `data`, which has slack."""
    offsets, kinds = arrays.empty(len(starts) + 1, np.int64), arrays.empty(len(starts), np.uint8)
    out = arrays.empty(int(ends.sum() - starts.sum()) + SLACK, np.uint8)
    _read(starts, ends, data, offsets, out, kinds)
    return Column(arrays.text_of(offsets, out), kinds, codes)


def write_tokens(values: Column, absent_as_null: bool = True) -> Text:
    """The JSON text of each value."""
    cells = slack_parts(in_json_form(values))
    offsets, out = np.empty(len(cells[0]), np.int64), arrays.empty(_room(*cells), np.uint8)
    _write(*cells, values.kinds, absent_as_null, offsets, out)
    return arrays.text_of(offsets, out)


def slack_parts(cells: Text) -> tuple[Array, Array]:
    """`arrays.parts`, for a kernel that reads whole vectors."""
    offsets, data = arrays.parts(cells)
    if len(data) >= offsets[-1] + SLACK and not offsets[0]:
        return offsets, data[: offsets[-1] + SLACK]
    return offsets - offsets[0], with_slack(data[offsets[0] : offsets[-1]])


def in_json_form(values: Column) -> Text:
    """Numbers, booleans and dates spelled as JSON has them. Nothing has its quotes yet."""
    plain, kinds, present = values.plain, values.kinds, values.kinds.tobytes()
    if column.NUMBER in present:
        count = _find_odd_numbers(*slack_parts(plain), kinds, odd := np.empty(len(kinds), np.uint8))
        plain = _reformat(plain, odd.view(bool), format_numbers) if count else plain
    if column.BOOLEAN in present:
        plain = _reformat(plain, kinds == column.BOOLEAN, format_booleans)
    if column.DATE in present or column.DATETIME in present:
        plain = _reformat(plain, (kinds == column.DATE) | (kinds == column.DATETIME), format_dates)
    return plain


def format_booleans(cells: Text) -> Text:
    return arrays.take(_WORDS, parse_booleans(cells))


def dumps(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def split_lists(lists: Text) -> tuple[Column, Array]:
    """The elements of all these JSON arrays, and how many each has."""
    if np.count_nonzero(arrays.content(lists) == ord(",")) > _MOST_ELEMENTS:
        problem = f"One batch of records has lists over the limit of {_MOST_ELEMENTS:,} values."
        raise Refusal(f"{problem} Shorten them, or send fewer at once.", "limit")
    split = [loads(text, _ELEMENTS) for text in lists.to_pylist()]
    tokens = arrays.texts(str(element, "utf-8") for elements in split for element in elements)
    counts = np.fromiter(map(len, split), np.int64, len(split))
    return read_tokens(tokens, np.arange(len(tokens), dtype=np.int32)), counts


def join_lists(elements: Column, counts: Array) -> Column:
    """One list for each of `counts`. Its plain form is JSON, and a file shows `a; b`."""
    offsets = arrays.to_arrow(np.concatenate([[0], counts.cumsum()]))
    comma, semicolon, opening, closing, nothing = arrays.texts([",", "; ", "[", "]", ""])

    def join(values: Text, between: pa.Scalar) -> Text:
        cells = arrays.take(values, elements.codes)
        return pc.binary_join(pa.LargeListArray.from_arrays(offsets, cells), between)

    tokens = pc.binary_join_element_wise(
        opening, join(write_tokens(elements), comma), closing, nothing
    )
    kinds = np.full(len(counts), column.LIST, np.uint8)
    return Column(
        join(elements.values, semicolon), kinds, np.arange(len(counts), dtype=np.int32), tokens
    )


def _reformat(cells: Text, chosen: Array, convert: Callable[[Text], Text]) -> Text:
    if chosen.all():
        return convert(cells)
    before = arrays.take(cells, rows := chosen.nonzero()[0])
    return cells if (after := convert(before)) is before else arrays.replace(cells, rows, after)


@kernel
def _find_odd_numbers(offsets: Longs, data: Bytes, kinds: Bytes, odd: OutBytes) -> int:
    count = 0
    for i in range(len(kinds)):
        start, end = offsets[i], offsets[i + 1]
        odd[i] = kinds[i] == column.NUMBER and start < end and after_number(data, start, end) != end
        count += odd[i]
    return count


@inline
def _code_unit(data: Bytes, at: int) -> int:
    """Of the `\\u` escape at `at`."""
    code = 0
    for digit in data[at + 2 : at + 6]:
        code = code << 4 | (digit & 15) + 9 * (digit >> 6)
    return code


@step
def _put_code_point(out: OutBytes, to: int, data: Bytes, at: int, end: int) -> tuple[int, int]:
    """From a `\\u` escape. Half of a surrogate pair is read as U+FFFD, as `loads` does."""
    code, at = _code_unit(data, at), at + 6
    if code >> 11 == 0x1B:
        is_escape = at + 6 <= end and data[at] == BACKSLASH and data[at + 1] == _U
        low = _code_unit(data, at) if is_escape else 0
        if code < 0xDC00 and low >> 10 == 0x37:
            code, at = 0x10000 + ((code & 0x3FF) << 10 | low & 0x3FF), at + 6
        else:
            code = 0xFFFD
    more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)  # bytes of UTF-8
    out[to] = _LEADS[more] | code >> 6 * more
    for n in range(1, more + 1):
        out[to + n] = 0x80 | code >> 6 * (more - n) & 0x3F
    return to + more + 1, at


@inline
def put_unescaped(out: OutBytes, to: int, data: Bytes, at: int, end: int) -> int:
    while at < end:
        base, stop = at, min(end, at + LANES)
        marks = positions_of(data, base, BACKSLASH, BACKSLASH) & first_bits(stop - base)
        while marks:
            mark, marks = base + lowest_bit(marks), marks & marks - 1
            if mark < at:  # part of the escape before
                continue
            to, letter = copy_short(out, to, data, at, mark), byte_at(data, mark + 1)
            if letter == _U:
                to, at = _put_code_point(out, to, data, mark, end)
            else:
                out[np.uint64(to)] = _MEANINGS[letter]
                to, at = to + 1, mark + 2
        if at < stop:
            to, at = copy_short(out, to, data, at, stop), stop
    return to


@inline
def token_content(data: Bytes, start: int, end: int) -> tuple[int, int, int]:
    """A value's kind, and its bounds inside any quotes. Those of null are empty."""
    kind = _KINDS[byte_at(data, start)]
    quotes = kind == column.TEXT
    return kind, start + quotes, start if kind == column.NULL else end - quotes


@kernel
def _read(
    starts: Longs, ends: Longs, data: Bytes, offsets: OutLongs, out: OutBytes, kinds: OutBytes
) -> None:
    offsets[0] = at = 0
    for i in range(len(kinds)):
        coming = starts[min(i + _AHEAD, len(starts) - 1)]
        prefetch(data, coming)
        prefetch(data, coming + LANES - 1)
        kinds[i] = column.ABSENT
        if starts[i] < ends[i]:
            kinds[i], start, end = token_content(data, starts[i], ends[i])
            if kinds[i] == column.TEXT:
                at = put_unescaped(out, at, data, start, end)
            else:
                at = copy_cell(out, at, data, start, end)
        offsets[i + 1] = at


@inline
def _put_escaped(out: OutBytes, to: int, data: Bytes, base: int, end: int) -> int:
    while True:
        at, marks = base, special_positions(data, base, QUOTE, BACKSLASH) & first_bits(end - base)
        while marks:
            mark, marks = base + lowest_bit(marks), marks & marks - 1
            to, at, byte = copy_short(out, to, data, at, mark), mark + 1, byte_at(data, mark)
            out[np.uint64(to)], out[np.uint64(to + 1)] = BACKSLASH, _LETTERS[byte]
            to += 2
            if _LETTERS[byte] == _U:
                out[to] = out[to + 1] = _HEX[0]
                out[to + 2], out[to + 3] = _HEX[byte >> 4], _HEX[byte & 15]
                to += 4
        base += LANES
        if base >= end:
            return copy_short(out, to, data, at, end)
        to = copy_short(out, to, data, at, base)


@inline
def put_token(out: OutBytes, at: int, data: Bytes, start: int, end: int, kind: int) -> int:
    """One value from `in_json_form`."""
    if kind == column.TEXT or (start < end and kind in (column.DATE, column.DATETIME)):
        out[np.uint64(at)] = QUOTE
        at = _put_escaped(out, at + 1, data, start, end)
        out[np.uint64(at)] = QUOTE
        return at + 1
    if start == end:
        return int(copy(out, at, _NULL, 0, len(_NULL)))
    return copy_cell(out, at, data, start, end)


@kernel
def _room(offsets: Longs, data: Bytes) -> int:
    room = len(data) + len(_NULL) * len(offsets)
    for at in range(0, offsets[-1], LANES):
        marks = positions_of(data, at, QUOTE, BACKSLASH)
        controls = special_positions(data, at, QUOTE, BACKSLASH) ^ marks
        room += count_bits(marks) + count_bits(controls) * LONGEST_ESCAPE
    return room


@kernel
def _write(
    offsets: Longs, data: Bytes, kinds: Bytes, absent_as_null: bool, ends: OutLongs, out: OutBytes
) -> None:
    ends[0] = at = 0
    for i in range(len(kinds)):
        if absent_as_null or kinds[i] != column.ABSENT:
            at = put_token(out, at, data, offsets[i], offsets[i + 1], kinds[i])
        ends[i + 1] = at
