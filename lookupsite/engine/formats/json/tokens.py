"""Between columns and the JSON text of their values."""

import re
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays, column
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.column import Column
from lookupsite.engine.kernels.intrinsics import copy
from lookupsite.engine.kernels.jit import Bytes, Longs, OutBytes, OutLongs, kernel
from lookupsite.engine.values.dates import format_dates
from lookupsite.engine.values.numbers import format_numbers
from lookupsite.engine.values.text import rewrite
from lookupsite.engine.values.types import parse_booleans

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
    bounds, data = arrays.parts(tokens)
    offsets, out = np.empty(len(bounds), np.int64), np.empty(bounds[-1] - bounds[0], np.uint8)
    kinds, escaped = np.empty(len(tokens), np.uint8), np.empty(len(tokens), np.int64)
    count = _read(bounds, data, _KINDS, offsets, out, kinds, escaped)
    values = rewrite(arrays.text_of(offsets, out), escaped[:count], loads)
    return Column(values, kinds, codes)


def write_tokens(values: Column, absent_as_null: bool = True) -> Text:
    """The JSON text of each value."""
    plain, kinds = values.plain, values.kinds
    present = set(kinds.tobytes())
    if column.NUMBER in present:
        plain = _reformat(plain, kinds == column.NUMBER, format_numbers)
    if column.BOOLEAN in present:
        plain = _reformat(plain, kinds == column.BOOLEAN, format_booleans)
    if present & {column.DATE, column.DATETIME}:
        plain = _reformat(plain, (kinds == column.DATE) | (kinds == column.DATETIME), format_dates)
    bounds, data = arrays.parts(plain)
    offsets, odd = np.empty(len(bounds), np.int64), np.empty(len(plain), np.int64)
    out = arrays.empty(int(bounds[-1] - bounds[0]) + 4 * len(plain), np.uint8)
    count = _write(bounds, data, kinds, absent_as_null, offsets, out, odd)
    return rewrite(arrays.text_of(offsets, out), odd[:count], lambda token: dumps(token[1:-1]))


def format_booleans(cells: Text) -> Text:
    return arrays.take(_WORDS, parse_booleans(cells))


def dumps(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def split_lists(lists: Text) -> tuple[Column, Array]:
    """The elements of all these JSON arrays, and how many each has."""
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


def _reformat(cells: Text, chosen: Array, convert: Any) -> Text:
    rows = chosen.nonzero()[0]
    return arrays.replace(cells, rows, convert(arrays.take(cells, rows)))


@kernel
def _read(
    offsets: Longs,
    data: Bytes,
    kind_of_byte: Bytes,
    ends: OutLongs,
    out: OutBytes,
    kinds: OutBytes,
    escaped: OutLongs,
) -> int:
    """Strings lose their quotes, but for those with escapes: they are listed in `escaped`."""
    ends[0] = at = count = 0
    for i in range(len(kinds)):
        start, end = offsets[i], offsets[i + 1]
        kinds[i] = kind_of_byte[data[start]] if start < end else column.ABSENT
        if kinds[i] == column.NULL:
            end = start
        elif kinds[i] == column.TEXT:
            plain = True
            for byte in data[start:end]:
                plain &= byte != BACKSLASH
            escaped[count] = i
            count += not plain
            start, end = start + plain, end - plain
        ends[i + 1] = at = copy(out, at, data, start, end)
    return count


_NULL = np.frombuffer(b"null", np.uint8)


@kernel
def _write(
    offsets: Longs,
    data: Bytes,
    kinds: Bytes,
    absent_as_null: bool,
    ends: OutLongs,
    out: OutBytes,
    odd: OutLongs,
) -> int:
    """Strings gain quotes. Those that need escapes too are listed in `odd`."""
    ends[0] = at = count = 0
    for i in range(len(kinds)):
        start, end, kind = offsets[i], offsets[i + 1], kinds[i]
        if kind == column.TEXT or (start < end and kind in (column.DATE, column.DATETIME)):
            plain = True
            for byte in data[start:end]:
                plain &= (byte != BACKSLASH) & (byte != QUOTE) & (byte >= SPACE)
            odd[count] = i
            count += not plain
            out[at] = QUOTE
            at = copy(out, at + 1, data, start, end) + 1
            out[at - 1] = QUOTE
        elif start == end and (absent_as_null or kind != column.ABSENT):
            at = copy(out, at, _NULL, 0, len(_NULL))
        else:
            at = copy(out, at, data, start, end)
        ends[i + 1] = at
    return count
