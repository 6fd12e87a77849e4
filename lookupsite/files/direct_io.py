"""Writing a large file straight to the disk, on a thread, while its next blocks are being made.

Filling the page cache takes a fifth of a run's CPU time, and leaves all the waiting to `fsync`.
"""

import errno
import fcntl
import io
import mmap
import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

BUFFER_BYTES = 4 << 20  # direct I/O takes only whole pages, from memory that starts at a page
_MOST_PENDING = 5
_O_DIRECT = getattr(os, "O_DIRECT", 0)  # macOS has none
_spare_buffers: SimpleQueue[mmap.mmap] = SimpleQueue()  # fresh memory is as dear as the cache


class DirectWriter(io.BufferedIOBase):
    """Takes over the descriptor of an empty file. A failed write is raised by `close` at latest."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._size = descriptor, 0
        self._thread = ThreadPoolExecutor(1)
        self._pending: deque[Future[None]] = deque()
        self._buffer = _take_buffer()
        self._set_flags(_O_DIRECT)

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Only back to the start, to write the file again."""
        if (offset, whence) != (0, io.SEEK_SET):
            raise io.UnsupportedOperation("seek")
        while self._pending:
            self._pending.popleft().result()
        self._buffer.seek(0)
        self._size = os.lseek(self._descriptor, 0, io.SEEK_SET)
        return 0

    def truncate(self, size: int | None = None) -> int:
        os.ftruncate(self._descriptor, size := self._size if size is None else size)
        return size

    def write(self, data: Any) -> int:
        rest = view = memoryview(data).cast("B")
        while rest:
            count = self._buffer.write(rest[: BUFFER_BYTES - self._buffer.tell()])
            rest, self._size = rest[count:], self._size + count
            if self._buffer.tell() == BUFFER_BYTES:
                self._pending.append(self._thread.submit(self._store, self._buffer))
                self._buffer = _take_buffer()
            if len(self._pending) > _MOST_PENDING:
                self._pending.popleft().result()
        return len(view)

    def close(self) -> None:
        if self.closed:
            return
        try:
            self._thread.shutdown()
            for future in self._pending:
                future.result()
            self._set_flags(0)
            self._store(self._buffer)
        finally:
            super().close()
            os.close(self._descriptor)

    def _store(self, buffer: mmap.mmap) -> None:
        rest = memoryview(buffer)[: buffer.tell()]
        while rest:
            try:
                rest = rest[os.write(self._descriptor, rest) :]
            except OSError as error:
                if error.errno != errno.EINVAL:
                    raise
                self._set_flags(0)  # the disk takes no direct write, or none of this size
                rest = rest[os.write(self._descriptor, rest) :]
        buffer.seek(0)
        _spare_buffers.put(buffer)

    def _set_flags(self, flags: int) -> None:
        with suppress(OSError):  # not every file system has direct I/O
            fcntl.fcntl(self._descriptor, fcntl.F_SETFL, flags)


def _take_buffer() -> mmap.mmap:
    with suppress(Empty):
        return _spare_buffers.get_nowait()
    buffer = mmap.mmap(-1, BUFFER_BYTES, mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):  # fewer pages make fewer requests to the disk
        buffer.madvise(mmap.MADV_HUGEPAGE)
    return buffer
