"""Arrays of integers of any length, for exact arithmetic with no loop in Python.

An array has a column for each integer and a row for each limb, the lowest first. A limb is nine
decimal digits, and has the sign of its integer. So `-integers` and `abs(integers)` just work, and
limbs can be added up for billions of records before they must be `carried`.
"""

import numpy as np

from lookupsite.engine.columns.arrays import Array, Mask
from lookupsite.engine.kernels.jit import Longs, OutLongs, kernel

LIMB_DIGITS = 9
BASE = 10**LIMB_DIGITS


def widened(integers: Array, width: int) -> Array:
    """A copy with that many limbs."""
    wider = np.zeros((width, integers.shape[1]), np.int64)
    wider[: len(integers)] = integers
    return wider


def carried(sums: Array) -> Array:
    """Integers again, from limbs that were added up and so may be too large or differ in sign."""
    integers = widened(sums, len(sums) + 2)
    return integers[: _carry(integers.ravel(), len(sums), sums.shape[1])]


def signs(integers: Array) -> Array:
    return np.asarray(np.sign(integers.sum(axis=0)))


def has_more_digits(integers: Array, digits: int) -> Mask:
    limb, rest = divmod(digits, LIMB_DIGITS)
    if limb >= len(integers):
        return np.zeros(integers.shape[1], bool)
    return np.asarray((abs(integers[limb]) >= 10**rest) | integers[limb + 1 :].any(axis=0))


def add(left: Array, right: Array) -> Array:
    sums = widened(left, max(len(left), len(right)))
    sums[: len(right)] += right
    return carried(sums)


def multiply(left: Array, right: Array) -> Array:
    products = np.zeros((len(left) + len(right), left.shape[1]), np.int64)
    _multiply(left.ravel(), right.ravel(), left.shape[1], products.ravel())
    return _trimmed(products)


def shift_left(integers: Array, digits: int | Array) -> Array:
    """Times ten to the power of `digits`, which is one number or one for each integer."""
    if not np.any(digits):
        return integers
    limbs, rest = np.divmod(digits, LIMB_DIGITS)
    if isinstance(digits, int):
        return carried(np.vstack([np.zeros((limbs, integers.shape[1]), int), integers * 10**rest]))
    powers = np.zeros((int(limbs.max()) + 1, len(digits)), np.int64)
    powers[limbs, np.arange(len(digits))] = 10**rest
    return multiply(integers, powers)


