"""The cell occurs in the input."""

from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.matching.buckets import Pairs
from lookupsite.engine.matching.operator import spelled_from
from lookupsite.engine.matching.terms import Substrings, TermOperator, characters


class KeyInInput(TermOperator):
    label = "contains"
    example = "“in New York today” matches New York"
    could_match = spelled_from

    def load(self) -> None:
        self._substrings = Substrings(self.terms)

    def rank_terms(self, terms: Text) -> Array:
        return -characters(terms)

    def find(self, inputs: Text) -> Pairs:
        return self._substrings.find(inputs)
