"""What a format implements: a `Reader`, and a `Writer` unless it is only read."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from lookupsite.engine.formats.blocks import Block, Changes, Shape
from lookupsite.engine.formats.encodings import UTF8
from lookupsite.engine.formats.options import Expected, FileOptions, Layout
from lookupsite.engine.formats.source import Cursor, Source
from lookupsite.engine.limits import Limits


class Reader(ABC):
    """Detects files of one format, finds their layout, cuts them into chunks and reads them."""

    signatures: tuple[bytes, ...] = ()  # what such a file starts with

    def detect(self, source: Source, start: bytes) -> bool:
        """Whether the file, which has these first bytes, is in this format."""
        return start.startswith(self.signatures)

    def detect_packed(self, source: Source, layout: Layout, limits: Limits) -> bool:
        """For a format other than text: whether it is what the archive or compression holds."""
        return False

    def inspect(
        self,
        source: Source,
        layout: Layout,
        options: FileOptions,
        limits: Limits,
        expected: Expected,
    ) -> Layout:
        """`layout` with the names of the columns, and whatever else `read` must know."""
        return layout

    def split(self, source: Source, layout: Layout, chunk_bytes: int) -> list[int]:
        """The `Cursor` positions at which chunks of about that size start."""
        return [layout.start]

    @abstractmethod
    def read(
        self, source: Source, layout: Layout, limits: Limits, cursor: Cursor, ahead: int
    ) -> Generator[Block, None, None]:
        """The cursor's records, moving it along. Text fills its first block to `ahead` bytes."""


@dataclass(frozen=True)
class Target:
    """One piece of a result."""

    write: Callable[[Any], object]
    source: Source
    layout: Layout  # of the run's first part, with the columns of all
    shape: Shape
    is_first: bool
    is_last: bool = True
    follows_rows: bool = False  # in the pieces before it
    raw: bool = False
    keeps_every_row: bool = False  # once each, so that `Changes.rows` is always None
    # A typed format notes here the columns that `shape` was wrong about. The piece is then void.
    misfits: set[str] = field(default_factory=set)
    has_parts: bool = False
    schema: bytes = b""  # from `Writer.joined_schema`
    decimal_mark: str = "."  # for typed numbers, in a format that has only text


class Writer(ABC):
    """Writes one chunk's piece of a result."""

    def __init__(self, target: Target) -> None:
        self._target = target

    @abstractmethod
    def write(self, block: Block, changes: Changes) -> None: ...

    def finish(self) -> bytes:
        """Gives what `file_ending` needs to know about this piece."""
        return b""

    @staticmethod
    def joined_schema(parts: Sequence[tuple[Source, Layout]]) -> bytes:
        """What the writers of all pieces must know about the types in a run's several parts."""
        return b""

    @staticmethod
    def file_ending(pieces: Iterable[tuple[int, bytes]]) -> bytes:
        """What follows the pieces, from each one's size and what its writer finished with."""
        return b""


def needs_bom(layout: Layout, encoding: str | None) -> bool:
    """Without one, Excel would take UTF-8 for the encoding that the input was in."""
    return layout.has_bom or encoding not in (None, UTF8)
