"""Putting values to one lookup rule of a run, as the run would have."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array
from lookupsite.tabular.blocks import block_of
from lookupsite.tabular.column import column_of
from lookupsite.tabular.options import Layout
from lookupsite.tabular.table import Table
from rules.engine.document import LookupRule
from rules.engine.inputs import Input
from rules.engine.plan import Plan, spellings_for
from rules.engine.probes import Probes
from rules.engine.spellings import Readings
from rules.engine.steps.looking_up import LookupStep

Values: TypeAlias = list[str]  # one for each of a rule's matches
_MOST_TIED = 10


@dataclass(frozen=True)
class Asker:
    plan: Plan
    step: LookupStep
    layout: Layout
    readings: Readings
    headers: dict[str, str]  # of the fields that go by another name in the file

    @property
    def rule(self) -> LookupRule:
        return self.step.rule

    @property
    def table(self) -> Table:
        return self.step.version.table

    def rows_for(self, columns: Sequence[Sequence[str]]) -> Array:
        """The row that the rule takes, or -1, for each line of one column for each match."""
        if not columns[0]:
            return np.zeros(0, np.int64)
        return self.step.matcher.pick_one(self._probes(columns))[0]

    def tied_rows(self, values: Values) -> list[dict[str, str]]:
        """The rows that are equally good. The rule takes the first."""
        probes = self._probes([[value] for value in values])
        return self.table.rows(self.step.matcher.ranked_rows(probes, 0, _MOST_TIED, tied=True))

    def cells_for(self, values: Values) -> list[str | None]:
        """What a row needs in order to match, as the table spells it. None where no cell would."""
        return self.step.matcher.draft(self._probes([[value] for value in values]))

    def _probes(self, columns: Sequence[Sequence[str]]) -> Probes:
        spellings = spellings_for(self.plan, lambda: block_of([], []), self.layout, self.readings)
        fields = (match.field or "" for match in self.rule.match)
        inputs = [
            Input(self.headers.get(field, field), column_of(arrays.texts(cells)), spellings)
            for field, cells in zip(fields, columns, strict=True)
        ]
        return Probes(inputs, [None] * len(inputs), len(columns[0]))
