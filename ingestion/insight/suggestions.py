"""Close keys for values that found no row. The rule's own matcher has the last word on each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from rapidfuzz.distance import OSA

from ingestion.insight.asking import Asker, Values
from ingestion.insight.closeness import (
    bare,
    differences,
    one_edit_away,
    respellings,
)
from ingestion.insight.near_keys import LONGEST, keys_of
from lookupsite.tabular.table import Table
from rules.engine.document import Match
from rules.engine.operators import CASELESS_OPERATORS

# Up to this many rows every key is compared. Above it, likely spellings are looked up instead.
COMPARED_ROWS = 100_000
_NEAREST = 3
_VALUES_AT_ONCE = 100


@dataclass(frozen=True)
class Suggestion:
    cells: list[str]  # one for each match
    row: dict[str, str]
    difference: str


def suggest(asker: Asker, missed: Sequence[Values]) -> list[Suggestion | None]:
    found: list[Suggestion | None] = []
    for start in range(0, len(missed), _VALUES_AT_ONCE):
        found += _suggest(asker, missed[start : start + _VALUES_AT_ONCE])
    return found


def _suggest(asker: Asker, missed: Sequence[Values]) -> list[Suggestion | None]:
    spellings = [
        _spellings(asker.table, match, [values[n] for values in missed])
        for n, match in enumerate(asker.rule.match)
    ]
    owners: list[int] = []
    columns: list[list[str]] = [[] for _ in spellings]
    for number, values in enumerate(missed):
        for trials in _trials(values, [each[number] for each in spellings]):
            owners += [number] * len(trials[0])
            for column, cells in zip(columns, trials, strict=True):
                column += cells
    rows = asker.rows_for(columns)
    best: dict[int, tuple[int, Suggestion]] = {}
    for at in (rows >= 0).nonzero()[0].tolist():
        number, trial = owners[at], [column[at] for column in columns]
        pairs = list(zip(missed[number], trial, strict=True))
        distance = sum(10 * OSA.distance(bare(a), bare(b)) + (a != b) for a, b in pairs)
        if (number not in best or distance < best[number][0]) and (named := _name(asker, pairs)):
            [row] = asker.table.rows([rows[at]])
            best[number] = (
                distance,
                Suggestion([row[m.column] for m in asker.rule.match], row, named),
            )
    return [best[number][1] if number in best else None for number in range(len(missed))]


def _name(asker: Asker, pairs: Sequence[tuple[str, str]]) -> str:
    names: dict[str, None] = {}
    for match, (value, key) in zip(asker.rule.match, pairs, strict=True):
        found = differences(value, key) if value != key else []
        if found is None:
            return ""
        names |= {name: None for name in found if name != "letter case" or not match.ignore_case}
    return " and ".join(names)


def _trials(values: Values, spellings: Sequence[list[str]]) -> Iterator[Sequence[Sequence[str]]]:
    """As columns: one value changed at a time, and then all of them to their nearest."""
    for changed, others in enumerate(spellings):
        yield [others if n == changed else [value] * len(others) for n, value in enumerate(values)]
    if 1 < len(values) <= _NEAREST:
        pairs = zip(values, spellings, strict=True)
        nearest = product(*([value, *others[:_NEAREST]] for value, others in pairs))
        yield list(zip(*nearest, strict=True))


def _spellings(table: Table, match: Match, values: Sequence[str]) -> list[list[str]]:
    """For each value, what to try in its place."""
    if (
        not match.field
        or match.op in CASELESS_OPERATORS
        or table.columns[match.column].type != "text"
    ):
        return [[] for _ in values]
    values = [value if len(value) <= LONGEST else "" for value in values]
    if match.op == "exact" and table.size <= COMPARED_ROWS:
        return list(map(keys_of(table, match.column).near, values))
    whole = match.op in ("exact", "one_of")  # a pattern would take a typo as readily as its key
    return [
        list(dict.fromkeys([*respellings(value), *(one_edit_away(value) if whole else ())]))
        if value
        else []
        for value in values
    ]
