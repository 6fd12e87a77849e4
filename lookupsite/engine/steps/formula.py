"""A set rule with a formula: decimal arithmetic on a record's fields."""

import re
from dataclasses import replace

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Mask
from lookupsite.engine.columns.codes import pick
from lookupsite.engine.columns.column import NUMBER, Column, constant, pool
from lookupsite.engine.documents.document import Document, SetRule
from lookupsite.engine.documents.formulas import parse_formula
from lookupsite.engine.matching.version_table import Tables
from lookupsite.engine.names import quoted
from lookupsite.engine.steps.amounts import amount_column, amounts_at
from lookupsite.engine.steps.base import Effect, RuleReport, Step
from lookupsite.engine.steps.fields import Fields
from lookupsite.engine.steps.outputs import PLAIN_NUMBER, fallback_for
from lookupsite.engine.values.decimals import Decimals, overflow, read_plain

QUOTIENT_PLACES = 18


class FormulaStep(Step[SetRule]):
    def __init__(self, rule: SetRule, document: Document, tables: Tables) -> None:
        super().__init__(rule, document, tables)
        self._operations = parse_formula(rule.formula or "")
        self._numbers = {
            text: read_plain(arrays.texts([text]))
            for kind, text in self._operations
            if kind == "number"
        }

    def apply(self, fields: Fields, active: Mask | None) -> Effect:
        inputs = {name: fields.read(name) for name in self.rule.fields_used}
        real = np.ones(fields.size, bool) if active is None else active.copy()
        for given in inputs.values():
            real &= pick(given.amounts().valid, given.column.codes)
        records = real.nonzero()[0]
        operands = {name: amounts_at(given, records).numbers for name, given in inputs.items()}
        results, real[records] = self._evaluate(operands, len(records))
        places = self.rule.round
        found = amount_column(results, places or 0, fields)
        codes = np.full(fields.size, len(records), np.int32)
        codes[records] = np.where(real[records], found.codes, len(records))
        # The last value is unused: by it, even a batch of no records shows what the column holds.
        column = pool([found, self._fallback(fields), constant("0", 1, NUMBER)], codes)
        written = fields.write(self.rule.field, column, real, active, self.rule.write)
        unreadable = [
            u.among(active) for each in inputs.values() for u in each.unreadable_amounts()
        ]
        return Effect(active, [written], unreadable=unreadable, operands=inputs)

    def explain(self, report: RuleReport, effect: Effect, record: int) -> str:
        report.outcome, operands = "applied", effect.operands
        report.operands = {name: given.column.cell(record) for name, given in operands.items()}
        for name, given in operands.items():
            if not given.filled[code := given.column.codes[record]]:
                return f"{name} is empty, so the formula has no result."
            if not given.amounts().valid[code]:
                value = quoted(report.operands[name])
                return f"{name} is {value}, which is no number, so the formula has no result."
        worked = re.sub(
            r"\{([^{}]*)\}",
            lambda found: report.operands[found[1].strip()],
            self.rule.formula or "",
        )
        if not effect.writes[0].real[record]:
            return f"{worked} divides by zero, so the formula has no result."
        rounding = "" if self.rule.round is None else f", rounded to {self.rule.round} places"
        return f"The formula works out {worked}{rounding}."

    def _evaluate(self, operands: dict[str, Decimals], size: int) -> tuple[Decimals, Mask]:
        """The results, and which of them came of no division by zero."""
        stack: list[Decimals] = []
        defined = np.ones(size, bool)
        for kind, text in self._operations:
            if kind == "field":
                stack.append(operands[text])
            elif kind == "number":
                stack.append(self._numbers[text].take(np.zeros(size, np.intp)))
            elif kind == "negate":
                stack[-1] = -stack[-1]
            else:
                right, left = stack.pop(), stack.pop()
                if kind == "/":
                    defined &= right.signs != 0
                result, too_long = _operate(kind, left, right).within_limits()
                if (too_long & defined).any():
                    raise overflow("The formula's result")
                stack.append(result.only(defined) if too_long.any() else result)
        places = self.rule.round
        return stack[0] if places is None else stack[0].rounded(places), defined

    def _fallback(self, fields: Fields) -> Column:
        """A default such as `0.00` is a number, though a document has it as text."""
        fallback = fallback_for(self.rule.default)
        if not PLAIN_NUMBER.fullmatch(text := fallback.cell(0)):
            return fallback
        shown = constant(text.replace(".", fields.decimal_mark), 1, NUMBER)
        return shown if fields.decimal_mark == "." else replace(shown, normalized=fallback.values)


def _operate(sign: str, left: Decimals, right: Decimals) -> Decimals:
    if sign == "/":
        return left.over(right, QUOTIENT_PLACES)
    return left * right if sign == "*" else left + right if sign == "+" else left - right
