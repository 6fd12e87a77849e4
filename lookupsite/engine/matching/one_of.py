"""The input equals one of the values in the cell."""

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Text
from lookupsite.engine.columns.hash_index import KeyIndex, index_keys
from lookupsite.engine.matching.buckets import Pairs, open_buckets
from lookupsite.engine.matching.inputs import Input
from lookupsite.engine.matching.operator import holding
from lookupsite.engine.matching.terms import TermOperator, split_terms
from lookupsite.engine.tables.table import Index
from lookupsite.engine.values.text import trim


class OneOf(TermOperator):
    label = "is one of the values in"
    example = "USA matches US|USA"
    could_match = holding

    def build(self, terms: Text) -> Index:
        separator = self.match.separator
        lists = pc.split_pattern(
            terms, separator.casefold() if self.match.ignore_case else separator
        )
        split = split_terms(
            trim(lists.flatten()), arrays.to_numpy(pc.list_parent_indices(lists), np.int64)
        )
        return {**split, "slots": index_keys(split["pieces"])[0].slots}

    def draft(self, given: Input) -> str | None:
        value = str(given.trimmed[0].as_py())
        return None if self.match.separator in value else value

    def find(self, inputs: Text) -> Pairs:
        pieces = KeyIndex(self.stored["pieces"], self.stored["slots"]).find(inputs)
        return open_buckets(self.stored, pieces)
