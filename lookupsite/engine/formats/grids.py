"""All the cells of a block's result as one `Column`, whose codes have a row for each record.

A writer of rows then makes one pass over a block, where columns would take one each.
"""

from collections.abc import Callable, Sequence

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.column import ABSENT, Column, constant, pool
from lookupsite.engine.formats.blocks import Block, Changes, result_column
from lookupsite.engine.kernels.jit import Bytes, Longs, OutBytes, kernel
from lookupsite.engine.kernels.spans import next_special


def result_grid(
    block: Block,
    changes: Changes,
    names: Sequence[str],
    convert: Callable[[Column, bool], Text],
) -> Column:
    """`convert` gives the text to write for some values, knowing whether a rule wrote them.

    A name that the block lacks is absent.
    """
    block, size = block.without(changes.removed), len(changes.input_rows(block))
    own = set(block.names).difference(changes.removed)
    read = [name for name in names if name in own and name not in changes.written]
    codes, pieces = arrays.empty(size * len(names), np.int32).reshape(size, len(names)), []
    if whole := read and block.grid(names):
        codes[:] = whole.codes if changes.rows is None else whole.codes.take(changes.rows, axis=0)
        pieces.append(Column(convert(whole, False), whole.kinds, whole.codes))
    pooled = len(whole.values) if whole else 0
    for position, name in enumerate(names):
        if name in changes.written or (name in own and not whole):
            each = result_column(block, changes, name)
        elif name in own:
            continue
        else:
            each = constant("", size, ABSENT)
        np.add(each.codes, pooled, out=codes[:, position], casting="unsafe")
        pieces.append(Column(convert(each, name in changes.written), each.kinds, each.codes))
        pooled += len(each.values)
    return pool(pieces or [constant("", 0)], codes)


def find_special(cells: Text, one: int, other: int) -> Array:
    """1 for each cell that holds one of those bytes or a control character, and else 0."""
    _find_special(*arrays.parts(cells), one, other, found := arrays.empty(len(cells), np.uint8))
    return found


@kernel
def _find_special(offsets: Longs, data: Bytes, one: int, other: int, found: OutBytes) -> None:
    special, last = -1, offsets[len(found)]
    for cell in range(len(found)):
        if special < offsets[cell]:
            special = next_special(data, offsets[cell], last, one, other)
        found[cell] = special < offsets[cell + 1]
