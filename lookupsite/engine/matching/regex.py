"""The cell, a regular expression, is found in the input."""

import re
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import re2

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Text
from lookupsite.engine.matching.buckets import MOST_PAIRS, Pairs, check_pairs
from lookupsite.engine.matching.inputs import Input
from lookupsite.engine.matching.terms import TermOperator
from lookupsite.engine.names import quoted
from lookupsite.engine.tables.table import Index
from lookupsite.engine.values.patterns import compile_pattern, options
from lookupsite.errors import Refusal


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
