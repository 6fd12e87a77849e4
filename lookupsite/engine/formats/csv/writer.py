"""Writing CSV. From CSV to CSV, the cells that no rule wrote are copied as bytes."""

import codecs
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.column import ABSENT
from lookupsite.engine.formats.base import Target, Writer, needs_bom
from lookupsite.engine.formats.blocks import Block, Changes, result_columns, result_names
from lookupsite.engine.formats.csv.block import DelimitedBlock
from lookupsite.engine.formats.csv.scanner import CR, FIRST, LF, QUOTE, WIDTH
from lookupsite.engine.formats.formula_guard import guard
from lookupsite.engine.formats.growth import in_slices
from lookupsite.engine.formats.options import NONE, Layout
from lookupsite.engine.kernels.intrinsics import copy
from lookupsite.engine.kernels.jit import Bytes, Ints, Longs, OutBytes, OutLongs, inline, kernel

_COPIED = -1


class CsvWriter(Writer):
    def __init__(self, target: Target) -> None:
        self._target, layout = target, target.layout
        self._dialect = _dialect(layout)
        if target.is_first and needs_bom(layout, layout.encoding):
            target.write(codecs.BOM_UTF8)
        if target.is_first and layout.has_header and target.shape:
            target.write(self._header())

    def write(self, block: Block, changes: Changes) -> None:
        target, read = self._target, block.as_read()
        if not (isinstance(read, DelimitedBlock) and _dialect(read.layout) == self._dialect):
            for some in in_slices(changes):
                self._write_cells(block, some)
            return
        names = list(target.shape) if target.has_parts else result_names(block.names, changes)
        piece = None
        for piece in _spliced(read, changes, names, target.raw):
            target.write(piece)
        if target.has_parts and piece and piece[-1] not in (CR, LF):  # the next part follows
            target.write(target.layout.newline.encode())

    def _write_cells(self, block: Block, changes: Changes) -> None:
        target, columns = self._target, result_columns(block, changes)
        if not columns:
            return
        delimiter = target.layout.delimiter or ","
        is_csv = isinstance(block.as_read(), DelimitedBlock)  # whose own cells stay as they are
        blank = arrays.blanks(len(changes.input_rows(block)))
        cells = [
            escape(
                columns[name].cells() if name in columns else blank,
                delimiter,
                target.raw or (is_csv and name not in changes.written),
            )
            for name in target.shape
        ]
        target.write(join_rows(cells, delimiter, target.layout.newline))

    def _header(self) -> memoryview:
        """A header keeps its bytes, unless it was blank or repeated and so has a new name."""
        layout, delimiter = self._target.layout, self._target.layout.delimiter or ","
        written = dict(zip(layout.names, layout.header_cells, strict=False))
        cells = [
            arrays.texts([written[name]])
            if written.get(name)
            else escape(arrays.texts([name]), delimiter, self._target.raw)
            for name in self._target.shape
        ]
        return join_rows(cells, delimiter, layout.newline)


def _dialect(layout: Layout) -> tuple[object, ...]:
    """Rows can be copied between files that agree in this."""
    return layout.delimiter, layout.quote, layout.padded, layout.newline


def csv_bytes(
    columns: Sequence[Text], raw: bool = False, delimiter: str = ",", newline: str = "\n"
) -> memoryview:
    """A line for each row. Unless `raw`, no cell is one that a spreadsheet would run."""
    return join_rows([escape(cells, delimiter, raw) for cells in columns], delimiter, newline)


def join_rows(escaped: Sequence[Text], delimiter: str, newline: str) -> memoryview:
    between, end, nothing = arrays.texts([delimiter, newline, ""])
    *others, last = escaped
    if not others:  # or an empty cell would be a blank line
        empty = (arrays.lengths(last) == 0).nonzero()[0]
        last = arrays.replace(last, empty, arrays.texts(['""'] * len(empty)))
    ended = pc.binary_join_element_wise(last, nothing, end)
    return arrays.content(pc.binary_join_element_wise(*others, ended, between)).data


def escape(cells: Text, delimiter: str, raw: bool, quoting: bool = True) -> Text:
    """Without `quoting`, a cell gets quotes only if it could not be told from the next."""
    quote = QUOTE if quoting else LF
    cells = cells if raw else guard(cells)
    text = arrays.content(cells)
    if not _needs_quotes(text, ord(delimiter), quote):
        return cells
    offsets = arrays.empty(len(cells) + 1, np.int64)
    out = arrays.empty(2 * (len(text) + len(cells)), np.uint8)
    _quote(*arrays.parts(cells), ord(delimiter), quote, offsets, out)
    return arrays.text_of(offsets, out)


