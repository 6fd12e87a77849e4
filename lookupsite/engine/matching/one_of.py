"""The input equals one of the values in the cell: those between separators, or a JSON array's."""

import msgspec
import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.hash_index import KeyIndex, index_keys
from lookupsite.engine.matching.buckets import Pairs, bucket_sizes, check_pairs, open_buckets
from lookupsite.engine.matching.inputs import Input
from lookupsite.engine.matching.operator import holding
from lookupsite.engine.matching.terms import TermOperator, split_terms
from lookupsite.engine.tables.table import Index
from lookupsite.engine.values.text import clean, normalize, trim

_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])


class OneOf(TermOperator):
    label = "is one of the values in"
    example = "USA matches US|USA"
    could_match = holding
    index_marks = ("arrays",)

    def build(self, terms: Text) -> Index:
        separator = self.match.separator
        elements, owners, is_array = array_elements(terms)
        lists = pc.split_pattern(
            arrays.only(terms, ~is_array),
            separator.casefold() if self.match.ignore_case else separator,
        )
        split = split_terms(
            arrays.concat(
                [trim(lists.flatten()), normalize(clean(elements), self.match.ignore_case)]
            ),
            np.append(arrays.to_numpy(pc.list_parent_indices(lists), np.int64), owners),
        )
        return {**split, "slots": index_keys(split["pieces"])[0].slots}

    def draft(self, given: Input) -> str | None:
        value = str(given.trimmed[0].as_py())
        return None if self.match.separator in value else value

    def find(self, inputs: Text) -> Pairs:
        pieces = KeyIndex(self.stored["pieces"], self.stored["slots"]).find(inputs)
        check_pairs(int(bucket_sizes(self.stored, pieces).sum()))
        return open_buckets(self.stored, pieces)


def array_elements(cells: Text) -> tuple[Text, Array, Array]:
    """The plain values in the cells that are JSON arrays, each one's cell, and which cells are."""
    is_array = arrays.to_mask(pc.and_(pc.starts_with(cells, "["), pc.ends_with(cells, "]")))
    rows, elements, owners = is_array.nonzero()[0], list[str](), list[int]()
    for row, cell in zip(rows.tolist(), arrays.take(cells, rows).to_pylist(), strict=True):
        try:
            tokens = [str(each, "utf-8") for each in _ARRAY.decode(cell)]
            values = [
                msgspec.json.decode(token) if token[0] == '"' else token
                for token in tokens
                if token[0] not in "[{n"
            ]
        except (msgspec.DecodeError, RecursionError):
            is_array[row] = False
        else:
            elements += values
            owners += [row] * len(values)
    return arrays.texts(elements), np.array(owners, np.int64), is_array
