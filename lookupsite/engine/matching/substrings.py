"""The two operators that look for one text inside another."""

from collections.abc import Iterator
from functools import partial

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.matching import ngrams
from lookupsite.engine.matching.aho_corasick import build_automaton, find_needles
from lookupsite.engine.matching.buckets import Pairs, join_pairs
from lookupsite.engine.matching.operator import holding, spelled_from
from lookupsite.engine.matching.terms import TermOperator, characters

_NEEDLE_BYTES = 4 << 20  # an automaton takes up to 14 times as much
_INPUTS_AT_ONCE = 1 << 16


class KeyInInput(TermOperator):
    """The cell occurs in the input."""

    label = "contains"
    example = "“in New York today” matches New York"
    could_match = spelled_from

    def load(self) -> None:
        self._automaton = self.index("automaton", partial(build_automaton, self.terms))

    def rank_terms(self, terms: Text) -> Array:
        return -characters(terms)

    def find(self, inputs: Text) -> Pairs:
        return find_needles(self._automaton, inputs)


class KeyContainsInput(TermOperator):
    """The input occurs in the cell."""

    label = "is part of"
    example = "York matches New York"
    could_match = holding
    most_terms = 100_000  # a batch may have to read all of them

    def rank_terms(self, terms: Text) -> Array:
        return characters(terms)

    def load(self) -> None:
        self._longest = arrays.lengths(self.terms).max(initial=0)
        is_small = len(arrays.content(self.terms)) <= ngrams.MOST_BYTES
        build = partial(ngrams.index_ngrams, self.terms)
        self._ngrams = self.index("ngrams", build) if is_small else None

    def find(self, inputs: Text) -> Pairs:
        return join_pairs(self._batches(inputs))

    def _batches(self, inputs: Text) -> Iterator[Pairs]:
        """The inputs that the index cannot place become the needles of a pass over the terms."""
        sizes = arrays.lengths(inputs)
        is_open = (sizes <= self._longest) & (sizes > 0)
        if self._ngrams:
            for start in range(0, len(inputs), _INPUTS_AT_ONCE):
                some = slice(start, start + _INPUTS_AT_ONCE)
                found, left_out = ngrams.find_holders(self._ngrams, self.terms, inputs[some])
                is_open[some] &= left_out
                yield found[0] + start, found[1]
        rest = is_open.nonzero()[0]
        for batch in arrays.slices(sizes[rest], _NEEDLE_BYTES):
            automaton = build_automaton(arrays.take(inputs, rest[batch]))
            terms, values = find_needles(automaton, self.terms)
            yield rest[batch][values], terms
