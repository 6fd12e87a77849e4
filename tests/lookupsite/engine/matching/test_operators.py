import hashlib
import json
import random

import pytest

from lookupsite.engine.events import enrich_events
from lookupsite.engine.matching import buckets, intervals
from lookupsite.engine.matching.registry import OPERATORS
from lookupsite.errors import Refusal
from tests.lookupsite.engine.reference import look_up
from tests.support.engine import LIMITS, events, lookup, plan_of, table_of

WORDS = ["a", "A", "ab", "aB", "abc", "b", "é", "e\u0301", "É", "bab", ""]
NUMBERS = ["-2", "0", "1", "1.5", "2", "10", "9007199254740992", "9007199254740993"]
DATES = ["2026-01-01", "2026-01-02", "2026-01-02T12:00:00", "2026-01-03", "2026-03-01"]
ADDRESSES = ["0.0.0.0", "10.0.0.0", "10.0.0.1", "10.0.1.0", "11.0.0.0", "255.255.255.255"]
SIXES = ["2001:db8::", "2001:db8::1", "2001:db8::9", "2001:db8::ff"]
CELLS = {
    "text": WORDS,
    "other": WORDS[:4],
    "lists": ["a|b", "A | ab", "é", "|", "b||bab", ""],
    "globs": ["*", "a*", "*b", "?", "a?", "*a*b*", "??*", "A*", "é", "b*b", ""],
    "domains": ["a", "A.b.", "b", "ab", "a.a.b", ""],
    "patterns": ["^a", "b$", r"\D\D", "a|é", "^(a+)+$", ".", ""],
    "networks": [
        "0.0.0.0/0",
        "10.0.0.0/8",
        "10.0.0.0/24",
        "10.0.0.1",
        "::/0",
        "2001:db8::/125",
        "",
    ],
}
OPERATOR_COLUMNS = {"one_of": "lists", "wildcard": "globs", "regex": "patterns", "cidr": "networks"}
OPERATOR_COLUMNS["domain"] = "domains"
INPUTS = {
    "text": [*WORDS, " a ", "xaby", "a.B", "x.a.a.b.", "ba.b"],
    "ip": [*ADDRESSES, *SIXES, "::ffff:10.0.0.1", "10.0.0.256", "fe80::1", ""],
    "number": [*NUMBERS, "-5", "1.25", "1e3", "x", ""],
    "date": [*DATES, "2026-01-01T23:59:59", "2025-01-01", "2026-02-30", ""],
}


def random_row(chance):
    row = {name: chance.choice(cells) for name, cells in CELLS.items()}
    bounds = {"number": NUMBERS[:6], "date": DATES, "ip": chance.choice([ADDRESSES, SIXES])}
    for kind, points in bounds.items():
        row[f"{kind}_from"], row[f"{kind}_to"] = chance.choice(points), chance.choice([*points, ""])
    return row | {"v": chance.choice("xyz")}


def random_match(chance, op, number):
    match = {"op": op, "field": f"text{number}", "ignore_case": chance.random() < 0.5}
    if op == "range":
        kind = chance.choice(["number", "date", "ip"])
        end = {"end_column": f"{kind}_to"} if kind == "ip" or chance.random() < 0.6 else {}
        return match | {"field": kind, "column": f"{kind}_from"} | end
    column = OPERATOR_COLUMNS.get(op) or chance.choice(["text", "other"])
    return match | {"column": column} | ({"field": "ip"} if op == "cidr" else {})


def check_against_reference(seed, first):
    chance = random.Random(seed)
    more = chance.choices([*OPERATORS, "exact", "exact", "range"], k=chance.randrange(3))
    matches = [random_match(chance, op, number) for number, op in enumerate([first, *more])]
    chance.shuffle(matches)
    rows = [random_row(chance) for _ in range(chance.choice([1, 4, 40]))]
    records = [
        {
            name: chance.choice(INPUTS.get(name, INPUTS["text"]))
            for name in (m["field"] for m in matches)
        }
        for _ in range(chance.choice([1, 40]))
    ]
    pick = chance.choice(["best", "best", "first", "all"])
    table = table_of([list(rows[0]), *(list(row.values()) for row in rows)])
    plan = plan_of(lookup(pick=pick) | {"match": matches}, t=table)
    enriched = enrich_events(plan, json.dumps(records).encode(), False, LIMITS)
    expected = [look_up(matches, pick, record, rows) for record in records]
    assert [each.get("out") for each in json.loads(enriched.body)] == [v for v, _ in expected], seed
    counts = enriched.counts[0]
    assert counts.matched == sum(value is not None for value, _ in expected), seed
    assert counts.ambiguous == sum(ambiguous for _, ambiguous in expected), seed


