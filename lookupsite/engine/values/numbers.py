"""Numbers as people write them: `1,234.5`, `1.234,5`, `1 234`, `(12)`, `$5` and `1e-7`."""

import re
from dataclasses import dataclass
from decimal import Context, Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.kernels.jit import (
    Bytes,
    Longs,
    OutBytes,
    OutFloats,
    OutLongs,
    inline,
    kernel,
)
from lookupsite.engine.values.text import rewrite

# What a cell says about the decimal mark. IN_DOUBT is added when its one separator could as
# well group thousands. CODE_LIKE cells read as numbers, but a column of them is not inferred so.
POINT, COMMA, IN_DOUBT, CODE_LIKE, LONG, FRACTION = 1, 2, 4, 8, 16, 32
WHOLE, REAL, EXACT, HUGE = range(4)
_FLAG_OF_MARK = {".": POINT, ",": COMMA}
_EXACT_DIGITS = 15
_LONG_MANTISSA, _FULL_MANTISSA = 10**_EXACT_DIGITS, 10**17
_POWERS = np.array([float(10**n) for n in range(309)])
_JSON_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$"
_PLAIN = _JSON_NUMBER.replace(r"\.", "[.,]")
_ZERO, _NINE, _DOT, _COMMA, _SPACE, _APOSTROPHE, _MINUS, _PLUS, _OPEN, _CLOSE = b"09., '-+()"
_DOLLAR, _E, _LOWER_CASE = b"$e "


@dataclass(frozen=True)
class Numbers:
    values: Array  # NaN for a cell that is no number; a separator in doubt is read as decimal
    flags: Array

    @property
    def valid(self) -> Mask:
        return np.asarray(~np.isnan(self.values))

    @property
    def in_doubt(self) -> Mask:
        return np.asarray(self.flags & IN_DOUBT, bool)

    def evidence(self) -> set[str]:
        """The decimal marks that some cell can only have been written with."""
        said = self.flags & (POINT | COMMA | IN_DOUBT)
        return {mark for mark, flag in _FLAG_OF_MARK.items() if (said == flag).any()}

    def read(self, mark: str, strict: bool = False) -> Array:
        """The values with `mark` deciding doubts. If `strict`, the other mark makes no number."""
        other = (self.flags & (POINT + COMMA - _FLAG_OF_MARK[mark])) != 0
        if not other.any():
            return self.values
        values = np.where(other & self.in_doubt, np.rint(self.values * 1000), self.values)
        return np.where(other & ~self.in_doubt, np.nan, values) if strict else values


def parse_numbers(trimmed: Text) -> Numbers:
    values, flags = arrays.empty(len(trimmed), np.float64), arrays.empty(len(trimmed), np.uint8)
    _parse(*arrays.parts(trimmed), values, flags)
    return Numbers(values, flags)


def exact_values(trimmed: Text, numbers: Numbers, rows: Array) -> list[Decimal]:
    """The few LONG numbers at `rows`, with every digit."""
    cells = zip(arrays.take(trimmed, rows).to_pylist(), numbers.flags[rows], strict=True)
    return [
        Decimal(format_number(cell, "," if flag & COMMA else ".")).normalize(
            Context(prec=len(cell))
        )
        for cell, flag in cells
    ]


def number_keys(trimmed: Text, numbers: Numbers, values: Array) -> Text:
    """Text that is equal where the numbers are, to every digit. Empty for what is no number."""
    valid = ~np.isnan(values)
    keys = pc.cast(arrays.to_arrow(values + 0.0), pa.large_string())  # + 0.0 makes -0 into 0
    long = (valid & ((numbers.flags & LONG) != 0)).nonzero()[0]
    keys = arrays.replace(keys, long, arrays.texts(map(str, exact_values(trimmed, numbers, long))))
    return arrays.only(keys, valid)


def number_widths(cells: Text, mark: str = ".") -> Array:
    """What each number needs if it is to keep every digit.

    That is WHOLE for a 64-bit integer, REAL for a float, EXACT for a fraction that a float would
    round, and HUGE for a longer integer.
    """
    numbers = parse_numbers(cells)
    values = numbers.read(mark)
    fraction = ((numbers.flags & FRACTION) != 0) & (values == numbers.values)
    widths = np.where(fraction, REAL, np.where(np.abs(values) >= 2.0**63, HUGE, WHOLE))
    if len(far := (~numbers.valid & (arrays.lengths(cells) > 0)).nonzero()[0]):  # such as 1e-400
        is_number = pc.match_substring_regex(arrays.take(cells, far), _JSON_NUMBER)
        widths[far[arrays.to_mask(is_number)]] = REAL
    is_long = ((numbers.flags & LONG) != 0) | ~numbers.valid
    if len(long := ((widths == REAL) & is_long).nonzero()[0]):
        widths[long[rounds_as_float(format_numbers(arrays.take(cells, long), mark))]] = EXACT
    return widths


