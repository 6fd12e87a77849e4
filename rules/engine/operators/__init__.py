"""The ways in which an input can match a cell. A new one is a module, and a line here."""

from rules.engine.operators.base import Operator
from rules.engine.operators.cidr import Cidr
from rules.engine.operators.exact import Exact
from rules.engine.operators.intervals import IntervalOperator
from rules.engine.operators.key_contains_input import KeyContainsInput
from rules.engine.operators.key_in_input import KeyInInput
from rules.engine.operators.one_of import OneOf
from rules.engine.operators.prefix import Prefix
from rules.engine.operators.range import Range
from rules.engine.operators.regex import Regex
from rules.engine.operators.wildcard import Wildcard

OPERATORS: dict[str, type[Operator]] = {
    "exact": Exact,
    "one_of": OneOf,
    "prefix": Prefix,
    "key_in_input": KeyInInput,
    "key_contains_input": KeyContainsInput,
    "wildcard": Wildcard,
    "regex": Regex,
    "cidr": Cidr,
    "range": Range,
}
CASELESS_OPERATORS = [
    name for name, each in OPERATORS.items() if issubclass(each, IntervalOperator)
]
