"""The ways in which an input can match a cell. A new one is a module, and a line here."""

from lookupsite.engine.matching.cidr import Cidr
from lookupsite.engine.matching.domain import Domain
from lookupsite.engine.matching.exact import Exact
from lookupsite.engine.matching.one_of import OneOf
from lookupsite.engine.matching.operator import Operator
from lookupsite.engine.matching.prefix import Prefix
from lookupsite.engine.matching.range import Range
from lookupsite.engine.matching.regex import Regex
from lookupsite.engine.matching.substrings import KeyContainsInput, KeyInInput
from lookupsite.engine.matching.wildcard import Wildcard

OPERATORS: dict[str, type[Operator]] = {
    "exact": Exact,
    "one_of": OneOf,
    "prefix": Prefix,
    "key_in_input": KeyInInput,
    "key_contains_input": KeyContainsInput,
    "wildcard": Wildcard,
    "regex": Regex,
    "domain": Domain,
    "cidr": Cidr,
    "range": Range,
}
CASELESS_OPERATORS = [name for name, each in OPERATORS.items() if not each.has_case]
