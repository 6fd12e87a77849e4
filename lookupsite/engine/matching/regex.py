"""The cell, a regular expression, is found in the input.

RE2's own filter takes one input at a time, through Python. So a large batch is first searched for
the patterns' literal text, and a pattern that many inputs might match is tried on all at once.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import re2

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.matching.aho_corasick import build_automaton, find_some_needles
from lookupsite.engine.matching.buckets import (
    MOST_PAIRS,
    Pairs,
    bucket_sizes,
    check_pairs,
    join_pairs,
    open_buckets,
)
from lookupsite.engine.matching.inputs import Input
from lookupsite.engine.matching.terms import TermOperator, rarest_pieces, split_terms
from lookupsite.engine.names import quoted
from lookupsite.engine.tables.table import Index
from lookupsite.engine.values.patterns import compile_pattern, options, required_texts
from lookupsite.errors import Refusal

_WORTH_A_CALL = 200  # inputs for one pattern, since Arrow compiles it for each call
_MOST_CANDIDATES = 8  # patterns for each input


class Regex(TermOperator):
    label = "matches the regex in"
    example = r"vm-12 matches ^vm-\d+$"
    most_terms = 10_000  # one with no literal text is tried on every input
    is_pattern = True

    def build(self, terms: Text) -> Index:
        try:
            for pattern in terms.to_pylist():
                compile_pattern(pattern)
        except Refusal as refusal:
            column = quoted(self.match.column)
            raise Refusal(f"In column {column}: {refusal.message}", refusal.code) from None
        return {}

    def draft(self, given: Input) -> str | None:
        return f"^{re.escape(given.trimmed[0].as_py())}$"

    def load(self) -> None:
        filled = arrays.lengths(self.terms).nonzero()[0].tolist()
        self._filters = self._filters_of(filled) if filled else []

    def find(self, inputs: Text) -> Pairs:
        if len(inputs) < _WORTH_A_CALL or (candidates := self._candidates(inputs)) is None:
            return self._find_each(inputs)
        return join_pairs(self._batches(inputs, *candidates))

    @cached_property
    def _literals(self) -> tuple[Index, Index, Array]:
        """An automaton of texts, the patterns that need each, and the patterns that need none."""
        patterns = enumerate(self.terms.to_pylist())
        needs = [(n, texts) for n, each in patterns if each for texts in required_texts(each)]
        owners = np.arange(len(needs)).repeat([len(texts) for _, texts in needs])
        pieces = arrays.texts(text for _, texts in needs for text in texts)
        best, terms = (
            rarest_pieces(pieces, owners, len(needs)),
            np.array([n for n, _ in needs], int),
        )
        filed = split_terms(best, terms)
        return build_automaton(filed["pieces"]), filed, np.unique(terms[arrays.lengths(best) == 0])

    def _candidates(self, inputs: Text) -> Pairs | None:
        """Each input in ASCII with every pattern that it might match, unless those are too many."""
        automaton, filed, bare = self._literals
        if (most := min((_MOST_CANDIDATES - len(bare)) * len(inputs), MOST_PAIRS)) <= 0:
            return None
        values, pieces = find_some_needles(automaton, pc.ascii_lower(inputs), most)
        if bucket_sizes(filed, pieces).sum() >= most:
            return None
        positions, terms = open_buckets(filed, pieces)
        everyone = arrays.lengths(inputs).nonzero()[0]
        values = np.append(values.take(positions), np.tile(everyone, len(bare)))
        return values, np.append(terms, bare.repeat(len(everyone)))

    def _batches(self, inputs: Text, values: Array, terms: Array) -> Iterator[Pairs]:
        is_left = ~arrays.to_mask(pc.string_is_ascii(inputs))
        counts = np.bincount(terms, minlength=len(self.terms))
        is_left[values[(counts < _WORTH_A_CALL).take(terms)]] = True
        holds = np.zeros(len(values), bool)
        order, ends = terms.astype(np.int16).argsort(kind="stable"), counts.cumsum()
        for term in (counts >= _WORTH_A_CALL).nonzero()[0].tolist():
            own = order[ends[term] - counts[term] : ends[term]]
            tried = values.take(own)
            try:
                holds[own] = self._matches(arrays.take(inputs, tried), term)
            except pa.ArrowInvalid:  # its RE2 may be an older one
                is_left[tried] = True
        holds &= ~is_left.take(values)
        yield values[holds], terms[holds]
        left = is_left.nonzero()[0]
        found, terms = self._find_each(arrays.take(inputs, left))
        yield left.take(found), terms

    def _matches(self, inputs: Text, term: int) -> Mask:
        pattern, fold = self.terms[term].as_py(), self.match.ignore_case
        return arrays.to_mask(pc.match_substring_regex(inputs, pattern, ignore_case=fold))

    def _find_each(self, inputs: Text) -> Pairs:
        texts = inputs.view(pa.large_binary()).to_pylist()
        pairs = (
            (value, terms[number])
            for patterns, terms in self._filters
            for value, text in enumerate(texts)
            if text
            for number in patterns.Match(text) or ()
        )
        flat = np.fromiter(chain.from_iterable(islice(pairs, MOST_PAIRS + 1)), np.int64)
        check_pairs(len(flat) // 2)
        return flat[::2], flat[1::2]

    def _filters_of(self, terms: list[int]) -> list[tuple[re2.Filter, list[int]]]:
        """A filter tries only the patterns whose literal text is in the input.

        RE2 gives each a fixed room for that text, and only compiling shows whether it fits.
        """
        patterns = re2.Filter()
        try:
            for term in terms:
                patterns.Add(self.terms[term].as_py(), options(self.match.ignore_case))
            patterns.Compile()
        except re2.error:
            if half := len(terms) // 2:
                return self._filters_of(terms[:half]) + self._filters_of(terms[half:])
            pattern, column = quoted(self.terms[terms[0]].as_py()), quoted(self.match.column)
            message = f"The pattern {pattern} in column {column} is too large. Split it into rows."
            raise Refusal(message, "bad_pattern") from None
        return [(patterns, terms)]
