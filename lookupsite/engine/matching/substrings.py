"""The two operators that look for one text inside another."""

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.matching.aho_corasick import Substrings
from lookupsite.engine.matching.buckets import Pairs, join_pairs
from lookupsite.engine.matching.operator import holding, spelled_from
from lookupsite.engine.matching.terms import TermOperator, characters

_NEEDLE_BYTES = 4 << 20  # an automaton takes about 50 times as much while it is built


class KeyInInput(TermOperator):
    """The cell occurs in the input."""

    label = "contains"
    example = "“in New York today” matches New York"
    could_match = spelled_from

    def load(self) -> None:
        self._substrings = Substrings(self.terms)

    def rank_terms(self, terms: Text) -> Array:
        return -characters(terms)

    def find(self, inputs: Text) -> Pairs:
        return self._substrings.find(inputs)


class KeyContainsInput(TermOperator):
    """The input occurs in the cell."""

    label = "is part of"
    example = "York matches New York"
    could_match = holding
    most_terms = 100_000  # each batch reads all of them once

    def rank_terms(self, terms: Text) -> Array:
        return characters(terms)

    def find(self, inputs: Text) -> Pairs:
        longest = arrays.lengths(self.terms).max(initial=0)
        sizes = arrays.lengths(inputs)
        short = (sizes <= longest).nonzero()[0]
        batches = arrays.slices(sizes[short], _NEEDLE_BYTES)
        return join_pairs(self._find_some(inputs, short[batch]) for batch in batches)

    def _find_some(self, inputs: Text, chosen: Array) -> Pairs:
        terms, values = Substrings(arrays.take(inputs, chosen)).find(self.terms)
        return chosen[values], terms
