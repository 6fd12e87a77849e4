"""Exact decimal numbers, a column at a time. Amounts are worked out in these, never in floats."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.codes import pick
from lookupsite.engine.kernels.jit import Bytes, Longs, OutBytes, OutLongs, kernel
from lookupsite.engine.limits import MOST_PLACES, MOST_WHOLE_DIGITS
from lookupsite.engine.values import long_integers
from lookupsite.engine.values.long_integers import BASE, LIMB_DIGITS
from lookupsite.engine.values.numbers import COMMA, IN_DOUBT, Numbers
from lookupsite.errors import Refusal

_ZERO, _NINE, _DOT, _COMMA, _MINUS, _OPEN, _E, _LOWER_CASE = b"09.,-(e "
_MINUS_SIGN_END = 0x92  # the last byte of U+2212, and of no other character that a number has
_SHORT_DIGITS = 2 * LIMB_DIGITS
_POWERS = np.array([10**n for n in range(LIMB_DIGITS)])


@dataclass(frozen=True)
class Decimals:
    """Each number is its long integer in `units`, over ten to the power of `scale`."""

    units: Array
    scale: int

    @property
    def size(self) -> int:
        return int(self.units.shape[1])

    @property
    def signs(self) -> Array:
        return long_integers.signs(self.units)

    def take(self, positions: Array) -> "Decimals":
        units = np.empty((len(self.units), len(positions)), np.int64)
        for limbs, out in zip(self.units, units, strict=True):
            pick(limbs, positions, out)
        return Decimals(units, self.scale)

    def only(self, chosen: Mask) -> "Decimals":
        """With the others zero."""
        return Decimals(self.units * chosen, self.scale)

    def __neg__(self) -> "Decimals":
        return Decimals(-self.units, self.scale)

    def __add__(self, other: "Decimals") -> "Decimals":
        scale = max(self.scale, other.scale)
        units = (each.rounded(scale).units for each in (self, other))
        return Decimals(long_integers.add(*units), scale)

    def __sub__(self, other: "Decimals") -> "Decimals":
        return self + -other

    def __mul__(self, other: "Decimals") -> "Decimals":
        return Decimals(long_integers.multiply(self.units, other.units), self.scale + other.scale)

    def over(self, divisors: "Decimals", places: int) -> "Decimals":
        """The quotients, rounded to `places`. Zero where a divisor is."""
        shift = places + divisors.scale - self.scale
        above = long_integers.shift_left(self.units, max(shift, 0))
        below = long_integers.shift_left(divisors.units, max(-shift, 0))
        return Decimals(long_integers.divide_rounding(above, below), places)

    def rounded(self, places: int) -> "Decimals":
        """With just that many places. A half goes away from zero."""
        if places >= self.scale:
            return Decimals(long_integers.shift_left(self.units, places - self.scale), places)
        return Decimals(long_integers.shift_right_rounding(self.units, self.scale - places), places)

    def within_limits(self) -> tuple["Decimals", Mask]:
        """The numbers with no more than the most places, and which of them have too many digits."""
        too_long = long_integers.has_more_digits(self.units, MOST_WHOLE_DIGITS + self.scale)
        if self.scale <= MOST_PLACES:
            return self, too_long
        shorter = self.rounded(MOST_PLACES)
        return shorter, too_long | ((shorter - self).signs != 0)

    def sum_groups(self, groups: Array, size: int) -> "Decimals":
        return Decimals(long_integers.sum_groups(self.units, groups, size), self.scale)

    def sum(self, counts: Array | None = None) -> "Decimals":
        """One number, in which each of these counts once, or as often as `counts` says."""
        sums = (self.units if counts is None else self.units * counts).sum(axis=1, keepdims=True)
        return Decimals(long_integers.carried(sums), self.scale)

    def text(self, places: int | Array | None = None, mark: str = ".") -> Text:
        """With no exponent. Zeros at the end are left out, but for the first `places`, or all."""
        return self._text(places, mark)[0]

    def written(self, places: int | Array, mark: str) -> tuple[Text, "Amounts"]:
        """`text`, and what reading it again would give."""
        cells, shown = self._text(places, mark)
        too_long = long_integers.has_more_digits(self.units, MOST_WHOLE_DIGITS + self.scale)
        too_long |= shown > MOST_PLACES
        numbers = self.only(~too_long) if too_long.any() else self
        return cells, Amounts(numbers, shown * ~too_long, np.ones(self.size, bool), too_long)

    def _text(self, places: int | Array | None, mark: str) -> tuple[Text, Array]:
        least = np.empty(self.size, np.int64)
        least[:] = self.scale if places is None else places
        limbs = self.units
        if len(limbs) * LIMB_DIGITS <= self.scale:
            limbs = long_integers.widened(limbs, self.scale // LIMB_DIGITS + 1)
        digits = np.empty(len(limbs) * LIMB_DIGITS, np.uint8)
        offsets = arrays.empty(self.size + 1, np.int64)
        out = arrays.empty(self.size * (len(digits) + 2), np.uint8)
        _write(limbs.ravel(), self.scale, least, ord(mark), digits, offsets, out)
        return arrays.text_of(offsets, out), least


class Amounts(NamedTuple):
    """Cells, read exactly."""

    numbers: Decimals  # zero for a cell that is not valid, or is too long
    places: Array  # as each is written
    valid: Mask
    too_long: Mask

    def take(self, positions: Array) -> "Amounts":
        return Amounts(self.numbers.take(positions), *(pick(each, positions) for each in self[1:]))


def read_amounts(cells: Text, numbers: Numbers, mark: str = ".") -> Amounts:
    """`numbers` says which cells are numbers, and how each is written. `mark` decides doubts."""
    has_comma = np.where(numbers.flags & IN_DOUBT, mark == ",", (numbers.flags & COMMA) != 0)
    valid = numbers.valid
    return _read(cells, np.where(has_comma, np.uint8(_COMMA), np.uint8(_DOT)) * valid, valid)


def read_plain(cells: Text) -> Decimals:
    """For what `Decimals.text` wrote, so of any length. An empty cell is zero."""
    valid = arrays.lengths(cells) > 0
    return _read(cells, valid * np.uint8(_DOT), valid, limited=False).numbers


def concat_decimals(pieces: Sequence[Decimals]) -> Decimals:
    scale = max(each.scale for each in pieces)
    units = [each.rounded(scale).units for each in pieces]
    joined, at = np.zeros((max(map(len, units)), sum(each.size for each in pieces)), np.int64), 0
    for each in units:
        joined[: len(each), at : (at := at + each.shape[1])] = each
    return Decimals(joined, scale)


def concat_amounts(pieces: Sequence[Amounts]) -> Amounts:
    numbers, *others = zip(*pieces, strict=True)
    return Amounts(concat_decimals(numbers), *map(np.concatenate, others))


def overflow(what: str) -> Refusal:
    return Refusal(
        f"{what} is over the limit of {MOST_WHOLE_DIGITS} digits before the decimal mark, or "
        f"{MOST_PLACES} after it. Correct the value, or leave its record out with a filter.",
        "overflow",
    )


def apportion(
    amounts: Decimals, places: Array, shares: Decimals, owners: Array
) -> tuple[Decimals, Array]:
    """Divide each amount into parts of `places` places, which add up to it exactly.

    There is a part for each share, and `owners` says, in order, whose it is. No amount has more
    places than its parts get, no share is negative, and some share of each amount is not zero.
    Gives the parts, and the places of each.
    """
    scale = max(amounts.scale, int(places.max(initial=0)))
    spare = scale - places
    units = amounts.rounded(scale).units
    if spare.any():
        steps = long_integers.shift_left(np.ones((1, amounts.size), np.int64), spare)
        units, _ = long_integers.divide(units, steps)
    units = abs(units)
    wholes = shares.sum_groups(owners, amounts.size).units.take(owners, axis=1)
    parts, remainders = long_integers.divide(
        long_integers.multiply(units.take(owners, axis=1), shares.units), wholes
    )
    # Fewer units are left than there are parts, so one limb holds them.
    left = long_integers.add(units, -long_integers.sum_groups(parts, owners, amounts.size))[0]
    counts = np.bincount(owners, minlength=amounts.size)
    open_ = left.take(owners).nonzero()[0]
    keys, holders = -remainders.take(open_, axis=1), owners.take(open_)
    keys[-1] += holders * BASE  # most often the only key, and nearly in order already
    ranks = open_ - (counts.cumsum() - counts).take(holders)
    parts[0, open_.take(np.lexsort(keys))] += ranks < left.take(holders)
    parts = long_integers.carried(parts) * amounts.signs.take(owners)
    return Decimals(long_integers.shift_left(parts, spare.take(owners)), scale), places.take(owners)


def _read(cells: Text, marks: Array, valid: Mask, limited: bool = True) -> Amounts:
    places, wholes, ends, short = (arrays.empty(len(cells), np.int64) for _ in range(4))
    _measure(*arrays.parts(cells), marks, places, wholes, ends, short)
    too_long = ((places > MOST_PLACES) | (wholes > MOST_WHOLE_DIGITS)) & limited
    if too_long.any():
        places[too_long] = wholes[too_long] = ends[too_long] = short[too_long] = 0
    scale = int(places.max(initial=0))
    width = (scale + int(wholes.max(initial=0))) // LIMB_DIGITS + 1
    units = np.zeros((width, len(cells)), np.int64)
    _fill(*arrays.parts(cells), scale - places, ends, short, _POWERS, units.ravel())
    return Amounts(Decimals(units, scale), np.maximum(places, 0), valid, too_long)


@kernel
def _measure(
    offsets: Longs,
    data: Bytes,
    marks: Bytes,
    places: OutLongs,
    wholes: OutLongs,
    ends: OutLongs,
    short: OutLongs,
) -> None:
    """Of each cell with a mark: its digits after and before that, once its exponent is applied.

    A plain number of few digits is read into `short`. For any other, `ends` gets the position after
    its last digit, negated if the number is negative.
    """
    for i in range(len(marks)):
        start, stop = offsets[i], offsets[i + 1] if marks[i] else 0
        at = first = start + (start < stop and data[start] == _MINUS)
        value, mark_at = 0, stop
        while at < stop <= first + _SHORT_DIGITS:
            digit = np.int64(data[np.uint64(at)]) - _ZERO
            if 0 <= digit <= 9:
                value = value * 10 + int(digit)
            elif digit + _ZERO == marks[i]:
                mark_at = at
            else:
                break
            at += 1
        if at == stop:
            places[i], wholes[i], ends[i] = max(stop - mark_at - 1, 0), mark_at - first, 0
            short[i] = -value if first > start else value
            continue
        at, short[i] = start, 0
        significant = after = end = exponent = 0
        is_negative = is_fraction = False
        while at < stop:
            byte = data[at]
            at += 1
            if _ZERO <= byte <= _NINE:
                significant += significant > 0 or byte != _ZERO
                after += is_fraction
                end = at
            elif byte == marks[i]:
                is_fraction = True
            elif byte | _LOWER_CASE == _E:
                sign = -1 if data[at] == _MINUS else 1
                at += not _ZERO <= data[at] <= _NINE
                while at < stop and _ZERO <= data[at] <= _NINE:
                    exponent = exponent * 10 + sign * (np.int64(data[at]) - _ZERO)  # type: ignore[assignment]
                    at += 1
            else:
                is_negative |= byte in (_MINUS, _OPEN, _MINUS_SIGN_END)
        places[i] = after - exponent
        wholes[i] = max(significant - places[i], 0) if significant else 0
        ends[i] = (-end if is_negative else end) if significant else 0


@kernel
def _fill(
    offsets: Longs,
    data: Bytes,
    shifts: Longs,
    ends: Longs,
    short: Longs,
    powers: Longs,
    units: OutLongs,
) -> None:
    size = len(ends)
    for i in range(size):
        at, sign = abs(ends[i]), -1 if ends[i] < 0 else 1
        limb, place = divmod(shifts[i], LIMB_DIGITS)
        rest, carry = abs(short[i]), 0
        while rest or carry:
            rest, value = divmod(rest, BASE)
            carry, value = divmod(value * powers[place] + carry, BASE)
            units[limb * size + i] = value if short[i] > 0 else -value
            limb += 1
        value = 0
        while at > offsets[i]:
            at -= 1
            digit = np.int64(data[at]) - _ZERO
            if 0 <= digit <= 9:
                value += digit * powers[place]
                place += 1
            if place == LIMB_DIGITS or at == offsets[i]:
                if value:  # zeros in front may lie past the last limb
                    units[limb * size + i] = value * sign
                limb, place, value = limb + 1, 0, 0


@kernel
def _write(
    limbs: Longs,
    scale: int,
    least: OutLongs,
    mark: int,
    digits: OutBytes,
    ends: OutLongs,
    out: OutBytes,
) -> None:
    """`least` is raised to the places that each number was written with."""
    size = len(least)
    ends[0] = at = 0
    for i in range(size):
        is_negative, top = False, len(digits) // LIMB_DIGITS
        while (top - 1) * LIMB_DIGITS > scale and not limbs[(top - 1) * size + i]:
            top -= 1
        for limb in range(top):
            is_negative |= limbs[limb * size + i] < 0
            value = np.uint32(abs(limbs[limb * size + i]))
            for place in range(limb * LIMB_DIGITS, (limb + 1) * LIMB_DIGITS):
                higher = np.uint32(value // np.uint32(10))
                digits[place], value = value - higher * np.uint32(10), higher
        first, last = top * LIMB_DIGITS - 1, 0
        while first > scale and not digits[first]:
            first -= 1
        while last < scale - least[i] and not digits[last]:
            last += 1
        least[i], out[at] = scale - last, _MINUS
        at += is_negative
        for place in range(first, last - 1, -1):
            if place == scale - 1:
                out[at] = mark
                at += 1
            out[at] = _ZERO + digits[place]
            at += 1
        ends[i + 1] = at
