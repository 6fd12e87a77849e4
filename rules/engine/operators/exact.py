"""The cell equals the input, as the column's type."""

from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array, Text
from lookupsite.tabular.table import Table
from lookupsite.tabular.values.addresses import address_keys, written_as_integers
from lookupsite.tabular.values.comparable import comparable, moment_keys, typed_keys
from lookupsite.tabular.values.numbers import number_keys
from lookupsite.tabular.values.text import normalize
from lookupsite.tabular.values.types import TableColumn
from rules.engine.document import Document, Match
from rules.engine.drafting import cell_of
from rules.engine.inputs import Input
from rules.engine.operators.base import Operator, equal_to


class Exact(Operator):
    label = "equals"
    example = "eastus matches eastus, but not eastus2"
    could_match = equal_to

    def __init__(self, table: Table, match: Match, document: Document) -> None:
        super().__init__(table, match, document)
        self.column = table.columns[match.column]
        if match.as_number and self.column.type == "text":
            self.column = TableColumn(match.column, "number", document.decimal)
            self.recipe.append(self.column)
        self.folds = match.ignore_case and self.column.type == "text"

    def table_keys(self, fold: bool) -> Text:
        return comparable(self.cells, self.column, self.table.empty_values, fold and self.folds)

    def keys(self, given: Input) -> Text:
        """For each value, its key as `table_keys` has them. Empty where nothing can match."""
        column = self.column
        match column.type:
            case "number":
                numbers = given.numbers()
                return number_keys(given.plain, numbers, numbers.values)
            case "date" | "datetime":
                return moment_keys(given.moments(), column.type)
            case "ip":
                return address_keys(given.trimmed, self._takes_integers)
        return typed_keys(given.trimmed, column, self.folds)

    def read(self, given: Input) -> Input:
        return given

    def rank(self, read: Input, values: Array, rows: Array) -> Array:
        if not self.folds:
            return np.zeros(len(rows), bool)
        inputs, cells = arrays.take(read.trimmed, values), arrays.take(self.cells, rows)
        return arrays.to_mask(pc.not_equal(normalize(inputs), normalize(cells)))

    def draft(self, given: Input) -> str | None:
        return cell_of(given, self.column.type, self.column.spelling)

    @cached_property
    def _takes_integers(self) -> bool:
        return written_as_integers(self.cells)
