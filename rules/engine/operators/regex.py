"""The cell, a regular expression, is found in the input."""

import numpy as np
import pyarrow as pa
import re2

from lookupsite.errors import Refusal
from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Text
from lookupsite.tabular.names import quoted
from lookupsite.tabular.table import Index
from rules.engine.buckets import Pairs
from rules.engine.operators.terms import TermOperator
from rules.engine.patterns import compile_pattern, options


class Regex(TermOperator):
    label = "matches the regex in"
    example = r"vm-12 matches ^vm-\d+$"
    most_terms = 10_000  # one with no literal text is tried on every input
    folds_cells = False  # or \D would become \d

    def build(self, terms: Text) -> Index:
        try:
            for pattern in terms.to_pylist():
                compile_pattern(pattern)
        except Refusal as refusal:
            column = quoted(self.match.column)
            raise Refusal(f"In column {column}: {refusal.message}", refusal.code) from None
        return {}

    def load(self) -> None:
        # A filter tries only the patterns whose literal text is in the input.
        self._filled = arrays.lengths(self.terms).nonzero()[0]
        self._filter = re2.Filter()
        for pattern in arrays.take(self.terms, self._filled).to_pylist():
            self._filter.Add(pattern, options(self.match.ignore_case))
        if len(self._filled):
            self._filter.Compile()

    def find(self, inputs: Text) -> Pairs:
        pairs = [
            (value, number)
            for value, text in enumerate(inputs.view(pa.large_binary()).to_pylist())
            if text and len(self._filled)
            for number in self._filter.Match(text) or ()
        ]
        values, numbers = np.array(pairs, np.int64).reshape(-1, 2).T
        return values, self._filled[numbers]