def rounds_as_float(numbers: Text) -> Mask:
    """The JSON numbers whose digits a float would not give back. 0.30000000000000004 is not one."""
    back = numbers.cast(pa.float64()).cast(arrays.TEXT)
    rounds = arrays.to_mask(pc.not_equal(numbers, back))
    if len(rows := rounds.nonzero()[0]):  # they may only be spelled differently
        digits = (
            pc.utf8_trim(
                pc.replace_substring_regex(arrays.take(each, rows), r"\.|[eE].*", ""), "-0"
            )
            for each in (numbers, back)
        )
        rounds[rows] = arrays.to_mask(pc.not_equal(*digits))
    return rounds


def widest_number(cells: Text, mark: str) -> Text:
    """The one cell that needs the most."""
    return arrays.take(cells, number_widths(cells, mark).argmax(0, keepdims=True))


def loses_characters(trimmed: Text, numbers: Numbers) -> Mask:
    """The cells that would not be the same as JSON numbers, grouping apart: `007`, `$5`, `12-`."""
    rows = (numbers.flags & CODE_LIKE).nonzero()[0]
    lossy = np.zeros(len(trimmed), bool)
    if len(rows):
        lossy[rows] = ~arrays.to_mask(pc.match_substring_regex(arrays.take(trimmed, rows), _PLAIN))
    return lossy


def format_numbers(numbers: Text, mark: str = ".") -> Text:
    """The cells as JSON writes numbers, with every digit kept. Empty cells stay so."""
    rows = arrays.empty(len(numbers), np.int64)
    rows = rows[: _find_unusual(*arrays.parts(numbers), mark == ".", rows)]
    if mark == "." and len(rows):
        is_json = pc.match_substring_regex(arrays.take(numbers, rows), _JSON_NUMBER)
        rows = rows[~arrays.to_mask(is_json)]
    return rewrite(numbers, rows, lambda cell: format_number(cell, mark))


def format_number(number: str, mark: str) -> str:
    exponent = re.search("[eE]([-+]?[0-9]+)", number)
    digits = number.replace(exponent[0], "") if exponent else number
    whole, _, fraction = re.sub(rf"[^0-9{mark}]", "", digits).partition(mark)
    return (
        ("-" if re.search("[-(−]", digits) else "")
        + (whole.lstrip("0") or "0")
        + (f".{fraction}" if fraction else "")
        + (f"e{exponent[1]}" if exponent else "")
    )


