"""Writing a block of CSV again with its changes. Cells that no rule wrote are copied as bytes."""

from collections.abc import Iterator

import numpy as np

from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array
from lookupsite.tabular.blocks import Changes, result_names
from lookupsite.tabular.column import ABSENT
from lookupsite.tabular.delimited.block import DelimitedBlock
from lookupsite.tabular.delimited.scanning import CR, FIRST, LF, QUOTE, WIDTH
from lookupsite.tabular.delimited.writing import escape
from lookupsite.tabular.machine import copy
from lookupsite.tabular.native import Bytes, Ints, Longs, OutBytes, kernel
from lookupsite.tabular.options import NONE

_COPIED = -1


def splice(block: DelimitedBlock, changes: Changes, raw: bool) -> Iterator[memoryview]:
    delimiter = block.layout.delimiter or ","
    names = result_names(block.names, changes)
    written = [name for name in names if name in changes.written]
    pieces, codes = [], np.empty((len(written), block.size), np.int32)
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
    rows = block.rows
    if changes.kept is not None:
        rows, codes = rows[changes.kept], codes[:, changes.kept]
    source = block.buffer, block.bytes, block.bounds, rows.ravel()
    new = (
        *arrays.parts(arrays.concat(pieces)),
        codes.ravel(),
        _segments(block.names, names, written),
    )
    done = 0
    while done < len(rows):
        out = arrays.empty(block.bytes * 3 // 2 + row_bytes, np.uint8)
        done, size = _splice(*source, *new, ord(delimiter), done, len(out) - row_bytes, out)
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
        row += 1
    return row, at
