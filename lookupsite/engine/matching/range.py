"""The input lies between two cells or, with no end column, at or after one."""

from functools import cached_property

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.column import encode
from lookupsite.engine.documents.document import Document, Match
from lookupsite.engine.matching.inputs import AN_ADDRESS_OR_INTEGER, Input
from lookupsite.engine.matching.intervals import Bounds, IntervalOperator, span_widths
from lookupsite.engine.matching.operator import cell_of, need_of
from lookupsite.engine.names import SETTING_IN_WORDS, quoted
from lookupsite.engine.tables.points import compare_points, integer_points, number_points
from lookupsite.engine.tables.table import Table
from lookupsite.engine.values.addresses import IPV4_POINTS, parse_addresses
from lookupsite.engine.values.dates import DAY, NO_DATE, parse_dates, to_datetime
from lookupsite.engine.values.numbers import Numbers, parse_numbers
from lookupsite.engine.values.text import compared
from lookupsite.engine.values.types import TableColumn, TypeSurvey
from lookupsite.errors import Refusal

_LAST_IPV4, _FIRST_IPV6 = np.array([[0, IPV4_POINTS - 1], [0, IPV4_POINTS]], np.uint64)
_TYPES = ("ip", "number", "datetime")
# A table's last start is expected to hold for three of its usual steps, within these bounds.
_STEPS, _SHORTEST_LIFE, _LONGEST_LIFE = 3, 35 * DAY, 365 * DAY


class Range(IntervalOperator):
    label = "is in the range from"
    example = "55 matches 50 to 60; dates and addresses too"

    def __init__(self, table: Table, match: Match, document: Document) -> None:
        self.exclusive = match.end_column is None
        self._names = [match.column, *filter(None, [match.end_column])]
        settings = [document.decimal, document.date_order]
        found = table.index(
            ["type", self._names, settings], lambda: {"type": self._find_type(table, document)}
        )
        self._type, self._format = found["type"].to_pylist()
        self.needs = need_of(self._type, table.cells[match.column])
        super().__init__(table, match, document, self._format)

    def bounds(self) -> Bounds:
        cells = [compared(self.table.cells[name], self.table.empty_values) for name in self._names]
        firsts, lasts = cells[0], cells[1] if len(cells) > 1 else arrays.blanks(self.table.size)
        has_first, has_last = arrays.lengths(firsts) > 0, arrays.lengths(lasts) > 0
        closed = has_first & has_last
        if self._type == "ip":
            first, last = parse_addresses(firsts, True).first, parse_addresses(lasts, True).last
            widths = span_widths(first, last)
            # An open end stops where the addresses of the other end's family do.
            to_end = has_first & ~has_last & (compare_points(first, _FIRST_IPV6) < 0)
            from_start = has_last & ~has_first & (compare_points(last, _FIRST_IPV6) >= 0)
            last[to_end], first[from_start] = _LAST_IPV4, _FIRST_IPV6
            has_first, has_last = has_first | from_start, has_last | to_end
        elif self._type == "number":
            (first, low), (last, high) = self._numbers(firsts, 0), self._numbers(lasts, -1)
            widths = _differences(np.nan_to_num(low), np.nan_to_num(high))
        else:
            first, last = self._moments(firsts, 0), self._moments(lasts, -1)
            widths = span_widths(first, last)
        return Bounds(first, last, has_first, has_last, widths, closed)

    def points(self, given: Input) -> tuple[Array, Mask]:
        if self._type == "ip":
            addresses = given.addresses(self.needs == AN_ADDRESS_OR_INTEGER)
            return addresses.first, addresses.host_bits == 0
        if self._type == "number":
            return given.number_points()
        if self._type == "datetime":
            moments = given.moments()
            return integer_points(moments), moments != NO_DATE
        return integer_points(np.zeros(len(given.filled))), given.filled  # every bound is open

    def draft(self, given: Input) -> str | None:
        in_days = any(self.table.columns[name].type == "date" for name in self._names)
        return cell_of(given, "date" if in_days else self._type, self._format_of(0))

    def late(self, given: Input) -> tuple[str, Mask] | None:
        """The last start and the values far beyond it, if there are any and rows have no end."""
        if not (self.exclusive and self._type == "datetime" and self._expiry):
            return None
        last, expiry = self._expiry
        if not (late := given.moments() > expiry).any():
            return None
        return to_datetime(last).date().isoformat(), late

    @cached_property
    def _expiry(self) -> tuple[int, int] | None:
        cells = compared(encode(self.table.cells[self._names[0]]).values, self.table.empty_values)
        starts = arrays.distinct(parse_dates(cells).read(self._format_of(0) or "dmy"))
        if not len(starts := starts[starts != NO_DATE]):
            return None
        life = _STEPS * int(np.median(np.diff(starts))) if len(starts) > 1 else _LONGEST_LIFE
        return int(starts[-1]), int(starts[-1]) + min(max(life, _SHORTEST_LIFE), _LONGEST_LIFE)

    def _format_of(self, side: int) -> str:
        column = self.table.columns[self._names[side]]
        own = column.format or ("." if column.type == "number" else None)
        return str(own or self._format)

    def _numbers(self, cells: Text, side: int) -> tuple[Array, Array]:
        parsed = parse_numbers(cells)
        numbers = Numbers(parsed.read(self._format_of(side) or "."), parsed.flags)
        return number_points(cells, numbers), numbers.values

    def _moments(self, cells: Text, side: int) -> Array:
        column = encode(cells)
        dates = parse_dates(column.values)
        moments = dates.read(self._format_of(side) or "dmy")
        if side:
            in_days = self.table.columns[self._names[side]].type == "date"
            moments = dates.last_moments(moments, in_days)
        return integer_points(moments[column.codes])

    def _find_type(self, table: Table, document: Document) -> Text:
        """What the bounds are, and how they are spelled."""
        columns = [table.columns[name] for name in self._names]
        cells = [
            encode(compared(table.cells[name], table.empty_values)).values for name in self._names
        ]
        bounds = arrays.concat(cells)
        if not arrays.lengths(bounds).any():
            return arrays.texts(["", ""])
        chosen = {"datetime" if column.type == "date" else column.type for column in columns}
        type_ = next((each for each in _TYPES if each in chosen), None) or _likeliest_type(bounds)
        if type_ == "ip" and self.exclusive:
            raise Refusal("A range of addresses needs an end_column. For networks, use cidr.")
        known = next(filter(None, (column.format for column in columns)), None)
        found = _survey(bounds, type_, known, document, " or ".join(map(quoted, self._names)))
        return arrays.texts([type_, found.format or ""])