@pytest.mark.parametrize("op", OPERATORS)
def test_every_operator_and_mix_equals_the_reference(op, monkeypatch):
    for module in (buckets, intervals):
        monkeypatch.setattr(module, "PAIRS_AT_ONCE", 20)
    for seed in range(80):
        check_against_reference(f"{op} {seed}", op)


def outs(plan, *inputs):
    return [event.get("out") for event in events(plan, [{"in": value} for value in inputs])]


@pytest.mark.parametrize(
    ("type_", "cell", "equal", "other"),
    [
        ("number", "1200", ["01200", "1200.0", "1.2e3", 1200], ["x", "1201"]),
        ("number", "9007199254740993", [9007199254740993], [9007199254740992]),
        ("boolean", "true", ["TRUE", True, "yes"], [False, "maybe"]),
        ("date", "2026-03-25", ["25/03/2026", "Mar 25, 2026", "2026-03-25T10:00:00Z"], ["x"]),
        ("datetime", "2026-03-25 10:00", ["2026-03-25T11:00:00+01:00"], ["2026-03-25"]),
        ("ip", "10.0.0.1", ["::ffff:10.0.0.1"], ["167772161", "10.0.0.2"]),
        ("ip", "10.0.0.1/24", ["::ffff:10.0.0.1/120"], ["10.0.0.2/24", "10.0.0.1"]),
        ("ip", "167772161", ["10.0.0.1", "167772161"], ["1"]),
    ],
)
def test_exact_compares_as_the_columns_type(type_, cell, equal, other):
    plan = plan_of(lookup(), t=table_of([("k", "v"), (cell, "hit")], k=type_))
    assert outs(plan, *equal, *other) == ["hit"] * len(equal) + [None] * len(other)


def test_a_text_column_can_be_compared_as_numbers():
    plan = plan_of(lookup(as_number=True), t="k,v\n012,hit\nx,word\n")
    assert outs(plan, "12", "12.0", "x", "") == ["hit", "hit", None, None]


def test_an_open_bound_stays_in_its_family_and_only_no_bounds_hold_an_empty_value():
    table = "k,to,v\n10.0.0.0,,four\n,2001:db8::,six\n"
    plan = plan_of(lookup("range", end_column="to"), t=table)
    assert outs(plan, "11.0.0.0", "::1", "9.0.0.0", "fe80::1", "") == [
        "four",
        "six",
        None,
        None,
        None,
    ]
    plan = plan_of(lookup("range", end_column="to"), t=table + ",,any\n")
    assert outs(plan, "11.0.0.0", "9.0.0.0", "", "x") == ["four", "any", "any", None]


def test_ignoring_case_never_loses_a_wildcards_match():
    plan = plan_of(lookup("wildcard", ignore_case=True), t="k,v\nstra?e,one\n*ß,two\n")
    assert outs(plan, "Straße", "FUSS") == ["one", "two"]


def test_ranges_with_no_header_are_known_by_their_order():
    rule = lookup(None, column="column_1") | {"output": []}
    for row, op in (
        ("1.0.0.0,1.0.0.9", "range"),
        ("1.0.0.9,1.0.0.0", "exact"),
        ("1.0.0.0,AU", "exact"),
    ):
        assert plan_of(rule, t=f"column_1,column_2\n{row}\n").document.rules[0].match[0].op == op


def test_long_whole_numbers_keep_every_digit_in_a_range():
    plan = plan_of(
        lookup("range", end_column="to"), t="k,to,v\n4000000000000000001,4000000000000000002,hit\n"
    )
    assert outs(plan, *(4000000000000000000 + n for n in range(4))) == [None, "hit", "hit", None]


