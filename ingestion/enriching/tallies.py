"""Adding up rows and weights by value, in bounded memory."""

import msgspec
import numpy as np

from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array, Text
from lookupsite.tabular.keys import first_rows, number_groups

MOST_VALUES = 10_000
_HELD_VALUES = 200_000
_HELD_BYTES = 16 << 20


class StoredTally(msgspec.Struct, array_like=True):
    sizes: bytes
    keys: bytes
    rows: bytes
    weights: bytes
    approximate: bool


class Tally:
    """Exact up to MOST_VALUES different keys. Past that the smallest are let go, now and then."""

    def __init__(self) -> None:
        self.approximate = False
        self._held: list[tuple[Text, Array, Array]] = [(arrays.blanks(0), np.zeros(0), np.zeros(0))]
        self._values = self._bytes = 0

    def add(self, keys: Text, rows: Array, weights: Array) -> None:
        self._held.append((keys, rows, weights))
        self._values += len(keys)
        self._bytes += len(arrays.content(keys))
        if self._values > _HELD_VALUES or self._bytes > _HELD_BYTES:
            held = self.largest()
            self._held, self._values, self._bytes = [held], 0, 0

    def add_stored(self, stored: StoredTally) -> None:
        offsets = np.append(0, np.frombuffer(stored.sizes, np.int32).cumsum())
        self.approximate |= stored.approximate
        self.add(
            arrays.text_of(offsets, stored.keys),
            np.frombuffer(stored.rows),
            np.frombuffer(stored.weights),
        )

    def stored(self) -> StoredTally:
        keys, rows, weights = self.largest()
        sizes = arrays.lengths(keys).astype(np.int32)
        text = arrays.content(keys).tobytes()
        return StoredTally(
            sizes.tobytes(), text, rows.tobytes(), weights.tobytes(), self.approximate
        )

    def largest(self) -> tuple[Text, Array, Array]:
        """By weight, then by rows, then in the order in which they came."""
        pieces, counts, amounts = zip(*self._held, strict=True)
        keys = arrays.concat(list(pieces))
        leaders, groups = number_groups(first_rows(keys))
        rows, weights = (
            np.bincount(groups, np.concatenate(each)).astype(float) for each in (counts, amounts)
        )
        chosen = np.arange(len(leaders))
        if len(chosen) > MOST_VALUES:
            scores = weights if weights.any() else rows
            floor = np.partition(scores, -MOST_VALUES)[-MOST_VALUES]
            chosen = np.append((scores > floor).nonzero()[0], (scores == floor).nonzero()[0])[
                :MOST_VALUES
            ]
        chosen = chosen[np.lexsort((-rows[chosen], -weights[chosen]))]
        sizes = arrays.lengths(keys)[leaders[chosen]]
        chosen = chosen[sizes.cumsum() <= _HELD_BYTES // 2]
        self.approximate |= len(chosen) < len(leaders)
        return arrays.take(keys, leaders[chosen]), rows[chosen], weights[chosen]
