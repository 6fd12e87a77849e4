"""Reading dates and times, as microseconds since 1970 in UTC, and writing them in ISO 8601.

A date is three parts in any usual order, and then perhaps a time and a zone.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.kernels.jit import Bytes, Longs, OutBytes, OutLongs, inline, kernel

NO_DATE = np.iinfo(np.int64).min
SECOND = 1_000_000
DAY = 86_400 * SECOND
# DOTTED dates put the day first wherever they are written. CODE_LIKE ones are never inferred.
# A MONTH has no day.
HAS_TIME, DOTTED, CODE_LIKE, MONTH = 1, 2, 4, 8


def _codes(words: str) -> tuple[int, ...]:
    """Each word as `_word` gives it."""
    letters = (enumerate(reversed(word.encode())) for word in words.split())
    return tuple(sum((letter & 31) << 5 * place for place, letter in each) for each in letters)


# In English, German, French, Spanish, Italian, Portuguese and Dutch. They share some names, so
# with English alone a file in another language would match in some months and miss in others.
_NAMES = (
    "jan janu january januar jän jänner janv janvier ene enero gen gennaio janeiro januari",
    "feb febr february februar fév févr février febrero febbraio fev fevereiro februari",
    "mar marc march mär mrz märz mars marzo março mrt maart",
    "apr apri april avr avril abr abril aprile",
    "may mai mayo mag maggio maio mei",
    "jun june juni juin junio giu giugno junho",
    "jul july juli juil juillet julio lug luglio julho",
    "aug augu august août ago agosto augustus",
    "sep sept september septembre septiembre set settembre setembro",
    "oct octo october okt oktober octobre octubre ott ottobre out outubro",
    "nov nove november novembre noviembre novembro",
    "dec dece december dez dezember déc décembre dic diciembre dicembre dezembro",
)
_MONTH_CODES, _MONTHS = np.array(
    sorted((code, month) for month, names in enumerate(_NAMES, 1) for code in _codes(names))
).T.copy()
_WEEKDAYS = _codes(
    "mon tue tues wed thu thur thurs fri sat sun "
    "monday tuesday wednesday thursday friday saturday sunday"
)
_ORDINALS, _UTC, (_AM, _PM) = _codes("st nd rd th"), _codes("z utc gmt"), _codes("am pm")
(_OF,) = _codes("de")
_DAYS_BEFORE = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_EPOCH_DAYS, _LAST_DAY = 719_162, 3_652_058  # since the year 1 began
_ZERO, _NINE, _A, _Z, _T, _SPACE, _DOT, _COMMA, _COLON, _DASH, _SLASH, _PLUS = b"09azt .,:-/+"
_ACCENT, _M, _ROUND, _SQUARE = b"\xc3m(["
_E, _SHEET_EPOCH = ord("e"), 25_569  # 1970 began on that day of a spreadsheet
_YEAR, _MONTH, _DAY = (int.from_bytes(sign.encode()) for sign in "年月日")
_NAMED = 0  # the digits of a month that is a word


@inline
def _peek(data: Bytes, at: int, end: int) -> int:
    """In lower case, or 0 at the end."""
    byte = np.int64(data[at]) if at < end else 0
    return int(byte | 32 if byte >= 64 else byte)


@inline
def _number(data: Bytes, at: int, end: int, most: int) -> tuple[int, int, int]:
    """Its value, its digits, and the position after it."""
    value, start = 0, at
    while at - start < most and _ZERO <= _peek(data, at, end) <= _NINE:
        value, at = value * 10 + data[at] - _ZERO, at + 1
    return value, at - start, at


@inline
def _word(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Its letters as one number, and the position after it."""
    code, start = 0, at
    while at - start < 12 and (
        _A <= _peek(data, at, end) <= _Z
        or (at < end and (data[at] == _ACCENT or (at > start and data[at - 1] == _ACCENT)))
    ):
        code, at = code << 5 | data[at] & 31, at + 1
    return code, at


