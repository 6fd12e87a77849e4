"""The operators of a filter's conditions."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from lookupsite.errors import Refusal
from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Mask, Text
from lookupsite.tabular.column import BOOLEAN, NUMBER
from lookupsite.tabular.keys import index_keys
from lookupsite.tabular.names import quoted
from lookupsite.tabular.values.addresses import parse_addresses
from lookupsite.tabular.values.dates import CODE_LIKE, MONTH, NO_DATE
from lookupsite.tabular.values.numbers import number_keys
from rules.engine.inputs import A_DATE, A_NUMBER, AN_ADDRESS, Input
from rules.engine.patterns import compile_pattern
from rules.engine.points import build_ladder, climb, compare_points, just_after, number_points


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
    is_date &= ~dates.in_doubt | values.spellings.is_given("date_order")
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
    typed = strip(values.column.cell(0))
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
    ladder = build_ladder(np.concatenate(edges))
    opened, closed = (
        np.bincount(climb(ladder, each), minlength=2 * len(after) + 1) for each in edges
    )
    covered = (opened - closed).cumsum() > 0

    def test(given: Input) -> Mask:
        addresses = given.addresses()
        return np.asarray(covered[climb(ladder, addresses.first)] & (addresses.host_bits == 0))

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
