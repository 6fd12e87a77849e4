"""The input occurs in the cell."""

from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.matching.buckets import Pairs
from lookupsite.engine.matching.operator import holding
from lookupsite.engine.matching.terms import Substrings, TermOperator, characters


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
