"""Dates and times in their usual spellings, as microseconds since 1970 in UTC."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow.compute as pc

from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array, Mask, Text
from lookupsite.tabular.values.date_parsing import (
    CODE_LIKE,
    DAY,
    DOTTED,
    HAS_TIME,
    MONTH,
    NO_DATE,
    read_dates,
)

__all__ = [
    "CODE_LIKE",
    "DAY",
    "MONTH",
    "NO_DATE",
    "Dates",
    "parse_dates",
    "spell_dates",
    "to_datetime",
]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_ISO = r"^\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?)?$"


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

    def last_moments(self, moments: Array, in_days: bool = False) -> Array:
        """The end of what each stands for: a day lasts until midnight, and a month to its end."""
        last = moments + (DAY - 1) * (~self.has_time | in_days)
        if len(rows := ((self.flags & MONTH != 0) & (moments != NO_DATE)).nonzero()[0]):
            following = moments[rows].view("datetime64[us]").astype("datetime64[M]") + 1
            last[rows] = following.astype("datetime64[us]").view(np.int64) - 1
        return np.asarray(last)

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
    size = len(trimmed)
    read = arrays.empty(size, np.int64), arrays.empty(size, np.int64), arrays.empty(size, np.uint8)
    read_dates(*arrays.parts(trimmed), *read)
    return Dates(*read)


def spell_dates(dates: Text, order: str = "dmy") -> Text:
    """The cells in ISO 8601. Those that are no dates stay as they are."""
    parsed = parse_dates(dates)
    rows = (parsed.valid & ~arrays.to_mask(pc.match_substring_regex(dates, _ISO))).nonzero()[0]
    moments = map(to_datetime, parsed.read(order)[rows].tolist())
    spelled = (
        f"{moment.isoformat()}Z" if has_time else moment.date().isoformat()
        for moment, has_time in zip(moments, parsed.has_time[rows], strict=True)
    )
    return arrays.replace(dates, rows, arrays.texts(spelled))


def to_datetime(moment: int) -> datetime:
    """In UTC, with no zone."""
    return (_EPOCH + moment * _MICROSECOND).replace(tzinfo=None)
