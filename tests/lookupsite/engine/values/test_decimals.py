"""Exact arithmetic, against Python's own integers and decimals."""

from decimal import ROUND_HALF_UP, Context, Decimal, localcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookupsite.engine.columns import arrays
from lookupsite.engine.values import long_integers
from lookupsite.engine.values.decimals import Decimals, read_amounts, read_plain
from lookupsite.engine.values.numbers import parse_numbers
from tests.support.engine import seeded

# Limbs at their extremes are what make a long division guess wrongly.
LIMBS = st.sampled_from([0, 1, 499_999_999, 500_000_000, 999_999_999]) | st.integers(0, 10**9 - 1)
INTEGERS = st.builds(
    lambda limbs, sign: sign * sum(limb * 10 ** (9 * n) for n, limb in enumerate(limbs)),
    st.lists(LIMBS, max_size=6),
    st.sampled_from([1, -1]),
)


def as_ints(units):
    return list(map(int, Decimals(units, 0).text().to_pylist()))


@seeded(300)
@given(st.lists(st.tuples(INTEGERS, INTEGERS), max_size=8))
def test_long_integers_agree_with_pythons(pairs):
    left, right = (read_plain(arrays.texts(str(pair[n]) for pair in pairs)).units for n in (0, 1))
    assert as_ints(long_integers.add(left, right)) == [a + b for a, b in pairs]
    assert as_ints(long_integers.multiply(left, right)) == [a * b for a, b in pairs]
    divided = zip(*map(as_ints, long_integers.divide(left, right)), strict=True)
    assert list(divided) == [divmod(abs(a), abs(b)) if b else (0, 0) for a, b in pairs]


@seeded(200)
@given(st.lists(st.tuples(INTEGERS, st.integers(0, 40)), max_size=6), st.integers(0, 30))
def test_rounding_takes_a_half_away_from_zero(numbers, places):
    with localcontext(Context(prec=200, rounding=ROUND_HALF_UP)):
        values = [Decimal(units).scaleb(-scale) for units, scale in numbers]
        wanted = [f"{value.quantize(Decimal(1).scaleb(-places)) + 0:f}" for value in values]
    read = read_plain(arrays.texts(f"{value:f}" for value in values))
    assert read.rounded(places).text().to_pylist() == wanted


@pytest.mark.parametrize(
    ("cell", "mark", "number", "places"),
    [
        ("1,234.50", ".", "1234.5", 2),
        ("1.234,50", ".", "1234.5", 2),
        ("1,234", ".", "1234", 0),
        ("1,234", ",", "1.234", 3),
        ("1.234.567", ".", "1234567", 0),
        ("(€1 234,5)", ".", "-1234.5", 1),
        ("−7’000", ".", "-7000", 0),
        ("12.5-", ".", "-12.5", 1),
        ("8E-7", ".", "0.0000008", 7),
        ("-1.25e+12", ".", "-1250000000000", 0),
        ("0e99", ".", "0", 0),
        ("-0.00", ".", "0", 2),
        (".5", ".", "0.5", 1),
        ("0000000000000000000000012", ".", "12", 0),
        (
            "12345678901234567890.123456789012345678",
            ".",
            "12345678901234567890.123456789012345678",
            18,
        ),
    ],
)
def test_numbers_are_read_as_people_write_them(cell, mark, number, places):
    cells = arrays.texts([cell, "n/a", ""])
    read = read_amounts(cells, parse_numbers(cells), mark)
    assert read.numbers.text(0).to_pylist() == [number, "0", "0"]
    assert (read.places[0], read.valid.tolist()) == (places, [True, False, False])


def test_a_number_of_too_many_digits_is_marked_and_costs_the_others_nothing():
    cells = arrays.texts(["1e300", "1e-300", "9" * 38, "9" * 39])
    read = read_amounts(cells, parse_numbers(cells))
    assert (read.too_long.tolist(), read.numbers.scale) == ([True, True, False, True], 0)


@seeded(200)
@given(st.lists(st.tuples(INTEGERS, st.integers(0, 80)), max_size=6), st.integers(0, 12))
def test_written_amounts_are_what_reading_their_text_gives(numbers, places):
    cells = (f"{Decimal(units).scaleb(-scale, Context(prec=200)):f}" for units, scale in numbers)
    given = read_plain(arrays.texts(cells))
    text, kept = given.rounded(max(given.scale, places)).written(places, ".")
    read = read_amounts(text, parse_numbers(text))
    assert kept.numbers.text(0) == read.numbers.text(0)
    assert [each.tolist() for each in kept[1:]] == [each.tolist() for each in read[1:]]
