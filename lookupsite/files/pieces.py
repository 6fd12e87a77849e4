"""A result is an ordered list of pieces, so that workers write at once and nothing is copied."""

import bisect
import itertools
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

from lookupsite.engine.formats.source import SeekableReader, Source
from lookupsite.files import store


class Piece(NamedTuple):
    key: str
    size: int


def join(pieces: Sequence[Piece], folder: str) -> list[Piece]:
    """Make the pieces ready to be downloaded."""
    joined = store.backend().join(pieces, store.new_key(folder)) if len(pieces) != 1 else pieces
    return [Piece(*piece) for piece in joined]


def pieces_source(pieces: Sequence[Piece], name: str) -> Source:
    if len(pieces) == 1:
        return store.source(pieces[0].key, name, pieces[0].size)
    return Source(
        name, sum(piece.size for piece in pieces), lambda: _PiecesReader(pieces).buffered()
    )


class _PiecesReader(SeekableReader):
    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces = pieces
        self.starts = [0, *itertools.accumulate(piece.size for piece in pieces)]
        self.opened: dict[int, BinaryIO] = {}  # never more than one
        super().__init__(self.starts[-1])

    def fill(self, buffer: memoryview) -> int:
        index = bisect.bisect_right(self.starts, self.position) - 1
        key, size = self.pieces[index]
        if index not in self.opened:
            self._close_piece()
            self.opened[index] = store.source(key, size=size).open()
        file = self.opened[index]
        offset = file.seek(self.position - self.starts[index])
        if not (count := int(file.readinto(buffer[: size - offset]))):  # type: ignore[attr-defined]
            raise OSError(f"The stored piece {key} is cut short.")
        return count

    def close(self) -> None:
        self._close_piece()
        super().close()

    def _close_piece(self) -> None:
        while self.opened:
            self.opened.popitem()[1].close()
