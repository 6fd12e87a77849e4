"""The input occurs in the cell."""

from lookupsite.tabular.arrays import Array, Text
from rules.engine.buckets import Pairs
from rules.engine.operators.base import holding
from rules.engine.operators.substrings import Substrings
from rules.engine.operators.terms import TermOperator, characters


class KeyContainsInput(TermOperator):
    label = "is part of"
    example = "York matches New York"
    could_match = holding
    most_terms = 100_000  # each batch reads all of them once

    def rank_terms(self, terms: Text) -> Array:
        return characters(terms)

    def find(self, inputs: Text) -> Pairs:
        terms, values = Substrings(inputs).find(self.terms)
        return values, terms
