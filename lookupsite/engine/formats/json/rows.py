"""The rows of a table as JSON objects."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Text
from lookupsite.engine.columns.cell_spans import locate
from lookupsite.engine.columns.column import ABSENT, LIST, Column
from lookupsite.engine.formats.blocks import Block, Changes, result_names
from lookupsite.engine.formats.grids import Grid, cell_at, in_pieces, result_grid
from lookupsite.engine.formats.json.scanner import CLOSE, OPEN
from lookupsite.engine.formats.json.tokens import (
    LONGEST_ESCAPE,
    dumps,
    in_json_form,
    put_token,
    write_tokens,
)
from lookupsite.engine.formats.window import SLACK, with_slack
from lookupsite.engine.kernels.jit import Bytes, Ints, Longs, OutBytes, OutLongs, kernel
from lookupsite.engine.kernels.spans import copy_cell


def json_rows(block: Block, changes: Changes, end: str) -> Text:
    """The object of each output row, followed by `end`. It has no key for an absent cell."""
    return arrays.concat(list(json_pieces(block, changes, end)))


def json_pieces(block: Block, changes: Changes, end: str) -> Iterator[Text]:
    """`json_rows`, a few megabytes at a time."""
    names = result_names(block.names, changes)
    grid = result_grid(block, changes, names, lambda column, _: for_grid(column))
    return json_objects(names, grid, end)


def for_grid(column: Column) -> Column:
    """Values that repeat are escaped once, and then copied as a list's JSON is."""
    if 4 * len(column.values) > len(column.codes):
        return Column(in_json_form(column), column.kinds, column.codes)
    kinds = np.where(column.kinds == ABSENT, column.kinds, np.uint8(LIST))
    return Column(write_tokens(column), kinds, column.codes)


def json_objects(names: Sequence[str], grid: Grid, end: str = "") -> Iterator[Text]:
    """From a grid of what `for_grid` gives."""
    key_ends, keys = arrays.parts(arrays.texts([*(f",{dumps(name)}:" for name in names), end]))
    ends = arrays.empty(grid.size, np.int64)
    write = partial(_join, *grid, key_ends, with_slack(keys), ends)
    for first, stop, piece in in_pieces(grid, write):
        yield arrays.text_of(np.append(0, ends[first:stop]), piece)


@kernel
def _join(
    data: Bytes,
    values: Bytes,
    places: Longs,
    bounds: Ints,
    kinds: Bytes,
    codes: Ints,
    offsets: Longs,
    code_kinds: Bytes,
    size: int,
    read_width: int,
    key_ends: Longs,
    keys: Bytes,
    ends: OutLongs,
    first: int,
    out: OutBytes,
) -> tuple[int, int]:
    """`keys` holds each key between its comma and its colon, and then the ending."""
    at, width, room = 0, len(places), len(out) - len(keys) - SLACK
    for row in range(first, size):
        opened = at
        if opened > room:
            return row, opened
        for key in range(width):
            start, end, kind = cell_at(
                row, places[key], bounds, kinds, codes, offsets, code_kinds, size, read_width
            )
            if at + LONGEST_ESCAPE * (end - start) > room:
                return row, opened
            if kind != ABSENT:
                text, start, end = locate(data, values, start, end)
                at = copy_cell(out, at, keys, key_ends[key], key_ends[key + 1])
                at = put_token(out, at, text, start, end, kind)
        at += at == opened
        out[opened], out[at] = OPEN, CLOSE
        ends[row] = at = copy_cell(out, at + 1, keys, key_ends[width], key_ends[width + 1])
    return size, at
