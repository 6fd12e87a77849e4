"""The files that hold tables and indexes: Arrow IPC files of one batch, followed by a checksum.

They are mapped into memory, where a damaged file would give wrong answers in silence, and one that
has been cut short would kill the process.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from zlib_ng import zlib_ng

from lookupsite.engine.columns import arrays, spool
from lookupsite.errors import Refusal

Index = Mapping[str, Any]  # NumPy arrays of one dimension and text columns, by name

CHECKED_BYTES = 256 << 20  # of a larger file, this much is checked, in evenly spread blocks
_BLOCK_BYTES = 1 << 20
_MARK = b"LKS1"
_TRAILER_BYTES = 4 + len(_MARK)


class DamagedFile(Refusal):
    def __init__(self, message: str = "The table's file is damaged.") -> None:
        super().__init__(message, "damaged")


class MappedFile:
    """Raises `DamagedFile` unless the file is as it was written."""

    def __init__(self, path: Path, needs_checksum: bool = True) -> None:
        self._path, self._stamp = path, path.stat()
        self._data, self._needs_checksum = spool.map_file(path), needs_checksum
        self.batch = self._checked()

    @property
    def exists(self) -> bool:
        return self._path.exists()

    @property
    def is_intact(self) -> bool:
        """Whether the mapping can still be read. Unless the file was touched, it costs a `stat`."""
        try:
            now = self._path.stat()
        except FileNotFoundError:
            return True  # a mapping outlives its file's name
        if (now.st_ino, now.st_size) != (self._stamp.st_ino, self._stamp.st_size):
            return False
        if now.st_mtime_ns != self._stamp.st_mtime_ns:
            try:
                self._checked()
            except DamagedFile:
                return False
            self._stamp = now
        return True

    def _checked(self) -> pa.RecordBatch:
        data = self._data
        has_checksum = len(data) > _TRAILER_BYTES and data[-len(_MARK) :].to_pybytes() == _MARK
        if has_checksum:
            data, trailer = data[:-_TRAILER_BYTES], data[-_TRAILER_BYTES:].to_pybytes()
            if trailer != _trailer(data):
                raise DamagedFile
        elif self._needs_checksum:
            raise DamagedFile
        try:
            batch = pa.ipc.open_file(data).get_batch(0)
            batch.validate(full=not has_checksum and len(data) <= CHECKED_BYTES)
        except (pa.ArrowException, OSError, ValueError):
            raise DamagedFile from None
        return batch


def write_batch(path: Path, batch: pa.RecordBatch) -> None:
    options = pa.ipc.IpcWriteOptions(allow_64bit=True)
    with (
        pa.OSFile(str(path), "wb") as file,
        pa.ipc.new_file(file, batch.schema, options=options) as writer,
    ):
        writer.write_batch(batch)
    trailer = _trailer(spool.map_file(path))
    with path.open("ab") as appended:
        appended.write(trailer)


def _trailer(data: pa.Buffer) -> bytes:
    view = memoryview(data)
    step = _BLOCK_BYTES * -(-len(view) // CHECKED_BYTES)
    checksum = zlib_ng.crc32(view[-_BLOCK_BYTES:], len(view) & 0xFFFFFFFF)
    for start in range(0, len(view), step):
        checksum = zlib_ng.crc32(view[start : start + _BLOCK_BYTES], checksum)
    return checksum.to_bytes(4, "little") + _MARK


def pack_arrays(named: Index, metadata: dict[bytes, bytes] | None = None) -> pa.RecordBatch:
    """Each array as a single cell, so that arrays of different lengths share one batch."""
    return pa.record_batch({key: _as_list(each) for key, each in named.items()}, metadata=metadata)


def unpack_arrays(batch: pa.RecordBatch) -> Index:
    return {
        key: _from_list(cell) for key, cell in zip(batch.schema.names, batch.columns, strict=True)
    }


def _as_list(array: Any) -> pa.LargeListArray:
    values = arrays.to_arrow(array) if isinstance(array, np.ndarray) else array
    return pa.LargeListArray.from_arrays(arrays.to_arrow(np.array([0, len(values)])), values)


def _from_list(cell: pa.LargeListArray) -> Any:
    values = cell.values
    if values.type == arrays.TEXT:
        return values
    if values.type == pa.bool_():
        return arrays.to_mask(values)
    return arrays.to_numpy(values, str(values.type).replace("double", "float64"))
