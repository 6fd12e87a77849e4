"""Dates and times in their usual spellings, as microseconds since 1970 in UTC."""

import contextlib
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array, Mask, Text
from lookupsite.tabular.values.text import rewrite

NO_DATE = np.iinfo(np.int64).min
DAY = 86_400_000_000
# DOTTED dates put the day first wherever they are written. CODE_LIKE ones are never inferred.
HAS_TIME, DOTTED, CODE_LIKE = 1, 2, 4

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LONGEST = 64
_WORTH_A_CAST = 64
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:size]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for size in (3, 4, None)
}
_ISO = r"^\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?)?$"
_SPELLED = re.compile(
    r"""
    (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (?P<a>\d{4}|\d{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? (?P<between>[-/]|\.\ ?|\ )
    (?P<b>\d{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? (?:[-/]|\.\ ?|,?\ )
    (?P<c>\d{4}|\d{1,2})
    (?: (?:t|:|,?\ +) (?P<hour>\d{1,2}) (?::(?P<minute>\d\d))?
        (?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?
        \s?(?P<half>[ap]m)? \ ?(?:z|utc|gmt)?
        (?:(?P<sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)? )?
    """,
    re.VERBOSE,
)
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:t(\d\d)(\d\d)(\d\d)z?)?")


@dataclass(frozen=True)
class Dates:
    day_first: Array
    month_first: Array
    flags: Array

    @property
    def valid(self) -> Mask:
        return np.asarray(np.maximum(self.day_first, self.month_first) != NO_DATE)

    @property
    def has_time(self) -> Mask:
        return np.asarray(self.flags & HAS_TIME, bool)

    @property
    def in_doubt(self) -> Mask:
        both = np.minimum(self.day_first, self.month_first) != NO_DATE
        return np.asarray(both & (self.day_first != self.month_first))

    def evidence(self) -> set[str]:
        """The orders that some cell can only have been written in."""
        dmy, mdy = self.day_first != NO_DATE, self.month_first != NO_DATE
        said = {"dmy": dmy & (~mdy | ((self.flags & DOTTED) != 0)), "mdy": mdy & ~dmy}
        return {order for order, cells in said.items() if cells.any()}

    def read(self, order: str, strict: bool = False) -> Array:
        """The moments with `order` settling doubts. If `strict`, the other order makes no date."""
        wanted, other = self.day_first, self.month_first
        if order == "mdy":
            wanted, other = other, wanted
        return wanted if strict else np.where(wanted == NO_DATE, other, wanted)


def parse_dates(trimmed: Text) -> Dates:
    if len(trimmed) > _WORTH_A_CAST and (dates := _cast_iso(trimmed)):
        return dates
    distinct = trimmed.dictionary_encode()
    read = [_read(cell[: _LONGEST + 1]) for cell in distinct.dictionary.to_pylist()]
    codes = arrays.to_numpy(distinct.indices, np.int32)
    day_first, month_first, flags = np.array(read, np.int64).reshape(-1, 3).T.take(codes, axis=1)
    return Dates(day_first, month_first, flags)


def spell_dates(dates: Text, order: str = "dmy") -> Text:
    """The cells in ISO 8601. Empty cells stay so."""

    def spell(cell: str) -> str:
        parsed = parse_dates(arrays.texts([cell]))
        if not parsed.valid[0]:
            return cell
        moment = to_datetime(int(parsed.read(order)[0]))
        return f"{moment.isoformat()}Z" if parsed.has_time[0] else moment.date().isoformat()

    odd = ~arrays.to_mask(pc.match_substring_regex(dates, _ISO)) & (arrays.lengths(dates) > 0)
    return rewrite(dates, odd.nonzero()[0], spell)


def to_datetime(moment: int) -> datetime:
    """In UTC, with no zone."""
    return (_EPOCH + moment * _MICROSECOND).replace(tzinfo=None)


def _cast_iso(cells: Text) -> Dates | None:
    """Timestamps are mostly all different, so a column of ISO ones is left to Arrow."""
    sizes = arrays.lengths(cells)
    filled = sizes.nonzero()[0]
    present = cells if len(filled) == len(cells) else arrays.take(cells, filled)
    for zone in (None, "UTC"):
        with contextlib.suppress(pa.ArrowInvalid):
            present[:1].cast(pa.timestamp("us", zone))  # a cast that fails is slow, so try one
            moments = np.full(len(cells), NO_DATE)
            moments[filled] = arrays.to_numpy(present.cast(pa.timestamp("us", zone)), np.int64)
            return Dates(moments, moments, np.where(sizes > len("2026-01-31"), HAS_TIME, 0))
    return None


@lru_cache(maxsize=1 << 15)
def _read(cell: str) -> tuple[int, int, int]:
    """The moment if the day comes first, the moment if the month does, and the flags."""
    cell = cell.lower() if len(cell) <= _LONGEST else ""
    flags = 0
    if compact := _COMPACT.fullmatch(cell):
        cell = compact.expand(r"\1-\2-\3 \4:\5:\6" if compact[4] else r"\1-\2-\3")
        flags = 0 if compact[4] else CODE_LIKE
    if not (found := _SPELLED.fullmatch(cell)):
        return NO_DATE, NO_DATE, 0
    a, b, c = found.group("a", "b", "c")
    flags |= HAS_TIME if found["hour"] else 0
    if a.isalpha():
        orders = [(c, a, b)] * 2
    elif len(a) == 4:
        orders = [(a, b, c)] * 2
    elif b.isalpha():
        orders = [(c, b, a)] * 2
    else:
        orders = [(c, b, a), (c, a, b)]
        flags |= DOTTED if "." in found["between"] else 0
        flags |= CODE_LIKE if len(c) < 4 else 0
    return _moment(*orders[0], found), _moment(*orders[1], found), flags


def _moment(year: str, month: str, day: str, time: re.Match[str]) -> int:
    hour, minute, second, zone_hours, zone_minutes = (
        int(part or 0)
        for part in time.group("hour", "minute", "second", "zone_hours", "zone_minutes")
    )
    if time["half"]:
        hour = hour % 12 + (12 if time["half"] == "pm" else 0)
    offset = timedelta(hours=zone_hours, minutes=zone_minutes) * (-1 if time["sign"] == "-" else 1)
    try:
        # Two-digit years as POSIX has them: 69 is 1969 and 68 is 2068.
        full_year = {4: int(year), 2: (int(year) - 69) % 100 + 1969}[len(year)]
        micro = int((time["fraction"] or "")[:6].ljust(6, "0"))
        number = _MONTHS.get(month) or int(month)
        moment = datetime(full_year, number, int(day), hour, minute, second, micro, UTC) - offset
    except (ValueError, KeyError, OverflowError):
        return NO_DATE
    return (moment - _EPOCH) // _MICROSECOND
