"""Parsing a formula such as `({Cost} + {Tax}) * 1.2` into the steps that work it out."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from lookupsite.engine.limits import MOST_PLACES, MOST_WHOLE_DIGITS
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal

MOST_CHARACTERS, MOST_LEVELS = 1000, 20
_TOKEN = re.compile(
    r"(?P<field>\{[^{}]*\})|(?P<number>[0-9]+\.?[0-9]*|\.[0-9]+)|(?P<sign>[-+*/()])|\w+|\S"
)
_OPERAND = "a number or a field in braces, such as {Cost}"


class Operation(NamedTuple):
    """A field or a number is put on a stack. An operator replaces what is on top of it."""

    kind: Literal["field", "number", "negate", "+", "-", "*", "/"]
    text: str = ""


class FormulaError(Refusal):
    """`position` counts from 1, and is past the end if the formula stops too soon."""

    def __init__(self, problem: str, position: int, code: str = "invalid") -> None:
        super().__init__(problem, code, position=position)


@lru_cache(maxsize=1024)
def parse_formula(formula: str) -> tuple[Operation, ...]:
    """The operations in postfix order."""
    if len(formula) > MOST_CHARACTERS:
        problem = f"The formula is over the limit of {MOST_CHARACTERS:,} characters"
        raise FormulaError(f"{problem}. Spread it over two rules", MOST_CHARACTERS + 1, "limit")
    parser = _Parser(formula)
    operations = tuple(parser.sum(0))
    if parser.token:
        raise parser.expected("+, -, * or /")
    return operations


def formula_fields(formula: str) -> list[str]:
    return list(dict.fromkeys(each.text for each in parse_formula(formula) if each.kind == "field"))


class _Parser:
    def __init__(self, formula: str) -> None:
        self._end, self._tokens = len(formula), _TOKEN.finditer(formula)
        self.token = next(self._tokens, None)

    def sum(self, level: int) -> Iterator[Operation]:
        yield from self._product(level)
        while sign := self._take("+", "-"):
            yield from self._product(level)
            yield Operation("+" if sign == "+" else "-")

    def expected(self, wanted: str) -> FormulaError:
        if not self.token:
            return FormulaError(f"The formula ends where it needs {wanted}", self._end + 1)
        at = self.token.start() + 1
        problem = f"The formula has {quoted(self.token[0])} at character {at}"
        return FormulaError(f"{problem}, where it needs {wanted}", at)

    def _product(self, level: int) -> Iterator[Operation]:
        yield from self._signed(level)
        while sign := self._take("*", "/"):
            yield from self._signed(level)
            yield Operation("*" if sign == "*" else "/")

    def _signed(self, level: int) -> Iterator[Operation]:
        is_negative = False
        while sign := self._take("+", "-"):
            is_negative ^= sign == "-"
        yield from self._operand(level)
        if is_negative:
            yield Operation("negate")

    def _operand(self, level: int) -> Iterator[Operation]:
        token = self.token
        if token and self._take("("):
            if level == MOST_LEVELS:
                problem = f"The formula's brackets are deeper than the limit of {level} levels"
                raise FormulaError(problem, token.end(), "limit")
            yield from self.sum(level + 1)
            if not self._take(")"):
                raise self.expected("+, -, *, / or a closing bracket")
            return
        if token and token["field"] and (name := token[0][1:-1].strip()):
            yield Operation("field", name)
        elif token and token["number"]:
            whole, _, fraction = token[0].partition(".")
            if len(whole) > MOST_WHOLE_DIGITS or len(fraction) > MOST_PLACES:
                raise self.expected("a number with fewer digits")
            yield Operation("number", token[0])
        else:
            raise self.expected(_OPERAND)
        self.token = next(self._tokens, None)

    def _take(self, *signs: str) -> str:
        if not self.token or (sign := self.token[0]) not in signs:
            return ""
        self.token = next(self._tokens, None)
        return sign
