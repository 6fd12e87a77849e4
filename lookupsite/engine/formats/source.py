"""A file to read, a place in it, and threads that read ahead and write behind."""

import io
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar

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
