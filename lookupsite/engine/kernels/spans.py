"""Steps for kernels that go through many short cells. None reads or writes past an array's end."""

from lookupsite.engine.kernels.intrinsics import (
    LANES,
    copy,
    lowest_bit,
    positions_below,
    positions_of,
)
from lookupsite.engine.kernels.jit import Bytes, OutBytes, inline

_SHORT, _SPACE = 32, 32


@inline
def copy_cell(out: OutBytes, at: int, data: Bytes, start: int, end: int) -> int:
    """Like `copy`, but it may overwrite what follows in `out`: a fixed size needs no call."""
    if end - start <= _SHORT and start + _SHORT <= len(data) and at + _SHORT <= len(out):
        copy(out, at, data, start, start + _SHORT)
        return at + end - start
    return int(copy(out, at, data, start, end))


@inline
def next_special(data: Bytes, at: int, end: int, one: int, other: int) -> int:
    """The position of the next `one`, `other` or control character, or else at least `end`."""
    while at < end and at + LANES <= len(data):
        marks = positions_of(data, at, one, other) | positions_below(data, at, _SPACE)
        if marks:
            return int(at + lowest_bit(marks))
        at += LANES
    while at < end and data[at] != one and data[at] != other and data[at] >= _SPACE:
        at += 1
    return at
