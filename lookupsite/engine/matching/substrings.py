"""The two operators that look for one text inside another."""

from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.matching.buckets import Pairs
from lookupsite.engine.matching.operator import holding, spelled_from
from lookupsite.engine.matching.terms import Substrings, TermOperator, characters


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
        terms, values = Substrings(inputs).find(self.terms)
        return values, terms
