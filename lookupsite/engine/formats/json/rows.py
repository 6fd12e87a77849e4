"""The rows of a table as JSON objects."""

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Text
from lookupsite.engine.columns.column import ABSENT
from lookupsite.engine.formats.blocks import Block, Changes, result_names
from lookupsite.engine.formats.grids import find_special, result_grid
from lookupsite.engine.formats.json.objects import BACKSLASH, CLOSE, OPEN, QUOTE
from lookupsite.engine.formats.json.tokens import dumps, in_json_form, put_token, token_room
from lookupsite.engine.kernels.intrinsics import copy
from lookupsite.engine.kernels.jit import Bytes, Ints, Longs, OutBytes, OutLongs, kernel
from lookupsite.engine.kernels.spans import copy_cell


def json_rows(block: Block, changes: Changes, end: str) -> Text:
    """The object of each output row, followed by `end`. It has no key for an absent cell."""
    names = result_names(block.names, changes)
    grid = result_grid(block, changes, names, lambda column, _: in_json_form(column))
    keys = arrays.texts([*(f",{dumps(name)}:" for name in names), end])
    cells = *arrays.parts(grid.values), grid.kinds, find_special(grid.values, QUOTE, BACKSLASH)
    offsets = arrays.empty(len(grid.codes) + 1, np.int64)
    room = _room(*cells, grid.codes.ravel()) + len(grid.codes) * (len(arrays.content(keys)) + 2)
    out = arrays.empty(room, np.uint8)
    _join(*cells, grid.codes.ravel(), *arrays.parts(keys), offsets, out)
    return arrays.text_of(offsets, out)


@kernel
def _room(offsets: Longs, data: Bytes, kinds: Bytes, special: Bytes, codes: Ints) -> int:
    room = 0
    for code in codes:
        cell = np.uint64(code)
        room += token_room(data, offsets[cell], offsets[cell + np.uint64(1)], special[cell])
    return room


@kernel
def _join(
    offsets: Longs,
    data: Bytes,
    kinds: Bytes,
    special: Bytes,
    codes: Ints,
    key_ends: Longs,
    keys: Bytes,
    ends: OutLongs,
    out: OutBytes,
) -> None:
    """`keys` holds each key between its comma and its colon, and then the ending."""
    ends[0] = at = 0
    width = len(key_ends) - 2
    for row in range(len(ends) - 1):
        opened = at
        for key in range(width):
            cell = np.uint64(codes[np.uint64(row * width + key)])
            start, end = offsets[cell], offsets[cell + np.uint64(1)]
            if kinds[cell] != ABSENT:
                at = copy_cell(out, at, keys, key_ends[key], key_ends[key + 1])
                at = put_token(out, at, data, start, end, kinds[cell], special[cell])
        at += at == opened
        out[opened], out[at] = OPEN, CLOSE
        ends[row + 1] = at = copy(out, at + 1, keys, key_ends[width], key_ends[width + 1])