@inline
def _symbol_at(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The character at `at` and its size, with its wider relatives given as one ASCII byte."""
    lead = int(data[at])
    if lead == 0xC2 and at + 2 <= end:
        if data[at + 1] == 0xA0:  # no-break space
            return _SPACE, 2
        if data[at + 1] == 0xA3 or data[at + 1] == 0xA5:  # pound, yen
            return _DOLLAR, 2
    if lead == 0xE2 and at + 3 <= end:
        tail = data[at + 1] * 256 + data[at + 2]
        if tail in (0x80AF, 0x8089):  # narrow spaces
            return _SPACE, 3
        if tail == 0x8099:
            return _APOSTROPHE, 3
        if tail == 0x8892:
            return _MINUS, 3
        if tail in (0x82AC, 0x82B9):  # euro, rupee
            return _DOLLAR, 3
    return lead, 1


@inline
def _read_number(data: Bytes, at: int, end: int) -> tuple[float, int]:
    flags = signs = brackets = 0
    negative = False
    while at < end and not _ZERO <= data[at] <= _NINE:
        symbol, size = _symbol_at(data, at, end)
        if symbol in (_MINUS, _PLUS, _OPEN):
            signs += 1
            brackets += symbol == _OPEN
            negative = symbol != _PLUS
        elif symbol != _DOLLAR and symbol != _SPACE:
            break
        flags |= 0 if symbol == _MINUS else CODE_LIKE
        at += size

    # Digits in runs. Each separator but the last must group; the last is judged afterwards.
    first = at
    mantissa = dropped = lost = digits = run = lead = separators = last = grouper = 0
    while at < end:
        start = at
        while at < end:
            digit = int(data[np.uint64(at)]) - _ZERO
            if not 0 <= digit <= 9:
                break
            if mantissa < _FULL_MANTISSA:
                mantissa = mantissa * 10 + digit
            else:
                dropped, lost = dropped + 1, lost | digit
            at += 1
        run = at - start
        digits += run
        if at == end:
            break
        symbol, size = _symbol_at(data, at, end)
        is_mark = symbol in (_DOT, _COMMA)
        more = at + size < end and _ZERO <= data[at + size] <= _NINE
        if not (is_mark or (more and (symbol in (_SPACE, _APOSTROPHE)))):
            break
        if separators == 0:
            lead = run
        elif (grouper and grouper != last) or not 2 <= run <= 3 or (symbol != last and run != 3):
            return np.nan, 0
        grouper, last, run = last, symbol, 0
        separators += 1
        at += size
    if digits == 0:
        return np.nan, 0

    leading_zero = data[first] == _ZERO
    could_group = 1 <= lead <= 3 and not leading_zero
    is_decimal = (last in (_DOT, _COMMA)) and last != grouper
    if separators and not is_decimal:
        if run != 3 or (grouper and grouper != last):
            return np.nan, 0
        grouper = last
    if grouper and not could_group:
        return np.nan, 0
    if is_decimal:
        flags |= FRACTION | (POINT if last == _DOT else COMMA)
        flags |= IN_DOUBT if not grouper and could_group and run == 3 else 0
    elif grouper in (_DOT, _COMMA):
        flags |= COMMA if grouper == _DOT else POINT
    whole = digits - run if is_decimal else digits
    if (leading_zero and whole > 1) or grouper == _SPACE or (is_decimal and run == 0):
        flags |= CODE_LIKE
    flags |= CODE_LIKE if not is_decimal and digits > _EXACT_DIGITS else 0

    # So that 12.5 with many zeros is 12.5 still.
    while mantissa >= _LONG_MANTISSA and not lost and mantissa % 10 == 0:
        mantissa, dropped = mantissa // 10, dropped + 1
    flags |= LONG if mantissa >= _LONG_MANTISSA else 0
    power = dropped - (digits - whole)
    if at + 1 < end and data[at] | _LOWER_CASE == _E:
        downward = data[at + 1] == _MINUS
        at += 2 if downward or data[at + 1] == _PLUS else 1
        exponent, start = 0, at
        while at < end and at - start < 4 and _ZERO <= data[at] <= _NINE:
            exponent = exponent * 10 + data[at] - _ZERO
            at += 1
        if at == start:
            return np.nan, 0
        power += -exponent if downward else exponent
        flags = (flags | CODE_LIKE | FRACTION) & ~IN_DOUBT
    while at < end:
        symbol, size = _symbol_at(data, at, end)
        if symbol == _CLOSE:
            brackets -= 1
        elif symbol == _MINUS:
            signs += 1
            negative = True
        elif symbol != _DOLLAR and symbol != _SPACE:
            return np.nan, 0
        flags |= CODE_LIKE
        at += size
    if signs > 1 or brackets or abs(power) >= len(_POWERS):
        return np.nan, 0
    value = mantissa * _POWERS[power] if power >= 0 else mantissa / _POWERS[-power]
    if value == np.inf:
        return np.nan, 0
    return -value if negative else value, flags


@kernel
def _parse(offsets: Longs, data: Bytes, values: OutFloats, flags: OutBytes) -> None:
    for i in range(len(values)):
        values[i], flags[i] = _read_number(data, offsets[i], offsets[i + 1])


@kernel
def _find_unusual(offsets: Longs, data: Bytes, has_point: bool, rows: OutLongs) -> int:
    """The filled cells, less those like `-12.5` and `0E-11` if the mark `has_point`."""
    count = 0
    for row in range(len(rows)):
        start, end = offsets[row], offsets[row + 1]
        if start == end:
            continue
        start += data[start] == _MINUS
        others, last, before = 0, end, end  # the last two bytes that are not digits
        for at in range(np.uint64(start), np.uint64(end)):
            if not _ZERO <= data[at] <= _NINE:
                others, last, before = others + 1, np.int64(at), last
        first = before if others == 2 else last
        is_usual = has_point and start < first and (first == start + 1 or data[start] != _ZERO)
        if others == 2:
            is_usual &= (
                data[first] | _LOWER_CASE == _E and data[last] == _MINUS and last == first + 1
            )
        elif others:
            is_usual &= others == 1 and data[last] == _DOT
        rows[count] = row
        count += not is_usual or last == end - 1
    return count
