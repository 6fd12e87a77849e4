"""A file to read, a place in it, and threads that read ahead and write behind."""

import io
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar, cast

from lookupsite.engine.formats.notes import Notes


@dataclass(frozen=True)
class Source:
    name: str
    size: int
    open: Callable[[], BinaryIO]  # seekable
    # What a reader can only load whole, kept so that reading the file again does not repeat it.
    loaded: dict[str, Any] = field(default_factory=dict, init=False, compare=False, repr=False)
    is_on_disk: bool = False  # so that what `open` gives can be mapped

    @classmethod
    def at(cls, path: Path, name: str | None = None) -> Self:
        return cls(name or path.name, path.stat().st_size, lambda: path.open("rb"), True)


_BUFFER_BYTES = 64 << 10  # larger reads go straight into the caller's memory


class SeekableReader(io.RawIOBase):
    """A file of known size that can be read from any position. Subclasses give `fill`."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.position = 0

    def fill(self, buffer: memoryview) -> int:
        """Read at least one byte at `position`. The buffer ends no later than the file."""
        raise NotImplementedError

    def buffered(self) -> BinaryIO:
        return cast(BinaryIO, io.BufferedReader(self, _BUFFER_BYTES))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self.position, self.size)[whence]
        if position < 0:
            raise OSError("That position is before the start of the file.")
        self.position = position
        return position

    def readinto(self, buffer: object) -> int:
        view = memoryview(buffer).cast("B")[: max(self.size - self.position, 0)]  # type: ignore[arg-type]
        count = self.fill(view) if view.nbytes else 0
        self.position += count
        return count

    def readall(self) -> bytes:
        """In large reads: the inherited method would ask for a few kilobytes at a time."""
        return b"".join(iter(lambda: self.read(min(self.size, 8 << 20)), b""))


@dataclass
class Cursor:
    """The part of a file to read, and how far reading has come.

    Positions are bytes of text, or row groups of Parquet. The part holds the records that start
    before `stop`. Unless it is `exact`, the reader first moves `position` on to where a record
    seems to start.
    """

    position: int
    stop: int | None = None
    exact: bool = True
    lines: int = 0  # before `position`
    encoding: str | None = None  # known from the first byte that is not ASCII
    start: int | None = None  # where the first record was taken to be
    progress: float = 0.0
    is_read_ahead: bool = False  # so several of its blocks are in memory at once
    notes: Notes = field(default_factory=dict)


T = TypeVar("T")
_DEPTH = 2


def read_ahead(items: Generator[T, None, None]) -> Generator[T, None, None]:
    """The same items, none of them None, each made while the one before it is in use."""
    with closing(items), ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, items, None) for _ in range(_DEPTH))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item


@contextmanager
def stream_ahead(pieces: Generator[bytes, None, None]) -> Iterator[BinaryIO]:
    """For bytes that are slow to come by, as unpacked ones are. No piece is empty."""
    with closing(read_ahead(pieces)) as coming:
        yield io.BufferedReader(_Pieces(coming))


class _Pieces(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._piece = pieces, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (count := self._piece.readinto(buffer)):
            self._piece = io.BytesIO(next(self._pieces, b""))
        return count or self._piece.readinto(buffer)


@contextmanager
def write_behind(write: Callable[..., object]) -> Iterator[Callable[..., object]]:
    """A `write` that does not wait. What it is given must not change afterwards."""
    pending: deque[Future[object]] = deque()
    with ThreadPoolExecutor(1) as thread:

        def submit(*what: Any) -> None:
            pending.append(thread.submit(write, *what))
            if len(pending) > _DEPTH:
                pending.popleft().result()

        yield submit
        for future in pending:
            future.result()
