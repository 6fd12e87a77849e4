"""Arrays that may outgrow memory: past a size they live in temporary files, mapped."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from lookupsite.engine.columns.arrays import Array, Text, concat, content, parts, take, text_of

SPOOL_BYTES = 32 << 20
HEAP_ARRAY_BYTES = 512 << 20
SLICE_ROWS = 1 << 17
SLICE_BYTES = 16 << 20


class Spool:
    """One column of text, appended piece by piece."""

    def __init__(self, memory_bytes: int = SPOOL_BYTES) -> None:
        self._memory_bytes = memory_bytes
        self._held: list[Text] = []
        self._held_bytes = 0
        self._written = 0
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def append(self, cells: Text) -> None:
        self._held.append(cells)
        self._held_bytes += len(content(cells)) + 8 * len(cells)
        if self._held_bytes > self._memory_bytes:
            self._flush()

    def finish(self) -> Text:
        if self._folder is None:
            return concat(self._held)
        self._flush()
        with self._folder as folder:  # a mapping outlives its file's name
            offsets, data = (map_file(Path(folder, name)) for name in ("offsets", "data"))
        return text_of(np.frombuffer(offsets, np.int64), data)

    def _flush(self) -> None:
        if self._folder is None:
            self._folder = tempfile.TemporaryDirectory(prefix="spool-")
            Path(self._folder.name, "offsets").write_bytes(bytes(8))
        folder = Path(self._folder.name)
        # Opened for each flush, because 2,000 columns would run out of file descriptors.
        with (folder / "offsets").open("ab") as ends, (folder / "data").open("ab") as data:
            for cells in self._held:
                offsets, _ = parts(cells)
                ends.write((offsets[1:] + (self._written - offsets[0])).data)
                self._written += data.write(content(cells).data)
        self._held, self._held_bytes = [], 0


def map_file(path: Path) -> pa.Buffer:
    with pa.memory_map(str(path)) as mapped:
        return mapped.read_buffer()


def zeros(size: int, dtype: DTypeLike) -> Array:
    if size * np.dtype(dtype).itemsize <= HEAP_ARRAY_BYTES:
        return np.zeros(size, dtype)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=size))


def row_slices(*columns: Text) -> Iterator[slice]:
    """Runs of rows that are small enough to work on in memory."""
    rows = len(columns[0])
    size = sum(len(content(column)) for column in columns)
    step = max(1, min(SLICE_ROWS, SLICE_BYTES * rows // max(size, 1)))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def transform(change: Callable[..., Text], *columns: Text) -> Text:
    """`change` applied to long columns a slice at a time."""
    spool = Spool()
    for rows in row_slices(*columns):
        spool.append(change(*(column[rows] for column in columns)))
    return spool.finish()


def take_many(column: Text, rows: Array) -> Text:
    """Like `take`, for more rows than memory holds."""
    spool = Spool()
    step = next(row_slices(column), slice(0, 0)).stop
    step = SLICE_ROWS if step == len(column) else step
    for start in range(0, len(rows), step):
        spool.append(take(column, rows[start : start + step]))
    return spool.finish()
