"""The cell occurs in the input."""

from lookupsite.tabular.arrays import Array, Text
from rules.engine.buckets import Pairs
from rules.engine.operators.base import spelled_from
from rules.engine.operators.substrings import Substrings
from rules.engine.operators.terms import TermOperator, characters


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
