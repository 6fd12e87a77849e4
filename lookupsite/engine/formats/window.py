"""A text file, a block at a time, from a cursor on."""

import codecs
import mmap
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.formats.archives import unpacked
from lookupsite.engine.formats.encodings import is_wide, wrong_encoding
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.formats.source import Cursor, Source, stream_ahead
from lookupsite.engine.limits import Limits
from lookupsite.errors import Refusal

BLOCK_BYTES = 16 << 20
BLOCK_RECORDS = 1 << 16  # about: rules need memory by the record, however short it is
SLACK = 128  # after the text of every buffer, so that kernels can read whole vectors
CR, LF = b"\r\n"
HEAD_BYTES = 256 << 10  # from which a file's layout is guessed
TAIL_BYTES = 256 << 10  # in which its footer is looked for

# From a text's head, its tail, and whether that tail is all of it: the size of the footer.
FindFooter: TypeAlias = Callable[[bytes, bytes, bool], int]

_PIECE_BYTES = 2 << 20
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
        end: int | None,
        mappable_bytes: int = 0,
    ) -> None:
        self.cursor, self.limits, self._end = cursor, limits, end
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
            if self.cursor.is_read_ahead and not self._mappable_bytes:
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
        most = wanted if self._end is None else min(wanted, self._end - self.cursor.position)
        buffer = arrays.empty(max(most, self.size) + SLACK, np.uint8)
        buffer[: self.size] = self.buffer[: self.size]
        while self.size < wanted and not self.ended:
            count = self._stream.readinto(buffer.data[self.size : max(most, 0)])
            self.size += count
            self.ended = not count
        if self.ended:
            self.size = size_without_ctrl_z(buffer.data[: self.size])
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


def is_seekable(layout: Layout) -> bool:
    """Whether a position in the text is that position in the file."""
    return not (layout.compression or layout.archive or is_wide(layout.encoding))


@contextmanager
def open_window(
    source: Source,
    layout: Layout,
    cursor: Cursor,
    limits: Limits,
    find_footer: FindFooter | None = None,
) -> Iterator[Window]:
    """`find_footer` is for a stream whose end the layout does not know."""
    with source.open() as file, unpacked(file, layout, limits) as stream:
        if is_seekable(layout):
            size = source.size if layout.end is None else layout.end
            begin, stop = file.seek(cursor.position), cursor.stop or size

            def share_read() -> float:
                return (cursor.position - begin) / max(stop - begin, 1)

            yield Window(file, cursor, limits, share_read, size, size * source.is_on_disk)
            return
        try:
            with stream_ahead(_pieces(stream, layout.encoding, find_footer)) as text:
                left = cursor.position
                while left and (passed := text.read(min(left, _PIECE_BYTES))):
                    left -= len(passed)
                yield Window(text, cursor, limits, lambda: file.tell() / source.size, layout.end)
        except UnicodeError:
            raise Refusal(wrong_encoding(cursor.encoding), "encoding") from None


def _pieces(
    stream: Any, encoding: str | None, find_footer: FindFooter | None
) -> Generator[bytes, None, None]:
    """The first pieces are small, for whoever wants only the head. The last are held back."""
    read = stream.read
    if encoding and is_wide(encoding):
        decoder = codecs.getincrementaldecoder(encoding)()

        def read(size: int) -> bytes:
            text = ""
            while not text and (data := stream.read(size)):
                text = decoder.decode(data)
            return (text or decoder.decode(b"", final=True)).encode()

    held: deque[bytes] = deque()
    head, size = b"", 0
    while piece := read(min(max(size // 2, HEAD_BYTES), _PIECE_BYTES)):
        head, size = head + piece[: HEAD_BYTES - len(head)], size + len(piece)
        held.append(piece)
        while held and sum(map(len, held)) - len(held[0]) >= TAIL_BYTES * bool(find_footer):
            yield held.popleft()
    if find_footer:
        last = b"".join(held)
        if last := last[: len(last) - find_footer(head, last[-TAIL_BYTES:], size <= TAIL_BYTES)]:
            yield last


def size_without_ctrl_z(text: bytes | memoryview) -> int:
    """`copy a.csv+b.csv` and older exports leave that mark at the end of a file."""
    return len(text) - (text[-1:] == b"\x1a")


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
