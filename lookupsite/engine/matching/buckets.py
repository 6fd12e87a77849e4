"""Lists of numbers kept under small numbers, as two flat arrays."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.tables.table import Index
from lookupsite.errors import Refusal

Pairs: TypeAlias = tuple[Array, Array]  # who asked, in rising order, and what was found
PAIRS_AT_ONCE = 1 << 20
MOST_PAIRS = 10_000_000


def check_pairs(count: int) -> None:
    if count > MOST_PAIRS:
        problem = f"One batch of records matches over the limit of {MOST_PAIRS:,} cells."
        raise Refusal(f"{problem} Remove the cells that match nearly everything.", "limit")


def join_pairs(batches: Iterable[Pairs]) -> Pairs:
    found, count = [(np.zeros(0, np.int64),) * 2], 0
    for pairs in batches:
        check_pairs(count := count + len(pairs[0]))
        found.append(pairs)
    owners, items = zip(*found, strict=True)
    return np.concatenate(owners), np.concatenate(items)


def fill_buckets(keys: Array, items: Array, size: int) -> Index:
    starts = np.zeros(size + 2, np.int64)  # -1 is a bucket too, and always empty
    np.cumsum(np.bincount(keys + 1, minlength=size + 1), out=starts[1:])
    return {"starts": starts, "items": items[keys.argsort(kind="stable")].astype(np.int32)}


def bucket_sizes(buckets: Index, keys: Array) -> Array:
    return np.asarray(buckets["starts"].take(keys + 2) - buckets["starts"].take(keys + 1))


def open_buckets(buckets: Index, keys: Array) -> Pairs:
    """Every item under each of `keys`, with the position of its key."""
    starts = buckets["starts"].take(keys + 1)
    owners, positions = arrays.expand(starts, buckets["starts"].take(keys + 2) - starts)
    return owners, buckets["items"].take(positions)


def open_in_turn(buckets: Index, owners: Array, keys: Array) -> Iterator[Pairs]:
    """Like `open_buckets`, in bounded batches, each with all of the pairs of its owners."""
    sizes, parts = bucket_sizes(buckets, keys), [slice(None)] if len(keys) else []
    if sizes.sum() > PAIRS_AT_ONCE:
        batches = arrays.slices(np.bincount(owners, sizes), PAIRS_AT_ONCE)
        parts = [slice(*owners.searchsorted([each.start, each.stop])) for each in batches]
    for part in parts:
        positions, items = open_buckets(buckets, keys[part])
        yield owners[part].take(positions), items
