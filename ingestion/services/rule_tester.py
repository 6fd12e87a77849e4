"""Trying values on one lookup rule of a run, as the run would have."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.columns.column import column_of
from lookupsite.engine.documents.document import LookupRule
from lookupsite.engine.formats.blocks import block_of
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.matching.format_inference import InferredFormats
from lookupsite.engine.matching.inputs import Input
from lookupsite.engine.matching.matcher import Matcher
from lookupsite.engine.matching.queries import Queries
from lookupsite.engine.names import find_name
from lookupsite.engine.plan import Plan, inference_for
from lookupsite.engine.steps.lookup import LookupStep
from lookupsite.engine.tables.specs import Cells
from lookupsite.engine.tables.table import Table
from lookupsite.engine.values.text import compared

Values: TypeAlias = list[str]  # one for each of a rule's matches
_MOST_TIED = 10


@dataclass(frozen=True)
class RuleTester:
    plan: Plan
    step: LookupStep
    layout: Layout
    readings: InferredFormats
    headers: dict[str, str]  # of the fields that go by another name in the file

    @property
    def rule(self) -> LookupRule:
        return self.step.rule

    @property
    def table(self) -> Table:
        return self.step.version.table

    def is_empty(self, cell: str) -> bool:
        return not compared(arrays.texts([cell]), self.table.empty_values)[0].as_py()

    def has_answer(self, row: Cells) -> bool:
        """A rule needs all of the outputs that it names, or else any cell of the row."""
        if self.rule.output:
            names = (find_name(o.column, self.table.names) for o in self.rule.output if o.column)
            return all(name and not self.is_empty(row[name]) for name in names)
        cells = [cell for name, cell in row.items() if name not in self.rule.matched_columns]
        return not (cells and all(map(self.is_empty, cells)))

    def found_by(self, rows: Sequence[Cells], missed: Sequence[Values]) -> list[list[int]]:
        """For each of `rows`, which are not in the table: those of `missed` that would match it."""
        found: list[list[int]] = [[] for _ in rows]
        if rows and missed:
            columns = [self.table.columns[name] for name in self.rule.matched_columns]
            cells = [arrays.texts(row.get(each.name, "") for row in rows) for each in columns]
            table = Table(columns, cells, self.table.empty_values)
            matcher = Matcher(table, replace(self.rule, pick="all"), self.plan.document, [])
            owners, hits = matcher.pick_all(self._queries(list(zip(*missed, strict=True))))
            for owner, row in zip(owners.tolist(), hits.tolist(), strict=True):
                found[row].append(owner)
        return found

    def rows_for(self, columns: Sequence[Sequence[str]]) -> Array:
        """The row that the rule takes, or -1, for each line of one column for each match."""
        if not columns[0]:
            return np.zeros(0, np.int64)
        return self.step.matcher.pick_one(self._queries(columns))[0]

    def tied_rows(self, values: Values) -> list[dict[str, str]]:
        """The rows that are equally good. The rule takes the first."""
        queries = self._queries([[value] for value in values])
        return self.table.rows(self.step.matcher.ranked_rows(queries, 0, _MOST_TIED, tied=True))

    def cells_for(self, values: Values) -> list[str | None]:
        """What a row needs in order to match, as the table spells it. None where no cell would."""
        queries, matcher = self._queries([[value] for value in values]), self.step.matcher
        drafted = zip(matcher.draft(queries), queries.inputs, matcher.needs, strict=True)
        return [
            None if any(each.records.any() for each in given.unreadable(needed)) else cell
            for cell, given, needed in drafted
        ]

    def _queries(self, columns: Sequence[Sequence[str]]) -> Queries:
        inference = inference_for(self.plan, lambda: block_of([], []), self.layout, self.readings)
        fields = (match.field or "" for match in self.rule.match)
        inputs = [
            Input(self.headers.get(field, field), column_of(arrays.texts(cells)), inference)
            for field, cells in zip(fields, columns, strict=True)
        ]
        return Queries(inputs, [None] * len(inputs), len(columns[0]))
