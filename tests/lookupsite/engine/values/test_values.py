import ipaddress
import math
import re
from datetime import UTC, datetime, timedelta, timezone
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookupsite.engine.columns.arrays import texts
from lookupsite.engine.columns.hash_index import index_keys
from lookupsite.engine.formats.formula_guard import guard, unguard
from lookupsite.engine.values.addresses import parse_addresses
from lookupsite.engine.values.dates import parse_dates, to_datetime
from lookupsite.engine.values.numbers import format_number, format_numbers, parse_numbers
from lookupsite.engine.values.types import TypeSurvey
from tests.support.engine import seeded


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1 234 567", 1234567),
        ("1'234.50", 1234.5),
        ("12,34,567", 1234567),
        ("(12)", -12),
        ("−$5", -5),
        ("5,5 €", 5.5),
        (".5", 0.5),
        ("1E-7", 1e-7),
        *(
            (cell, None)
            for cell in ["", "-", "1.2.3", "1,23,4", "5 apples", "2026-01-31", "1e", "--1"]
        ),
    ],
)
def test_numbers_as_people_write_them(cell, value):
    (got,) = parse_numbers(texts([cell])).read(".")
    assert math.isnan(got) if value is None else got == value


@seeded(200)
@given(st.decimals(-(10**9), 10**9, places=6))
def test_a_number_of_up_to_15_digits_is_the_nearest_float(number):
    assert parse_numbers(texts([f"{number:f}"])).read(".")[0] == float(number)


@pytest.mark.parametrize(
    "cell",
    [
        "2026-03-25",
        "2026/3/25",
        "25.03.2026",
        "3/25/26",
        "25-Mar-2026",
        "March 25th, 2026",
        "20260325",
        "2026. 03. 25.",
        "25.03.2026.",
        "2026年3月25日",
        "25. MÄRZ 2026",
        "25-Mrz-26",
        "25 mars 2026",
        "25 de marzo de 2026",
        "25 de março de 2026",
        "25.03.2026 0.00",
        "25-MAR-26 12.00.00.000000 AM",
        "25/03/2026, 12:00:00 a.m.",
        "Wed Mar 25 00:00:00 2026",
        "Wed Mar 25 01:00:00 +0100 2026",
        "2026-03-25 01:00:00 +0100 CET",
        "2026-03-25T01:00:00+01:00[Europe/Paris]",
        "Wed Mar 25 2026 01:00:00 GMT+0100 (Central European Time)",
    ],
)
def test_dates_as_people_write_them(cell):
    assert to_datetime(int(parse_dates(texts([cell])).read("dmy")[0])) == datetime(2026, 3, 25)


@seeded(300)
@given(
    st.datetimes(datetime(1000, 1, 2), datetime(9999, 12, 30)),
    st.integers(-14 * 60, 14 * 60),
    st.sampled_from(
        ["%Y-%m-%dT%H:%M:%S.%f%z", "%d/%b/%Y:%H:%M:%S,%f %z", "%A, %B %d, %Y %I:%M:%S.%f %p GMT%z"]
    ),
)
def test_any_moment_is_read_back(moment, offset, spelling):
    local = moment.replace(tzinfo=UTC).astimezone(timezone(timedelta(minutes=offset)))
    assert to_datetime(int(parse_dates(texts([local.strftime(spelling)])).read("dmy")[0])) == moment


@pytest.mark.parametrize(
    "cell",
    [
        "2026-02-29",
        "1900-02-29",
        "2026-13-01",
        "2026-03-25T24:00",
        "2026-03-25 x",
        "1.2.3",
        "May May 2026",
        "Mar 25 13:30:00",
        "2026-03-25 13:30 PST",
        "10.1.20.30",
    ],
)
def test_what_is_no_date(cell):
    assert not parse_dates(texts([cell])).valid[0]


@seeded(400)
@given(st.text("019af:.", max_size=12) | st.ip_addresses().map(str))
def test_an_address_is_valid_just_when_python_says_so(cell):
    try:
        same = ipaddress.ip_address(cell).exploded
    except ValueError:
        assert not parse_addresses(texts([cell])).valid[0]
    else:
        read = parse_addresses(texts([cell, same]))
        assert read.valid.all()
        assert (read.points[0] == read.points[1]).all()


@pytest.mark.parametrize(
    ("cells", "type_"),
    [
        (["1", "-2.5", ""], "number"),
        *((["1", odd], "text") for odd in ("007", "1e5", "1234567890123456", "n/a")),
        (["true", "FALSE"], "boolean"),
        (["yes", "no"], "text"),
        (["2026-01-31"], "date"),
        (["2026-01-31", "2026-01-31 10:00"], "datetime"),
        (["03/04/2026"], "text"),
        (["10.0.0.0/8", "::1"], "ip"),
    ],
)
def test_an_inferred_type_holds_for_every_cell(cells, type_):
    survey = TypeSurvey("c")
    for cell in cells:
        survey.add(texts([cell]), np.ones(1))
    assert survey.finish().type == type_


@seeded(100)
@given(st.lists(st.text("ab\0é", max_size=20)), st.lists(st.text("ab\0é", max_size=20)))
def test_the_key_index_finds_the_first_equal_row(keys, wanted):
    index, first = index_keys(texts(keys))
    assert first.tolist() == [keys.index(key) for key in keys]
    assert index.find(texts(wanted)).tolist() == [
        keys.index(w) if w in keys else -1 for w in wanted
    ]


def test_only_what_a_spreadsheet_would_run_is_guarded():
    run, left = (
        ["=1", "@SUM(A1)", "-2+cmd|x", "+é!"],
        ["-5", "+1 (555) 0100", "@name", "a=b", "'a", ""],
    )
    assert guard(texts(run + left)).to_pylist() == [f"'{cell}" for cell in run] + left


@seeded(100)
@given(st.lists(st.text("'=+a(1\n", max_size=5)))
def test_import_undoes_the_guard(cells):
    assert unguard(guard(texts(cells))).to_pylist() == cells


def test_only_numbers_that_json_would_not_take_are_rewritten():
    cells = ["".join(each) for size in range(6) for each in product("01.-E,", repeat=size)]
    is_kept = re.compile(r"(-?(0|[1-9]\d*)(\.\d+)?(E-?\d+)?)?").fullmatch
    expected = [cell if is_kept(cell) else format_number(cell, ".") for cell in cells]
    assert format_numbers(texts(cells)).to_pylist() == expected
