"""Steps for kernels that go through text 64 bytes at a time.

A copy of a fixed size needs no call, so these read and write up to 64 bytes past what they are
asked for. Both arrays need that much slack.
"""

import numpy as np

from lookupsite.engine.kernels.intrinsics import LANES, copy
from lookupsite.engine.kernels.jit import Bytes, OutBytes, inline


@inline
def byte_at(data: Bytes, at: int) -> int:
    """An unsigned index spares Numba's test for a negative one."""
    return int(np.int64(data[np.uint64(at)]))


@inline
def first_bits(count: int) -> int:
    return -1 if count >= LANES else (1 << count) - 1


@inline
def running_xor(bits: int) -> int:
    """From the positions of quotes: those from each opening one up to its closing one."""
    bits ^= bits << 1
    bits ^= bits << 2
    bits ^= bits << 4
    bits ^= bits << 8
    bits ^= bits << 16
    return bits ^ (bits << 32)


@inline
def copy_short(out: OutBytes, to: int, data: Bytes, start: int, end: int) -> int:
    """Like `copy`, for up to 64 bytes."""
    copy(out, to, data, start, start + LANES)
    return to + end - start


@inline
def copy_cell(out: OutBytes, to: int, data: Bytes, start: int, end: int) -> int:
    """Like `copy`, for what is mostly short."""
    if end - start <= LANES:
        return copy_short(out, to, data, start, end)
    return int(copy(out, to, data, start, end))
