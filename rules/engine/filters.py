"""Filters: which records a rule or a pipeline applies to."""

from functools import reduce

import numpy as np

from lookupsite.errors import Refusal
from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Mask
from lookupsite.tabular.names import quoted
from rules.engine.conditions import CONDITIONS
from rules.engine.document import Document, Filter, as_text
from rules.engine.fields import Fields
from rules.engine.inputs import Unreadable, constant_input


class Check:
    def __init__(self, when: Filter, document: Document) -> None:
        if (condition := CONDITIONS.get(when.op or "")) is None:
            known = ", ".join(CONDITIONS)
            raise Refusal(f"The filter operator {quoted(when.op or '')} is not one of {known}.")
        values = when.value if isinstance(when.value, list) else [when.value]
        self._values = [
            value for value in values if value is not None and condition.takes != "none"
        ]
        if condition.takes == "one" and (len(self._values) != 1 or isinstance(when.value, list)):
            raise Refusal(f"The filter operator {when.op} takes one value.")
        if condition.takes == "many" and when.value is None:
            raise Refusal(f"The filter operator {when.op} takes a list of values.")
        self._field, self._condition = when.field or "", condition
        self._test = condition.make(constant_input(self._values, document), when.ignore_case)

    def passes(self, fields: Fields) -> Mask:
        given = fields.read(self._field)
        if given.has_lists:  # a list passes if any of its elements does
            elements, starts, counts = given.unpacked
            owners, positions = arrays.expand(starts, counts)
            holds = np.zeros(len(starts), bool)
            holds[owners[self._test.holds(elements)[positions]]] = True
        else:
            holds = self._test.holds(given)
        return np.asarray((~holds if self._condition.negated else holds).take(given.column.codes))

    def unreadable(self, fields: Fields) -> list[Unreadable]:
        return fields.read(self._field).unreadable(self._test.needs)

    def failure(self, fields: Fields, record: int) -> str:
        wanted = ", ".join(quoted(as_text(value)) for value in self._values[:10])
        value = fields.read(self._field).column.cell(record)
        test = f"{self._field} {self._condition.label} {wanted}".rstrip()
        return f"{test} (it is {quoted(value) if value else 'empty'})"


class Group:
    def __init__(self, when: Filter, document: Document) -> None:
        self._combine = np.logical_and if when.all else np.logical_or
        self._members = [compile_filter(member, document) for member in when.all or when.any or ()]

    def passes(self, fields: Fields) -> Mask:
        return reduce(self._combine, (member.passes(fields) for member in self._members))

    def unreadable(self, fields: Fields) -> list[Unreadable]:
        """But not in the records that another member decides by itself."""
        found = [member.unreadable(fields) for member in self._members]
        if not any(found):
            return []
        is_open = np.ones(fields.size, bool)
        for member, own in zip(self._members, found, strict=True):
            leaves_open = member.passes(fields) == (self._combine is np.logical_and)
            is_open &= reduce(np.logical_or, (each.records for each in own), leaves_open)
        return [each.among(is_open) for own in found for each in own]

    def failure(self, fields: Fields, record: int) -> str:
        failed = [member for member in self._members if not member.passes(fields)[record]]
        shown = failed[:1] if self._combine is np.logical_and else failed
        return " or ".join(member.failure(fields, record) for member in shown)


def compile_filter(when: Filter, document: Document) -> Check | Group:
    return Check(when, document) if when.field else Group(when, document)
