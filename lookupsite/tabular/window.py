"""A text file, a block at a time, from a cursor on."""

import mmap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from lookupsite.errors import Refusal
from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array
from lookupsite.tabular.decoding import UTF8, is_wide, wrong_encoding
from lookupsite.tabular.limits import Limits
from lookupsite.tabular.source import Cursor, Source
from lookupsite.tabular.unpacking import unpacked

BLOCK_BYTES = 16 << 20
BLOCK_RECORDS = 1 << 16  # about: rules need memory by the record, however short it is
SLACK = 128  # after the text of every buffer, so that kernels can read whole vectors
CR, LF = b"\r\n"
_COPIED_BYTES = 8 << 20  # a block that is not mapped takes the worker's own memory
_PAST_STOP = 16 << 10
_ADVICE_BYTES = 1 << 20  # Linux heeds only the start of a longer request to read ahead


class Window:
    """`buffer[:size]` is the text from the cursor on. No buffer is ever written to again."""

    def __init__(
        self,
        stream: Any,
        cursor: Cursor,
        limits: Limits,
        share_read: Callable[[], float],
        mappable_bytes: int = 0,
    ) -> None:
        self.cursor, self.limits = cursor, limits
        self.buffer: Array = np.zeros(SLACK, np.uint8)
        self.size = 0
        self.ended = False
        self._stride = 4 * BLOCK_RECORDS
        self._stream, self._share_read, self._mappable_bytes = stream, share_read, mappable_bytes

    @property
    def room(self) -> int:
        """The bytes in which a record may still start."""
        stop = self.cursor.stop
        return self.size if stop is None else min(self.size, stop - self.cursor.position)

    @property
    def finished(self) -> bool:
        stop = self.cursor.stop
        return (self.ended and not self.size) or (stop is not None and self.cursor.position >= stop)

    def fill(self, wanted: int | None = None) -> None:
        if wanted is None:
            wanted = min(BLOCK_BYTES, self._stride)
            if not self._mappable_bytes:
                wanted = min(wanted, _COPIED_BYTES)
            if self.cursor.stop is not None:
                wanted = min(wanted, self.cursor.stop - self.cursor.position + _PAST_STOP)
        if self.ended or self.size >= wanted:
            return
        if self.cursor.position + wanted + SLACK <= self._mappable_bytes:
            self._map(wanted)
        else:
            self._read(wanted)
        self.limits.check_file(self.cursor.position + self.size)

    def _map(self, wanted: int) -> None:
        """Nothing is copied, and the disk fetches the next block while this one is worked on."""
        start = self.cursor.position
        first = start - start % mmap.ALLOCATIONGRANULARITY
        size = min(start + 2 * wanted + SLACK, self._mappable_bytes) - first
        file = self._stream.fileno()
        pages = mmap.mmap(file, size, mmap.MAP_PRIVATE, mmap.PROT_READ, offset=first)
        for at in range(0, size, _ADVICE_BYTES):
            pages.madvise(mmap.MADV_WILLNEED, at, _ADVICE_BYTES)
        self.buffer = np.frombuffer(pages, np.uint8, wanted + SLACK, start - first)
        self.size = wanted
        self._stream.seek(start + wanted)

    def _read(self, wanted: int) -> None:
        buffer = arrays.empty(wanted + SLACK, np.uint8)
        buffer[: self.size] = self.buffer[: self.size]
        while self.size < wanted and not self.ended:
            count = self._stream.readinto(buffer.data[self.size : wanted])
            self.size += count
            self.ended = not count
        self.buffer = buffer

    def grow(self) -> None:
        """Make room for a record that does not end in the window."""
        if self.size > self.limits.record_bytes:
            raise self.limits.oversized_record(self.cursor.lines + 1)
        self.fill(min(2 * self.size + 1, self.limits.record_bytes + SLACK))

    def advance(self, size: int, lines: int = 0, records: int = 0) -> None:
        """`records` is for text in which a line is not about one record."""
        self.buffer, self.size = self.buffer[size:], self.size - size
        self.cursor.position += size
        self.cursor.lines += lines
        if records or lines:
            self._stride = size * BLOCK_RECORDS // (records or lines)
        self.cursor.progress = min(1.0, self._share_read())

    def whole_size(self) -> int:
        """`size`, less a last CR whose LF may be yet to come."""
        return self.size - int(not self.ended and self.size and self.buffer[self.size - 1] == CR)


@contextmanager
def open_window(
    source: Source, compression: str | None, cursor: Cursor, limits: Limits
) -> Iterator[Window]:
    with source.open() as file, unpacked(file, compression, limits) as stream:
        if not compression and not is_wide(cursor.encoding):
            begin, end = file.seek(cursor.position), cursor.stop or source.size
            yield Window(
                file,
                cursor,
                limits,
                lambda: (cursor.position - begin) / max(end - begin, 1),
                source.size if source.is_on_disk else 0,
            )
            return
        try:
            if is_wide(cursor.encoding):
                stream = pa.transcoding_input_stream(
                    pa.PythonFile(stream, "r"), cursor.encoding, UTF8
                )
            stream.read(cursor.position)
            yield Window(stream, cursor, limits, lambda: file.tell() / source.size)
        except UnicodeError:
            raise Refusal(wrong_encoding(cursor.encoding), "encoding") from None


def with_slack(data: Array | bytes) -> Array:
    buffer = arrays.empty(len(data) + SLACK, np.uint8)
    buffer[: len(data)] = np.frombuffer(data, np.uint8)
    return buffer


def line_starts(window: Window) -> Iterator[int]:
    """The offsets in the window that follow a line end."""
    text = window.buffer[: window.whole_size()]
    ends = (text == LF) | (text == CR)
    ends[:-1] &= (text[:-1] != CR) | (text[1:] != LF)
    return (int(end) + 1 for end in ends.nonzero()[0])


def seek_line(window: Window) -> None:
    """Fill the window until it shows a line end, or the end of the file."""
    window.fill(4 * _PAST_STOP)
    while not window.ended and next(line_starts(window), None) is None:
        window.grow()
