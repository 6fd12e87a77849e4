"""The set rule: a constant, or text with fields in braces."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask
from lookupsite.engine.columns.codes import pick
from lookupsite.engine.columns.column import Column, column_of, constant, pool
from lookupsite.engine.documents.document import Document, SetRule
from lookupsite.engine.limits import Limits, format_size
from lookupsite.engine.matching.inputs import Input
from lookupsite.engine.matching.queries import queries_of
from lookupsite.engine.matching.version_table import Tables
from lookupsite.engine.steps.base import Effect, Step
from lookupsite.engine.steps.fields import Fields
from lookupsite.engine.steps.outputs import rule_constant
from lookupsite.errors import Refusal


class SetStep(Step[SetRule]):
    def __init__(self, rule: SetRule, document: Document, tables: Tables) -> None:
        super().__init__(rule, document, tables)
        literals, self._fields = rule.template
        self._literals = arrays.texts([*literals, ""])
        self._copies = len(self._fields) == 1 and not any(literals)
        self._constant = rule_constant(rule.value, rule.field, document)

    def apply(self, fields: Fields, active: Mask | None) -> Effect:
        if self._copies:
            column = _copy_of(fields.read(self._fields[0]))
        elif self._fields:
            column = self._fill_in(fields)
        else:
            column = replace(self._constant, codes=np.zeros(fields.size, np.int32))
        real = pick(arrays.lengths(column.values) > 0, column.codes)
        return Effect(
            active, [fields.write(self.rule.field, column, real, active, self.rule.write)]
        )

    def _fill_in(self, fields: Fields) -> Column:
        queries, codes = queries_of([fields.read(name) for name in self._fields], fields.size)
        values = [arrays.only(given.column.values, given.filled) for given in queries.inputs]
        sizes = sum(arrays.lengths(cells)[queries.values(n)] for n, cells in enumerate(values))
        _check_sizes(np.asarray(sizes) + len(arrays.content(self._literals)), fields.block.limits)
        parts = [self._literals[0]]
        for number, (cells, chosen) in enumerate(zip(values, queries.chosen, strict=True), 1):
            parts += [
                cells if chosen is None else arrays.take(cells, chosen),
                self._literals[number],
            ]
        parts = [part for part in parts if not isinstance(part, pa.Scalar) or part.as_py()]
        return replace(
            column_of(pc.binary_join_element_wise(*parts, self._literals[-1])), codes=codes
        )


def _copy_of(given: Input) -> Column:
    """With each value's type, or a later rule would have to guess again how it is spelled."""
    column = given.column
    codes = np.where(given.filled[column.codes], column.codes, len(column.values))
    return pool([column, constant("", 1)], codes)


def _check_sizes(sizes: Array, limits: Limits) -> None:
    """Or a few rules that each double a field would fill any memory."""
    if sizes.max(initial=0) > limits.cell_bytes:
        limit = format_size(limits.cell_bytes)
        raise Refusal(f"It would write a cell that is over the limit of {limit}.", "limit")
    arrays.check_room(int(sizes.sum()))