def shift_right_rounding(integers: Array, digits: int) -> Array:
    """Over ten to the power of `digits`, which is above zero. A half goes away from zero."""
    shifted, lost = shift_left(integers, -digits % LIMB_DIGITS), -(-digits // LIMB_DIGITS)
    shifted = widened(shifted, max(len(shifted), lost + 1))
    shifted[lost] += shifted[lost - 1] >= BASE // 2
    shifted[lost] -= shifted[lost - 1] <= -BASE // 2
    return carried(shifted[lost:])


def divide(dividends: Array, divisors: Array) -> tuple[Array, Array]:
    """The quotients and remainders of their sizes, whatever their signs. By zero, both are zero."""
    size, width = dividends.shape[1], max(len(dividends), len(divisors))
    quotients, remainders = np.zeros((width, size), np.int64), widened(abs(dividends), width)
    scratch = np.empty(width + 1, np.int64), np.empty(len(divisors), np.int64)
    _divide(remainders.ravel(), np.abs(divisors).ravel(), size, quotients.ravel(), *scratch)
    return _trimmed(quotients), _trimmed(remainders)


def divide_rounding(dividends: Array, divisors: Array) -> Array:
    """A half goes away from zero."""
    quotients, remainders = divide(dividends, divisors)
    quotients[0] += (signs(add(2 * remainders, -abs(divisors))) >= 0) & divisors.any(axis=0)
    return np.asarray(carried(quotients) * (signs(dividends) * signs(divisors)))


def sum_groups(integers: Array, groups: Array, size: int) -> Array:
    sums = np.zeros((len(integers), size), np.int64)
    for total, limbs in zip(sums, integers, strict=True):
        np.add.at(total, groups, limbs)
    return carried(sums)


def _trimmed(integers: Array) -> Array:
    width = len(integers)
    while width > 1 and not integers[width - 1].any():
        width -= 1
    return integers[:width]


@kernel
def _carry(limbs: OutLongs, width: int, size: int) -> int:
    """There is room for two limbs more than `width`. Gives the number that are then in use."""
    has_positive = has_negative = False
    limb = 0
    while limb < width:
        row, above = limbs[limb * size : (limb + 1) * size], limbs[(limb + 1) * size :]
        low = high = 0
        for i in range(size):
            low, high = min(low, row[i]), max(high, row[i])
        has_positive, has_negative, limb = (
            has_positive or high > 0,
            has_negative or low < 0,
            limb + 1,
        )
        if high >= BASE or low <= -BASE:
            width = max(width, limb + 1)
            for i in range(size):
                carry = np.int64(np.uint64(abs(row[i])) // np.uint64(BASE))
                carry = -carry if row[i] < 0 else carry
                row[i] -= carry * BASE
                above[i] += carry
    for i in range(size if has_positive and has_negative else 0):
        top = width - 1
        while top and not limbs[top * size + i]:
            top -= 1
        sign = -1 if limbs[top * size + i] < 0 else 1
        for limb in range(top):  # one of the other sign borrows from the next
            if limbs[limb * size + i] * sign < 0:
                limbs[limb * size + i] += sign * BASE
                limbs[(limb + 1) * size + i] -= sign
    while width > 1 and not limbs[(width - 1) * size : width * size].any():
        width -= 1
    return width


@kernel
def _multiply(left: Longs, right: Longs, size: int, out: OutLongs) -> None:
    if not size:
        return
    lefts, rights = len(left) // size, len(right) // size
    for i in range(size):
        for j in range(rights):
            carry, factor = 0, right[j * size + i]
            for k in range(lefts if factor else 0):
                value = left[k * size + i] * factor + out[(j + k) * size + i] + carry
                carry = value // BASE if value >= 0 else -(-value // BASE)
                out[(j + k) * size + i] = value - carry * BASE
            out[(j + lefts) * size + i] = carry


@kernel
def _divide(
    dividends: OutLongs, divisors: Longs, size: int, out: OutLongs, rest: OutLongs, by: OutLongs
) -> None:
    """Long division, a limb at a time. The remainders replace the dividends."""
    width = len(rest) - 1
    for i in range(size):
        used = len(by)
        while used and not divisors[(used - 1) * size + i]:
            used -= 1
        if used <= 1:
            divisor, carry = divisors[i], 0
            for k in range(width - 1, -1, -1):
                if divisor:
                    value = carry * BASE + dividends[k * size + i]
                    out[k * size + i] = digit = value // divisor
                    carry = value - digit * divisor
                dividends[k * size + i] = 0
            dividends[i] = carry
            continue
        # With both scaled until the divisor's top limb is large, a guess is at most 2 too high.
        factor, carry = BASE // (divisors[(used - 1) * size + i] + 1), 0
        for k in range(used):
            carry, by[k] = divmod(divisors[k * size + i] * factor + carry, BASE)
        for k in range(width):
            carry, rest[k] = divmod(dividends[k * size + i] * factor + carry, BASE)
        rest[width] = carry
        for j in range(width - used, -1, -1):
            digit = min((rest[j + used] * BASE + rest[j + used - 1]) // by[used - 1], BASE - 1)
            carry = 0
            for k in range(used):
                carry, rest[j + k] = divmod(rest[j + k] - digit * by[k] + carry, BASE)
            rest[j + used] += carry
            while rest[j + used] < 0:
                digit, carry = digit - 1, 0
                for k in range(used):
                    carry, rest[j + k] = divmod(rest[j + k] + by[k] + carry, BASE)
                rest[j + used] += carry
            out[j * size + i] = digit
        carry = 0
        for k in range(width - 1, -1, -1):
            dividends[k * size + i], carry = divmod(carry * BASE + rest[k], factor)
