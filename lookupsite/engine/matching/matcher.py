"""Finding the rows that a lookup rule's inputs match, and picking among them.

Exact matches put each row and each query in a group. One other operator finds candidates within
that group, and the rest test them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays, spool
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.hash_index import KeyIndex, first_rows, index_keys, join_keys
from lookupsite.engine.documents.document import Document, LookupRule
from lookupsite.engine.matching.buckets import Pairs, fill_buckets, open_in_turn
from lookupsite.engine.matching.exact import Exact
from lookupsite.engine.matching.inputs import Input
from lookupsite.engine.matching.intervals import IntervalOperator
from lookupsite.engine.matching.operator import Searcher
from lookupsite.engine.matching.queries import Queries
from lookupsite.engine.matching.range import Range
from lookupsite.engine.matching.registry import OPERATORS
from lookupsite.engine.tables.table import Index, Table
from lookupsite.errors import Refusal

MOST_PICKED = 10_000_000
_NONE: Index = {"none": np.zeros(0, bool)}


class RowGroups:
    """A rule's exact matches, taken together. A group's number is its first row."""

    def __init__(self, table: Table, operators: Sequence[Exact]) -> None:
        self._operators, self._size = operators, table.size
        self._stored = table.index([operator.index_key for operator in operators], self._build)
        self._index = KeyIndex(self._stored.get("keys", operators[0].cells), self._stored["slots"])
        self.all_distinct = "of_row" not in self._stored
        self.case_varies = "case_varies" in self._stored

    def of_rows(self) -> Array:
        return (
            np.arange(self._size, dtype=np.int32) if self.all_distinct else self._stored["of_row"]
        )

    def find(self, inputs: Sequence[Input], values: Sequence[Array | None]) -> Array:
        """The group of each query, or -1. With no `values`, each distinct value is a query."""
        keys = [
            operator.keys(given) if chosen is None else arrays.take(operator.keys(given), chosen)
            for operator, given, chosen in zip(self._operators, inputs, values, strict=True)
        ]
        groups = self._index.find(join_keys(*keys))
        for cells in keys:
            groups[arrays.lengths(cells) == 0] = -1
        return groups

    def _keys(self, fold: bool) -> Text:
        return join_keys(*(operator.table_keys(fold) for operator in self._operators))

    def _build(self) -> Index:
        index, first = index_keys(self._keys(fold=True))
        stored = {"slots": index.slots}
        if index.keys is not self._operators[0].cells:
            stored["keys"] = index.keys
        if (first != np.arange(len(first), dtype=np.int32)).any():
            stored["of_row"] = first
            folds = any(operator.folds for operator in self._operators)
            if folds and (first != first_rows(self._keys(fold=False))).any():
                stored["case_varies"] = np.ones(1, bool)
        return stored


class DuplicateRows:
    """Rows that agree in every matched cell. Only the first, their leader, is searched."""

    def __init__(self, table: Table, matched: Sequence[str], outputs: Sequence[str]) -> None:
        """With no `matched` columns, every row stands for itself."""
        self._table, self._matched, self._outputs = table, matched, outputs
        self._first: Array | None = None
        self._conflicts: Array | None = None
        if matched:
            # "twins" is in the digest of indexes that are already stored.
            self._first = table.index(["twins", matched], self._find_duplicates).get("first")
        if self._first is not None:
            build = partial(self._find_conflicts, self._first)
            self._conflicts = table.index(["conflicts", matched, outputs], build)["rows"].view(bool)

    def leaders(self) -> Array:
        rows = np.arange(self._table.size, dtype=np.int32)
        return rows if self._first is None else rows[self._first == rows]

    def with_followers(self, leaders: Array) -> Array:
        return leaders if self._first is None else np.isin(self._first, leaders).nonzero()[0]

    def conflict(self, leaders: Array) -> Mask:
        """Which stand for a duplicate with other outputs. -1 is no row."""
        if self._conflicts is None:
            return np.zeros(len(leaders), bool)
        return np.asarray(self._conflicts[leaders] & (leaders >= 0))

    def outputs_differ(self, rows: Array, others: Array) -> Mask:
        differs = np.zeros(len(rows), bool)
        for name in self._outputs if len(rows) else ():
            take = partial(spool.take_many, self._table.cells[name])
            differs |= arrays.to_mask(pc.not_equal(take(rows), take(others)))
        return differs

    def output_numbers(self, leaders: Array) -> Array:
        """Equal where the outputs are, and -1 for a leader in conflict."""
        cells = [spool.take_many(self._table.cells[name], leaders) for name in self._outputs]
        numbers = first_rows(*cells) if cells else np.zeros(len(leaders), np.int32)
        return np.where(self.conflict(leaders), -1, numbers)

    def _find_duplicates(self) -> Index:
        first = first_rows(*(self._table.cells[name] for name in self._matched))
        return {"first": first} if (first != np.arange(len(first))).any() else _NONE

    def _find_conflicts(self, first: Array) -> Index:
        later = (first != np.arange(len(first))).nonzero()[0]
        conflicts = np.zeros(len(first), np.uint8)
        conflicts[first[later[self.outputs_differ(later, first[later])]]] = True
        return {"rows": conflicts}


@dataclass(frozen=True)
class Search:
    """One batch's queries, as each operator has read them."""

    queries: Queries
    groups: Array | None
    reads: list[Any]


