"""A query is a distinct combination of a rule's inputs. Each is looked up once for a block."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.codes import group_numbers
from lookupsite.engine.columns.column import LIST
from lookupsite.engine.matching.inputs import Input


@dataclass(frozen=True)
class Queries:
    inputs: Sequence[Input]
    chosen: Sequence[Array | None]  # for each input, each query's value. None is each value in turn
    size: int

    def values(self, number: int) -> Array:
        chosen = self.chosen[number]
        return np.arange(self.size) if chosen is None else chosen

    def cells(self, queries: Array) -> list[Text]:
        return [
            arrays.take(given.trimmed, self.values(n)[queries])
            for n, given in enumerate(self.inputs)
        ]


@dataclass(frozen=True)
class Elements:
    """Queries with lists in them, taken apart. Lists side by side are read in step."""

    queries: Queries
    owners: Array  # the query that each comes from
    counts: Array
    is_list: Mask


def queries_of(inputs: Sequence[Input], records: int) -> tuple[Queries, Array]:
    """The queries, and each record's query. An input of one value is the same for all records."""
    varied = [given for given in inputs if len(given.column.kinds) != 1]
    codes = varied[0].column.codes if varied else np.zeros(records, np.int32)
    leaders, size = None, len(varied[0].column.kinds) if varied else 1
    if len(varied) > 1 and any(map(_has_a_value_each, varied)):  # so no two records are alike
        size, leaders = records, (codes := np.arange(records, dtype=np.int32))
    else:
        for given in varied[1:]:
            combined = codes.astype(np.int64) * len(given.column.kinds) + given.column.codes
            leaders, codes = group_numbers(combined)
            size = len(leaders)

    def chosen(given: Input) -> Array | None:
        if len(given.column.kinds) == 1:
            return None if size == 1 else np.zeros(size, np.int32)
        if leaders is None or _has_a_value_each(given):
            return None
        return given.column.codes.take(leaders)

    return Queries(inputs, list(map(chosen, inputs)), size), codes


def _has_a_value_each(given: Input) -> bool:
    """Whether the records have the values in turn."""
    codes = given.column.codes
    return len(codes) == len(given.column.kinds) and bool((codes[1:] > codes[:-1]).all())


def elements_of(queries: Queries) -> Elements:
    listed = [
        given.column.kinds[queries.values(n)] == LIST for n, given in enumerate(queries.inputs)
    ]
    sizes = [given.unpacked.counts[queries.values(n)] for n, given in enumerate(queries.inputs)]
    is_list = np.any(listed, axis=0)
    counts = np.where(is_list, np.max(np.multiply(sizes, listed), axis=0), 1)
    owners, steps = arrays.expand(np.zeros(queries.size, np.int64), counts)
    chosen = []
    for number, given in enumerate(queries.inputs):
        elements, starts, _ = given.unpacked
        step = steps * listed[number][owners]
        positions = starts[queries.values(number)][owners] + step
        # The last value is empty, for where one list is shorter than another.
        chosen.append(np.where(step < sizes[number][owners], positions, len(elements.trimmed) - 1))
    inputs = [given.unpacked.elements for given in queries.inputs]
    return Elements(Queries(inputs, chosen, len(owners)), owners, counts, is_list)
