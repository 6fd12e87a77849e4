"""The values of a workbook as text, as a spreadsheet shows them."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import python_calamine as calamine

from lookupsite.engine.columns import arrays, column
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.column import Column
from lookupsite.engine.kernels.jit import Bytes, Longs, OutBytes, OutLongs, inline, kernel

_SHOWN_DIGITS, _MOST_DIGITS, _MOST_ZEROS = 15, 18, 10
_POWERS = np.array([10**n for n in range(_MOST_DIGITS + 1)])
_ZERO, _DOT, _MINUS, _PLUS, _E, _LOWER_CASE = b"0.-+e "
_DAY = 86_400_000
_DATE, _SECONDS, _MICROSECONDS = 10, 19, 26  # the lengths of such text


def column_from(values: Sequence[Any]) -> Column:
    """From Calamine's values. One that repeats is formatted once."""
    # True equals 1, and 0 equals -0, but they are not written alike.
    is_plain = set(map(type, values)) <= {str, float, int, dt.date, dt.datetime}
    is_plain = is_plain and len({repr(value) for value in values if value == 0}) < 2
    keys = values if is_plain else [(type(value), str(value)) for value in values]
    distinct = dict(zip(keys, values, strict=True))
    places = dict(zip(distinct, range(len(distinct)), strict=True))
    codes = np.fromiter(map(places.__getitem__, keys), np.int32, len(keys))
    read = list(map(shown, distinct.values()))
    kinds = np.array([kind for _, kind in read], np.uint8)
    return Column(arrays.texts(text for text, _ in read), kinds, codes)


def shown(value: Any) -> tuple[str, int]:
    match value:
        case str():
            return value, column.TEXT if value else column.NULL
        case bool():
            return str(value).lower(), column.BOOLEAN
        case int() | float():
            # A spreadsheet shows 15 digits. What lies beyond them in a fraction is binary noise.
            if "e" not in (text := f"{value:.15g}"):
                return text, column.NUMBER
            exact = float(value).is_integer() and abs(value) < 1e21
            text = np.format_float_positional(float(value if exact else f"{value:.15g}"), trim="-")
            return text if len(text) < 32 else f"{value:.15g}", column.NUMBER
        case dt.datetime():
            return value.isoformat(), column.DATETIME
        case dt.date():
            return value.isoformat(), column.DATE
        case dt.timedelta():
            minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
            sign = "-" if value.days < 0 else ""
            return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds:02}", column.TEXT
        case calamine.CellError():
            return value.value, column.TEXT
    return str(value), column.TEXT


def shown_numbers(stored: Text) -> Text:
    """`shown` for numbers as XML has them. Empty where only the float could tell."""
    offsets = arrays.empty(len(stored) + 1, np.int64)
    out = arrays.empty(len(stored) * (len("-0.") + _MOST_ZEROS + _SHOWN_DIGITS), np.uint8)
    _show(*arrays.parts(stored), offsets, out)
    return arrays.text_of(offsets, out)


def shown_dates(days: Array, day_zero: dt.date) -> Column:
    """`shown` for dates as a sheet counts them, from March 1900 to the year 9999."""
    moments = np.floor(days * _DAY + 0.5).astype(np.int64)
    moments += (day_zero - dt.date(1970, 1, 1)).days * _DAY
    spelled = arrays.to_arrow(moments * 1000).view(pa.timestamp("us")).cast(arrays.TEXT)
    text, starts = arrays.content(spelled).copy(), np.arange(len(days)) * _MICROSECONDS
    text[_DATE::_MICROSECONDS] = ord("T")
    is_date = days == np.floor(days)
    sizes = np.where(is_date, _DATE, np.where(moments % 1000, _MICROSECONDS, _SECONDS))
    kinds = np.where(is_date, column.DATE, column.DATETIME).astype(np.uint8)
    return Column(arrays.gather(text, starts, starts + sizes), kinds, np.arange(len(days)))


@inline
def _read(data: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """The digits as a number, how many they are, and how many lie before the point. -1 if odd."""
    units = digits = point = 0
    first, in_fraction = at, False
    while at < end:
        digit = np.int64(data[np.uint64(at)]) - _ZERO
        if 0 <= digit <= 9 and digits < _MOST_DIGITS:
            units = units * 10 + int(digit)
            digits += units > 0
            point += (units > 0) - in_fraction
        elif digit == _DOT - _ZERO and not in_fraction:
            in_fraction = True
        else:
            break
        at += 1
    if at == first + in_fraction:
        return -1, 0, 0
    if at + 1 < end and data[at] | _LOWER_CASE == _E:
        sign, exponent = -1 if data[at + 1] == _MINUS else 1, 0
        at += 1 + (at + 2 < end and data[at + 1] in (_MINUS, _PLUS))
        while at < end and 0 <= data[at] - _ZERO <= 9 and exponent < 1000:
            exponent, at = exponent * 10 + data[at] - _ZERO, at + 1
        point += sign * exponent
    return units if at == end else -1, digits, point


@kernel
def _show(offsets: Longs, data: Bytes, ends: OutLongs, out: OutBytes) -> None:
    ends[0] = to = 0
    for i in range(len(ends) - 1):
        is_negative = offsets[i] < offsets[i + 1] and data[offsets[i]] == _MINUS
        units, digits, point = _read(data, offsets[i] + is_negative, offsets[i + 1])
        if units > 0 and digits > _SHOWN_DIGITS:
            step = _POWERS[digits - _SHOWN_DIGITS]
            past_half = units % step - step // 2
            # The float is up to 2 ** -53 of itself away, and may lie on the other side of the half.
            is_sure = abs(past_half) > units >> 53
            units, digits = units // step + (past_half > 0), _SHOWN_DIGITS
            units = units if is_sure and units < _POWERS[digits] else -1
        if units == 0 and not is_negative:
            out[to], to = _ZERO, to + 1
        elif units > 0 and -_MOST_ZEROS < point <= _SHOWN_DIGITS:
            while digits > point and units % 10 == 0:
                units, digits = units // 10, digits - 1
            out[to] = _MINUS
            to += is_negative
            whole, places = max(point, 1), max(digits - point, 0)
            rest, size = np.uint64(units * _POWERS[max(point - digits, 0)]), whole + places
            for place in range(size - 1, -1, -1):
                higher = rest // np.uint64(10)
                digit = np.int64(rest - higher * np.uint64(10))
                out[np.uint64(to + place + (place >= whole))], rest = _ZERO + digit, higher
            if places:
                out[to + whole] = _DOT
            to += size + (places > 0)
        ends[i + 1] = to
