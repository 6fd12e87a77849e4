"""Arrays of text, and the way between Arrow and NumPy with nothing copied."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from lookupsite.engine.kernels.intrinsics import copy, prefetch
from lookupsite.engine.kernels.jit import Bytes, Longs, OutBytes, OutLongs, kernel
from lookupsite.engine.limits import format_size
from lookupsite.errors import Refusal

Text: TypeAlias = pa.LargeStringArray  # never holds nulls: an empty cell is ""
Array: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]

TEXT = pa.large_string()
_POOLED_BYTES = 1 << 16
BATCH_BYTES = 128 << 20  # what rules may make of a batch, of which several copies are then alive
_largest: ContextVar[int] = ContextVar("largest", default=1 << 30)  # array that may be made
_FETCH_AHEAD, _SHORT = 48, 32


def empty(size: int, dtype: DTypeLike) -> Array:
    """Like `np.empty`. Large ones come from Arrow's pool, which reuses pages between blocks."""
    if size < _POOLED_BYTES:
        return np.empty(size, dtype)
    check_room(size)
    return np.frombuffer(pa.allocate_buffer(size * np.dtype(dtype).itemsize), dtype)


def check_room(size: int, most: int = 0) -> None:
    if size > (most := most or _largest.get()):
        problem = f"One batch of records would grow past the limit of {format_size(most)}."
        raise Refusal(f"{problem} Write less to each, or send fewer at once.", "limit")


@contextmanager
def at_most(size: int) -> Iterator[None]:
    """Refuse to make any array that is larger."""
    token = _largest.set(size)
    try:
        yield
    finally:
        _largest.reset(token)


def text_of(offsets: Array, data: Array | bytes) -> Text:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(TEXT, len(offsets) - 1, buffers)


def texts(cells: Iterable[str]) -> Text:
    # Not `pa.array`, whose first call imports pandas, if it is installed, and that is slow.
    encoded = [b"", *map(str.encode, cells)]
    lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
    return text_of(lengths.cumsum(), b"".join(encoded))


def blanks(size: int) -> Text:
    return text_of(np.zeros(size + 1, np.int64), b"")


def parts(text: Text) -> tuple[Array, Array]:
    """The offsets and the bytes: cell `i` is `data[offsets[i]:offsets[i + 1]]`."""
    _, offsets, data = text.buffers()
    return (
        np.frombuffer(offsets, np.int64, len(text) + 1, text.offset * 8),
        np.frombuffer(data or b"", np.uint8),
    )


def content(text: Text) -> Array:
    """The bytes of every cell, end to end."""
    offsets, data = parts(text)
    return data[offsets[0] : offsets[-1]]


def lengths(text: Text) -> Array:
    """Each cell's size in bytes."""
    offsets, _ = parts(text)
    return offsets[1:] - offsets[:-1]


def is_ascii(data: Array) -> bool:
    return not len(data) or bool(data.max() < 0x80)


def to_mask(flags: pa.BooleanArray) -> Mask:
    bits = np.frombuffer(flags.buffers()[1] or b"", np.uint8)
    start = flags.offset
    return np.unpackbits(bits, count=start + len(flags), bitorder="little")[start:].view(bool)


def to_numpy(numbers: pa.Array, dtype: DTypeLike) -> Array:
    start = numbers.offset * np.dtype(dtype).itemsize
    return np.frombuffer(numbers.buffers()[1] or b"", dtype, len(numbers), start)


