"""The lookup rule."""

import numpy as np

from lookupsite.engine.columns.arrays import Mask
from lookupsite.engine.columns.column import Column
from lookupsite.engine.documents.document import Document, LookupRule, Output
from lookupsite.engine.matching.inputs import constant_input
from lookupsite.engine.matching.matcher import Matcher
from lookupsite.engine.matching.probes import Probes, elements_of, probes_of
from lookupsite.engine.matching.version_table import VersionTable
from lookupsite.engine.names import find_name, quoted
from lookupsite.engine.steps.base import Effect, Lookups
from lookupsite.engine.steps.fields import Fields
from lookupsite.engine.steps.outputs import OutputValues, fold_lists


class LookupStep:
    """`rule` is settled: its matches have their operators and the table's names for columns."""

    def __init__(self, rule: LookupRule, version: VersionTable, document: Document) -> None:
        self.rule, self.version, table = rule, version, version.table
        matched = {name for match in rule.match for name in (match.column, match.end_column)}
        outputs = rule.output or [
            Output(field=n, column=n) for n in table.names if n not in matched
        ]
        names = [output.column and find_name(output.column, table.names) for output in outputs]
        self.notices = [
            f"Rule {quoted(rule.name)}: {version} has no column {quoted(output.column)}, "
            "so it counted as empty."
            for output, name in zip(outputs, names, strict=True)
            if output.column and not name
        ]
        self.written = [output.field for output in outputs]
        self._outputs = [OutputValues(table, *pair) for pair in zip(outputs, names, strict=True)]
        self._constants = [
            None if m.value is None else constant_input([m.value], document) for m in rule.match
        ]
        self.matcher = Matcher(table, rule, document, list(filter(None, names)))
        if any(self._constants):  # a constant that cannot be read is refused now
            blank = constant_input([""], document)
            self.matcher.pick_all(probes_of([each or blank for each in self._constants], 1)[0])

    def apply(self, fields: Fields, active: Mask | None) -> Effect:
        inputs = [
            constant or fields.read(match.field or "")
            for match, constant in zip(self.rule.match, self._constants, strict=True)
        ]
        probes, of_record = probes_of(inputs, fields.size)
        elements = elements_of(probes) if any(given.has_lists for given in inputs) else None
        probes = elements.probes if elements else probes
        hit, tied, values = self._find(probes)
        reals = [real for _, real in values]
        matched, ambiguous = hit, tied
        if elements:
            size = len(elements.counts)
            matched, ambiguous = (
                np.bincount(elements.owners, each, size) > 0 for each in (hit, tied)
            )
            values = [fold_lists(column, real, elements) for column, real in values]
        writes = [
            fields.write(
                each.output.field,
                column.at(of_record),
                real.take(of_record),
                active,
                each.output.write if self.rule.output else None,
            )
            for each, (column, real) in zip(self._outputs, values, strict=True)
        ]
        owners = elements.owners if elements else None
        found = Lookups(
            probes, of_record, owners, matched, ambiguous, hit, tied, reals, bool(self.rule.output)
        )
        unreadable = [
            each.among(active)
            for given, needed, constant in zip(
                inputs, self.matcher.needs, self._constants, strict=True
            )
            for each in ([] if constant or hit.all() else given.unreadable(needed))
        ]
        return Effect(active, writes, found, unreadable=unreadable)

    def _find(self, probes: Probes) -> tuple[Mask, Mask, list[tuple[Column, Mask]]]:
        if self.rule.pick != "all":
            rows, tied = self.matcher.pick_one(probes)
            return rows >= 0, tied, [output.at(rows) for output in self._outputs]
        owners, rows = self.matcher.pick_all(probes)
        matched = np.bincount(owners, minlength=probes.size) > 0
        values = [output.lists(owners, rows, probes.size) for output in self._outputs]
        return matched, np.zeros(probes.size, bool), values
