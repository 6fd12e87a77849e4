"""Changes to a lookup rule that would match more of the sample."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from lookupsite.tabular.table import Table
from rules.engine.document import LookupRule, Match
from rules.engine.near_misses import in_any_case
from rules.engine.operators import OPERATORS
from rules.engine.settling import propose_match
from rules.trials import Trial

SMALL_TABLE_ROWS = 50_000  # few enough to index other columns just to see
_MOST_OFFERS, _MOST_MATCHES, _MOST_COLUMNS, _HEAD_ROWS = 3, 4, 12, 1000


class Offer(msgspec.Struct):
    option: str
    more: int
    rule: LookupRule


def better_options(trial: Trial, rule: LookupRule, matched: int) -> list[Offer]:
    table = trial.tables(rule).table
    variants = _variants(rule, table, try_columns=not matched and table.size <= SMALL_TABLE_ROWS)
    offers = [Offer(option, trial.matches(other) - matched, other) for option, other in variants]
    return sorted((o for o in offers if o.more > 0), key=lambda offer: -offer.more)[:_MOST_OFFERS]


def _variants(
    rule: LookupRule, table: Table, try_columns: bool
) -> Iterator[tuple[str, LookupRule]]:
    if (folded := in_any_case(rule)) != rule:
        yield "Ignore case", folded
    for place, match in enumerate(rule.match[:_MOST_MATCHES]):
        for option, other in _alternatives(match, table, try_columns):
            matches = [*rule.match[:place], other, *rule.match[place + 1 :]]
            yield option, replace(rule, match=matches)


def _alternatives(match: Match, table: Table, try_columns: bool) -> Iterator[tuple[str, Match]]:
    if match.op != "exact" or not match.field:
        return
    head = table.cells[match.column][:_HEAD_ROWS].to_pylist()
    is_text = table.columns[match.column].type == "text"
    if is_text and not match.as_number and any(c[-1:].isdigit() for c in head):
        yield f"Compare {match.field} as a number", replace(match, as_number=True)
    others = [propose_match(table, match.column)]
    others += [
        (op, None) for op, sign in (("wildcard", "*"), ("one_of", "|")) if sign in "".join(head)
    ]
    for op, end in dict.fromkeys(others):
        if op != "exact":
            other = replace(match, op=op, end_column=end, as_number=False)
            yield f"Use “{OPERATORS[op].label}”", other
    for column in table.names[:_MOST_COLUMNS] if try_columns else ():
        if column != match.column:
            yield f"Match against {column}", replace(match, column=column, as_number=False)
