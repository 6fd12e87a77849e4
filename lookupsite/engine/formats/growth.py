"""How much rules have added to a block. A long cell is held once, until each record gets a copy."""

from collections.abc import Iterator

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.formats.blocks import Changes

SLICE_BYTES = 32 << 20


def in_slices(changes: Changes) -> Iterator[Changes]:
    """The changes in runs of rows, each small enough to write out in memory. Mostly just one."""
    if (sizes := _row_sizes(changes)) is None:
        yield changes
    else:
        for rows in arrays.slices(sizes, SLICE_BYTES):
            yield changes.take(np.arange(rows.start, rows.stop))


def check_growth(changes: Changes, most: int = 2 * SLICE_BYTES) -> None:
    """For results that must be made in one piece."""
    if (sizes := _row_sizes(changes)) is not None:
        arrays.check_room(int(sizes.sum()), most)


def _row_sizes(changes: Changes) -> Array | None:
    """The bytes written to each row, or None if they are plainly few."""
    columns = changes.written.values()
    if sum(each.values.get_total_buffer_size() * len(each.codes) for each in columns) < SLICE_BYTES:
        return None
    sizes = [arrays.lengths(each.values) for each in columns]
    pairs = list(zip(sizes, columns, strict=True))
    if sum(int(size.max(initial=0)) * len(each.codes) for size, each in pairs) < SLICE_BYTES:
        return None
    return np.asarray(sum(size[each.codes] for size, each in pairs))
