"""Finding the cells in the XML of an XLSX sheet, and the texts in that of its shared strings."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.kernels.jit import Bytes, OutBytes, OutInts, OutLongs, inline, kernel, step

# What a cell's `t` attribute says. A merged range is given as a cell whose text is its reference.
TYPES = ("", "n", "s", "str", "inlineStr", "b", "e", "d")
UNTYPED, NUMBER, SHARED, FORMULA_TEXT, INLINE = range(5)
MERGE, UNKNOWN = len(TYPES), len(TYPES) + 1


def _word(name: str) -> int:
    """A name, as the scanner knows it: by its last seven bytes."""
    return int.from_bytes(name.encode()[-7:])


_TYPE_WORDS = np.array(list(map(_word, TYPES)))
_C, _V, _T, _R, _S, _SI, _IS, _ROW, _REF = map(_word, (*"cvtrs", "si", "is", "row", "ref"))
_DATA, _MERGE, _SOUND, _SPACING = map(_word, ("sheetData", "mergeCell", "rPh", "xml:space"))
_OPEN, _CLOSE, _SLASH, _COLON, _EQUALS, _QUOTE, _APOSTROPHE, _SPACE = b"<>/:=\"' "
_BANG, _ASK, _DASH, _BRACKET, _CLOSE_BRACKET, _AMPERSAND, _ZERO, _LOWER_A, _P = b"!?-[]&0ap"
_ESCAPES = np.frombuffer(b"&amp;&lt;", np.uint8)
_WORD_BITS, _FAR = (1 << 56) - 1, 1 << 30
_STOP = b"<>\"'>"  # ends every loop that looks for a mark
_FIELDS, _LEAST_CELL = 4, len("<si/>")
# The state ends with the open elements, outermost first: each one's name, and its `xml:space`.
_AT_ROW, _AT_COLUMN, _DEPTH, _IN_DATA, _DOCUMENT = range(5)
_DEEPEST, _PRESERVES = 256, 1 << 56


class Cells(NamedTuple):
    """Rows and columns count from 0."""

    rows: Array
    columns: Array
    types: Array
    styles: Array  # or the number of a shared string
    texts: Text  # still escaped


def scan(pieces: Iterator[bytes], check_size: Callable[[int], None]) -> Iterator[Cells]:
    """The cells that have a value. `check_size` hears how much XML one of them takes."""
    state, held, size, tried = np.array([-1, -1, 0, 0, 0] + [0] * _DEEPEST), [], 0, 0
    for piece in chain(filter(None, pieces), [b""]):
        held.append(piece)
        check_size(size := size + len(piece))
        if piece and size < 2 * tried:  # or one huge cell would be scanned again and again
            continue
        data = b"".join([*held, _STOP])
        most = size // _LEAST_CELL + 1
        found, ends = arrays.empty(most * _FIELDS, np.int32), arrays.empty(most + 1, np.int64)
        out = arrays.empty(size * (len("&amp;") if b"[" in data else 1) + 1, np.uint8)
        done, count = _scan(np.frombuffer(data, np.uint8), size, state, found, ends, out)
        if done < 0 or b"\0" in data:
            raise ValueError("its XML is not well formed")
        held, size, tried = [data[done:size]], size - done, size - done
        (texts := arrays.text_of(ends[: count + 1], out)).validate(full=True)
        rows, columns, types, styles = found[: count * _FIELDS].reshape(count, _FIELDS).T.copy()
        yield Cells(rows, columns, types, styles, texts)
    if state[_DEPTH] or held[0].strip():
        raise ValueError("its XML ends too soon")
    if not int(state[_DOCUMENT + 1]).to_bytes(8).endswith((b"sheet", b"sst")):
        raise ValueError("a sheet or its text is missing")


@inline
def _reference(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The column and the row in `AB12`, from 1. Each is 0 if it is missing, and -1 if it is bad."""
    column = row = 0
    while at < end and 0 <= (data[np.uint64(at)] | _SPACE) - _LOWER_A < 26:
        column, at = min(column * 26 + (data[np.uint64(at)] & 31), _FAR), at + 1
    while at < end and 0 <= data[np.uint64(at)] - _ZERO < 10:
        row, at = min(row * 10 + data[np.uint64(at)] - _ZERO, _FAR), at + 1
    return (column, row) if at == end else (-1, -1)


@inline
def _trimmed(data: Bytes, start: int, end: int) -> tuple[int, int]:
    while start < end and data[np.uint64(start)] <= _SPACE:
        start += 1
    while start < end and data[np.uint64(end - 1)] <= _SPACE:
        end -= 1
    return start, end


@step
def _after_remark(data: Bytes, at: int, size: int, out: OutBytes, to: int) -> tuple[int, int]:
    """From the `<` of a comment, a declaration or CDATA, which is copied unless `to` is -1."""
    is_text = data[at + 2] == _BRACKET
    mark = _CLOSE_BRACKET if is_text else _DASH if data[at + 2] == _DASH else 0
    end = at + (len("<![CDATA[]]") if is_text else len("<!----") if mark else 2)
    while end < size and not (
        data[end] == _CLOSE and (not mark or data[end - 1] == data[end - 2] == mark)
    ):
        end += 1
    if is_text and to >= 0 and end < size:
        for byte in data[at + len("<![CDATA[") : end - 2]:
            if byte in (_AMPERSAND, _OPEN):
                for letter in _ESCAPES[:5] if byte == _AMPERSAND else _ESCAPES[5:]:
                    out[to], to = letter, to + 1
            else:
                out[to], to = byte, to + 1
    return end + 1, to


