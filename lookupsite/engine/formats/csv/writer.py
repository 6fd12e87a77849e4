"""Writing CSV. From CSV to CSV, the cells that no rule wrote are copied as bytes."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.cell_spans import CellSpans
from lookupsite.engine.columns.column import ABSENT, NUMBER, Column, column_of
from lookupsite.engine.formats.base import Target, Writer, needs_bom
from lookupsite.engine.formats.blocks import Block, Changes, result_names
from lookupsite.engine.formats.csv.block import DelimitedBlock
from lookupsite.engine.formats.csv.rows import csv_lines, quote
from lookupsite.engine.formats.csv.scanner import CR, FIRST, LF, QUOTE, WIDTH
from lookupsite.engine.formats.formula_guard import guard, may_need_guard
from lookupsite.engine.formats.grids import grid_of, result_grid
from lookupsite.engine.formats.growth import in_slices
from lookupsite.engine.formats.options import NONE, Layout
from lookupsite.engine.kernels.intrinsics import copy
from lookupsite.engine.kernels.jit import Bytes, Ints, Longs, OutBytes, kernel
from lookupsite.engine.values.numbers import format_numbers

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
        if target.decimal_mark == ",":
            written = {name: _with_commas(each) for name, each in changes.written.items()}
            changes = replace(changes, written=written)
        piece = None
        for piece in _spliced(read, changes, names, target.raw):
            target.write(piece)
        if target.has_parts and piece and piece[-1] not in (CR, LF):  # the next part follows
            target.write(target.layout.newline.encode())

    def _write_cells(self, block: Block, changes: Changes) -> None:
        target, layout = self._target, self._target.layout
        if not result_names(block.without(changes.removed).names, changes):
            return
        is_csv = isinstance(block.as_read(), DelimitedBlock)  # whose own cells stay as they are

        def guarded(cells: Column, is_written: bool) -> Column:
            cells = _with_commas(cells) if target.decimal_mark == "," else cells
            is_raw = target.raw or (is_csv and not is_written)
            return Column(
                _escape(cells.values, layout.delimiter or ",", is_raw), cells.kinds, cells.codes
            )

        def may_change(spans: CellSpans) -> Mask:
            has_commas = (
                (spans.kinds == NUMBER).any(axis=0) if target.decimal_mark == "," else False
            )
            return np.asarray(may_need_guard(spans) | has_commas)

        grid = result_grid(
            block, changes, list(target.shape), guarded, None if is_csv else may_change
        )
        for piece in csv_lines(grid, layout.delimiter or ",", layout.newline):
            target.write(piece)

    def _header(self) -> bytes:
        """A header keeps its bytes, unless it was blank or repeated and so has a new name."""
        layout, delimiter = self._target.layout, self._target.layout.delimiter or ","
        written = dict(zip(layout.names, layout.header_cells, strict=False))
        names = self._target.shape
        escaped = _escape(arrays.texts(names), delimiter, self._target.raw).to_pylist()
        cells = (written.get(name) or cell for name, cell in zip(names, escaped, strict=True))
        return ((delimiter.join(cells) or '""') + layout.newline).encode()


def _dialect(layout: Layout) -> tuple[object, ...]:
    """Rows can be copied between files that agree in this."""
    return layout.delimiter, layout.quote, layout.padded, layout.newline


def _with_commas(cells: Column) -> Column:
    """Its numbers with a decimal comma. Text stays as it is, whatever it looks like."""
    has_point = arrays.to_mask(pc.match_substring(cells.plain, "."))
    rows = ((cells.kinds == NUMBER) & has_point).nonzero()[0]
    numbers = pc.replace_substring(format_numbers(arrays.take(cells.plain, rows)), ".", ",")
    return Column(arrays.replace(cells.values, rows, numbers), cells.kinds, cells.codes)


def csv_bytes(
    columns: Sequence[Text], raw: bool = False, delimiter: str = ",", newline: str = "\n"
) -> memoryview:
    """A line for each row. Unless `raw`, no cell is one that a spreadsheet would run."""
    grid = grid_of([column_of(_escape(each, delimiter, raw)) for each in columns], len(columns[0]))
    return memoryview(b"".join(csv_lines(grid, delimiter, newline)))


def _escape(cells: Text, delimiter: str, raw: bool, quoting: bool = True) -> Text:
    return quote(cells if raw else guard(cells), delimiter, quoting)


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
        pieces.append(_escape(column.values, delimiter, raw, block.layout.quote != NONE))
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