@inline
def _wide_sign(data: Bytes, at: int, end: int) -> int:
    """The next three bytes as one number."""
    return int(data[at] * 65_536 + data[at + 1] * 256 + data[at + 2]) if at + 2 < end else 0


@inline
def _after_spaces(data: Bytes, at: int, end: int) -> int:
    while at < end and data[at] == _SPACE:
        at += 1
    narrow = at + 2 < end and (data[at], data[at + 1], data[at + 2]) == (0xE2, 0x80, 0xAF)
    return at + 3 * narrow  # newer systems put that space before AM and PM


@inline
def _part(data: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """The first or second part with what follows it, as `_number` gives it. -1 if it is bad."""
    value, digits, at = _number(data, at, end, 4)
    code, at = _word(data, at, end)
    if not digits:
        value = -1
        for place in range(len(_MONTHS)):
            value = _MONTHS[place] if _MONTH_CODES[place] == code else value
    elif code and code not in _ORDINALS:
        value = -1
    if digits and _wide_sign(data, at, end) == (_YEAR if digits == 4 else _MONTH):
        return value, digits, at + 3
    mark = _peek(data, at, end)
    spaced = mark in (_DOT, _COMMA, _SPACE) and _peek(data, at + 1, end) == _SPACE
    spaced |= mark == _DOT and not digits and _peek(data, at + 1, end) == _DASH  # 25-févr.-26
    word, after = _word(data, at + 1, end)
    if mark == _SPACE and word == _OF and _peek(data, after, end) == _SPACE:  # 25 de marzo de 2026
        at = after
    return value if spaced or mark in (_DASH, _SLASH, _DOT, _SPACE) else -1, digits, at + 1 + spaced


@inline
def _clock(data: Bytes, at: int, end: int, compact: bool) -> tuple[int, int]:
    """The time of day in microseconds or -1, and the position after it."""
    hour, digits, at = _number(data, at, end, 2)
    seconds, last_unit, valid = 0, 3600, digits > 0 and hour < 24
    between = _DOT if _peek(data, at, end) == _DOT else _COLON
    for unit in (60, 1):
        if compact or _peek(data, at, end) == between:
            value, digits, at = _number(data, at + (not compact), end, 2)
            seconds, last_unit = seconds + value * unit, unit
            valid = valid and digits == 2 and value < 60
    micros = 0
    if last_unit == 1 and _peek(data, at, end) in (_DOT, _COMMA):
        micros, digits, at = _number(data, at + 1, end, 6)
        micros, valid = micros * 10 ** (6 - digits), valid and digits > 0
        at = _number(data, at, end, 12)[2]
    half, after = _word(data, _after_spaces(data, at, end), end)
    if _peek(data, after, end) == _DOT and _peek(data, after + 1, end) == _M:  # p.m.
        half, after = half << 5 | _M & 31, after + 2 + (_peek(data, after + 2, end) == _DOT)
    if half in (_AM, _PM):
        hour, at = hour % 12 + 12 * (half == _PM), after
    return (hour * 3600 + seconds) * SECOND + micros if valid else -1, at


@inline
def _time(data: Bytes, at: int, end: int, compact: bool) -> int:
    """All that follows a date, as microseconds from that day's start in UTC. Or NO_DATE."""
    mark = _peek(data, at, end)
    start = at + 1 if mark in (_T, _COLON) else _after_spaces(data, at + (mark == _COMMA), end)
    time, at = _clock(data, start, end, compact) if start > at + (mark == _COMMA) else (-1, at)
    zone, at = _word(data, _after_spaces(data, at, end), end)
    valid = time >= 0 and (zone == 0 or zone in _UTC)
    sign = _peek(data, at, end)
    if sign in (_PLUS, _DASH):
        hours, digits, at = _number(data, at + 1, end, 2)
        minutes, more, at = _number(data, at + (_peek(data, at, end) == _COLON), end, 2)
        time -= (hours * 60 + minutes) * 60 * SECOND * (1 if sign == _PLUS else -1)
        valid = valid and digits == 2 and more != 1
        # The zone's name may follow, and adds nothing: CET, (Central Time), [Europe/Paris].
        at = _after_spaces(data, at, end)
        at = end if at < end and data[at] in (_ROUND, _SQUARE) else _word(data, at, end)[1]
    return time if valid and at == end else NO_DATE


@inline
def _moment(year: int, month: int, day: int, time: int) -> int:
    if time == NO_DATE or not (year >= 1 and 1 <= month <= 12):
        return NO_DATE
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    start, stop = (
        _DAYS_BEFORE[month - 1] + (leap and month > 2),
        _DAYS_BEFORE[month] + (leap and month > 1),
    )
    past = year - 1
    moment = (past * 365 + past // 4 - past // 100 + past // 400 + start + day - 1) * DAY + time
    valid = 1 <= day <= stop - start and 0 <= moment // DAY <= _LAST_DAY
    return int(moment - _EPOCH_DAYS * DAY) if valid else NO_DATE


@inline
def _count(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """A number as a Unix time, in the unit that its size shows, or as a spreadsheet's day.

    Gives the moment and the flags. Other short numbers are more likely years, codes or mistakes.
    """
    sign = -1 if _peek(data, at, end) == _DASH else 1
    value, digits, at = _number(data, at + (sign < 0), end, 18)  # the 19th is below a microsecond
    _, more, at = _number(data, at, end, 1)
    places = whole = digits + more
    if _peek(data, at, end) in (_DOT, _COMMA):
        fraction, places, at = _number(data, at + 1, end, 18 - digits)
        value, digits, at = (
            value * 10**places + fraction,
            digits + places,
            _number(data, at, end, 40)[2],
        )
    if _peek(data, at, end) == _E and whole == 1:
        power, places, at = _number(data, at + 1 + (_peek(data, at + 1, end) == _PLUS), end, 2)
        whole += power
    if at != end or not places or value < 10 ** max(digits - 1, 0):
        return NO_DATE, 0
    if whole == 5 and sign > 0:
        days = value * 10.0 ** (5 - digits) - _SHEET_EPOCH
        moment = int(np.rint(days * 86_400_000)) * 1000  # a spreadsheet keeps milliseconds
        return moment, CODE_LIKE | HAS_TIME * (moment % DAY != 0)
    if not 9 <= whole <= 19:
        return NO_DATE, 0
    shift = (whole - 9) % 3 + 15 - digits  # seconds have 9 to 11 digits, and so on by threes
    moment = value * 10**shift if shift >= 0 else value // 10**-shift
    return (sign * moment, CODE_LIKE | HAS_TIME) if sign > 0 or moment < 10**16 else (NO_DATE, 0)


@inline
def _read(data: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """The moment if the day comes first, the moment if the month does, and the flags."""
    packed, digits, after = _number(data, at, end, 15)
    if digits == 4 and _peek(data, after, end) in (_DASH, _SLASH) and end - at == 7:
        month, digits, _ = _number(data, after + 1, end, 2)
        moment = _moment(packed, month, 1, 0) if digits == 2 and packed >= 1900 else NO_DATE
        return moment, moment, CODE_LIKE | MONTH
    if digits in (12, 14) and after == end:  # as a Unix time it would be before 1977 or after 2500
        day, time = packed // 10 ** (digits - 8), _clock(data, at + 8, end, True)[0]
        if digits == 12:
            time = (packed // 100 % 100 * 60 + packed % 100) * 60 * SECOND
        moment = _moment(day // 10_000, day // 100 % 100, day % 100, time)
        if 1970 <= day // 10_000 < 2100 and 0 <= time < DAY and moment != NO_DATE:
            return moment, moment, CODE_LIKE | HAS_TIME
    if digits > 4 or _peek(data, at, end) == _DASH or (digits == 1 and end - at > 4):
        moment, flags = _count(data, at, end)
        if moment != NO_DATE:
            return moment, moment, flags
    if digits == 8 and 1900 <= packed // 10_000 < 2100:
        time = _time(data, after, end, _peek(data, after, end) == _T) if after < end else 0
        moment = _moment(packed // 10_000, packed // 100 % 100, packed % 100, time)
        return moment, moment, HAS_TIME if after < end else CODE_LIKE
    weekday, after = _word(data, at, end)
    if weekday in _WEEKDAYS:
        at = _after_spaces(data, after + (_peek(data, after, end) == _COMMA), end)
    mark = _peek(data, _number(data, at, end, 4)[2], end)
    a, a_digits, at = _part(data, at, end)
    b, b_digits, at = _part(data, at, end)
    c, c_digits, after = _number(data, at, end, 4)
    if a_digits == _NAMED and c_digits == 2 and _peek(data, after, end) == _COLON:
        # As Unix has it, with the year last: Wed Mar 25 13:30:00 2026.
        c, c_digits, _ = _number(data, end - 4, end, 4)
        at, end = at - 1, end - 5
        if c_digits != 4 or data[end] != _SPACE or at >= end:
            return NO_DATE, NO_DATE, 0
    elif _wide_sign(data, after, end) == _DAY:
        at = after + 3
    else:
        at = after + (mark == _DOT and _peek(data, after, end) == _DOT)  # 2026. 03. 25.
    time, flags = (_time(data, at, end, False), HAS_TIME) if at < end else (0, 0)
    year_first = a_digits == 4
    if min(a, b) < 0 or a_digits == 3 or b_digits > 2 or a_digits + b_digits == _NAMED:
        return NO_DATE, NO_DATE, 0
    if mark == _COMMA or c_digits not in ((1, 2) if year_first else (2, 4)):
        return NO_DATE, NO_DATE, 0
    year = c if c_digits == 4 else (c - 69) % 100 + 1969  # as POSIX has it: 1969 to 2068
    day_first = _moment(a, b, c, time) if year_first else _moment(year, b, a, time)
    if year_first or b_digits == _NAMED:
        return day_first, day_first, flags
    month_first = _moment(year, a, b, time)
    if a_digits == _NAMED:
        return month_first, month_first, flags
    return day_first, month_first, flags | DOTTED * (mark == _DOT) | CODE_LIKE * (c_digits == 2)


@kernel
def read_dates(
    offsets: Longs, data: Bytes, day_first: OutLongs, month_first: OutLongs, flags: OutBytes
) -> None:
    for i in range(len(flags)):
        day_first[i], month_first[i], flags[i] = _read(data, offsets[i], offsets[i + 1])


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
        """The moments with `order` deciding doubts. If `strict`, the other order makes no date."""
        wanted, other = self.day_first, self.month_first
        if order == "mdy":
            wanted, other = other, wanted
        return wanted if strict else np.where(wanted == NO_DATE, other, wanted)


def parse_dates(trimmed: Text) -> Dates:
    size = len(trimmed)
    read = arrays.empty(size, np.int64), arrays.empty(size, np.int64), arrays.empty(size, np.uint8)
    read_dates(*arrays.parts(trimmed), *read)
    return Dates(*read)


def format_dates(dates: Text, order: str = "dmy") -> Text:
    """The cells in ISO 8601. Those that are no dates stay as they are."""
    parsed = parse_dates(dates)
    rows = (parsed.valid & ~arrays.to_mask(pc.match_substring_regex(dates, _ISO))).nonzero()[0]
    moments = map(to_datetime, parsed.read(order)[rows].tolist())
    formatted = (
        f"{moment.isoformat()}Z" if has_time else moment.date().isoformat()
        for moment, has_time in zip(moments, parsed.has_time[rows], strict=True)
    )
    return arrays.replace(dates, rows, arrays.texts(formatted))


def to_datetime(moment: int) -> datetime:
    """In UTC, with no zone."""
    return (_EPOCH + moment * _MICROSECOND).replace(tzinfo=None)