@kernel
def _scan(
    data: Bytes, size: int, state: OutLongs, found: OutInts, ends: OutLongs, out: OutBytes
) -> tuple[int, int]:
    """Gives the bytes that are done with, or -1, and the cells found. It never stops in a cell."""
    row, column, depth, in_data = state[_AT_ROW], state[_AT_COLUMN], state[_DEPTH], state[_IN_DATA]
    ends[0] = at = done = count = to = text_start = type_ = style = own_row = 0
    in_cell = in_text = has_value = keeps_spaces = False
    while True:
        while data[np.uint64(at)] != _OPEN:
            if in_text:
                out[np.uint64(to)], to = data[np.uint64(at)], to + 1
            at += 1
        if at + 2 >= size:
            return done, count
        second = data[np.uint64(at + 1)]
        is_closing, name, is_empty = second == _SLASH, 0, False
        outer = state[np.uint64(_DOCUMENT + depth)]
        parent, preserves = outer & _WORD_BITS, outer >= _PRESERVES
        reference, new_type, new_style = (0, 0), UNTYPED, 0
        if second in (_BANG, _ASK):
            at, copied = _after_remark(data, at, size, out, to if in_text else -1)
            to, is_empty = max(to, copied), True
        else:
            at += 1 + is_closing
            while True:
                byte = data[np.uint64(at)]
                if byte <= _SPACE or byte in (_CLOSE, _SLASH):
                    break
                name, at = 0 if byte == _COLON else (name << 8 | byte) & _WORD_BITS, at + 1
            key = 0
            while at < size and data[np.uint64(at)] != _CLOSE:
                byte, at = data[np.uint64(at)], at + 1
                if byte != _QUOTE and byte != _APOSTROPHE:
                    if byte > _SPACE and byte != _EQUALS:
                        key = (key << 8 | byte) & _WORD_BITS
                    continue
                start, word = at, 0
                while data[np.uint64(at)] != byte:
                    word, at = (word << 8 | data[np.uint64(at)]) & _WORD_BITS, at + 1
                if key in (_R, _REF):
                    reference = start, at
                elif key == _S:
                    new_style = _reference(data, start, at)[1]
                elif key == _T:
                    new_type = UNKNOWN
                    for known in range(len(_TYPE_WORDS)):
                        new_type = known if _TYPE_WORDS[known] == word else new_type
                elif key == _SPACING:
                    preserves = data[start] == _P
                key, at = 0, at + 1
            is_empty, at = key == _SLASH, at + 1
        if at > size:
            return done, count
        if (name != parent or not depth) if is_closing else depth == _DEEPEST:
            return -1, 0
        ends_cell = False
        if not is_closing:
            depth += 1
            if name or not is_empty:  # a comment after the root leaves its name
                state[np.uint64(_DOCUMENT + depth)] = name + preserves * _PRESERVES
            if name == _C and in_data:
                in_cell, has_value, type_, style, own_row = True, False, new_type, new_style, row
                column, to = column + 1, ends[count]
                if reference[1]:
                    column, own_row = _reference(data, *reference)
                    column, own_row = column - 1, own_row - 1
            elif name == _V:
                in_text = in_cell and type_ != INLINE and parent == _C
                has_value |= in_text
                text_start, keeps_spaces = to, type_ == FORMULA_TEXT
            elif name == _T:
                in_text = in_cell and type_ == INLINE and parent != _SOUND
                has_value |= in_text
                text_start, keeps_spaces = to, preserves
            elif name == _ROW and in_data:
                row, column = _reference(data, *reference)[1] - 1 if reference[1] else row + 1, -1
            elif name == _SI or (name == _IS and in_cell):
                in_cell, type_, to, has_value = True, INLINE, ends[count], name == _SI
            elif name == _MERGE and not in_cell:
                has_value, ends_cell, type_ = True, True, MERGE
                for byte in data[reference[0] : reference[1]]:
                    out[to], to = byte, to + 1
            in_data = in_data or name == _DATA
        if is_closing or is_empty:
            depth -= 1
            if in_text and name in (_V, _T):
                if not keeps_spaces:
                    start, end = _trimmed(out, text_start, to)
                    for n in range(end - start if start > text_start else 0):
                        out[text_start + n] = out[start + n]
                    to = text_start + end - start
                in_text = False
            ends_cell |= in_cell and name in (_C, _SI)
            in_data = in_data and name != _DATA
        if ends_cell:
            start = ends[count]
            if has_value and (to > start or type_ in (FORMULA_TEXT, INLINE)):
                if type_ == SHARED:
                    letters, style = _reference(out, start, to)
                    style, to = -1 if letters else style, start
                first = np.uint64(count * _FIELDS)
                for n, value in enumerate((own_row, column, type_, style)):
                    found[first + np.uint64(n)] = value
                count += 1
                ends[count] = to
            in_cell = in_text = False
        if not in_cell:
            done = at
            state[_AT_ROW], state[_AT_COLUMN], state[_DEPTH] = row, column, depth
            state[_IN_DATA] = in_data
