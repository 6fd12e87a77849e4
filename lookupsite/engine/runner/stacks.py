"""Putting the rows of small CSV parts into one block.

A pass through the rules has a fixed cost, which is about that of a megabyte of rows.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.formats.blocks import Block, Reject
from lookupsite.engine.formats.csv.block import DelimitedBlock
from lookupsite.engine.formats.csv.scanner import FIRST, WIDTH
from lookupsite.engine.formats.joining import JoinedBlock
from lookupsite.engine.formats.window import BLOCK_BYTES, BLOCK_RECORDS, CR, LF, SLACK

SMALL_PART_BYTES = 4 << 20


class Stack(NamedTuple):
    """A block, and the parts that its rows came from."""

    block: Block
    parts: list[int]
    ends: list[int]  # the row after each part's last

    @classmethod
    def of(cls, part: int, block: Block) -> "Stack":
        return cls(block, [part], [block.size])

    def part_at(self, row: int) -> int:
        return self.parts[bisect_right(self.ends, row)]

    def apart(self) -> Iterator["Stack"]:
        whole = self.block.as_read()
        assert isinstance(whole, DelimitedBlock)
        for part, start, end in zip(self.parts, [0, *self.ends], self.ends, strict=False):
            block = whole.with_rows(whole.rows[start:end], whole.lines[start:end])
            block.rejects = () if start else whole.rejects
            yield Stack.of(part, _joined_like(self.block, block))


def stacked(blocks: Iterable[tuple[int, Block, bool]]) -> Iterator[Stack]:
    """Each block comes with its part, and whether it is worth copying."""
    pile = None
    for part, block, is_small in blocks:
        read = block.as_read()
        fits = is_small and isinstance(read, DelimitedBlock) and read.bytes < SMALL_PART_BYTES
        if pile and not (fits and block.size and pile.takes(block)):
            yield pile.finish()
            pile = None
        if fits and block.size:
            pile = pile or _Pile(block)
            pile.add(part, block)
        else:
            yield Stack.of(part, block)
    if pile:
        yield pile.finish()


class _Pile:
    """Blocks are copied as they come, since each holds buffers far larger than its rows."""

    def __init__(self, first: Block) -> None:
        self._first, self._dialect = first, _dialect(first)
        self._text = arrays.empty(BLOCK_BYTES + 2 * SMALL_PART_BYTES + SLACK, np.uint8)
        self._bounds: list[Array] = []
        self._rows: list[Array] = []
        self._lines: list[Array] = []
        self._rejects: list[Reject] = []
        self._parts: list[int] = []
        self._ends = [0]
        self._bytes = self._cells = self._longest = 0

    def takes(self, block: Block) -> bool:
        has_room = self._bytes < BLOCK_BYTES and self._ends[-1] + block.size <= BLOCK_RECORDS
        return has_room and _dialect(block) == self._dialect

    def add(self, part: int, block: Block) -> None:
        read = block.as_read()
        assert isinstance(read, DelimitedBlock)
        text, rows = read.buffer[: read.bytes], read.rows.copy()
        self._bounds.append(read.bounds[: rows[-1, FIRST] + rows[-1, WIDTH] + 1] + self._bytes)
        rows[:, FIRST] += self._cells
        # The space keeps a last CR apart from an LF that starts the next part.
        ending = b" " if text[-1] in (CR, LF) else f"{read.layout.newline} ".encode()
        for piece in (text, np.frombuffer(ending, np.uint8)):
            self._text[self._bytes : self._bytes + len(piece)] = piece
            self._bytes += len(piece)
        self._cells += len(self._bounds[-1])
        self._longest = max(self._longest, read.longest)
        self._rows.append(rows)
        self._lines.append(read.lines)
        self._rejects += read.rejects
        self._parts.append(part)
        self._ends.append(self._ends[-1] + len(rows))

    def finish(self) -> Stack:
        first = self._first.as_read()
        assert isinstance(first, DelimitedBlock)
        block = first.with_rows(np.concatenate(self._rows), np.concatenate(self._lines))
        block.buffer, block.bytes, block.longest = self._text, self._bytes, self._longest
        block.bounds, block.rejects = np.concatenate(self._bounds), self._rejects
        return Stack(_joined_like(self._first, block), self._parts, self._ends[1:])


def _dialect(block: Block) -> object:
    layout = block.as_read().layout
    return layout and (layout.names, layout.delimiter, layout.quote, layout.padded, layout.newline)


def _joined_like(model: Block, block: Block) -> Block:
    if not (isinstance(model, JoinedBlock) and model.layout):
        return block
    joined = JoinedBlock(block, model.layout)
    joined.source, joined.may_lack_fields = model.source, model.may_lack_fields
    return joined
