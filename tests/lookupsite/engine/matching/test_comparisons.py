"""Values as logs and spreadsheets spell them. Comparing never alters a record."""

import json

import pytest

from tests.support.engine import events, lookup, plan_of, run, table_of

MONTHS = "k,end,v\n2025-12-01,2025-12-31,dec\n2026-01,2026-01,jan\n"
NETWORKS = "k,v\n192.0.2.0/24,four\n2001:db8::/32,six\n"


def outs(plan, *inputs):
    answers = events(plan, [{"in": each} for each in inputs])
    assert [answer["in"] for answer in answers] == list(inputs)
    return [answer.get("out") for answer in answers]


def passing(when, *inputs, **settings):
    mark = {"name": "m", "type": "set", "field": "out", "value": 1, "when": {"field": "in"} | when}
    return [
        each
        for each, out in zip(inputs, outs(plan_of(mark, **settings), *inputs), strict=True)
        if out
    ]


@pytest.mark.parametrize(
    "op", ["exact", "one_of", "prefix", "key_in_input", "key_contains_input", "wildcard"]
)
def test_what_cannot_be_seen_does_not_count(op):
    plan = plan_of(lookup(op), t='k,v\nAB\u200b,one\nE F,two\n"=""0123""",three\n')
    inputs = "AB", "\u200eA\u00adB\ufeff", "E\u00a0F", "0123", '="0123"', "０１２３"
    assert outs(plan, *inputs) == ["one", "one", "two", "three", "three", "three"]


def test_a_pattern_can_still_look_for_an_invisible_character():
    plan = plan_of(lookup("regex"), t="k,v\n[\u200b],hidden\n^ab$,plain\n")
    assert outs(plan, "x\u200by", "\u200eab", "xy") == ["hidden", "plain", None]
    for op, value in (("contains", "\u200b"), ("matches", r"\x{200b}")):
        assert passing({"op": op, "value": value}, "a\u200bb", "ab") == ["a\u200bb"]


def test_an_extracted_value_keeps_its_characters():
    rule = {"name": "x", "type": "extract", "from": "in", "field": "out"}
    assert outs(plan_of(rule | {"pattern": "=(.*)"}), "a=１\u00a0b") == ["１\u00a0b"]
    assert outs(plan_of(rule | {"json_key": "a"}), '{"a": "１\u200db"}') == ["１\u200db"]


def test_an_address_may_carry_a_port_or_brackets():
    inputs = (
        "192.0.2.5:443",
        "[2001:db8::1]:443",
        "[2001:db8::1]",
        "2001:db8::443",
        "192.0.2.5:99999",
        "[2001:db8::1]x",
    )
    assert outs(plan_of(lookup("cidr"), t=NETWORKS), *inputs) == [
        "four",
        "six",
        "six",
        "six",
        None,
        None,
    ]
    assert outs(plan_of(lookup(), t=table_of("k,v\n192.0.2.5,a\n", k="ip")), "192.0.2.5:80") == [
        "a"
    ]


@pytest.mark.parametrize(
    ("value", "month"),
    [
        *(
            (each, "jan")
            for each in (1767312000, "1767312000.25", 1767312000000, 1767312000000000, "1.767312E9")
        ),
        *(
            (each, "jan")
            for each in (
                46024,
                "46053.99",
                "2026-01",
                "2026/01",
                "20260131235959",
                "２０２６－０１－３１",
            )
        ),
        ("1767225599999999999", "dec"),
        ("1767225600000000000", "jan"),
        *((each, None) for each in (46054, 1777312000, 2026, 0, "2026-02", "2026-13")),
    ],
)
def test_against_dates_a_number_is_a_time(value, month):
    assert outs(plan_of(lookup("range", end_column="end"), t=MONTHS), value) == [month]


def test_a_filter_compares_dates_as_dates():
    days = "09/04/2023", "2023-09-04T13:00:00Z", "09/25/2023", "2023-10-04", "soon"
    assert passing({"op": "equals", "value": "2023-09-04"}, *days) == list(days[:2])
    assert passing({"op": "in", "value": ["2023-09", "soon"]}, *days) == [*days[:3], "soon"]
    assert passing({"op": "gt", "value": "2023-09"}, *days) == ["2023-10-04"]
    assert passing({"op": "equals", "value": "46024"}, "46024", "2026-01-02") == ["46024"]


@pytest.mark.parametrize(
    "labels",
    [
        [{"key": "env", "value": "b"}, {"key": "team", "value": "it's"}],
        json.dumps([{"Key": "Team", "Value": "it's", "inherited": False}]),
        str([{"key": "team", "value": "it's"}, {"key": "n", "value": None}]),
        str({"team": "it's", "ok": True}),
    ],
)
def test_a_json_key_is_found_among_labels(labels):
    plan = plan_of(
        {
            "name": "x",
            "type": "extract",
            "from": "in",
            "json_key": "team",
            "field": "out",
            "default": "none",
        }
    )
    assert outs(plan, labels, [], "[]", [{"team": "a"}]) == ["it's", "none", "none", ["a"]]


def test_a_minus_after_an_exponent_is_a_sign():
    plan = plan_of(lookup(), t=table_of("k,v\n-123456.78901234567,1e5-\n", k="number", v="number"))
    assert outs(plan, "1.2345678901234567e5-") == [-100000]


def test_values_that_could_not_be_read_are_counted_and_named():
    big = {"field": "cost", "op": "gt", "value": 5}
    when = {
        "all": [
            {"field": "kind", "op": "equals", "value": "use"},
            big,
            big | {"op": "lt", "value": 99},
        ]
    }
    plan = plan_of(
        {"name": "Big", "type": "set", "field": "big", "value": 1, "when": when},
        lookup("cidr"),
        t=NETWORKS,
        weight="cost",
    )
    content = (
        "kind,cost,in\n"
        + "use,10,192.0.2.1\n" * 20
        + "use,USD 5000,\ntax,n/a,host\nuse,,10.0.0.1\n"
    )
    summary = run(plan, content, chunk=100).summary
    assert [rule.unreadable for rule in summary.rules] == [1, 1]
    example = "such as “USD 5000” on line 22."
    assert sorted(summary.notices) == [
        "Rule “Big”: “cost” could not be read as a number in 1 record, " + example,
        "Rule “r”: “in” could not be read as an address in 1 record, such as “host” on line 23.",
        "The weight: “cost” could not be read as a number in 2 records, " + example,
    ]


def test_a_field_that_no_json_record_had_is_named():
    plan, content = plan_of(lookup(), t="k,v\na,A\n"), '{"In": "a"}\n' * 20
    [notice] = run(plan, content, chunk=50).summary.notices
    assert notice.startswith("No record had the field “in”")
    assert not run(plan, content + '{"in": null}\n', chunk=50).summary.notices
