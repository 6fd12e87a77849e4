"""Finding many pieces of text in many others at once, with Aho-Corasick."""

from itertools import chain

import numpy as np
import pyarrow as pa
from ahocorasick_rs import BytesAhoCorasick

from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Text
from lookupsite.tabular.keys import join_keys
from rules.engine.buckets import Pairs

_HAYSTACK_BYTES = 256 << 10


class Substrings:
    def __init__(self, needles: Text) -> None:
        self._filled = arrays.lengths(needles).nonzero()[0]
        patterns = arrays.take(needles, self._filled).view(pa.large_binary()).to_pylist()
        self._automaton = BytesAhoCorasick(patterns)

    def find(self, cells: Text) -> Pairs:
        """Each cell with each needle that occurs in it, once."""
        # Joining puts a byte that no text has after each cell, so no needle spans two.
        offsets, data = arrays.parts(join_keys(cells, arrays.blanks(len(cells))))
        needles = max(len(self._filled), 1)
        found = [np.zeros(0, np.int64)]
        for batch in arrays.slices(np.diff(offsets), _HAYSTACK_BYTES):
            start = offsets[batch.start]
            haystack = data[start : offsets[batch.stop]].tobytes()
            hits = self._automaton.find_matches_as_indexes(haystack, overlapping=True)
            flat = np.fromiter(chain.from_iterable(hits), np.int64, 3 * len(hits))
            owners = offsets.searchsorted(flat[1::3] + start, "right") - 1
            found.append(arrays.distinct(owners * needles + flat[::3]))
        owners, numbers = np.divmod(np.concatenate(found), needles)
        return owners, self._filled[numbers]
