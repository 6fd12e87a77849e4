"""Finding many pieces of text in many others at once, with Aho-Corasick.

The library lists every place where a needle occurs. With needles such as `a`, `aa` and `aaa`, that
is one for each of their sizes at every byte, so it is given only a little text at a time.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
from ahocorasick_rs import BytesAhoCorasick, Implementation

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.hash_index import join_keys
from lookupsite.engine.matching.buckets import Pairs, check_pairs
from lookupsite.errors import Refusal

_HAYSTACK_BYTES = 256 << 10
_HITS_AT_ONCE = 1 << 20
_MOST_HITS, _MORE_HITS_A_BYTE = 4 << 20, 8
_DFA_BYTES = 64 << 10  # of needles. The library's choice for a few takes 1 KB for each byte.


class Substrings:
    def __init__(self, needles: Text) -> None:
        self._count, sizes = max(len(needles), 1), arrays.lengths(needles)
        self._automata = [_Automaton(needles, each) for each in _by_size(sizes)]

    def find(self, cells: Text) -> Pairs:
        """Each cell with each needle that occurs in it, once."""
        # Joining puts a byte that no text has after each cell, so no needle spans two.
        offsets, data = arrays.parts(join_keys(cells, arrays.blanks(len(cells))))
        found, pairs, hits = [np.zeros(0, np.int64)], 0, 0
        for automaton in self._automata:
            for starts, needles in automaton.find(data, offsets[0], offsets[-1]):
                owners = offsets.searchsorted(starts, "right") - 1
                found.append(arrays.distinct(owners * self._count + needles))
                check_pairs(pairs := pairs + len(found[-1]))
                if (hits := hits + len(starts)) > _MOST_HITS + _MORE_HITS_A_BYTE * starts.max():
                    raise Refusal(
                        f"The texts occur in each other over the limit of {_MORE_HITS_A_BYTE} "
                        "times for each byte. Remove those that only repeat a shorter one, as "
                        "“aaa” does “a”.",
                        "limit",
                    )
        owners, needles = np.divmod(arrays.distinct(np.concatenate(found)), self._count)
        return owners, needles


def _by_size(sizes: Array) -> Iterator[Array]:
    """The needles in groups, whose longest can be sought in one haystack. Most make just one."""
    shortest, count, ordered = 1, 0, arrays.distinct(sizes[sizes > 0]).tolist()
    for size in ordered:
        if count and (count + 1) * size > _HITS_AT_ONCE:
            yield ((sizes >= shortest) & (sizes < size)).nonzero()[0]
            shortest, count = size, 0
        count += 1
    if ordered:
        yield (sizes >= shortest).nonzero()[0]


class _Automaton:
    def __init__(self, needles: Text, numbers: Array) -> None:
        self._numbers, chosen = numbers, arrays.take(needles, numbers)
        sizes = arrays.distinct(arrays.lengths(chosen))
        self._overlap = int(sizes[-1]) - 1
        self._stride = max(min(_HAYSTACK_BYTES, _HITS_AT_ONCE // len(sizes)), self._overlap)
        is_large = len(arrays.content(chosen)) > _DFA_BYTES
        self._library = BytesAhoCorasick(
            chosen.view(pa.large_binary()).to_pylist(),
            implementation=Implementation.ContiguousNFA if is_large else None,
        )

    def find(self, data: Array, start: int, end: int) -> Iterator[Pairs]:
        """Where each hit starts, and its needle. Some come twice."""
        for at in range(start, end, self._stride):
            haystack = data[at : min(at + self._stride + self._overlap, end)].tobytes()
            if hits := self._library.find_matches_as_indexes(haystack, overlapping=True):
                flat = np.fromiter(chain.from_iterable(hits), np.int64, 3 * len(hits))
                del hits
                yield flat[1::3] + at, self._numbers[flat[::3]]
