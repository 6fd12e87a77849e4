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

    def rows_for(self, asked: Sequence[Values]) -> Array:
        """The row that the rule takes for each, or -1."""
        return self.step.matcher.pick_one(self._probes(asked))[0] if asked else np.zeros(0, int)

    def tied_rows(self, values: Values) -> list[dict[str, str]]:
        """The rows that are equally good. The rule takes the first."""
        probes = self._probes([values])
        return self.table.rows(self.step.matcher.ranked_rows(probes, 0, _MOST_TIED, tied=True))

    def _probes(self, asked: Sequence[Values]) -> Probes:
        spellings = spellings_for(self.plan, lambda: block_of([], []), self.layout, self.readings)
        fields = (match.field or "" for match in self.rule.match)
        inputs = [
            Input(self.headers.get(field, field), column_of(arrays.texts(cells)), spellings)
            for field, cells in zip(fields, zip(*asked, strict=True), strict=True)
        ]
        return Probes(inputs, [None] * len(inputs), len(asked))