def test_a_lookups_empty_words_match_nothing_and_open_a_bound():
    table = table_of("k,to,v\nNULL,5,low\n9,NULL,NULL\n", empty_values=["NULL"])
    assert outs(plan_of(lookup(), t=table), "NULL") == [None]
    assert outs(plan_of(lookup("range", end_column="to", default="?"), t=table), -9, 10) == [
        "low",
        "?",
    ]


@pytest.mark.parametrize(
    ("header", "row", "op", "end"),
    [
        ("ip_start,ip_end", "1.0.0.0,1.0.0.9", "range", "ip_end"),
        ("net_start_ip,net_last_ip", "1.0.0.0,1.0.0.9", "range", "net_last_ip"),
        ("From,To", "::1,::9", "range", "To"),
        ("FirstIP,LastIP", "1.0.0.0,1.0.0.9", "range", "LastIP"),
        ("host,gateway", "1.0.0.0,1.0.0.9", "exact", None),
        ("net,x", "1.0.0.0/8,a", "cidr", None),
        ("host,x", "1.0.0.0,a", "exact", None),
        ("from,to", "1,9", "exact", None),
    ],
)
def test_a_match_with_no_operator_is_settled_by_its_column(header, row, op, end):
    rule = lookup(None, column=header.split(",")[0].upper())
    (match,) = plan_of(rule, t=f"{header},v\n{row},x\n").document.rules[0].match
    assert (match.op, match.column, match.end_column) == (op, header.split(",")[0], end)


@pytest.mark.parametrize(
    ("op", "cells", "said"),
    [
        ("regex", ["a", "(b"], r"Rule “r”.*“\(b” is not a valid regular expression"),
        ("cidr", ["10.0.0.0/8", "lab"], "“lab” in column “k” is not an address"),
        ("range", ["1", "2", "soon"], "“soon” in column “k” cannot bound a range"),
        ("range", ["03/04/2026"], "date_order"),
        ("range", ["10.0.0.0"], "needs an end_column"),
        ("regex", [f"a{n}" for n in range(10_001)], "limit of 10,000"),
        ("wildcard", ["?" * n for n in range(1, 1002)], "limit of 1,000 patterns with no literal"),
    ],
)
def test_a_table_that_an_operator_cannot_use_is_refused_by_name(op, cells, said):
    with pytest.raises(Refusal, match=said):
        plan_of(lookup(op), t=table_of([("k", "v"), *((cell, "x") for cell in cells)]))


def test_no_pattern_takes_exponential_time():
    hard = "a" * 5000 + "!"
    assert outs(plan_of(lookup("regex"), t="k,v\n^(a+)+$,x\n"), hard) == [None]
    assert outs(plan_of(lookup("wildcard"), t=f"k,v\n{'*a' * 40}*b,x\n"), hard + "ba") == [None]


def test_a_table_of_many_long_regexes_is_matched_whole():
    hosts = [hashlib.sha256(b"%d" % n).hexdigest() for n in range(2000)]
    rows = [(rf"^(www\.)?{host}\.test$", str(n)) for n, host in enumerate(hosts)]
    plan = plan_of(lookup("regex"), t=table_of([("k", "v"), *rows]))
    assert outs(plan, f"{hosts[0]}.test", f"www.{hosts[-1]}.test", "x") == ["0", "1999", None]


@pytest.mark.parametrize(
    ("rows", "value", "found"),
    [
        ("0,100000001,wide\n1,100000000,narrow", "5", "narrow"),
        ("0,1000000.01,wide\n0,1000000.00,narrow", "5", "narrow"),
        ("0.3,0.5,first\n0.1,0.3,second", "0.3", "first"),
    ],
)
def test_the_narrower_range_wins_however_small_the_difference(rows, value, found):
    assert outs(plan_of(lookup("range", end_column="e"), t=f"k,e,v\n{rows}\n"), value) == [found]


@pytest.mark.parametrize(
    ("pick", "expected"), [("best", "new"), ("first", "new"), ("all", ["new", "any"])]
)
def test_a_row_with_no_end_gives_way_only_to_one_as_specific(pick, expected):
    rule = lookup("wildcard", pick=pick, ignore_case=True)
    rule["match"].append({"field": "n", "column": "from", "op": "range"})
    plan = plan_of(rule, t="k,from,v\napp*,1,old\nAPP*,2,new\n*,3,any\n")
    assert events(plan, {"in": "app-1", "n": 5})["out"] == expected
