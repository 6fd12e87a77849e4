"""Giving a result's fields their types, for the formats that store numbers and dates as such."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays, column
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.column import KIND_OF_TYPE, Column, pool
from lookupsite.engine.documents.document import LookupRule, SetRule
from lookupsite.engine.formats.blocks import Changes, Shape
from lookupsite.engine.formats.format import Format
from lookupsite.engine.formats.json.tokens import format_booleans
from lookupsite.engine.formats.workbook.writer import LARGEST_LONG_AMOUNT, MOST_DIGITS
from lookupsite.engine.matching.inputs import A_DATE, A_NUMBER, Input, Unreadable
from lookupsite.engine.names import alike_names, quoted
from lookupsite.engine.plan import Outcome, Plan
from lookupsite.engine.steps.fields import Fields
from lookupsite.engine.steps.formula import QUOTIENT_PLACES
from lookupsite.engine.steps.split import PLACES
from lookupsite.engine.values.dates import DAY, NO_DATE
from lookupsite.engine.values.numbers import LONG, parse_numbers

_NEEDED = {"number": A_NUMBER, "date": A_DATE, "datetime": A_DATE, "boolean": "true or false"}


class _TooLong(Unreadable):
    @property
    def problem(self) -> str:
        return (
            f"{quoted(self.given.name)} is written as text, which Excel's sums leave out, because "
            f"it has over {MOST_DIGITS} digits"
        )


def typed_changes(outcome: Outcome, result: Format, with_dropped: bool = False) -> Changes:
    """The outcome's changes, as a result in that format is to have them.

    A value that is not of its field's type stays as it is, and is noted in `outcome.mistyped`.
    """
    plan, fields = outcome.plan, outcome.fields
    is_nested = fields.block.nested
    types = _types(plan, result, is_nested)
    if result.is_typed and not plan.document.bypass and (types or plan.splits):
        fields = fields.copy()
        # An event that the pipeline's filter leaves out passes unchanged.
        active = outcome.chosen if is_nested and result.is_nested else None
        outcome.mistyped = []
        for field in _split_amounts(plan):
            if field not in types and field not in _formulas(plan):
                _restore_text(fields, field)
        for field, type_ in types.items():
            if not _is_in_result(fields, field):
                continue
            given, is_asked = outcome.fields.read(field), field in plan.document.types
            typed, fits = _convert(given, type_, is_asked)
            fields.write(field, typed, fits.take(typed.codes), active, "always")
            if is_asked and not fits.all():
                misfits = Unreadable(given, _NEEDED[type_], ~fits.take(typed.codes))
                outcome.mistyped.append(misfits.among(outcome.kept).among(active))
            if result.has_sheets and type_ == "number":
                outcome.mistyped.append(_too_long_for_sheet(given, typed).among(outcome.kept))
    return outcome.changes_of(fields, with_dropped)


def declare_types(shape: Shape, outcome: Outcome, result: Format) -> None:
    """Say in a result's shape which columns have a type, and which hold amounts.

    A format that must know types before the first record takes them from there.
    """
    plan, fields = outcome.plan, outcome.fields
    if not result.is_typed or plan.document.bypass:
        return
    types = _types(plan, result, fields.block.nested)
    numbers = [field for field, type_ in types.items() if type_ == "number"]
    places = dict.fromkeys([*numbers, *_split_amounts(plan)], QUOTIENT_PLACES)
    for rule in (stage.rule for stage in plan.stages):
        if isinstance(rule, SetRule) and rule.formula and rule.field in places:
            places[rule.field] = QUOTIENT_PLACES if rule.round is None else rule.round
        elif isinstance(rule, LookupRule):
            for field in rule.amounts:
                places[field] = max(places[field], PLACES if rule.round is None else rule.round)
    for field in {*types, *places}:
        if described := shape.get(fields.name_of(field) or field):
            described.places = places.get(field)
            if field in types:
                described.kinds, described.is_declared = {KIND_OF_TYPE[types[field]]}, True
                described.written = True


def _formulas(plan: Plan) -> list[str]:
    """The fields whose last writer is a formula."""
    writers = {output.field: stage.rule for stage in plan.stages for output in stage.step.outputs}
    return [field for field, rule in writers.items() if isinstance(rule, SetRule) and rule.formula]


def _split_amounts(plan: Plan) -> list[str]:
    rules = (stage.rule for stage in plan.stages)
    return [field for rule in rules if isinstance(rule, LookupRule) for field in rule.amounts]


def _types(plan: Plan, result: Format, is_nested: bool) -> dict[str, str]:
    """The pipeline's own, and the fields that are numbers unasked."""
    document = plan.document
    # In a table, a column that a formula writes in some rows is a column of numbers.
    fields = [] if is_nested and result.is_nested else _formulas(plan)
    if result.has_sheets:
        fields += [*_split_amounts(plan), *(document.totals.sum if document.totals else ())]
        fields += filter(None, [document.weight])
    unasked = (field for field in fields if not alike_names(field, document.types))
    return dict.fromkeys(unasked, "number") | document.types


