"""Column types: finding the one that holds for every cell, and checking a chosen one."""

from collections.abc import Sequence

import msgspec
import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.names import SETTING_IN_WORDS, quoted
from lookupsite.engine.values import dates, numbers
from lookupsite.engine.values.addresses import parse_addresses
from lookupsite.engine.values.text import clean, is_empty
from lookupsite.errors import Refusal

TYPES = ("text", "number", "boolean", "date", "datetime", "ip")
_INFERRED_IN_ORDER = ("boolean", "ip", "number", "date", "datetime")
TRUE_WORDS = ("true", "yes", "y", "t", "1")
FALSE_WORDS = ("false", "no", "n", "f", "0")
_TRIAL_CELLS = 8
_NUMBER_OR_MONTH = r"^(-?\d+([.,]\d+)?([eE]\+?\d+)?|\d{4}[-/]\d\d)$"
_WITH_PORT = r"^([\d.]+|\[.*\]):\d+$"


class TableColumn(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    type: str = "text"
    # How the cells are written: the decimal mark of numbers, or dmy or mdy for dates.
    format: str | None = msgspec.field(default=None, name="spelling")  # as it is stored
    is_chosen: bool = False  # by a user. A type that was only inferred must lose no character.


def loses_characters(cells: Text, type_: str) -> Mask:
    """The cells that fit the type, but could as well be codes: as a number, `02134` is `2134`."""
    if type_ == "number":
        read = numbers.parse_numbers(cleaned := clean(cells))
        hides = arrays.lengths(cleaned) != arrays.lengths(cells)
        return np.asarray(numbers.loses_characters(cleaned, read) | (hides & read.valid))
    if type_ == "boolean":
        return np.asarray((parse_booleans(cells) >= 0) & (arrays.lengths(cells) < len("true")))
    if type_ in ("date", "datetime"):
        return arrays.to_mask(pc.match_substring_regex(cells, _NUMBER_OR_MONTH))
    if type_ == "ip":
        return arrays.to_mask(pc.match_substring_regex(cells, _WITH_PORT))
    return np.zeros(len(cells), bool)


def parse_booleans(trimmed: Text) -> Array:
    """1 for true, 0 for false and -1 for neither."""
    lowered = pc.ascii_lower(trimmed)
    true, false = (
        arrays.to_mask(pc.is_in(lowered, arrays.texts(words)))
        for words in (TRUE_WORDS, FALSE_WORDS)
    )
    return np.where(true, 1, np.where(false, 0, -1))


def lossy_cell(value: str, name: str, type_: str) -> str:
    return (
        f"{quoted(value)} in column {quoted(name)} would not stay as it is written, because the "
        f"column was guessed to have the type {type_}. Make the column text to keep every "
        f"character, or choose {type_} as its type."
    )


class TypeSurvey:
    """Sees every cell of a column, batch by batch, and then gives its type.

    `chosen` is checked, and a cell that does not fit is refused. With none, the type is inferred.
    `inherited` says that it was inferred from an earlier version, so no cell may lose a character.
    `decimal` and `date_order` decide cells such as `1,234` and `03/04/2026` where no other does.
    """

    def __init__(
        self,
        name: str,
        chosen: str | None = None,
        *,
        inherited: bool = False,
        is_key: bool = False,
        empty_values: Sequence[str] = (),
        decimal: str | None = None,
        date_order: str | None = None,
    ) -> None:
        self.name, self.chosen, self.empty_values = name, chosen, empty_values
        self.filled, self._inherited = 0, inherited
        self._hints = {"decimal": decimal, "date_order": date_order}
        self._possible = [chosen] if chosen else list(_INFERRED_IN_ORDER)
        if chosen == "text" or (is_key and not chosen):
            self._possible.remove(chosen or "number")
        self._evidence: dict[str, set[str]] = {"decimal": set(), "date_order": set()}
        self._doubts: dict[str, tuple[str, int]] = {}

    def add(self, trimmed: Text, lines: Array) -> None:
        filled = (~is_empty(trimmed, self.empty_values)).nonzero()[0]
        self.filled += len(filled)
        if not self._possible or not len(filled):
            return
        if len(filled) < len(trimmed):
            trimmed, lines = arrays.take(trimmed, filled), lines[filled]
        # Most types fall at the first few cells, which saves reading the rest.
        for cells in (trimmed[:_TRIAL_CELLS], trimmed):
            for type_ in list(self._possible):
                if type_ == "datetime" and "date" in self._possible:
                    continue  # whatever is a date is a datetime too
                if (fits := self._fits(type_, cells, lines)).all():
                    continue
                if self.chosen:
                    at = int(fits.argmin())
                    raise self._misfit(cells[at].as_py(), int(lines[at]))
                self._possible.remove(type_)
        if self._inherited and (lossy := loses_characters(trimmed, self._possible[0])).any():
            at = int(lossy.argmax())
            raise self._lossy(trimmed[at].as_py(), int(lines[at]))

    def finish(self) -> TableColumn:
        if not self._possible or not (self.filled or self.chosen):
            return TableColumn(self.name)
        type_ = self._possible[0]
        is_chosen = bool(self.chosen) and not self._inherited
        if type_ in ("boolean", "ip"):
            return TableColumn(self.name, type_, None, is_chosen)
        setting = "decimal" if type_ == "number" else "date_order"
        hint, doubt = self._hints[setting], self._doubts.get(setting)
        format_ = next(iter(self._evidence[setting]), None)
        if doubt and not format_:
            format_ = hint or ("." if type_ == "number" and "." in doubt[0] else None)
            if not format_ and self.chosen:
                raise self._undecided(setting, *doubt)
            if not format_:
                return TableColumn(self.name)
        if format_ == "," and hint != "," and not self.chosen:
            return TableColumn(self.name)  # outside a decimal-comma file, 1,2 may be a list
        return TableColumn(self.name, type_, None if format_ == "." else format_, is_chosen)

    def _fits(self, type_: str, cells: Text, lines: Array) -> Mask:
        inferring = not self.chosen
        if type_ != "number" or not inferring:
            cells = clean(cells)
        if type_ == "boolean":
            is_word = arrays.lengths(cells) >= len("true")
            return np.asarray((parse_booleans(cells) >= 0) & (is_word | (not inferring)))
        if type_ == "ip":
            return parse_addresses(cells, integers=not inferring, ports=not inferring).valid
        if type_ == "number":
            read = numbers.parse_numbers(cells)
            mark = self._note("decimal", read, cells, lines) or "."
            fits = ~np.isnan(read.read(mark, strict=True))
            return np.asarray(fits & ((read.flags & numbers.CODE_LIKE * inferring) == 0))
        days = dates.parse_dates(cells)
        order = self._note("date_order", days, cells, lines) or "dmy"
        moments = days.read(order, strict=True)
        fits = (moments != dates.NO_DATE) & ((days.flags & dates.CODE_LIKE * inferring) == 0)
        if type_ == "date":
            fits &= ~days.has_time if inferring else moments % dates.DAY == 0
        return np.asarray(fits)

    def _note(
        self, setting: str, read: numbers.Numbers | dates.Dates, cells: Text, lines: Array
    ) -> str | None:
        """The column's format so far. The first evidence holds: other cells must follow it."""
        evidence = self._evidence[setting]
        if not evidence and (found := read.evidence()):
            hint = self._hints[setting]
            evidence.add(hint if hint and hint in found else max(found))
        if setting not in self._doubts and read.in_doubt.any():
            at = int(read.in_doubt.argmax())
            self._doubts[setting] = cells[at].as_py(), int(lines[at])
        return next(iter(evidence), None)

    def _misfit(self, value: str, line: int) -> Refusal:
        return Refusal(
            f"Line {line}: {quoted(value)} in column {quoted(self.name)} does not fit its type, "
            f"{self.chosen}. Correct the cell, or make the column text.",
            "misfit",
            line=line,
            column=self.name,
            value=value[:200],
        )

    def _lossy(self, value: str, line: int) -> Refusal:
        return Refusal(
            f"Line {line}: {lossy_cell(value, self.name, self.chosen or '')}",
            "misfit",
            line=line,
            column=self.name,
            value=value[:200],
            type=self.chosen,
        )

    def _undecided(self, setting: str, value: str, line: int) -> Refusal:
        return Refusal(
            f"Line {line}: {quoted(value)} in column {quoted(self.name)} can be read in two ways, "
            f"and no other cell decides it. Set the {SETTING_IN_WORDS[setting]}.",
            "undecided",
            line=line,
            column=self.name,
            value=value,
            setting=setting,
        )
