"""The base of the operators on text. A term is a distinct cell, in the form that is compared."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays, spool
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.hash_index import (
    KeyIndex,
    as_keys,
    first_rows,
    index_keys,
    number_groups,
)
from lookupsite.engine.documents.document import Document, Match
from lookupsite.engine.matching.buckets import Pairs, fill_buckets, open_in_turn
from lookupsite.engine.matching.inputs import Input
from lookupsite.engine.matching.operator import Searcher
from lookupsite.engine.names import quoted
from lookupsite.engine.tables.table import Index, Table
from lookupsite.engine.values.comparable import comparable
from lookupsite.engine.values.text import clear_empty, normalize
from lookupsite.engine.values.types import TableColumn
from lookupsite.errors import Refusal

_TELLING_BYTES = 4


@dataclass(frozen=True)
class Found:
    pairs: Array  # value * terms + term, in order
    terms: Array
    starts: Array  # of each value's pairs


class TermOperator(Searcher):
    """A subclass says which terms each input matches, and which terms are better."""

    most_terms: ClassVar[int | None] = None
    is_pattern: ClassVar[bool] = False  # so that its cells must stay as they are written
    counts_characters: ClassVar[bool] = False
    index_marks: ClassVar[tuple[str, ...]] = ()  # tell its index from those of older releases

    def __init__(self, table: Table, match: Match, document: Document) -> None:
        super().__init__(table, match, document)
        self.index_key.append(match.separator)
        self.index_key += self.index_marks
        self._fold = match.ignore_case and self.has_case and not self.is_pattern
        self.stored = table.index(self.index_key, self._build)
        self.terms: Text = self.stored["terms"]
        self.crowding = table.size / max(len(self.terms), 1)
        self.load()

    def build(self, terms: Text) -> Index:
        """What `find` needs and can be stored. One of the terms may be empty."""
        return {}

    def load(self) -> None:
        """Make the rest of what `find` needs."""

    def index(self, name: str, build: Callable[[], Index]) -> Index:
        """One more stored index of the terms."""
        return self.table.index([*self.index_key, name], build)

    @abstractmethod
    def find(self, inputs: Text) -> Pairs:
        """Each input with each term that it matches, in any order and with any repeats."""

    def rank_terms(self, terms: Text) -> Array:
        return np.zeros(len(terms), np.int32)

    def read(self, given: Input) -> Found:
        inputs = given.text(self._fold)
        values, terms = self.find(inputs)
        if (
            self._fold
            and self.counts_characters
            and not arrays.is_ascii(arrays.content(given.trimmed))
        ):
            also = self.find(pc.utf8_lower(given.text(fold=False)))  # folding makes ß two letters
            values, terms = np.append(values, also[0]), np.append(terms, also[1])
        if self.is_pattern and given.was_cleaned:
            also = self.find(given.as_written())
            values, terms = np.append(values, also[0]), np.append(terms, also[1])
        count = max(len(self.terms), 1)
        pairs = values.astype(np.int64) * count + terms
        if not (pairs[1:] > pairs[:-1]).all():
            values = (pairs := arrays.distinct(pairs)) // count
            terms = pairs - values * count
        return Found(pairs, terms, np.bincount(values + 1, minlength=len(inputs) + 1).cumsum())

    def rank(self, read: Found, values: Array, rows: Array) -> Array:
        return np.asarray(self.stored["ranks"][self.stored["term_of_row"][rows]])

    def holds(self, read: Found, values: Array, rows: Array) -> Mask:
        wanted = values.astype(np.int64) * len(self.terms) + self.stored["term_of_row"][rows]
        return np.asarray(
            read.pairs.searchsorted(wanted, "right") > read.pairs.searchsorted(wanted)
        )

    def arrange(self, rows: Array, groups: Array | None, alone: bool) -> Index:
        terms = self.stored["term_of_row"][rows]
        if groups is None:
            return fill_buckets(terms, rows, len(self.terms))
        index, first = index_keys(self._keys(groups[rows], terms))
        return {"keys": index.keys, "slots": index.slots, **fill_buckets(first, rows, len(rows))}

    def candidates(
        self, index: Index, read: Found, values: Array, groups: Array | None
    ) -> Iterator[Pairs]:
        starts = read.starts.take(values)
        owners, positions = arrays.expand(starts, read.starts[1:].take(values) - starts)
        keys = read.terms.take(positions)
        if groups is not None:
            keys = KeyIndex(index["keys"], index["slots"]).find(self._keys(groups[owners], keys))
        return open_in_turn(index, owners, keys)

    def too_many(self, what: str, count: int, limit: int) -> Refusal:
        return Refusal(
            f"The operator {self.match.op} has a limit of {limit:,} {what}, and column "
            f"{quoted(self.match.column)} has {count:,}. Use another operator, or a smaller table.",
            "limit",
        )

    def _keys(self, groups: Array, terms: Array) -> Text:
        return as_keys(groups.astype(np.int64) * len(self.terms) + terms)

    def compared_cells(self) -> Text:
        if self.is_pattern:
            return normalize(clear_empty(self.cells, self.table.empty_values))
        return comparable(self.cells, TableColumn(""), self.table.empty_values, self._fold)

    def _build(self) -> Index:
        cells = self.compared_cells()
        leaders, term_of_row = number_groups(first_rows(cells))
        if self.most_terms and len(leaders) > self.most_terms:
            raise self.too_many("different cells", len(leaders), self.most_terms)
        terms = spool.take_many(cells, leaders)
        own = {"terms": terms, "term_of_row": term_of_row, "ranks": self.rank_terms(terms)}
        return {**own, **self.build(terms)}


def characters(cells: Text) -> Array:
    return arrays.to_numpy(pc.utf8_length(cells), np.int64)


def rarest_pieces(pieces: Text, owners: Array, count: int) -> Text:
    """Of each owner's pieces of literal text, the one that the fewest inputs should hold.

    That is one that few others share, and that is not short. Every owner has some, in order.
    """
    sizes, same = arrays.lengths(pieces), first_rows(pieces)
    cost = np.bincount(same)[same] * 16.0 ** np.maximum(_TELLING_BYTES - sizes, 0)
    order = np.lexsort((-sizes, cost, sizes == 0, owners))
    return arrays.take(pieces, order[owners.searchsorted(np.arange(count))])


def split_terms(pieces: Text, owners: Array) -> Index:
    """An index of the distinct pieces that are not empty, with the terms that own each."""
    filled = arrays.lengths(pieces).nonzero()[0]
    pieces = arrays.take(pieces, filled)
    leaders, numbers = number_groups(first_rows(pieces))
    return {
        "pieces": arrays.take(pieces, leaders),
        **fill_buckets(numbers, owners[filled], len(leaders)),
    }