def _is_in_result(fields: Fields, field: str) -> bool:
    """Or giving it a type would add a column."""
    if fields.block.nested:
        return bool(fields.read(field).column.present.any())
    return (name := fields.name_of(field)) in fields.written or name in fields.block.names


def _restore_text(fields: Fields, field: str) -> None:
    """A split works on numbers, but the parts of an amount that came as text are text."""
    name = fields.name_of(field) or field
    if (original := fields.original(name)) is None or (parts := fields.written.get(name)) is None:
        return
    kinds = np.where(parts.kinds == column.NUMBER, np.uint8(column.TEXT), parts.kinds)
    was_text = (original.kinds == column.TEXT).take(original.codes)
    codes = parts.codes + len(parts.values) * was_text
    fields.written[name] = pool([parts, Column(parts.values, kinds, parts.codes)], codes)


def _convert(given: Input, type_: str, is_asked: bool) -> tuple[Column, Mask]:
    """The field in that type, absent where it stays as it is, and which of its values fit."""
    source = given.column
    if type_ == "text":
        stays = np.isin(source.kinds, (column.ABSENT, column.NULL))
        kinds = np.where(stays, np.uint8(column.ABSENT), np.uint8(column.TEXT))
        return Column(source.values, kinds, source.codes), np.ones(len(kinds), bool)
    if type_ == "number":
        amounts = given.amounts(vital=is_asked, decisive=is_asked)
        fits, plain = amounts.valid & ~amounts.too_long, amounts.numbers.text(amounts.places)
    elif type_ == "boolean":
        plain = format_booleans(given.plain)
        fits = arrays.lengths(plain) > 0
    else:
        moments = given.moments()
        given.inference.doubt_guess("date_order", given.name)
        fits = moments != NO_DATE
        plain = _iso_dates(np.where(fits, moments, 0), type_ == "date")
    kinds = np.where(fits, KIND_OF_TYPE[type_], column.ABSENT)
    kinds[~given.filled & (source.kinds != column.ABSENT)] = column.NULL
    typed = Column(source.values, kinds.astype(np.uint8), source.codes, arrays.only(plain, fits))
    return typed, fits | ~given.filled


def _too_long_for_sheet(given: Input, typed: Column) -> Unreadable:
    numbers = parse_numbers(typed.plain)
    is_text = (numbers.flags & LONG != 0) & (np.abs(numbers.values) >= LARGEST_LONG_AMOUNT)
    return _TooLong(given, A_NUMBER, is_text.take(typed.codes))


def _iso_dates(moments: Array, in_days: bool) -> Text:
    if in_days:
        return (
            arrays.to_arrow((moments // DAY).astype(np.int32)).view(pa.date32()).cast(arrays.TEXT)
        )
    spelled = arrays.to_arrow(moments).view(pa.timestamp("us")).cast(arrays.TEXT)
    return pc.replace_substring_regex(spelled, r" (.*?)(\.0+)?$", r"T\1Z")
