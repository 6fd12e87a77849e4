"""The whole input fits the cell, in which `*` is any text and `?` is any one character."""

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.hash_index import first_rows
from lookupsite.engine.kernels.jit import Bytes, Longs, OutBytes, inline, kernel
from lookupsite.engine.matching.buckets import Pairs, open_in_turn
from lookupsite.engine.matching.operator import spelled_from
from lookupsite.engine.matching.terms import Substrings, TermOperator, characters, split_terms
from lookupsite.engine.tables.table import Index

MOST_BARE_PATTERNS = 1000  # with no literal text, so that they are tried on every input
_STAR, _ONE = b"*?"
_TELLING_BYTES = 4


class Wildcard(TermOperator):
    label = "fits the wildcard in"
    example = "a.example.com matches *.example.com"
    could_match = spelled_from
    counts_characters = True

    def build(self, terms: Text) -> Index:
        """Each pattern is filed under one piece of its literal text, which an input must hold."""
        lists = pc.split_pattern(pc.replace_substring(terms, "?", "*"), "*")
        pieces, owners = lists.flatten(), arrays.to_numpy(pc.list_parent_indices(lists), np.int64)
        sizes, same = arrays.lengths(pieces), first_rows(pieces)
        # The best piece is shared by few patterns, and long enough to be rare in inputs.
        cost = np.bincount(same)[same] * 16.0 ** np.maximum(_TELLING_BYTES - sizes, 0)
        order = np.lexsort((-sizes, cost, sizes == 0, owners))
        best = order[owners.searchsorted(np.arange(len(terms)))]
        bare = ((sizes[best] == 0) & (arrays.lengths(terms) > 0)).nonzero()[0]
        if len(bare) > MOST_BARE_PATTERNS:
            raise self.too_many("patterns with no literal text", len(bare), MOST_BARE_PATTERNS)
        return {"bare": bare, **split_terms(arrays.take(pieces, best), np.arange(len(terms)))}

    def load(self) -> None:
        self._substrings = Substrings(self.stored["pieces"])

    def rank_terms(self, terms: Text) -> Array:
        return -characters(pc.replace_substring(pc.replace_substring(terms, "*", ""), "?", ""))

    def find(self, inputs: Text) -> Pairs:
        shortlists = open_in_turn(self.stored, *self._substrings.find(inputs))
        found = [self._fitting(inputs, *pairs) for pairs in shortlists]
        everyone = np.arange(len(inputs))
        found += [
            self._fitting(inputs, everyone, np.full(len(inputs), t)) for t in self.stored["bare"]
        ]
        values, terms = zip(*found, (everyone[:0], everyone[:0]), strict=True)
        return np.concatenate(values), np.concatenate(terms)

    def _fitting(self, inputs: Text, values: Array, terms: Array) -> Pairs:
        fits = np.empty(len(values), np.uint8)
        _test(
            *arrays.parts(inputs), values, *arrays.parts(self.terms), terms.astype(np.int64), fits
        )
        return values[fits.view(bool)], terms[fits.view(bool)]


@inline
def _next_character(text: Bytes, at: int, end: int) -> int:
    at += 1
    while at < end and text[at] & 0xC0 == 0x80:
        at += 1
    return at


@inline
def _fits(text: Bytes, at: int, end: int, pattern: Bytes, place: int, stop: int) -> bool:
    """Only the last star is ever tried again, so the time is at worst the two sizes multiplied."""
    after_star, resume = -1, at
    while at < end:
        if place < stop and pattern[place] == _STAR:
            place += 1
            if place == stop:
                return True
            after_star, resume = place, at
        elif place < stop and pattern[place] == _ONE:
            place, at = place + 1, _next_character(text, at, end)
        elif place < stop and pattern[place] == text[at]:
            place, at = place + 1, at + 1
        elif after_star >= 0:
            resume = _next_character(text, resume, end)
            place, at = after_star, resume
        else:
            return False
    while place < stop and pattern[place] == _STAR:
        place += 1
    return place == stop


@kernel
def _test(
    offsets: Longs,
    text: Bytes,
    values: Longs,
    bounds: Longs,
    patterns: Bytes,
    terms: Longs,
    fits: OutBytes,
) -> None:
    for i in range(len(fits)):
        value, term = values[i], terms[i]
        fits[i] = _fits(
            text, offsets[value], offsets[value + 1], patterns, bounds[term], bounds[term + 1]
        )
