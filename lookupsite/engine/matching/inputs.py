"""The distinct values of a field, in each of the forms in which rules compare them."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.column import (
    BOOLEAN,
    LIST,
    NOTHING,
    NULL,
    NUMBER,
    PIECES,
    TEXT,
    WORKED_OUT,
    Column,
    column_of,
    pool,
)
from lookupsite.engine.documents.document import Document, Scalar, as_text
from lookupsite.engine.formats.blocks import block_of
from lookupsite.engine.formats.json.tokens import split_lists
from lookupsite.engine.formats.typed_columns import TypedColumn
from lookupsite.engine.matching.format_inference import CHOICES, FORMAT_BITS, FormatInference
from lookupsite.engine.names import SETTING_IN_WORDS, quoted
from lookupsite.engine.tables.points import number_points
from lookupsite.engine.values.addresses import Addresses, parse_addresses
from lookupsite.engine.values.dates import Dates, parse_dates
from lookupsite.engine.values.decimals import Amounts, concat_amounts, read_amounts
from lookupsite.engine.values.numbers import COMMA, IN_DOUBT, POINT, Numbers, parse_numbers
from lookupsite.engine.values.text import clean, compared, normalize, trim
from lookupsite.errors import Refusal

# What a value can be needed as, in the words of a notice.
A_NUMBER, A_DATE, AN_ADDRESS = "a number", "a date", "an address"
AN_ADDRESS_OR_INTEGER = "an address or an integer"


@dataclass(frozen=True)
class Unreadable:
    """Records in which a field is filled, but not with what was needed."""

    given: "Input"
    needed: str
    records: Mask

    def among(self, records: Mask | None) -> "Unreadable":
        return self if records is None else replace(self, records=self.records & records)

    def after_split(self, sources: Array, firsts: Mask) -> "Unreadable":
        """A record still counts once, at its first part."""
        return replace(self, given=self.given.at(sources), records=self.records[sources] & firsts)

    @property
    def problem(self) -> str:
        """The start of a notice, which goes on to say in how many records."""
        return f"{quoted(self.given.name)} could not be read as {self.needed}"


class Late(Unreadable):
    """Records whose date lies far beyond a table's last start, which `needed` names."""

    @property
    def problem(self) -> str:
        name = quoted(self.given.name)
        return (
            f"The table may be out of date: {name} is long after the last start in {self.needed},"
        )


class Unpacked(NamedTuple):
    elements: "Input"  # has the elements of the lists too
    starts: Array  # of each value's elements
    counts: Array


