"""The whole input fits the cell, in which `*` is any text and `?` is any one character."""

from itertools import chain

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.kernels.jit import Bytes, Longs, OutBytes, OutLongs, inline, kernel
from lookupsite.engine.matching.aho_corasick import build_automaton, find_needles
from lookupsite.engine.matching.buckets import Pairs, join_pairs, open_in_turn
from lookupsite.engine.matching.operator import spelled_from
from lookupsite.engine.matching.terms import TermOperator, characters, rarest_pieces, split_terms
from lookupsite.engine.names import quoted
from lookupsite.engine.tables.table import Index
from lookupsite.errors import Refusal

MOST_BARE_PATTERNS = 1000  # with no literal text, so that they are tried on every input
_STAR, _ONE = b"*?"
# For a batch: about a second's work, and then no more than is linear.
_MOST_STEPS, _MORE_STEPS_A_BYTE, _MORE_STEPS_A_PAIR = 500_000_000, 64, 256


class Wildcard(TermOperator):
    label = "fits the wildcard in"
    example = "a.example.com matches *.example.com"
    could_match = spelled_from
    counts_characters = True

    def build(self, terms: Text) -> Index:
        """Each pattern is filed under one piece of its literal text, which an input must hold."""
        lists = pc.split_pattern(pc.replace_substring(terms, "?", "*"), "*")
        pieces, owners = lists.flatten(), arrays.to_numpy(pc.list_parent_indices(lists), np.int64)
        best = rarest_pieces(pieces, owners, len(terms))
        bare = ((arrays.lengths(best) == 0) & (arrays.lengths(terms) > 0)).nonzero()[0]
        if len(bare) > MOST_BARE_PATTERNS:
            raise self.too_many("patterns with no literal text", len(bare), MOST_BARE_PATTERNS)
        return {"bare": bare, **split_terms(best, np.arange(len(terms)))}

    def load(self) -> None:
        self._automaton = self.index("automaton", lambda: build_automaton(self.stored["pieces"]))

    def rank_terms(self, terms: Text) -> Array:
        return -characters(pc.replace_substring(pc.replace_substring(terms, "*", ""), "?", ""))

    def find(self, inputs: Text) -> Pairs:
        shortlists = open_in_turn(self.stored, *find_needles(self._automaton, inputs))
        everyone = np.arange(len(inputs))
        bare = ((everyone, np.full(len(inputs), term)) for term in self.stored["bare"])
        steps = np.array([_MOST_STEPS + _MORE_STEPS_A_BYTE * len(arrays.content(inputs))])
        return join_pairs(self._fitting(inputs, *each, steps) for each in chain(shortlists, bare))

    def _fitting(self, inputs: Text, values: Array, terms: Array, steps: Array) -> Pairs:
        fits, patterns = np.empty(len(values), np.uint8), arrays.parts(self.terms)
        done = _test(*arrays.parts(inputs), values, *patterns, terms.astype(np.int64), fits, steps)
        if done < len(fits):
            raise Refusal(
                f"Trying wildcards such as {quoted(self.terms[terms[done]].as_py())} on these "
                "values is over the limit on work. Shorten the text between their stars.",
                "limit",
            )
        return values[fits.view(bool)], terms[fits.view(bool)]


@inline
def _next_character(text: Bytes, at: int, end: int) -> int:
    at += 1
    while at < end and text[at] & 0xC0 == 0x80:
        at += 1
    return at


@inline
def _fits(
    text: Bytes, at: int, end: int, pattern: Bytes, place: int, stop: int, steps: OutLongs
) -> bool:
    """What follows the last star is matched from the end. Only a piece between stars is sought.

    Each step is taken from `steps`, and the answer means nothing once they are used up.
    """
    while place < stop and pattern[stop - 1] != _STAR:
        if at == end or (pattern[stop - 1] != _ONE and pattern[stop - 1] != text[end - 1]):
            return False
        stop, end, steps[0] = stop - 1, end - 1, steps[0] - 1
        while pattern[stop] == _ONE and end > at and text[end] & 0xC0 == 0x80:
            end -= 1
    after_star, resume, left = -1, at, steps[0]
    while at < end and left > 0:
        left -= 1
        if place < stop and pattern[place] == _STAR:
            place += 1
            after_star, resume = place, at
            if place == stop:
                at = end
        elif place < stop and pattern[place] == _ONE:
            place, at = place + 1, _next_character(text, at, end)
        elif place < stop and pattern[place] == text[at]:
            place, at = place + 1, at + 1
        elif after_star >= 0:
            resume = _next_character(text, resume, end)
            place, at = after_star, resume
        else:
            break
    steps[0] = left
    while place < stop and pattern[place] == _STAR:
        place += 1
    return place == stop and at == end


@kernel
def _test(
    offsets: Longs,
    text: Bytes,
    values: Longs,
    bounds: Longs,
    patterns: Bytes,
    terms: Longs,
    fits: OutBytes,
    steps: OutLongs,
) -> int:
    """How many of the pairs were tested before the steps ran out."""
    for i in range(len(fits)):
        start, end, term = offsets[values[i]], offsets[values[i] + 1], terms[i]
        steps[0] += _MORE_STEPS_A_PAIR
        fits[i] = _fits(text, start, end, patterns, bounds[term], bounds[term + 1], steps)
        if steps[0] <= 0:
            return i
    return len(fits)