def to_arrow(numbers: Array) -> pa.Array:
    stored = np.packbits(numbers, bitorder="little") if numbers.dtype == bool else numbers
    buffers = [None, pa.py_buffer(np.ascontiguousarray(stored))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def take(text: Text, rows: Array) -> Text:
    """The cells at `rows`, where -1 gives an empty cell."""
    bounds, data = parts(text)
    starts, offsets = empty(len(rows), np.int64), empty(len(rows) + 1, np.int64)
    if (size := _locate(bounds, np.ascontiguousarray(rows, np.int64), starts, offsets)) < 0:
        raise IndexError("A row is past the end of the column.")
    _copy_cells(data, starts, offsets, out := empty(size, np.uint8))
    return text_of(offsets, out)


def gather(data: Array, starts: Array, ends: Array) -> Text:
    """The cells `data[starts[i]:ends[i]]`."""
    offsets = empty(len(starts) + 1, np.int64)
    size = _add_up(starts, np.ascontiguousarray(ends, np.int64), offsets)
    _copy_cells(data, starts, offsets, out := empty(size, np.uint8))
    return text_of(offsets, out)


def only(text: Text, chosen: Mask) -> Text:
    """`text`, with every other cell emptied."""
    return text if chosen.all() else take(text, np.where(chosen, np.arange(len(text)), -1))


def concat(pieces: list[Text]) -> Text:
    return pieces[0] if len(pieces) == 1 else pa.concat_arrays(pieces or [blanks(0)])


def replace(text: Text, rows: Array, cells: Text) -> Text:
    """`text`, with `cells` at `rows`."""
    if not len(rows):
        return text
    order = np.arange(len(text))
    order[rows] = np.arange(len(text), len(text) + len(rows))
    return take(concat([text, cells]), order)


def distinct(numbers: Array) -> Array:
    """In order. `np.unique` takes three times as long."""
    ordered = np.sort(numbers)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def expand(starts: Array, counts: Array) -> tuple[Array, Array]:
    """Every `(i, starts[i] + j)` with `j` below `counts[i]`, as two arrays."""
    starts, counts = (np.ascontiguousarray(each, np.int64) for each in (starts, counts))
    owners, positions = np.empty((2, int(counts.sum()) + 1), np.int64)
    _expand(starts, counts, owners, positions)
    return owners[:-1], positions[:-1]


def slices(sizes: Array, limit: int) -> Iterator[slice]:
    """Runs of items whose sizes add up to about `limit`. An item over it stands alone."""
    totals = sizes.cumsum()
    start = 0
    while start < len(sizes):
        before = int(totals[start - 1]) if start else 0
        stop = max(start + 1, int(totals.searchsorted(before + limit, "right")))
        yield slice(start, stop)
        start = stop


@kernel
def _locate(bounds: Longs, rows: Longs, starts: OutLongs, offsets: OutLongs) -> int:
    offsets[0] = size = 0
    for i in range(len(rows)):
        prefetch(bounds, rows[min(i + _FETCH_AHEAD, len(rows) - 1)])
        row = rows[i]
        if row >= len(bounds) - 1:
            return -1
        starts[i] = bounds[max(row, 0)]
        offsets[i + 1] = size = size + bounds[max(row + 1, 0)] - starts[i]
    return size


@kernel
def _expand(starts: Longs, counts: Longs, owners: OutLongs, positions: OutLongs) -> None:
    """Nothing is written past the end, even for a count below zero."""
    at, last = 0, len(owners) - 1
    for i in range(len(counts)):
        owners[at], positions[at] = i, starts[i]  # so that 0 or 1 takes no branch
        for j in range(1, min(counts[i], last - at)):
            owners[at + j], positions[at + j] = i, starts[i] + j
        at = min(at + max(counts[i], 0), last)


@kernel
def _add_up(starts: Longs, ends: Longs, offsets: OutLongs) -> int:
    offsets[0] = size = 0
    for i in range(len(starts)):
        offsets[i + 1] = size = size + ends[i] - starts[i]
    return size


@kernel
def _copy_cells(data: Bytes, starts: Longs, offsets: Longs, out: OutBytes) -> None:
    for i in range(len(starts)):
        prefetch(data, starts[min(i + _FETCH_AHEAD, len(starts) - 1)])
        start, at, size = starts[i], offsets[i], offsets[i + 1] - offsets[i]
        if size <= _SHORT and start + _SHORT <= len(data) and at + _SHORT <= len(out):
            copy(out, at, data, start, start + _SHORT)  # a fixed size needs no call
        else:
            copy(out, at, data, start, start + size)