@dataclass(frozen=True)
class Input:
    name: str
    column: Column
    inference: FormatInference
    empty_values: Sequence[str] = ()

    def at(self, records: Array) -> "Input":
        """For those records. What was worked out about the values still holds."""
        moved = copy.copy(self)
        vars(moved)["column"] = self.column.at(records)
        return moved

    @cached_property
    def trimmed(self) -> Text:
        return compared(self.column.values, self.empty_values)

    @cached_property
    def _parsed(self) -> Numbers | Dates | None:
        """What the values are, if that is known without their text."""
        column = self.column
        return column.parsed if isinstance(column, TypedColumn) and not self.empty_values else None

    @cached_property
    def filled(self) -> Mask:
        if self._parsed:
            return np.asarray(self.column.kinds != NULL)
        return arrays.lengths(self.trimmed) > 0

    @cached_property
    def plain(self) -> Text:
        """`trimmed`, with what earlier rules wrote spelled so that no setting is needed."""
        if self.column.normalized is None:
            return self.trimmed
        return arrays.only(clean(self.column.normalized), self.filled)

    @cached_property
    def has_lists(self) -> bool:
        return LIST in self.column.kinds.tobytes()

    def text(self, fold: bool) -> Text:
        return normalize(self.trimmed, fold)

    def as_written(self, fold: bool = False) -> Text:
        """`text`, with invisible characters and the like left in, for a pattern that seeks them."""
        return normalize(arrays.only(trim(self.column.values), self.filled), fold)

    @cached_property
    def was_cleaned(self) -> bool:
        return self.trimmed is not self.column.values and not self.as_written().equals(
            self.text(False)
        )

    def numbers(self, vital: bool = True) -> Numbers:
        """The values are final: NaN for what is no number."""
        mark = self._format("decimal", self._numbers, vital)
        return Numbers(self._numbers.read(mark), self._numbers.flags)

    def number_points(self) -> tuple[Array, Mask]:
        """Each value's point on the line of numbers, and whether it has one."""
        if isinstance(self._parsed, Numbers):  # none is so long that its digits are needed
            return number_points(arrays.blanks(len(self.filled)), self._parsed), self.filled
        numbers = self.numbers()
        return number_points(self.plain, numbers), numbers.valid

    def amounts(self, vital: bool = True, decisive: bool = False) -> Amounts:
        """The numbers with every digit. If `decisive`, a guess at their format is never enough."""
        mark = self._format("decimal", self._spellings, vital)
        if decisive:
            self.inference.doubt_guess("decimal", self.name)
        return self._amounts(mark)

    @cached_property
    def _cache(self) -> dict[str, Any]:
        """The column's own, so that a value is read once, whatever rules write beside it."""
        return {} if self.empty_values else self.column.cache

    @cached_property
    def _pieces(self) -> list["Input"]:
        return [replace(self, column=piece) for piece in self._cache.get(PIECES, ())]

    def _amounts(self, mark: str) -> Amounts:
        if (amounts := self._cache.get(WORKED_OUT) or self._cache.get(mark)) is None:
            self._cache[mark] = amounts = (
                concat_amounts([piece._amounts(mark) for piece in self._pieces])
                if self._pieces
                else read_amounts(self.plain, self._numbers, mark)
            )
        return amounts

    @cached_property
    def _spellings(self) -> Numbers:
        """Which values are numbers, and how each is written. Their sizes may be left at zero."""
        if WORKED_OUT in self._cache:
            return Numbers(np.zeros(size := len(self.column.kinds)), np.zeros(size, np.uint8))
        return (
            _joined([each._spellings for each in self._pieces]) if self._pieces else self._numbers
        )

    @property
    def _numbers(self) -> Numbers:
        if (numbers := self._cache.get("numbers")) is None:
            pieces = [piece._numbers for piece in self._pieces]
            self._cache["numbers"] = numbers = _joined(pieces) if pieces else self._parse_numbers()
        return numbers

    def _parse_numbers(self) -> Numbers:
        parsed = parse_numbers(self.plain)
        for mark, own in self._own_formats("decimal"):
            rows = (own & parsed.in_doubt).nonzero()[0]
            parsed.values[rows] = parsed.read(mark)[rows]
            parsed.flags[rows] = POINT if mark == "." else COMMA
        if not (typed := self.column.kinds == NUMBER).any():
            return parsed
        unmarked = parsed.flags & ~np.uint8(POINT | COMMA | IN_DOUBT)  # no doubt, and no evidence
        return Numbers(
            np.where(typed, parsed.read("."), parsed.values),
            np.where(typed, unmarked, parsed.flags),
        )

    @cached_property
    def dates(self) -> Dates:
        parsed = parse_dates(self.plain)
        for order, own in self._own_formats("date_order"):
            parsed.day_first[own] = parsed.month_first[own] = parsed.read(order)[own]
        return parsed

    def moments(self) -> Array:
        if isinstance(self._parsed, Dates):
            return self._parsed.day_first
        return self.dates.read(self._format("date_order", self.dates))

    def _format(self, setting: str, parsed: Numbers | Dates, vital: bool = True) -> str:
        cells = self.plain
        if own := [values for _, values in self._own_formats(setting)]:
            rows = (~np.any(own, axis=0)).nonzero()[0]
            parsed = type(parsed)(*(each[rows] for each in vars(parsed).values()))
            cells = arrays.take(cells, rows)
        return self.inference.choose(setting, self.name, parsed, cells, vital)

    def _own_formats(self, setting: str) -> list[tuple[str, Mask]]:
        """The values that neither follow the file's format nor say anything about it."""
        if (formats := self.column.formats) is None:
            return []
        return [(choice, formats & FORMAT_BITS[choice] != 0) for choice in CHOICES[setting]]

    def addresses(self, integers: bool = False) -> Addresses:
        return self._integer_addresses if integers else self._addresses

    @cached_property
    def _addresses(self) -> Addresses:
        return parse_addresses(self.trimmed)

    @cached_property
    def _integer_addresses(self) -> Addresses:
        return parse_addresses(self.trimmed, integers=True)

    def unreadable(self, needed: str | None) -> list[Unreadable]:
        """Nothing, if every filled value is what is `needed`."""
        if needed is None:
            return []
        if self.has_lists:
            elements, starts, counts = self.unpacked
            owners, positions = arrays.expand(starts, counts)
            bad = np.bincount(owners, elements._misfits(needed)[positions], len(starts)) > 0
        else:
            bad = self._misfits(needed)
        return self._noted(needed, bad)

    def unreadable_amounts(self) -> list[Unreadable]:
        """An amount is one number, so even a list of numbers is among these."""
        return self._noted(A_NUMBER, self._misfits(A_NUMBER))

    def _noted(self, needed: str, bad: Mask) -> list[Unreadable]:
        return [Unreadable(self, needed, bad.take(self.column.codes))] if bad.any() else []

    def _misfits(self, needed: str) -> Mask:
        if self._parsed and needed == (A_DATE if isinstance(self._parsed, Dates) else A_NUMBER):
            return np.zeros(len(self.filled), bool)
        if needed in (A_NUMBER, A_DATE):
            return self.filled & ~(self._spellings if needed == A_NUMBER else self.dates).valid
        return self.filled & ~self.addresses(needed == AN_ADDRESS_OR_INTEGER).valid

    @cached_property
    def unpacked(self) -> Unpacked:
        size = len(self.column.values)
        lists = (self.column.kinds == LIST).nonzero()[0]
        elements, sizes = split_lists(arrays.take(self.column.plain, lists))
        starts, counts = np.arange(size), np.ones(size, np.int64)
        starts[lists], counts[lists] = size + sizes.cumsum() - sizes, sizes
        column = pool([self.column, elements, NOTHING], starts)
        return Unpacked(replace(self, column=column), starts, counts)


