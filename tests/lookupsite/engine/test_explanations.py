import json

import pytest

from lookupsite.engine.events import read_events
from lookupsite.engine.explanations import explain
from tests.support.engine import LIMITS, MARK, lookup, plan_of, table_of


def explained(plan, event):
    return explain(plan, read_events(json.dumps(event).encode(), False, LIMITS))


def test_a_match_shows_its_row_and_the_rows_that_lost():
    plan = plan_of(lookup("prefix"), t="k,v\n1,short\n18,long\n18,twin\n2,other\n")
    explanation = explained(plan, {"in": "187"})
    (report,) = explanation.rules
    assert json.loads(bytes(explanation.record)) == {"in": "187", "out": "long"}
    assert (report.outcome, report.row) == ("matched", {"k": "18", "v": "long"})
    assert [row["v"] for row in report.losers] == ["twin", "short"]
    assert "ties" in report.reason


def test_a_miss_says_why():
    plan = plan_of(lookup(default="none"), t="k,v\neastus,x\n")
    reasons = [explained(plan, {"in": value}).rules[0].reason for value in ("EastUS", "west", "")]
    assert "Only letter case" in reasons[0]
    assert "“eastus”" in reasons[0]
    assert (
        reasons[1]
        == "There is no row in which “west” equals k. out gets “none”, as nothing else was found."
    )
    assert "in is empty" in reasons[2]


@pytest.mark.parametrize(
    ("op", "cell", "value"),
    [
        ("exact", "Straße", "STRASSE"),
        ("one_of", "de|deu", "DEU"),
        ("prefix", "Éc", "école"),
        ("key_in_input", "York", "new york"),
        ("key_contains_input", "New York", "york"),
        ("wildcard", "*.Sho?.test", "a.shop.test"),
        ("regex", r"^VM-\d", "vm-1"),
    ],
)
def test_every_text_operator_says_when_only_case_stood_in_the_way(op, cell, value):
    plan = plan_of(lookup(op), t=table_of([("k", "v"), ("other", "y"), (cell, "x")]))
    assert f"the table has “{cell}”" in explained(plan, {"in": value}).rules[0].reason
    assert "There is no row" in explained(plan, {"in": "zz"}).rules[0].reason


def test_a_skipped_rule_names_the_condition():
    when = {"all": [{"field": "a", "op": "not_empty"}, {"field": "cost", "op": "gt", "value": 9}]}
    drop = {"name": "d", "type": "drop", "when": {"field": "a", "op": "not_empty"}}
    plan = plan_of(MARK | {"when": when}, MARK | {"enabled": False}, drop, MARK)
    explanation = explained(plan, {"a": 1, "cost": 5})
    assert [(each.outcome, each.reason) for each in explanation.rules] == [
        ("skipped", "The rule's filter asks that cost is above or after “9” (it is “5”)."),
        ("skipped", "The rule is switched off."),
        ("applied", "The record is dropped."),
        ("skipped", "An earlier rule dropped the record."),
    ]
    assert bytes(explanation.record) == b"null"


def test_a_list_that_partly_matches_says_so():
    (report,) = explained(plan_of(lookup(), t="k,v\na,x\n"), {"in": ["z", "a"]}).rules
    assert report.reason == "One row matches. For some elements there is nothing to write to out."
