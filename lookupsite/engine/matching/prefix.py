"""The input starts with the cell."""

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.hash_index import KeyIndex, index_keys
from lookupsite.engine.matching.buckets import Pairs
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
        offsets, data = arrays.parts(inputs)
        sizes = self.stored["sizes"]
        tries = sizes.searchsorted(arrays.lengths(inputs), "right")
        values, size = arrays.expand(np.zeros(len(inputs), np.int64), tries)
        starts = offsets[values]
        terms = KeyIndex(self.terms, self.stored["slots"]).find_spans(
            data, starts, starts + sizes[size]
        )
        return values[terms >= 0], terms[terms >= 0]