def _joined(pieces: Sequence[Numbers]) -> Numbers:
    values, flags = [each.values for each in pieces], [each.flags for each in pieces]
    return Numbers(np.concatenate(values), np.concatenate(flags))


def constants(values: Sequence[Scalar]) -> Column:
    kinds = [
        BOOLEAN if isinstance(v, bool) else TEXT if isinstance(v, str) else NUMBER for v in values
    ]
    return replace(column_of(arrays.texts(map(as_text, values))), kinds=np.array(kinds, np.uint8))


def constant_input(values: Sequence[Scalar], document: Document) -> Input:
    """Values typed into a rule. They follow the pipeline's settings and never a file's habits."""
    given = {"decimal": document.decimal or ".", "date_order": document.date_order}
    return Input("", constants(values), _Typed(given, lambda: block_of([], []), {}))


class _Typed(FormatInference):
    def choose(
        self, setting: str, field: str, parsed: Numbers | Dates, cells: Text, vital: bool = True
    ) -> str:
        if self._given[setting] or parsed.evidence() or not parsed.in_doubt.any():
            return self._given[setting] or min(parsed.evidence(), default="dmy")
        value = quoted(cells[int(parsed.in_doubt.argmax())].as_py())
        raise Refusal(
            f"{value} can be read in two ways. Write it as 2026-04-03, or set the pipeline's "
            f"{SETTING_IN_WORDS[setting]}."
        )
