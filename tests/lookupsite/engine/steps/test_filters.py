import pytest

from lookupsite.errors import Refusal
from tests.support.engine import MARK, events, plan_of


@pytest.mark.parametrize(
    ("op", "value", "passing", "failing"),
    [
        ("equals", "Azure", ["Azure", " Azure ", ["AWS", "Azure"]], ["azure", "", None, []]),
        ("equals", "007", ["007"], ["7", 7]),
        ("equals", 0, [0, "0.00", "-0"], ["", "x", 1]),
        ("equals", True, [True, "TRUE"], [False, 1]),
        ("not_equals", "a", ["b", "", None], ["a", ["b", "a"]]),
        ("contains", "é", ["cafe\u0301s"], ["cafe"]),
        ("contains", " ", ["a b"], ["ab", " a "]),
        ("contains", " IT ", ["an IT desk"], ["CITY"]),
        ("starts_with", " St ", ["St Ives"], ["Stoke"]),
        ("ends_with", " inc ", ["Acme inc"], ["Zinc"]),
        ("not_contains", "a", ["b", ""], ["bab"]),
        ("ends_with", " ", [], ["a", "a b"]),
        ("starts_with", "a.", ["a.b"], ["ab"]),
        ("ends_with", "%", ["5%"], ["5"]),
        ("matches", r"^vm-\d+$", ["vm-1"], ["vm-", "VM-1"]),
        ("in", ["a", 2], ["a", "2.0"], ["b"]),
        ("not_in", ["a", "b"], ["c", ""], ["b"]),
        ("gt", 9, ["10", 9.5, "$1,000.00"], ["9", "x", "", "(10)"]),
        ("gte", "1.5", ["1.50"], ["1.49"]),
        ("lt", 9007199254740993, [9007199254740992], [9007199254740993]),
        ("lte", "2026-03-31", ["2026-03-31T23:59:00", "25/03/2026"], ["2026-04-01", "5"]),
        ("gt", "2026-03-31T12:00:00", ["2026-03-31T14:00:00+01:00"], ["2026-03-31"]),
        (
            "in_cidr",
            ["10.0.0.0/8", "::1"],
            ["10.9.9.9", "::ffff:10.0.0.1", "::1"],
            ["11.0.0.0", "x"],
        ),
        ("is_empty", None, ["", " ", None, [], "NULL"], [0, False, ["a"]]),
        ("not_empty", None, ["a"], ["NULL"]),
    ],
)
def test_conditions(op, value, passing, failing):
    plan = plan_of(
        MARK | {"when": {"field": "in", "op": op, "value": value}}, empty_values=["NULL"]
    )
    got = events(plan, [{"in": each} for each in passing + failing])
    assert ["mark" in each for each in got] == [True] * len(passing) + [False] * len(failing)


@pytest.mark.parametrize("op", ["equals", "contains", "starts_with", "ends_with", "in"])
def test_ignore_case_is_unicode_case_folding(op):
    when = {"field": "in", "op": op, "value": "Straße", "ignore_case": True}
    assert "mark" in events(plan_of(MARK | {"when": when}), {"in": "STRASSE"})


def nested(levels):
    when = {"field": "a", "op": "is_empty"}
    for _ in range(levels):
        when = {"any": [when]}
    return when


def test_a_filter_may_be_as_deep_as_the_limit():
    assert events(plan_of(MARK | {"when": nested(15)}), {}) == {"mark": "x"}


@pytest.mark.parametrize(
    ("when", "said"),
    [
        ({"field": "a", "op": "like", "value": "x"}, "“like”"),
        ({"field": "a", "op": "equals"}, "takes one value"),
        ({"field": "a", "op": "gt", "value": "soon"}, "“soon” is neither"),
        ({"field": "a", "op": "gt", "value": "03/04/2026"}, "date_order"),
        ({"field": "a", "op": "matches", "value": "(?<=a)"}, "not a valid regular expression"),
        ({"field": "a", "op": "in_cidr", "value": "10.0.0.0/33"}, "not a network"),
        ({"field": "a", "op": "is_empty", "all": [nested(0)]}, "either"),
        ({"all": []}, r"In rule 1, the filter, “all”"),
        ({"field": "a", "op": "is_empty", "ignorecase": True}, "“ignorecase” is not known"),
        (nested(17), "16 levels"),
        (nested(5000), "16 levels"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_mistake_in_a_filter_is_named(when, said):
    with pytest.raises(Refusal, match=said):
        plan_of(MARK | {"when": when})


def test_dates_in_doubt_are_refused_where_only_both_together_change_the_result():
    early = [{"field": name, "op": "lt", "value": "2026-03-15"} for name in ("start", "end")]
    plan = plan_of(MARK | {"when": {"all": early}})
    with pytest.raises(Refusal, match="date_order"):
        events(plan, {"start": "03/04/2026", "end": "03/05/2026"})
    assert "mark" in events(plan, {"start": "01/02/2026", "end": "02/01/2026"})
