"""Inferring whether `1,234` is a thousand, and whether `03/04/2026` is in March.

A setting decides. Else the field's other values do, else the other fields at the head of the file.
Where none does, the batch is run both ways, and only a different result is refused. One chunk may
see too little, so each keeps an `InferredFormat` for each field, and those are compared at the end.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import TypeAlias

import msgspec
import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Text
from lookupsite.engine.columns.column import TEXT
from lookupsite.engine.formats.blocks import Block
from lookupsite.engine.names import SETTING_IN_WORDS, quoted
from lookupsite.engine.values.dates import Dates, parse_dates
from lookupsite.engine.values.numbers import Numbers, parse_numbers
from lookupsite.engine.values.text import trim
from lookupsite.errors import Refusal

CHOICES = {"decimal": (".", ","), "date_order": ("dmy", "mdy")}
FORMAT_BITS = {".": 1, ",": 2, "dmy": 4, "mdy": 8}
_HEAD_VALUES = 500


class InferredFormat(msgspec.Struct):
    """How one field was read as numbers, or as dates."""

    evidence: set[str] = set()
    assumed: set[str] = set()  # for values that could be read either way
    leaned: bool = False  # an assumption rested on the evidence seen until then
    doubt: str | None = None  # a value on which nothing but a guess decided the result
    decided: str | None = None  # a value that other values, or the delimiter, decided


InferredFormats: TypeAlias = dict[str, InferredFormat]  # by "setting:field"


class FormatInference:
    def __init__(
        self,
        given: Mapping[str, str | None],
        head: Callable[[], Block],
        hints: Mapping[str, str | None],
        known: InferredFormats | None = None,
    ) -> None:
        self._given = given
        self._head, self._hints = head, {key: hint for key, hint in hints.items() if hint}
        self._usual_mark = hints.get("decimal") or "."
        self.formats = {
            key: InferredFormat(set(each.evidence)) for key, each in (known or {}).items()
        }
        self.guesses: dict[str, str] = {}  # in this batch: a doubtful value for each key
        self.flipped: Collection[str] = ()  # the guesses to make the other way

    def is_given(self, setting: str) -> bool:
        return bool(self._given.get(setting))

    def doubt_guess(self, setting: str, field: str) -> None:
        """Say that a guess at the field's format matters, whatever the rules made of it."""
        if (key := f"{setting}:{field}") in self.guesses:
            self.formats[key].doubt = self.guesses[key]

    @cached_property
    def decimal_mark(self) -> str:
        """Of the file as a whole, and so the same for every chunk."""
        return self._given.get("decimal") or _said_by(self._head(), "decimal") or self._usual_mark

    def choose(
        self, setting: str, field: str, parsed: Numbers | Dates, cells: Text, vital: bool = True
    ) -> str:
        if given := self._given.get(setting):
            return given
        key, usual = f"{setting}:{field}", CHOICES[setting][0]
        inferred = self.formats.setdefault(key, InferredFormat())
        inferred.evidence |= parsed.evidence()
        if not (doubtful := parsed.in_doubt).any():
            return usual
        if key in self.flipped:
            return CHOICES[setting][1]
        choice = _unanimous(inferred.evidence)
        inferred.leaned |= bool(choice)
        if not choice and setting not in self._hints:
            self._hints[setting] = _said_by(self._head(), setting) or ""
        choice = choice or self._hints[setting]
        if vital and choice and not inferred.decided:
            inferred.decided = cells[int(doubtful.argmax())].as_py()
        if vital and not choice and not inferred.doubt:
            self.guesses[key] = cells[int(doubtful.argmax())].as_py()
        inferred.assumed.add(choice or usual)
        return choice or usual


def merge_inferred(parts: Iterable[InferredFormats]) -> InferredFormats:
    whole: InferredFormats = {}
    for part in parts:
        for key, inferred in part.items():
            merged = whole.setdefault(key, InferredFormat())
            merged.evidence |= inferred.evidence
            merged.doubt = merged.doubt or inferred.doubt
            merged.decided = merged.decided or inferred.decided
    return whole


def agrees(part: InferredFormats, whole: InferredFormats) -> bool:
    """Whether a part was read as it would have been with all the evidence at hand."""
    return all(
        inferred.assumed <= {choice}
        if (choice := _unanimous(whole[key].evidence))
        else not inferred.leaned
        for key, inferred in part.items()
    )


def check_unambiguous(whole: InferredFormats) -> None:
    for key, inferred in whole.items():
        if inferred.doubt and not _unanimous(inferred.evidence):
            setting, _, field = key.partition(":")
            others = (
                "the other values disagree" if inferred.evidence else "no other value decides it"
            )
            raise Refusal(
                f"{quoted(inferred.doubt)} in field {quoted(field)} can be read in two ways, and "
                f"{others}. Set the pipeline's {SETTING_IN_WORDS[setting]}.",
                "undecided",
                setting=setting,
                field=field,
            )


def check_parts_agree(whole: InferredFormats, marks_differ: bool) -> None:
    """One part says nothing of another's values if a field is written in both ways, or if
    `marks_differ`: some have the semicolons that go with a decimal comma, and some do not.
    """
    for key, inferred in whole.items():
        setting, _, field = key.partition(":")
        differ = len(inferred.evidence) > 1 or (marks_differ and setting == "decimal")
        if inferred.decided and differ:
            raise Refusal(
                f"{quoted(inferred.decided)} in field {quoted(field)} can be read in two ways, "
                "and the parts are not written alike. Run the parts that differ apart, or set "
                f"the pipeline's {SETTING_IN_WORDS[setting]}.",
                "undecided",
                setting=setting,
                field=field,
            )


def format_bits(pieces: Iterable[Text]) -> int:
    """The `FORMAT_BITS` that these cleaned cells agree on."""
    marks, orders = set[str](), set[str]()
    for cells in pieces:
        marks |= parse_numbers(cells).evidence()
        orders |= parse_dates(cells).evidence()
    return sum(FORMAT_BITS.get(_unanimous(each) or "", 0) for each in (marks, orders))


def _unanimous(evidence: set[str]) -> str | None:
    return next(iter(evidence)) if len(evidence) == 1 else None


def _said_by(head: Block, setting: str) -> str | None:
    """What the fields that are mostly numbers, or mostly dates, agree on."""
    evidence: set[str] = set()
    for name in head.names:
        column = head.column(name)
        rows = ((column.kinds == TEXT) & (arrays.lengths(column.values) > 0)).nonzero()[0]
        cells = trim(arrays.take(column.values, rows[:_HEAD_VALUES]))
        parsed = parse_numbers(cells) if setting == "decimal" else parse_dates(cells)
        if 2 * np.count_nonzero(parsed.valid) > len(cells):
            evidence |= parsed.evidence()
    return _unanimous(evidence)
