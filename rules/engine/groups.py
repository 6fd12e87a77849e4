"""A rule's exact matches, taken together: they put each row and each input in a group."""

from collections.abc import Sequence

import numpy as np

from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array, Text
from lookupsite.tabular.keys import KeyIndex, first_rows, index_keys, join_keys
from lookupsite.tabular.table import Index, Table
from rules.engine.inputs import Input
from rules.engine.operators.exact import Exact


class Groups:
    """A group's number is its first row."""

    def __init__(self, table: Table, operators: Sequence[Exact]) -> None:
        self._operators, self._size = operators, table.size
        self._stored = table.index([operator.recipe for operator in operators], self._build)
        self._index = KeyIndex(self._stored.get("keys", operators[0].cells), self._stored["slots"])
        self.all_distinct = "of_row" not in self._stored
        self.case_varies = "case_varies" in self._stored

    def of_rows(self) -> Array:
        return (
            np.arange(self._size, dtype=np.int32) if self.all_distinct else self._stored["of_row"]
        )

    def find(self, inputs: Sequence[Input], values: Sequence[Array | None]) -> Array:
        """The group of each probe, or -1. With no `values`, each distinct value is a probe."""
        keys = [
            operator.keys(given) if chosen is None else arrays.take(operator.keys(given), chosen)
            for operator, given, chosen in zip(self._operators, inputs, values, strict=True)
        ]
        groups = self._index.find(join_keys(*keys))
        for cells in keys:
            groups[arrays.lengths(cells) == 0] = -1
        return groups

    def _keys(self, fold: bool) -> Text:
        return join_keys(*(operator.table_keys(fold) for operator in self._operators))

    def _build(self) -> Index:
        index, first = index_keys(self._keys(fold=True))
        stored = {"slots": index.slots}
        if index.keys is not self._operators[0].cells:
            stored["keys"] = index.keys
        if (first != np.arange(len(first), dtype=np.int32)).any():
            stored["of_row"] = first
            folds = any(operator.folds for operator in self._operators)
            if folds and (first != first_rows(self._keys(fold=False))).any():
                stored["case_varies"] = np.ones(1, bool)
        return stored
