"""The input starts with the cell."""

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.hash_index import KeyIndex, index_keys
from lookupsite.engine.matching.buckets import PAIRS_AT_ONCE, Pairs, join_pairs
from lookupsite.engine.matching.operator import spelled_from
from lookupsite.engine.matching.terms import TermOperator, characters
from lookupsite.engine.tables.table import Index


class Prefix(TermOperator):
    label = "starts with"
    example = "18765550100 matches 1876"
    could_match = spelled_from

    def build(self, terms: Text) -> Index:
        sizes = np.unique(arrays.lengths(terms))
        return {"slots": index_keys(terms)[0].slots, "sizes": sizes[sizes > 0]}

    def rank_terms(self, terms: Text) -> Array:
        return -characters(terms)

    def find(self, inputs: Text) -> Pairs:
        """Look each input up once for each size that a term has."""
        tries = self.stored["sizes"].searchsorted(arrays.lengths(inputs), "right")
        batches = arrays.slices(tries, PAIRS_AT_ONCE)
        return join_pairs(self._find_some(inputs, tries[each], each.start) for each in batches)

    def _find_some(self, inputs: Text, tries: Array, first: int) -> Pairs:
        (offsets, data), sizes = arrays.parts(inputs), self.stored["sizes"]
        values, size = arrays.expand(np.zeros(len(tries), np.int64), tries)
        values += first
        starts = offsets[values]
        terms = KeyIndex(self.terms, self.stored["slots"]).find_spans(
            data, starts, starts + sizes[size]
        )
        return values[terms >= 0], terms[terms >= 0]
