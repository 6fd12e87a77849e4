"""A sheet in memory, whatever kind of workbook it came from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lookupsite.engine.columns import arrays, column
from lookupsite.engine.columns.arrays import Array, Mask
from lookupsite.engine.columns.codes import group_numbers
from lookupsite.engine.columns.column import Column
from lookupsite.engine.formats.headers import Row
from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import format_size
from lookupsite.engine.values.text import trim
from lookupsite.errors import Refusal

EMPTY = column.constant("", 1, column.NULL)  # the first of every sheet's values
_LEAST_BYTES = 350 << 20
_TIMES_ITS_SIZE = 100  # an honest workbook takes about 30


@dataclass
class Sheet:
    """Its rows that are not blank, from the first column that has a value to the last."""

    cells: Column  # with a row of codes for each
    lines: Array
    is_filled: Mask  # of each value
    merged_numbers: Array  # for each row, a number that it took from a merged cell above, or 0
    last_line: int
    left: int  # the empty columns before the first

    def after(self, line: int) -> int:
        """The first row below that line."""
        return int(self.lines.searchsorted(line, "right"))

    def column(self, codes: Array) -> Column:
        """With only the values that those codes use."""
        leaders, numbers = group_numbers(codes.astype(np.int64))
        return self.cells.only(codes[leaders]).at(numbers)

    def texts(self, start: int, stop: int) -> list[Row]:
        return self.texts_of(self.cells.codes[start:stop])

    def texts_of(self, codes: Array) -> list[Row]:
        cells = self.column(codes.ravel())
        texts = np.array(cells.values.to_pylist(), object).take(cells.codes)
        return list(texts.reshape(codes.shape).tolist())


def make_sheet(cells: Column, top: int, left: int, merged: Array) -> Sheet:
    """`cells` has a grid of codes, whose corner is there. Rows and columns count from 0.

    `merged` has the top, left and bottom of each merged range. It fills the rows that it spans,
    except blank ones, as where a whole record is merged over several rows.
    """
    (height, width), is_filled = cells.codes.shape, arrays.lengths(trim(cells.values)) > 0
    rows = np.flatnonzero(is_filled[cells.codes].any(axis=1))
    grid, numbers = cells.codes[rows], np.zeros(len(rows), np.int32)
    tops, lefts, bottoms = (merged - [top, left, top]).T
    is_used = (tops < bottoms) & (lefts >= 0) & (lefts < width) & np.isin(tops, rows)
    order = is_used.nonzero()[0][np.lexsort((tops[is_used], lefts[is_used]))]
    firsts, lefts = rows.searchsorted(tops[order]), lefts[order]
    stops = rows.searchsorted(bottoms[order], "right")
    # Ranges that overlap could otherwise stand for many more cells than the sheet has.
    stops[:-1] = np.where(
        lefts[1:] == lefts[:-1], np.minimum(stops[:-1], firsts[1:] + 1), stops[:-1]
    )
    owners, below = arrays.expand(firsts + 1, stops - firsts - 1)
    grid[below, lefts[owners]] = codes = grid[firsts, lefts][owners]
    is_number = cells.kinds[codes] == column.NUMBER
    numbers[below[is_number][::-1]] = codes[is_number][::-1]
    filled = Column(cells.values, cells.kinds, grid)
    return Sheet(filled, rows + top + 1, is_filled, numbers, top + height, left)


class Tab(NamedTuple):
    name: str
    has_cells: bool  # and is not a chart, say
    is_visible: bool


class Workbook(ABC):
    """A tiny file can stand for gigabytes, so what its sheets take in memory is counted."""

    tabs: list[Tab]

    def __init__(self, source: Source) -> None:
        self.source, self.taken = source, 0
        self.allowed = max(_LEAST_BYTES, _TIMES_ITS_SIZE * source.size)

    @abstractmethod
    def load(self, name: str) -> Sheet: ...

    def too_large(self) -> Refusal:
        return Refusal(
            f"Reading the workbook would take over the limit of {format_size(self.allowed)} of "
            "memory. Delete stray cells far below or beside the table, or save the sheet as CSV.",
            "limit",
        )
