"""The cell equals the input, as the column's type."""

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.documents.document import Document, Match
from lookupsite.engine.matching.inputs import AN_ADDRESS_OR_INTEGER, Input
from lookupsite.engine.matching.operator import Operator, cell_of, equal_to, need_of
from lookupsite.engine.tables.table import Table
from lookupsite.engine.values.addresses import address_keys
from lookupsite.engine.values.comparable import comparable, moment_keys, typed_keys
from lookupsite.engine.values.numbers import number_keys
from lookupsite.engine.values.text import clean, normalize
from lookupsite.engine.values.types import TableColumn


class Exact(Operator):
    label = "equals"
    example = "eastus matches eastus, but not eastus2"
    could_match = equal_to

    def __init__(self, table: Table, match: Match, document: Document) -> None:
        super().__init__(table, match, document)
        self.column = table.columns[match.column]
        if match.as_number and self.column.type == "text":
            self.column = TableColumn(match.column, "number", document.decimal)
            self.index_key.append(self.column)
        self.folds = match.ignore_case and self.column.type == "text"
        self.needs = need_of(self.column.type, self.cells)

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
                return address_keys(given.trimmed, self.needs == AN_ADDRESS_OR_INTEGER)
        return typed_keys(given.trimmed, column, self.folds)

    def read(self, given: Input) -> Input:
        return given

    def rank(self, read: Input, values: Array, rows: Array) -> Array:
        if not self.folds:
            return np.zeros(len(rows), bool)
        inputs, cells = arrays.take(read.trimmed, values), arrays.take(self.cells, rows)
        return arrays.to_mask(pc.not_equal(normalize(inputs), normalize(clean(cells))))

    def draft(self, given: Input) -> str | None:
        return cell_of(given, self.column.type, self.column.format)
