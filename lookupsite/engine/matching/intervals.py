"""The common part of the operators on ranges.

The rows' bounds cut the line of points into slots, so a value is a slot and a row is a run of
slots. One more slot is for an empty value, which only a row with no bounds holds. Each group has
a line of its own, and the lines are laid end to end.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask
from lookupsite.engine.documents.document import Document, Match
from lookupsite.engine.kernels.jit import Longs, OutInts, inline, kernel
from lookupsite.engine.matching.buckets import PAIRS_AT_ONCE, Pairs
from lookupsite.engine.matching.inputs import Input
from lookupsite.engine.matching.operator import Searcher
from lookupsite.engine.tables.points import (
    build_search_levels,
    integer_points,
    just_after,
    search_bounds,
)
from lookupsite.engine.tables.table import Index, Table


@dataclass(frozen=True)
class Bounds:
    first: Array  # points, both included
    last: Array
    has_first: Mask  # or the row reaches to the end of the line
    has_last: Mask
    widths: Array
    closed: Mask  # the table gives both bounds
    usable: Mask | bool = True


class IntervalOperator(Searcher):
    """A subclass says what the rows' bounds are, and what points the inputs are."""

    has_case = False

    def __init__(self, table: Table, match: Match, document: Document, format_: str = "") -> None:
        super().__init__(table, match, document)
        self.index_key.append(format_)
        self.stored = table.index(self.index_key, self._build)
        self._slots = len(self.stored["rungs"]) // 2 + 3
        self.crowding = np.inf if self.exclusive else float(self.stored["crowding"][0])

    @abstractmethod
    def bounds(self) -> Bounds: ...

    @abstractmethod
    def points(self, given: Input) -> tuple[Array, Mask]:
        """Each value's point, and whether it has one."""

    def read(self, given: Input) -> Array:
        points, valid = self.points(given)
        return np.where(
            valid, search_bounds(self.stored, points), np.where(given.filled, -1, self._slots - 2)
        )

    def rank(self, read: Array, values: Array, rows: Array) -> Array:
        return np.asarray(self.stored["ranks"][rows])

    def holds(self, read: Array, values: Array, rows: Array) -> Mask:
        slots = read[values]
        return np.asarray(
            (self.stored["starts"][rows] <= slots) & (slots < self.stored["stops"][rows])
        )

    def arrange(self, rows: Array, groups: Array | None, alone: bool) -> Index:
        """Rows of like width go together, so that those that start near a slot mostly hold it."""
        starts, stops = self._runs(rows, groups, alone)
        rows, starts, stops = (each[starts < stops] for each in (rows, starts, stops))
        classes = np.frexp(stops - starts)[1]
        order = np.lexsort((starts, classes))
        powers, firsts = np.unique(classes[order], return_index=True)
        return {
            "rows": rows[order],
            "starts": starts[order],
            "stops": stops[order],
            "reaches": 1 << powers.astype(np.int64),
            "classes": np.append(firsts, len(rows)),
        }

    def candidates(
        self, index: Index, read: Array, values: Array, groups: Array | None
    ) -> Iterator[Pairs]:
        slots, classes = self._laid_out(read[values], groups), index["classes"]
        shape = len(slots), len(index["reaches"])
        begins, ends = np.empty(shape, np.int64), np.empty(shape, np.int64)
        for number, reach in enumerate(index["reaches"]):
            starts = index["starts"][classes[number] : classes[number + 1]]
            begins[:, number] = classes[number] + starts.searchsorted(slots - reach, "right")
            ends[:, number] = classes[number] + starts.searchsorted(slots, "right")
        counts = ends - begins
        for batch in arrays.slices(counts.sum(axis=1), PAIRS_AT_ONCE):
            cells, positions = arrays.expand(begins[batch].ravel(), counts[batch].ravel())
            owners = cells // max(shape[1], 1) + batch.start
            inside = slots[owners] < index["stops"][positions]
            yield owners[inside], index["rows"][positions[inside]]

    def flatten(
        self, rows: Array, groups: Array | None, output_numbers: Callable[[Array], Array] | None
    ) -> Index:
        """An index for `winners`, which need not look at the rows that lose.

        The best row wins, and `output_numbers` tells which ties matter. With none, the first wins.
        """
        starts, stops = self._runs(rows, groups, alone=True)
        levels: Index = {}
        size = self._slots
        if groups is not None:
            levels = build_search_levels(integer_points(np.concatenate([starts, stops])))
            starts, stops = (
                search_bounds(levels, integer_points(each)) for each in (starts, stops)
            )
            size = len(levels["rungs"]) // 2 + 1
        ranks = self.stored["ranks"][rows] * (bool(output_numbers) or self.exclusive)

        def lowest_of_best(numbers: Array) -> Array:
            return _paint(starts, stops, numbers, np.lexsort((numbers, ranks)), size)

        flat = {**levels, "winners": lowest_of_best(rows)}
        winners = flat["winners"]
        if output_numbers and (winners != -lowest_of_best(-rows))[winners >= 0].any():
            numbers = output_numbers(rows)
            lowest, highest = lowest_of_best(numbers), -lowest_of_best(-numbers)
            flat["ambiguous"] = ((winners >= 0) & ((lowest != highest) | (lowest < 0))).view(
                np.uint8
            )
        return flat

    def winners(
        self, index: Index, read: Array, values: Array, groups: Array | None
    ) -> tuple[Array, Mask]:
        """For each value its row or -1, and whether a row with other outputs is as good."""
        slots = self._laid_out(read[values], groups)  # the last one, which is -1, is in no row
        if groups is not None:
            slots = search_bounds(index, integer_points(slots))
        tied = (
            index["ambiguous"].take(slots)
            if "ambiguous" in index
            else np.zeros(len(slots), np.uint8)
        )
        return index["winners"].take(slots), tied.view(bool)

    def _laid_out(self, slots: Array, groups: Array | None) -> Array:
        return slots if groups is None else groups.astype(np.int64) * self._slots + slots

    def _runs(self, rows: Array, groups: Array | None, alone: bool) -> tuple[Array, Array]:
        starts, stops = (
            self._laid_out(
                self.stored[name][rows].astype(np.int64), None if groups is None else groups[rows]
            )
            for name in ("starts", "stops")
        )
        if self.exclusive and alone:  # a row holds until the next one starts
            later = np.append(np.unique(starts), np.iinfo(np.int64).max)
            stops = np.minimum(stops, later[later.searchsorted(starts, "right")])
        return starts, stops

    def _build(self) -> Index:
        bounds = self.bounds()
        after, has_after = just_after(bounds.last)
        has_last = bounds.has_last & has_after
        levels = build_search_levels(
            np.concatenate([bounds.first[bounds.has_first], after[has_last]])
        )
        slots = len(levels["rungs"]) // 2 + 1
        starts = np.where(bounds.has_first, search_bounds(levels, bounds.first), 0)
        boundless = ~(bounds.has_first | bounds.has_last | self.exclusive)
        stops = np.where(has_last, search_bounds(levels, after), slots + boundless) * bounds.usable
        # Closed ranges rank by width. Of two that are open, the one inside the other is narrower.
        closed = bounds.closed
        widths = np.where(closed, bounds.widths, stops - starts)
        ranks = np.unique(widths, return_inverse=True)[1] + len(widths) * ~closed
        crowding = np.maximum(stops - starts, 0).sum(keepdims=True) / slots
        return {**levels, "starts": starts, "stops": stops, "ranks": ranks, "crowding": crowding}


def span_widths(first: Array, last: Array) -> Array:
    borrow = last[:, 1] < first[:, 1]
    return np.asarray((last[:, 0] - first[:, 0] - borrow) * 2.0**64 + (last[:, 1] - first[:, 1]))


def _paint(starts: Array, stops: Array, rows: Array, order: Array, size: int) -> Array:
    """For each slot, the first of `rows` in `order` that holds it, or -1."""
    winners = np.full(size, -1, np.int32)
    starts, stops, rows = (each[order].astype(np.int64) for each in (starts, stops, rows))
    _paint_runs(starts, stops, rows, np.arange(size + 1, dtype=np.int32), winners)
    return winners


@inline
def _first_free(skips: OutInts, slot: int) -> int:
    while skips[slot] != slot:
        skips[slot] = skips[skips[slot]]
        slot = skips[slot]
    return slot


@kernel
def _paint_runs(starts: Longs, stops: Longs, rows: Longs, skips: OutInts, winners: OutInts) -> None:
    for i in range(len(rows)):
        slot = _first_free(skips, starts[i])
        while slot < stops[i]:
            winners[slot], skips[slot] = rows[i], slot + 1
            slot = _first_free(skips, slot)
