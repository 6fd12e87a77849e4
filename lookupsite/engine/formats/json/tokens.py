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
from lookupsite.engine.formats.grids import find_special
from lookupsite.engine.kernels.intrinsics import copy
from lookupsite.engine.kernels.jit import Bytes, Longs, OutBytes, OutLongs, inline, kernel, step
from lookupsite.engine.kernels.spans import copy_cell, next_special
from lookupsite.engine.values.dates import format_dates
from lookupsite.engine.values.numbers import format_numbers
from lookupsite.engine.values.types import parse_booleans
from lookupsite.errors import Refusal

_MOST_ELEMENTS = 3_000_000  # each takes about 200 bytes
QUOTE, BACKSLASH, SPACE = b'"\\ '
_KINDS = np.full(256, column.NUMBER, np.uint8)
_KINDS[list(b'"tfn[{')] = (
    column.TEXT,
    column.BOOLEAN,
    column.BOOLEAN,
    column.NULL,
    column.LIST,
    column.OBJECT,
)
_U, _SEARCHED_AHEAD = ord("u"), 2048
_NULL, _HEX = np.frombuffer(b"null", np.uint8), np.frombuffer(b"0123456789abcdef", np.uint8)
_LEADS = np.array([0, 0xC0, 0xE0, 0xF0], np.uint8)
# The letter that follows the backslash for each byte that needs one, and the way back.
_LETTERS, _MEANINGS = np.zeros(256, np.uint8), np.arange(256, dtype=np.uint8)
_LETTERS[:SPACE] = _U
_LETTERS[list(b'"\\\b\f\n\r\t')] = list(b'"\\bfnrt')
_MEANINGS[list(b"bfnrt")] = list(b"\b\f\n\r\t")
_ESCAPE = re.compile(rb"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f][0-9a-f]{2}")
_ANY = msgspec.json.Decoder()
_VALUES = msgspec.json.Decoder(msgspec.Raw)
_ELEMENTS = msgspec.json.Decoder(list[msgspec.Raw])
_WORDS = arrays.texts(["false", "true"])


def loads(text: Any, decoder: msgspec.json.Decoder[Any] = _ANY) -> Any:
    """Half of a surrogate pair, as in a log line that was cut short, is read as U+FFFD."""
    try:
        return decoder.decode(text)
    except msgspec.DecodeError:
        data = text.encode() if isinstance(text, str) else bytes(text)
        return decoder.decode(_ESCAPE.sub(lambda found: found[1] or rb"\ufffd", data))


def are_valid(text: Array, count: int) -> bool:
    """Whether that many spans of `text`, each from a `{` to a `}`, are one value each.

    No valid value has `}` end one span and `{` start the next, so equal counts are enough.
    """
    try:
        return len(_VALUES.decode_lines(text.data)) == count
    except (msgspec.DecodeError, RecursionError):
        return False


def read_tokens(tokens: Text, codes: Array) -> Column:
    """The column of these JSON values. An empty token is an absent field."""
    bounds, data = arrays.parts(tokens)
    return read_spans(data, bounds[:-1], bounds[1:], codes)


def read_spans(data: Array, starts: Array, ends: Array, codes: Array) -> Column:
    """`read_tokens`, for tokens that lie in `data`."""
    offsets, kinds = arrays.empty(len(starts) + 1, np.int64), arrays.empty(len(starts), np.uint8)
    out = arrays.empty(int(ends.sum() - starts.sum()), np.uint8)
    _read(data, starts, ends, offsets, out, kinds)
    return Column(arrays.text_of(offsets, out), kinds, codes)


def write_tokens(values: Column, absent_as_null: bool = True) -> Text:
    """The JSON text of each value."""
    plain = in_json_form(values)
    cells = *arrays.parts(plain), find_special(plain, QUOTE, BACKSLASH)
    offsets, out = np.empty(len(plain) + 1, np.int64), arrays.empty(_room(*cells), np.uint8)
    _write(*cells, values.kinds, absent_as_null, offsets, out)
    return arrays.text_of(offsets, out)