def _differences(low: Array, high: Array) -> Array:
    """Without the noise in the bounds' last digits, so that 0.3 - 0.1 is 0.5 - 0.3."""
    digits = np.ceil(np.log10(np.maximum(np.abs(low), np.abs(high)).clip(1e-8)))
    scale = 10.0 ** (14 - digits).clip(0)
    return np.asarray(np.rint((high - low) * scale) / scale)


def _likeliest_type(bounds: Text) -> str:
    head = bounds[:1000]
    fitting = (parse(head).valid.sum() for parse in (parse_addresses, parse_numbers, parse_dates))
    return max(zip(_TYPES, fitting, strict=True), key=lambda pair: pair[1])[0]


def _survey(
    bounds: Text, type_: str, known: str | None, document: Document, names: str
) -> TableColumn:
    survey = TypeSurvey(
        "", type_, decimal=known or document.decimal, date_order=known or document.date_order
    )
    try:
        survey.add(bounds, np.zeros(len(bounds), np.int64))
        return survey.finish()
    except Refusal as refusal:
        cell = f"{quoted(refusal.details['value'])} in column {names}"
        if setting := refusal.details.get("setting"):
            message = (
                f"{cell} can be read in two ways. Set the pipeline's {SETTING_IN_WORDS[setting]}."
            )
        else:
            message = (
                f"{cell} cannot bound a range: bounds are all numbers, all dates or all addresses. "
                "Correct it, or list it in the lookup's empty_values."
            )
        raise Refusal(message, "bad_pattern") from None
