"""Suggesting close keys for unmatched values. The rule's own matcher has the last word on each."""

import re
import string
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
import pyarrow.compute as pc
from rapidfuzz import process
from rapidfuzz.distance import OSA

from ingestion.services.rule_tester import RuleTester, Values
from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.documents.document import Match
from lookupsite.engine.matching.registry import CASELESS_OPERATORS
from lookupsite.engine.tables.table import Table

_LONGEST_EDITED = 40
_NUMBER = re.compile(r"-?\d+")


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


_SURFACE: dict[str, Callable[[str], str]] = {
    "leading zeros": lambda text: re.sub(r"0(?<![\d.,]0)0*(?=\d)", "", text),
    "letter case": str.casefold,
    "accents": _without_accents,
    "spacing": lambda text: "".join(text.split()),
    # A mark between digits, or a minus before them, is part of the number.
    "punctuation": lambda text: re.sub(r"[-_.,/:'’&()](?:(?<=[^\d\0].)|(?!\d))", "", text),
}


def bare(text: str, keeping: str = "") -> str:
    """`text` with every surface difference taken out, but for the one named."""
    for name, level in _SURFACE.items():
        text = text if name == keeping else level(text)
    return text


def all_bare(texts: Sequence[str]) -> list[str]:
    """`bare` for many texts that hold no NUL. One long text is far quicker than many short."""
    return bare("\0".join(texts)).split("\0") if texts else []


def typos_allowed(length: int) -> int:
    """In a short code, one other letter makes another code."""
    return sum(length >= least for least in (5, 10, 18))


def differences(value: str, key: str) -> list[str] | None:
    """In what the two differ, or None if they are not close."""
    one, other = bare(value), bare(key)
    typos = OSA.distance(one, other)
    if not one or typos > typos_allowed(max(len(one), len(other))):
        return None
    if typos and _NUMBER.findall(one) != _NUMBER.findall(other):
        return None  # account 1234 is not a misspelling of account 1235
    named = [name for name in _SURFACE if OSA.distance(bare(value, name), bare(key, name)) > typos]
    return named + ["a typo"] * bool(typos)


def respellings(value: str) -> Iterator[str]:
    """The usual other ways to write `value`."""
    for spaced in dict.fromkeys((value, " ".join(value.split()), "".join(value.split()))):
        yield from (spaced, spaced.lower(), spaced.upper(), spaced.title())
    if value.isdigit():
        digits = value.lstrip("0") or "0"
        yield from (digits.zfill(width) for width in range(len(digits), 21))


def one_edit_away(value: str) -> Iterator[str]:
    if not typos_allowed(len(value) + 1) or len(value) > _LONGEST_EDITED:
        return
    letters = (string.ascii_uppercase if value.isupper() else string.ascii_lowercase) + " "
    for at in range(len(value) + 1):
        head, tail = value[:at], value[at:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in letters:
            yield head + letter + tail
            yield head + letter + tail[1:]


LONGEST = 200
_MOST_KEYS = 30
# Each digit has a bit of its own, and the other bytes share the rest.
_BITS = np.array([1 << (b - 48 if 48 <= b <= 57 else 10 + b % 54) for b in range(256)], np.uint64)
_BITS[0] = _BITS[128:] = 0
_DIGITS = np.uint64((1 << 10) - 1)


class Keys:
    """Finds the keys of a column that are closest to a value."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys, texts = keys, all_bare(keys)
        self._bare, self._letters = np.array(texts, object), _letters(texts)
        self._lengths = np.fromiter(map(len, texts), np.int16, len(texts))

    def near(self, value: str) -> list[str]:
        """The closest first. Only keys of about its length and letters need to be compared."""
        text = bare(value)
        typos = typos_allowed(len(text) + typos_allowed(LONGEST))
        unshared = self._letters ^ _letters([text])[0]
        likely = (np.bitwise_count(unshared) <= 2 * typos) & (unshared & _DIGITS == 0)
        places = (likely & (np.abs(self._lengths - len(text)) <= typos)).nonzero()[0]
        close = process.extract(
            text, self._bare[places], scorer=OSA.distance, score_cutoff=typos, limit=_MOST_KEYS
        )
        keys = (self._keys[places[at]] for _, _, at in close)
        return [key for key in keys if differences(value, key)]


@lru_cache(maxsize=8)
def keys_of(table: Table, column: str) -> Keys:
    distinct = pc.unique(table.cells[column]).to_pylist()
    return Keys([key for key in distinct if 0 < len(key) <= LONGEST and "\0" not in key])


def _letters(texts: Sequence[str]) -> Array:
    """For each text, a bit for each ASCII character that it has."""
    offsets, data = arrays.parts(arrays.texts(f"{text}\0" for text in texts))
    return np.bitwise_or.reduceat(_BITS[data[: offsets[-1]]], offsets[:-1])


# Up to this many rows every key is compared. Above it, likely spellings are looked up instead.
COMPARED_ROWS = 100_000
_NEAREST = 3
_VALUES_AT_ONCE = 100


@dataclass(frozen=True)
class Suggestion:
    cells: list[str]  # one for each match
    row: dict[str, str]
    difference: str


def suggest(tester: RuleTester, missed: Sequence[Values]) -> list[Suggestion | None]:
    found: list[Suggestion | None] = []
    for start in range(0, len(missed), _VALUES_AT_ONCE):
        found += _suggest(tester, missed[start : start + _VALUES_AT_ONCE])
    return found


def _suggest(tester: RuleTester, missed: Sequence[Values]) -> list[Suggestion | None]:
    spellings = [
        _spellings(tester.table, match, [values[n] for values in missed])
        for n, match in enumerate(tester.rule.match)
    ]
    owners: list[int] = []
    columns: list[list[str]] = [[] for _ in spellings]
    for number, values in enumerate(missed):
        for trials in _trials(values, [each[number] for each in spellings]):
            owners += [number] * len(trials[0])
            for column, cells in zip(columns, trials, strict=True):
                column += cells
    rows = tester.rows_for(columns)
    best: dict[int, tuple[int, Suggestion]] = {}
    for at in (rows >= 0).nonzero()[0].tolist():
        number, trial = owners[at], [column[at] for column in columns]
        pairs = list(zip(missed[number], trial, strict=True))
        distance = sum(10 * OSA.distance(bare(a), bare(b)) + (a != b) for a, b in pairs)
        if (number not in best or distance < best[number][0]) and (named := _name(tester, pairs)):
            [row] = tester.table.rows([rows[at]])
            best[number] = (
                distance,
                Suggestion([row[m.column] for m in tester.rule.match], row, named),
            )
    return [best[number][1] if number in best else None for number in range(len(missed))]


def _name(tester: RuleTester, pairs: Sequence[tuple[str, str]]) -> str:
    names: dict[str, None] = {}
    for match, (value, key) in zip(tester.rule.match, pairs, strict=True):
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