@inline
def _has_special(data: Bytes, start: int, end: int, delimiter: int, quote: int) -> bool:
    special = False
    for at in range(np.uint64(start), np.uint64(end)):  # no early way out, so that it vectorises
        byte = data[at]
        special |= (
            (byte == np.uint8(delimiter)) | (byte == np.uint8(quote)) | (byte == LF) | (byte == CR)
        )
    return special


@kernel
def _needs_quotes(data: Bytes, delimiter: int, quote: int) -> bool:
    return _has_special(data, 0, len(data), delimiter, quote)


@kernel
def _quote(
    offsets: Longs, data: Bytes, delimiter: int, quote: int, ends: OutLongs, out: OutBytes
) -> None:
    ends[0] = at = 0
    for cell in range(len(offsets) - 1):
        start, end = offsets[cell], offsets[cell + 1]
        if _has_special(data, start, end, delimiter, quote):
            out[at] = QUOTE
            for source in range(start, end):
                out[at + 1] = out[at + 2] = data[source]
                at += 2 if data[source] == QUOTE else 1
            out[at + 1] = QUOTE
            at += 2
        else:
            at = copy(out, at, data, start, end)
        ends[cell + 1] = at


def _spliced(
    block: DelimitedBlock, changes: Changes, names: list[str], raw: bool
) -> Iterator[memoryview]:
    delimiter = block.layout.delimiter or ","
    written = [name for name in names if name in changes.written]
    rows = block.rows if changes.rows is None else block.rows.take(changes.rows, axis=0)
    pieces, codes = [], np.empty((len(written), len(rows)), np.int32)
    row_bytes = block.longest + len(names) + len('""\r\n')
    pooled = 0
    for row, name in zip(codes, written, strict=True):
        column = changes.written[name]
        pieces.append(escape(column.values, delimiter, raw, block.layout.quote != NONE))
        positions = np.arange(pooled, pooled + len(column.values), dtype=np.int32)
        positions[column.kinds == ABSENT] = _COPIED
        positions.take(column.codes, out=row, mode="clip")
        pooled += len(positions)
        row_bytes += int(arrays.lengths(pieces[-1]).max(initial=0))
    source = block.buffer, block.bytes, block.bounds, rows.ravel()
    new = (
        *arrays.parts(arrays.concat(pieces)),
        codes.ravel(),
        _segments(block.names, names, written),
    )
    marks = ord(delimiter), np.frombuffer(block.layout.newline.encode(), np.uint8)
    done = 0
    while done < len(rows):
        out = arrays.empty(block.bytes * 3 // 2 + row_bytes, np.uint8)
        done, size = _splice(*source, *new, *marks, done, len(out) - row_bytes, out)
        yield out.data[:size]


def _segments(before: list[str], after: list[str], written: list[str]) -> Array:
    """A row's parts, each as its first source cell, the one after its last, and what is written."""
    positions = {name: position for position, name in enumerate(before)}
    segments: list[list[int]] = []
    for name in after:
        position = positions.get(name, 2**30)
        if name in written:
            segments.append([position, position + 1, written.index(name)])
        elif segments and segments[-1][1:] == [position, _COPIED]:
            segments[-1][1] += 1
        else:
            segments.append([position, position + 1, _COPIED])
    return np.array(segments, np.int64).ravel()


@kernel
def _splice(
    data: Bytes,
    size: int,
    bounds: Ints,
    rows: Ints,
    offsets: Longs,
    values: Bytes,
    codes: Ints,
    segments: Longs,
    delimiter: int,
    newline: Bytes,
    row: int,
    room: int,
    out: OutBytes,
) -> tuple[int, int]:
    """Write rows from `row` on until `room` is used. Gives the next row and the bytes written."""
    at, count = 0, len(rows) // 3
    while row < count and at <= room:
        first, width, line_start = rows[3 * row + FIRST], rows[3 * row + WIDTH], at
        for part in range(0, len(segments), 3):
            begin, stop, written = segments[part], segments[part + 1], segments[part + 2]
            code = _COPIED if written == _COPIED else codes[written * count + row]
            present = min(stop, width)
            if code != _COPIED:
                at = copy(out, at, values, offsets[code], offsets[code + 1])
            elif begin < present:
                at = copy(out, at, data, bounds[first + begin] + 1, bounds[first + present])
            for _ in range(stop - max(present, begin + 1) + 1):  # a short row is padded
                out[at] = delimiter
                at += 1
        at -= 1
        if at == line_start:
            out[at] = out[at + 1] = QUOTE
            at += 2
        end = bounds[first + width]
        if end < size:
            out[at] = data[end]
            out[at + 1] = LF
            at += 2 if data[end] == CR and end + 1 < size and data[end + 1] == LF else 1
        elif row + 1 < count:  # the file's last row has no line end, and is repeated
            at = copy(out, at, newline, 0, len(newline))
        row += 1
    return row, at
