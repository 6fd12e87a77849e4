"""Filters, which say what records a rule or a pipeline applies to, and their conditions."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Mask, Text
from lookupsite.engine.columns.codes import pick
from lookupsite.engine.columns.column import BOOLEAN, NUMBER
from lookupsite.engine.columns.hash_index import index_keys
from lookupsite.engine.documents.document import Document, Filter, as_text
from lookupsite.engine.matching.inputs import (
    A_DATE,
    A_NUMBER,
    AN_ADDRESS,
    Input,
    Unreadable,
    constant_input,
)
from lookupsite.engine.names import quoted
from lookupsite.engine.steps.fields import Fields
from lookupsite.engine.tables.points import (
    build_search_levels,
    compare_points,
    just_after,
    number_points,
    search_bounds,
)
from lookupsite.engine.values.addresses import parse_addresses
from lookupsite.engine.values.dates import CODE_LIKE, MONTH, NO_DATE
from lookupsite.engine.values.numbers import number_keys
from lookupsite.engine.values.patterns import compile_pattern
from lookupsite.errors import Refusal


@dataclass(frozen=True)
class Test:
    holds: Callable[[Input], Mask]  # for each value
    needs: str | None = None  # what a value must be for the answer to mean anything


@dataclass(frozen=True)
class Condition:
    label: str
    make: Callable[[Input, bool], Test]  # from the condition's values, and whether to ignore case
    negated: bool = False
    takes: str = "one"  # value, or "many" or "none"


def _among(values: Input, fold: bool) -> Test:
    """Text is compared as text, and a number as a number, so that 0 equals `0.00`.

    Text that is plainly a date also equals any time in it, however that is written.
    """
    kinds = values.column.kinds
    forms: list[tuple[Mask, Callable[[Input], Text]]] = [
        (kinds == NUMBER, _as_numbers),
        (kinds == BOOLEAN, lambda given: given.text(True)),
        ((kinds != NUMBER) & (kinds != BOOLEAN), lambda given: given.text(fold)),
    ]
    indexes = [
        (index_keys(arrays.take(form(values), chosen.nonzero()[0]))[0], form)
        for chosen, form in forms
        if chosen.any()
    ]
    dates = values.dates
    is_date = dates.valid & (kinds != NUMBER) & (dates.flags & (CODE_LIKE | MONTH) != CODE_LIKE)
    is_date &= ~dates.in_doubt | values.inference.is_given("date_order")
    firsts = lasts = np.zeros(0, np.int64)
    if is_date.any():
        chosen = replace(values, column=values.column.only(is_date.nonzero()[0]))
        order = (moments := chosen.moments()).argsort()
        firsts, lasts = (
            moments[order],
            np.maximum.accumulate(chosen.dates.last_moments(moments)[order]),
        )

    def test(given: Input) -> Mask:
        found = np.zeros(len(given.trimmed), bool)
        for index, form in indexes:
            found |= index.find(form(given)) >= 0
        if len(firsts):
            places = firsts.searchsorted(moments := given.moments(), "right") - 1
            found |= (places >= 0) & (moments <= lasts[places])
        return found

    needs = A_NUMBER if (kinds == NUMBER).all() else A_DATE if is_date.all() else None
    return Test(test, needs if len(kinds) else None)


def _as_numbers(given: Input) -> Text:
    numbers = given.numbers()
    return number_keys(given.plain, numbers, numbers.values)


def _text(function: Any, strip: Callable[[str], str], values: Input, fold: bool) -> Test:
    """Spaces count where they fall inside the input: “Zinc” does not end with “ inc”."""
    typed = strip(values.column.cell(0)) or values.column.cell(0)  # or “ ” would pass everything
    if typed.strip() and not values.filled[0]:  # it looks for an invisible character
        options = pc.MatchSubstringOptions(typed)
        return Test(lambda given: arrays.to_mask(function(given.as_written(), options=options)))
    options = pc.MatchSubstringOptions(
        typed.replace(typed.strip(), values.text(fold)[0].as_py(), 1)
    )
    return Test(lambda given: arrays.to_mask(function(given.text(fold), options=options)))


_contains = partial(_text, pc.match_substring, str)


def _matches(values: Input, fold: bool) -> Test:
    compile_pattern(pattern := values.column.cell(0))
    options = pc.MatchSubstringOptions(pattern, ignore_case=fold)

    def test(given: Input) -> Mask:
        found = arrays.to_mask(pc.match_substring_regex(given.text(False), options=options))
        if given.was_cleaned:
            found |= arrays.to_mask(pc.match_substring_regex(given.as_written(), options=options))
        return found

    return Test(test)


def _ordered(compare: Callable[[Any, Any], Mask], values: Input, _: bool) -> Test:
    if (numbers := values.numbers()).valid[0]:
        (bound,) = number_points(values.plain, numbers)

        def by_number(given: Input) -> Mask:
            read = given.numbers()
            return read.valid & compare(compare_points(number_points(given.plain, read), bound), 0)

        return Test(by_number, A_NUMBER)
    if (moment := values.moments()[0]) == NO_DATE:
        raise Refusal(f"{quoted(values.column.cell(0))} is neither a number nor a date.")
    last = values.dates.last_moments(values.moments())[0]

    def by_date(given: Input) -> Mask:
        moments = given.moments()
        sides = (moments > last).view(np.int8) - (moments < moment).view(np.int8)
        return np.asarray((moments != NO_DATE) & compare(sides, 0))

    return Test(by_date, A_DATE)


def _in_networks(values: Input, _: bool) -> Test:
    networks = parse_addresses(values.trimmed)
    if not networks.valid.all():
        bad = values.column.cell(int(networks.valid.argmin()))
        raise Refusal(f"{quoted(bad)} is not a network, such as 10.0.0.0/8.")

    after, has_after = just_after(networks.last)
    edges = networks.first, after[has_after]
    levels = build_search_levels(np.concatenate(edges))
    opened, closed = (
        np.bincount(search_bounds(levels, each), minlength=2 * len(after) + 1) for each in edges
    )
    covered = (opened - closed).cumsum() > 0

    def test(given: Input) -> Mask:
        addresses = given.addresses()
        return np.asarray(
            covered[search_bounds(levels, addresses.first)] & (addresses.host_bits == 0)
        )

    return Test(test, AN_ADDRESS)


def _filled(_values: Input, _fold: bool) -> Test:
    return Test(lambda given: given.filled)


CONDITIONS = {
    "equals": Condition("is", _among),
    "not_equals": Condition("is not", _among, negated=True),
    "contains": Condition("contains", _contains),
    "not_contains": Condition("does not contain", _contains, negated=True),
    "starts_with": Condition("starts with", partial(_text, pc.starts_with, str.lstrip)),
    "ends_with": Condition("ends with", partial(_text, pc.ends_with, str.rstrip)),
    "matches": Condition("matches the regex", _matches),
    "in": Condition("is one of", _among, takes="many"),
    "not_in": Condition("is none of", _among, negated=True, takes="many"),
    "gt": Condition("is above or after", partial(_ordered, operator.gt)),
    "gte": Condition("is at least", partial(_ordered, operator.ge)),
    "lt": Condition("is below or before", partial(_ordered, operator.lt)),
    "lte": Condition("is at most", partial(_ordered, operator.le)),
    "in_cidr": Condition("is in the network", _in_networks, takes="many"),
    "is_empty": Condition("is empty", _filled, negated=True, takes="none"),
    "not_empty": Condition("is not empty", _filled, takes="none"),
}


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
        return pick(~holds if self._condition.negated else holds, given.column.codes)

    def unreadable(self, fields: Fields) -> list[Unreadable]:
        return fields.read(self._field).unreadable(self._test.needs)

    def failure(self, fields: Fields, record: int) -> str:
        wanted = ", ".join(quoted(as_text(value)) for value in self._values[:10])
        value = fields.read(self._field).column.cell(record)
        test = f"{self._field} {self._condition.label} {wanted}".rstrip()
        return f"{test} (it is {quoted(value) if value else 'empty'})"


class FilterGroup:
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


def compile_filter(when: Filter, document: Document) -> Check | FilterGroup:
    return Check(when, document) if when.field else FilterGroup(when, document)
