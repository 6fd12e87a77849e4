"""All the cells of a block's result, for writers that go row by row.

Such a writer makes one pass over a block, where columns would take one each.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask
from lookupsite.engine.columns.cell_spans import CellSpans
from lookupsite.engine.columns.column import ABSENT, Column, constant
from lookupsite.engine.formats.blocks import Block, Changes, result_column
from lookupsite.engine.formats.window import SLACK
from lookupsite.engine.kernels.jit import Bytes, Ints, Longs, inline

_PIECE_BYTES = 4 << 20
_NO_BYTES = np.empty(0, np.uint8)
_NO_SPANS = CellSpans(_NO_BYTES, _NO_BYTES, np.empty((0, 0, 2), np.int32), _NO_BYTES.reshape(0, 0))
_SLACK = np.zeros(SLACK, np.uint8)


class Grid(NamedTuple):
    """The arguments of a writer's kernel, which finds each cell with `cell_at`."""

    data: Array  # the text as it was read
    values: Array  # all other text, whose positions go on from `data`
    places: Array  # of each column: its row of `codes`, or else ~its column of `bounds`
    bounds: Array
    kinds: Array
    codes: Array  # a row for each column that is not left as read
    offsets: Array  # of what the codes stand for
    code_kinds: Array
    size: int
    read_width: int


def result_grid(
    block: Block,
    changes: Changes,
    names: Sequence[str],
    convert: Callable[[Column, bool], Column],
    may_change: Callable[[CellSpans], Mask] | None = None,
) -> Grid:
    """`convert` gives a column as it is to be written, knowing whether a rule wrote it.

    It is spared the columns of a text file, but for those that `may_change` picks. A name that the
    block lacks is absent.
    """
    block, size = block.without(changes.removed), len(changes.input_rows(block))
    own = set(block.as_read().names).difference(changes.removed)
    read = [name for name in names if name in own and name not in changes.written]
    spans = (block.as_read().cell_spans(read) if read else None) or _NO_SPANS
    is_left = ~may_change(spans) if may_change else np.ones(spans.kinds.shape[1], bool)
    places = {read[place]: place for place in is_left.nonzero()[0].tolist()}
    if places and changes.rows is not None:
        bounds, kinds = (each.take(changes.rows, axis=0) for each in (spans.bounds, spans.kinds))
        spans = CellSpans(spans.data, spans.decoded, bounds, kinds)

    def converted(name: str) -> Column:
        if name not in changes.written and name not in own:
            return constant("", size, ABSENT)
        return convert(result_column(block, changes, name), name in changes.written)

    return grid_of([places[n] if n in places else converted(n) for n in names], size, spans)


def grid_of(columns: Sequence[Column | int], size: int, spans: CellSpans = _NO_SPANS) -> Grid:
    """A number stands for that column of `spans`."""
    coded = [each for each in columns if isinstance(each, Column)]
    codes = arrays.empty(len(coded) * size, np.int32)
    offsets = arrays.empty(sum(len(each.values) for each in coded) + 1, np.int64)
    texts, count, at = [spans.decoded], 0, len(spans.data) + len(spans.decoded)
    for row, each in zip(codes.reshape(len(coded), size), coded, strict=True):
        np.add(each.codes, count, out=row, casting="unsafe")
        own, data = arrays.parts(each.values)
        np.add(own, at - own[0], out=offsets[count : count + len(own)])
        texts.append(data[own[0] : own[-1]])
        count, at = count + len(each.values), at + len(texts[-1])
    values = np.concatenate(
        [*texts, _SLACK], out=arrays.empty(at - len(spans.data) + SLACK, np.uint8)
    )
    rows = iter(range(len(coded)))
    places = np.array([next(rows) if isinstance(c, Column) else ~c for c in columns], np.int64)
    read = spans.bounds.ravel(), spans.kinds.ravel()
    kinds = np.concatenate([_NO_BYTES, *(each.kinds for each in coded)])
    return Grid(
        spans.data, values, places, *read, codes, offsets, kinds, size, spans.kinds.shape[1]
    )


def in_pieces(
    grid: Grid, write: Callable[[int, Array], tuple[int, int]]
) -> Iterator[tuple[int, int, Array]]:
    """The first row of each piece, the one after its last, and its bytes.

    `write` puts the rows that fit, from one on, and gives the next row and the bytes written.
    """
    first, cells = 0, grid.size * len(grid.places)
    room = min(_PIECE_BYTES, 2 * (len(grid.data) + len(grid.values)) + 32 * cells + 8 * SLACK)
    while first < grid.size:
        stop, size = write(first, out := arrays.empty(room, np.uint8))
        if stop > first:
            yield first, stop, out[:size]
        first, room = stop, room if stop > first else 2 * room


@inline
def cell_at(
    row: int,
    place: int,
    bounds: Ints,
    kinds: Bytes,
    codes: Ints,
    offsets: Longs,
    code_kinds: Bytes,
    size: int,
    read_width: int,
) -> tuple[int, int, int]:
    """Where it starts and ends, and its kind."""
    one = np.uint64(1)
    if place < 0:
        cell = np.uint64(row * read_width + ~place)
        return np.int64(bounds[cell + cell]), np.int64(bounds[cell + cell + one]), kinds[cell]  # type: ignore[return-value]
    code = np.uint64(codes[np.uint64(place * size + row)])
    return offsets[code], offsets[code + one], code_kinds[code]
