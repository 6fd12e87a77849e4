"""The keys of a column that are closest to a value."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow.compute as pc
from rapidfuzz import process
from rapidfuzz.distance import OSA

from ingestion.insight.closeness import all_bare, bare, differences, typos_allowed
from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array
from lookupsite.tabular.table import Table

LONGEST = 200
_MOST_KEYS = 30
# Each digit has a bit of its own, and the other bytes share the rest.
_BITS = np.array([1 << (b - 48 if 48 <= b <= 57 else 10 + b % 54) for b in range(256)], np.uint64)
_BITS[0] = _BITS[128:] = 0
_DIGITS = np.uint64((1 << 10) - 1)


class Keys:
    def __init__(self, keys: Sequence[str]) -> None:
        self._keys, texts = keys, all_bare(keys)
        self._bare, self._letters = np.array(texts, object), _letters(texts)
        self._lengths = np.fromiter(map(len, texts), np.int16, len(texts))

    def near(self, value: str) -> list[str]:
        """The closest first. Only keys of about its length and letters need to be compared."""
        text = bare(value)
        typos = typos_allowed(len(text) + typos_allowed(LONGEST))
        unshared = self._letters ^ _letters([text])[0]
        likely = (np.bitwise_count(unshared) <= 2 * typos) & (unshared & _DIGITS == 0)
        places = (likely & (np.abs(self._lengths - len(text)) <= typos)).nonzero()[0]
        close = process.extract(
            text, self._bare[places], scorer=OSA.distance, score_cutoff=typos, limit=_MOST_KEYS
        )
        keys = (self._keys[places[at]] for _, _, at in close)
        return [key for key in keys if differences(value, key)]


@lru_cache(maxsize=8)
def keys_of(table: Table, column: str) -> Keys:
    distinct = pc.unique(table.cells[column]).to_pylist()
    return Keys([key for key in distinct if 0 < len(key) <= LONGEST and "\0" not in key])


def _letters(texts: Sequence[str]) -> Array:
    """For each text, a bit for each ASCII character that it has."""
    offsets, data = arrays.parts(arrays.texts(f"{text}\0" for text in texts))
    return np.bitwise_or.reduceat(_BITS[data[: offsets[-1]]], offsets[:-1])
