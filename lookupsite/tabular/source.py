"""A file to read, wherever it is kept."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Self

from lookupsite.tabular.notes import Notes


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