class Matcher:
    def __init__(
        self, table: Table, rule: LookupRule, document: Document, outputs: Sequence[str]
    ) -> None:
        self._size, self._pick = table.size, rule.pick
        self._operators = [
            OPERATORS[match.op or ""](table, match, document) for match in rule.match
        ]
        self.needs = [each.needs for each in self._operators]
        self._exact = {n: each for n, each in enumerate(self._operators) if isinstance(each, Exact)}
        self._searchers = {
            n: each for n, each in enumerate(self._operators) if isinstance(each, Searcher)
        }
        self._groups = RowGroups(table, list(self._exact.values())) if self._exact else None
        self._finder = min(self._searchers, key=lambda n: self._searchers[n].crowding, default=None)
        self._direct = bool(self._groups and self._groups.all_distinct and not self._searchers)
        names = {name for match in rule.match for name in (match.column, match.end_column) if name}
        takes_many = rule.pick in ("all", "split")
        self._ranked = rule.pick in ("best", "split")
        no_duplicates = takes_many or (self._groups and self._groups.all_distinct)
        self._duplicates = DuplicateRows(table, [] if no_duplicates else sorted(names), outputs)
        case_decides = bool(self._groups and self._groups.case_varies and self._ranked)
        self._alone = len(self._searchers) == 1 and not case_decides  # one operator ranks the rows
        index_key = [[each.index_key for each in self._operators], takes_many, self._alone]
        self._index = {} if self._direct else table.index(["candidates", index_key], self._arrange)
        self._flat: Index | None = None
        if self._alone and not takes_many and (ranges := self._ranges()):
            numbers = self._duplicates.output_numbers if rule.pick == "best" else None
            self._flat = table.index(
                ["winners", index_key, rule.pick, outputs],
                lambda: ranges.flatten(*self._rows_and_groups(), numbers),
            )

    def pick_one(self, queries: Queries) -> tuple[Array, Mask]:
        """Each query's row or -1, and whether a row with other outputs was as good."""
        search, ambiguous = self._search(queries), np.zeros(queries.size, bool)
        if self._direct and search.groups is not None:
            return search.groups, ambiguous
        if self._flat and (ranges := self._ranges()):
            read, values = search.reads[self._finder or 0], queries.values(self._finder or 0)
            winners, ambiguous = ranges.winners(self._flat, read, values, search.groups)
        else:
            winners = np.full(queries.size, -1, np.int32)
            for owners, rows in self._pairs(search, np.arange(queries.size)):
                winners[owners] = rows
                if len(rivals := _repeated(owners)):
                    self._pick_among(search, owners[rivals], rows[rivals], winners, ambiguous)
        if self._pick == "best":
            ambiguous |= self._duplicates.conflict(winners)
        return winners, ambiguous

    def pick_all(self, queries: Queries) -> Pairs:
        """Each query with each of its rows, in the table's order."""
        return self._gather(self._pairs(self._search(queries), np.arange(queries.size)))

    def pick_tied(self, queries: Queries) -> Pairs:
        """Each query with each row that is as good as its best, in the table's order."""
        search = self._search(queries)
        batches = self._pairs(search, np.arange(queries.size))
        return self._gather(self._only_best(search, *pairs) for pairs in batches)

    def _only_best(self, search: Search, owners: Array, rows: Array) -> Pairs:
        ranks = self._ranks(search, owners, rows)
        best = np.lexsort((*reversed(ranks), owners))[owners.searchsorted(owners)]
        tied = np.all([rank == rank[best] for rank in ranks], axis=0)
        return owners[tied], rows[tied]

    @staticmethod
    def _gather(batches: Iterator[Pairs]) -> Pairs:
        found, count = [(np.zeros(0, np.int64),) * 2], 0
        for pairs in batches:
            found.append(pairs)
            if (count := count + len(pairs[0])) > MOST_PICKED:
                problem = f"One batch of records matches over the limit of {MOST_PICKED:,} rows."
                raise Refusal(f"{problem} Narrow the match, or pick best or first.", "limit")
        owners, rows = map(np.concatenate, zip(*found, strict=True))
        return owners, rows[np.lexsort((rows, owners))]

    def ranked_rows(
        self, queries: Queries, query: int, limit: int, tied: bool = False
    ) -> list[int]:
        """The rows that one query matches, the preferred first; or only those `tied` for best."""
        search = self._search(queries)
        rows = next(self._pairs(search, np.array([query])), [np.zeros(0, np.int64)])[-1]
        rows = self._duplicates.with_followers(rows)
        ranks = self._ranks(search, np.full(len(rows), query), rows)
        order = np.lexsort((rows, *reversed(ranks)))
        for rank in ranks if tied else ():
            order = order[rank[order] == rank[order[:1]]]
        return list(rows[order[:limit]].tolist())

    def beyond_last_start(self, inputs: Sequence[Input]) -> Iterator[tuple[int, str, Mask]]:
        """For each range of dates with no end: its place among the matches, its last start, and
        which of its input's values lie far beyond that."""
        for number, operator in self._searchers.items():
            if isinstance(operator, Range) and (late := operator.late(inputs[number])):
                yield number, *late

    def draft(self, queries: Queries) -> list[str | None]:
        """For one query: each match's cell in a row that it would find."""
        return [each.draft(one) for each, one in zip(self._operators, queries.inputs, strict=True)]

    def _search(self, queries: Queries) -> Search:
        groups = None
        if self._groups:
            inputs = [queries.inputs[n] for n in self._exact]
            groups = self._groups.find(inputs, [queries.chosen[n] for n in self._exact])
        reads = [
            each.read(given) for each, given in zip(self._operators, queries.inputs, strict=True)
        ]
        return Search(queries, groups, reads)

    def _ranges(self) -> IntervalOperator | None:
        finder = self._operators[self._finder or 0]
        return finder if isinstance(finder, IntervalOperator) else None

    def _pairs(self, search: Search, wanted: Array) -> Iterator[Pairs]:
        """The wanted queries with the rows that satisfy every match, in bounded batches."""
        groups = search.groups
        if groups is not None:
            wanted = wanted[groups[wanted] >= 0]
            groups = groups[wanted]
        if not len(wanted):
            return
        for positions, rows in self._candidates(search, wanted, groups):
            owners = wanted[positions]
            for number, searcher in self._searchers.items():
                if number != self._finder:
                    holds = searcher.holds(
                        search.reads[number], search.queries.values(number)[owners], rows
                    )
                    owners, rows = owners[holds], rows[holds]
            yield self._without_outranked(search, owners, rows)

    def _candidates(self, search: Search, wanted: Array, groups: Any) -> Iterator[Pairs]:
        if self._finder is not None:
            values = search.queries.values(self._finder)[wanted]
            return self._searchers[self._finder].candidates(
                self._index, search.reads[self._finder], values, groups
            )
        positions = np.arange(len(wanted))
        return (
            iter([(positions, groups)])
            if self._direct
            else open_in_turn(self._index, positions, groups)
        )

    def _without_outranked(self, search: Search, owners: Array, rows: Array) -> Pairs:
        """In a range with no end, a row gives way to a later one that is just as specific.

        So a new row for `*` does not end the older one for `app-*`, whatever is picked.
        """
        if not any(searcher.exclusive for searcher in self._searchers.values()) or not len(rows):
            return owners, rows
        closeness, starts = [owners], list[Array]()
        for number, searcher in self._searchers.items():
            rank = searcher.rank(search.reads[number], search.queries.values(number)[owners], rows)
            (starts if searcher.exclusive else closeness).append(rank)
        order = np.lexsort((*reversed(starts), *closeness))
        opens = np.ones(len(order), bool)
        opens[1:] = np.any([np.diff(key[order]) != 0 for key in closeness], axis=0)
        latest = order[opens][opens.cumsum() - 1]
        kept = np.sort(order[np.all([rank[order] == rank[latest] for rank in starts], axis=0)])
        return owners[kept], rows[kept]

    def _ranks(self, search: Search, owners: Array, rows: Array) -> list[Array]:
        return [
            operator.rank(search.reads[number], search.queries.values(number)[owners], rows)
            for number, operator in enumerate(self._operators if self._ranked else ())
        ]

    def _pick_among(
        self, search: Search, owners: Array, rows: Array, winners: Array, ambiguous: Mask
    ) -> None:
        ranks = self._ranks(search, owners, rows)
        order = np.lexsort((rows, *reversed(ranks), owners))
        best = order[owners.searchsorted(owners)]  # for each pair, the best one of its query
        winners[owners] = rows[best]
        if self._pick == "best":
            tied = np.all([rank == rank[best] for rank in ranks], axis=0) & (rows != rows[best])
            differs = self._duplicates.outputs_differ(rows[tied], rows[best][tied])
            ambiguous[owners[tied][differs | self._duplicates.conflict(rows[tied])]] = True

    def _rows_and_groups(self) -> tuple[Array, Array | None]:
        return self._duplicates.leaders(), self._groups.of_rows() if self._groups else None

    def _arrange(self) -> Index:
        rows, groups = self._rows_and_groups()
        if self._finder is None and groups is not None:
            return fill_buckets(groups[rows], rows, self._size)
        return self._searchers[self._finder or 0].arrange(rows, groups, self._alone)


def _repeated(ordered: Array) -> Array:
    """The positions of the numbers that come more than once."""
    same = ordered[1:] == ordered[:-1]
    repeated = np.zeros(len(ordered), bool)
    repeated[1:] = same
    repeated[:-1] |= same
    return repeated.nonzero()[0]