def in_json_form(values: Column) -> Text:
    """Numbers, booleans and dates spelled as JSON has them. Nothing has its quotes yet."""
    plain, kinds, present = values.plain, values.kinds, values.kinds.tobytes()
    if column.NUMBER in present:
        plain = _reformat(plain, kinds == column.NUMBER, format_numbers)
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


@inline
def _code_unit(data: Bytes, at: int) -> int:
    """Of the `\\u` escape at `at`."""
    code = 0
    for digit in data[at + 2 : at + 6]:
        code = code << 4 | (digit & 15) + 9 * (digit >> 6)
    return code


@step
def _unescape(out: OutBytes, to: int, data: Bytes, at: int, end: int) -> int:
    """Half of a surrogate pair is read as U+FFFD, as `loads` does."""
    while at < end:
        byte = data[np.uint64(at)]
        if byte != BACKSLASH or data[at + 1] != _U:
            out[np.uint64(to)] = byte if byte != BACKSLASH else _MEANINGS[data[at + 1]]
            at, to = at + 1 + (byte == BACKSLASH), to + 1
            continue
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
        to += more + 1
    return to


@kernel
def _read(
    data: Bytes, starts: Longs, ends: Longs, offsets: OutLongs, out: OutBytes, kinds: OutBytes
) -> None:
    offsets[0] = at = 0
    searched = special = -1  # between them is no backslash
    for i in range(len(kinds)):
        start, end = starts[i], ends[i]
        kinds[i] = kind = _KINDS[data[np.uint64(start)]] if start < end else column.ABSENT
        if not searched <= start <= special:
            last = min(len(data), end + _SEARCHED_AHEAD)
            searched, special = start, next_special(data, start, last, BACKSLASH, BACKSLASH)
        if kind == column.TEXT and special < end:
            at = _unescape(out, at, data, start + 1, end - 1)
        elif kind != column.NULL:
            quotes = kind == column.TEXT
            at = copy_cell(out, at, data, start + quotes, end - quotes)
        offsets[i + 1] = at


@inline
def token_room(data: Bytes, start: int, end: int, is_special: bool) -> int:
    room = end - start + len(_NULL)
    if is_special:
        room += end - start
        for at in range(np.uint64(start), np.uint64(end)):
            room += 4 * (data[at] < SPACE)
    return room


@step
def _escape(out: OutBytes, to: int, data: Bytes, start: int, end: int) -> int:
    for at in range(np.uint64(start), np.uint64(end)):
        byte = data[at]
        letter = _LETTERS[byte]
        if not letter:
            out[np.uint64(to)] = byte
            to += 1
            continue
        out[to], out[to + 1] = BACKSLASH, letter
        to += 2
        if letter == _U:
            out[to] = out[to + 1] = _HEX[0]
            out[to + 2], out[to + 3] = _HEX[byte >> 4], _HEX[byte & 15]
            to += 4
    return to


@inline
def put_token(
    out: OutBytes, at: int, data: Bytes, start: int, end: int, kind: int, is_special: bool
) -> int:
    """One value from `in_json_form`."""
    if kind == column.TEXT or (start < end and kind in (column.DATE, column.DATETIME)):
        out[np.uint64(at)] = QUOTE
        if is_special:
            at = _escape(out, at + 1, data, start, end)
        else:
            at = copy_cell(out, at + 1, data, start, end)
        out[np.uint64(at)] = QUOTE
        return at + 1
    if start == end:
        return int(copy(out, at, _NULL, 0, len(_NULL)))
    return copy_cell(out, at, data, start, end)


@kernel
def _room(offsets: Longs, data: Bytes, special: Bytes) -> int:
    room = 0
    for i in range(len(special)):
        room += token_room(data, offsets[i], offsets[i + 1], special[i])
    return room


@kernel
def _write(
    offsets: Longs,
    data: Bytes,
    special: Bytes,
    kinds: Bytes,
    absent_as_null: bool,
    ends: OutLongs,
    out: OutBytes,
) -> None:
    ends[0] = at = 0
    for i in range(len(kinds)):
        if absent_as_null or kinds[i] != column.ABSENT:
            at = put_token(out, at, data, offsets[i], offsets[i + 1], kinds[i], special[i])
        ends[i + 1] = at
