"""Finding many pieces of text, the needles, in many others at once, with Aho-Corasick.

The automaton is flat arrays, so it can be stored as an index. States are numbered breadth first,
which puts each one's children side by side. The first states, where a search spends most of its
time, also have a row of moves for every byte.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays, spool
from lookupsite.engine.columns.arrays import Text
from lookupsite.engine.kernels.jit import (
    Bytes,
    Ints,
    Longs,
    OutBytes,
    OutInts,
    OutLongs,
    inline,
    kernel,
)
from lookupsite.engine.limits import format_size
from lookupsite.engine.matching.buckets import MOST_PAIRS, Pairs, check_pairs
from lookupsite.engine.tables.table import Index
from lookupsite.errors import Refusal

_MOST_MOVES = 1 << 20
_MOST_BYTES = 1 << 30  # so that a state's number has 32 bits
_PARTS = ("classes", "moves", "labels", "children", "fallbacks", "found", "also")


def build_automaton(needles: Text) -> Index:
    text = arrays.content(needles)
    if len(text) > _MOST_BYTES:
        problem = f"The texts to look for are over the limit of {format_size(_MOST_BYTES)}."
        raise Refusal(f"{problem} Use another operator, or a smaller table.", "limit")
    is_used = np.zeros(256, bool)
    is_used[text] = True
    classes = (is_used.cumsum() * is_used).astype(np.uint8)  # 0 for a byte that no needle has
    shift, most = int(classes.max()).bit_length(), len(text) + 2
    order = arrays.to_numpy(pc.sort_indices(needles.view(pa.large_binary())), np.int64)
    moves = np.zeros(min(most << shift, _MOST_MOVES), np.int32)
    labels, also = spool.zeros(most, np.uint8), np.empty(len(needles), np.int32)
    children, fallbacks, found = (spool.zeros(most, np.int32) for _ in range(3))
    parts = classes, moves, labels, children, fallbacks, found, also
    count = _build(*arrays.parts(arrays.take(needles, order)), order, shift, *parts)
    sizes = 256, count << shift, count, count + 1, count, count, len(needles)
    index = {name: part[:size] for name, part, size in zip(_PARTS, parts, sizes, strict=True)}
    return index | {"shift": np.array([shift])}


def find_needles(automaton: Index, cells: Text) -> Pairs:
    """Each cell with each needle that occurs in it, once."""
    owners, needles = find_some_needles(automaton, cells, MOST_PAIRS + 1)
    check_pairs(len(owners))
    return owners, needles


def find_some_needles(automaton: Index, cells: Text, most: int) -> Pairs:
    """`find_needles`, but it stops at `most` pairs."""
    room = 2 * len(cells) + 64
    given: list[Any] = [
        *arrays.parts(cells),
        automaton["shift"][0],
        *(automaton[name] for name in _PARTS),
    ]
    while True:
        room = min(room, most)
        owners, needles = arrays.empty(room, np.int64), arrays.empty(room, np.int64)
        outputs: list[Any] = [np.zeros(len(automaton["also"]), np.int32), owners, needles]
        count = _find(*given, *outputs)
        if count < room or room == most:
            return owners[:count], needles[:count]
        room *= 8


@inline
def _move(
    state: int, label: int, shift: int, moves: Ints, labels: Bytes, children: Ints, fallbacks: Ints
) -> int:
    while state << shift >= len(moves):
        for child in range(children[state], children[state + 1]):
            if labels[child] == label:
                return child
        state = fallbacks[state]
    return int(moves[np.uint64((state << shift) + label)])


@kernel
def _build(
    offsets: Longs,
    data: Bytes,
    order: Longs,
    shift: int,
    classes: Bytes,
    moves: OutInts,
    labels: OutBytes,
    children: OutInts,
    fallbacks: OutInts,
    found: OutInts,
    also: OutInts,
) -> int:
    """From needles in order. Gives the number of states.

    `found` is the longest needle that ends at each state, and `also` the next after each needle,
    or -1. Until a state has its turn, `found` and `children` hold the range of its needles.
    """
    children[0] = len(order)
    state, count, depth, level_end = 0, 1, 0, 1
    while state < count:
        if state == level_end:
            depth, level_end = depth + 1, count
        at, stop, fallback = found[state], children[state], fallbacks[state]
        children[state], found[state] = count, found[fallback] if state else -1
        while at < stop and offsets[at + 1] - offsets[at] == depth:
            if state:  # an empty needle is never found
                also[order[at]], found[state] = found[state], order[at]
            at += 1
        has_moves = state << shift < len(moves)
        for column in range(1 << shift if has_moves else 0):
            moves[(state << shift) + column] = moves[(fallback << shift) + column]
        while at < stop:
            byte, found[count] = data[offsets[at] + depth], at
            while at < stop and data[offsets[at] + depth] == byte:
                at += 1
            children[count], labels[count] = at, classes[byte]
            if state:
                label = classes[byte]
                fallbacks[count] = _move(fallback, label, shift, moves, labels, children, fallbacks)
            if has_moves:
                moves[(state << shift) + classes[byte]] = count
            count += 1
        state += 1
    children[count] = count
    return count


@kernel
def _find(
    offsets: Longs,
    data: Bytes,
    shift: int,
    classes: Bytes,
    moves: Ints,
    labels: Bytes,
    children: Ints,
    fallbacks: Ints,
    found: Ints,
    also: Ints,
    seen: OutInts,
    owners: OutLongs,
    needles: OutLongs,
) -> int:
    count = 0
    for cell in range(len(offsets) - 1):
        state = 0
        for at in range(offsets[cell], offsets[cell + 1]):
            label = classes[data[np.uint64(at)]]
            state = _move(state, label, shift, moves, labels, children, fallbacks)
            needle = found[np.uint64(state)]
            if needle >= 0 and children[state] == children[state + 1]:
                state = fallbacks[state]  # its moves are the same, and likelier to be in the cache
            # A needle that was seen had all those after it seen too, which keeps the time linear.
            while needle >= 0 and seen[needle] <= cell:
                if count == len(owners):
                    return count
                owners[count], needles[count], seen[needle] = cell, needle, cell + 1
                count, needle = count + 1, also[needle]
    return count
