import json

import pytest

from lookupsite.errors import Refusal
from tests.support.engine import events, lookup, plan_of, run, run_parts, source_of, table_of

MONTHS = "k,to,v\n2026-03-01,2026-03-31,march\n2026-04-01,2026-04-30,april\n"
MONTH = lookup("range", end_column="to")
LARGE = {"name": "s", "type": "set", "field": "out", "value": "large"}
LARGE["when"] = {"field": "cost", "op": "gt", "value": 10}


@pytest.mark.parametrize("chunk", [20, 1 << 30])
@pytest.mark.parametrize(("last", "first"), [("25/03/2026", "april"), ("03/25/2026", "march")])
def test_the_last_row_of_a_file_can_settle_its_first(chunk, last, first, monkeypatch):
    monkeypatch.setattr("lookupsite.engine.formats.reader.HEAD_BYTES", 30)
    text = "in,n\n" + "03/04/2026,1\n" * 20 + f"{last},1\n"
    assert run(plan_of(MONTH, t=MONTHS), text, chunk=chunk, block=30).column() == [first] * 20 + [
        "march"
    ]


def test_a_doubt_that_matters_names_the_setting_which_settles_it():
    text = "in,n\n03/04/2026,1\n"
    with pytest.raises(Refusal, match=r"“03/04/2026” in field “in”.*date_order"):
        run(plan_of(MONTH, t=MONTHS), text)
    assert run(plan_of(MONTH, t=MONTHS, date_order="mdy"), text).column() == ["march"]
    assert run(plan_of(MONTH, t=MONTHS), text, date_order="dmy").column() == ["april"]
    with pytest.raises(Refusal, match="decimal"):
        events(plan_of(LARGE), {"cost": "1.234"})


def test_a_doubt_that_changes_nothing_is_let_pass():
    assert run(plan_of(MONTH, t=MONTHS), "in,n\n07/08/2026,1\n").column() == [""]
    assert run(plan_of(LARGE), 'cost,n\n"12,345",1\n').column() == ["large"]


@pytest.mark.parametrize("chunk", [12, 1 << 30])
def test_values_that_disagree_settle_nothing(chunk):
    with pytest.raises(Refusal, match="disagree"):
        run(
            plan_of(MONTH, t=MONTHS),
            "in,n\n25/03/2026,1\n03/04/2026,1\n03/25/2026,1\n",
            chunk=chunk,
        )


def test_other_fields_and_the_delimiter_settle_what_a_field_cannot():
    assert run(plan_of(MONTH, t=MONTHS), "in,end\n03/04/2026,03/31/2026\n").column() == ["march"]
    assert run(plan_of(LARGE), "cost,rate\n1.234,0.5\n").column() == [""]
    assert run(plan_of(LARGE), "cost;n\n1.234;1\n9,500;1\n").column(delimiter=";") == ["large", ""]


def test_numbers_in_json_and_from_earlier_rules_are_never_in_doubt():
    assert events(plan_of(LARGE), {"cost": 1.234}) == {"cost": 1.234}
    price = lookup() | {"output": [{"field": "cost", "column": "v"}]}
    table = table_of([("k", "v"), ("a", "1.234"), ("b", "1,234")], v=("number", ","))
    assert events(plan_of(price, LARGE, t=table), [{"in": "a"}, {"in": "b"}]) == [
        {"in": "a", "cost": 1234, "out": "large"},
        {"in": "b", "cost": 1.234},
    ]


@pytest.mark.parametrize("chunk", [12, 1 << 30])
def test_one_parts_habits_do_not_decide_the_values_of_another_that_differs(chunk):
    german = source_of("cost;n\n1,5;1\n2,5;1\n", "a.csv")
    for other in ("cost,n\n2.125,1\n", "cost;n\n10.5;1\n2.125;1\n"):
        with pytest.raises(Refusal, match=r"2\.125.*not written alike"):
            run_parts(plan_of(LARGE), [german, source_of(other, "b.csv")], chunk=chunk)
    parts = [german, source_of("cost,n\n3.5,1\n2125.5,1\n", "b.csv")]
    result = run_parts(plan_of(LARGE), parts, chunk=chunk)
    assert result.column(delimiter=";") == ["", "", "", "large"]


@pytest.mark.parametrize(
    "rate",
    [
        {"name": "r", "type": "set", "field": "rate", "value": "1.250"},
        lookup() | {"output": [{"field": "rate", "column": "v", "default": "1.250"}]},
        lookup() | {"output": [{"field": "rate", "value": "1.250", "default": "1.250"}]},
        {"name": "r", "type": "extract", "from": "in", "pattern": "(9)", "field": "rate"}
        | {"default": "1.250"},
    ],
)
def test_a_rate_typed_into_a_rule_does_not_follow_the_files_decimal_comma(rate):
    convert = {"name": "f", "type": "set", "field": "out", "formula": "{cost} * {rate}"}
    plan = plan_of(rate, convert, t="k,v\na,1.25\n")
    result = run(plan, "in;cost\na;10,5\nb;2,5\n")
    assert result.column(delimiter=";") == ["13,125", "3,125"]


def fill_in(field, value):
    return {"name": "fill", "type": "set", "field": field, "value": value, "write": "if_empty"}


@pytest.mark.parametrize("settings", [{}, {"empty_values": ["NULL"]}])
def test_a_constant_does_not_decide_how_the_files_own_cells_are_read(settings):
    plan = plan_of(fill_in("cost", "0.00"), LARGE, **settings)
    assert run(plan, "n;cost\n1;1.234\n2;\n").column(delimiter=";") == ["large", ""]
    plan = plan_of(fill_in("in", "03/31/2026"), MONTH, t=MONTHS, **settings)
    assert run(plan, "in,paid\n03/04/2026,25/04/2026\n,25/04/2026\n").column() == ["april", "march"]
    with pytest.raises(Refusal, match=r"“03/04/2026”.*date_order"):
        run(plan, "in,n\n03/04/2026,1\n,2\n")


@pytest.mark.parametrize("settings", [{}, {"decimal": ",", "empty_values": ["NULL"]}])
@pytest.mark.parametrize(
    ("rate", "other", "product"),
    [("1.085", "0.92", "11,3925"), ("1,085", "0.92", "11392,5"), ("1.085", "0,92", "11392,5")],
)
def test_a_lookups_text_is_read_as_the_rest_of_its_column_is(rate, other, product, settings):
    rates = table_of([["k", "v"], ["a", rate], ["b", other], ["c", "n/a"]])
    convert = {"name": "f", "type": "set", "field": "eur", "formula": "{cost} * {out}"}
    result = run(plan_of(lookup(), convert, t=rates, **settings), "in;cost\na;10,5\nc;1\n")
    assert (result.column(delimiter=";"), result.column("eur", ";")) == (
        [rate, "n/a"],
        [product, ""],
    )


def test_a_lookups_text_and_the_files_own_cells_each_keep_their_order():
    fill = lookup() | {"output": [{"field": "day", "column": "v", "write": "if_empty"}]}
    plan = plan_of(fill, t="k,v\na,03/04/2026\nb,03/25/2026\nc,tbd\n", types={"day": "date"})
    text = "in,day,paid\na,,25/04/2026\nb,,25/04/2026\nb,03/04/2026,25/04/2026\n"
    days = [
        json.loads(line)["day"] for line in run(plan, text, format="jsonl").content.splitlines()
    ]
    assert days == ["2026-03-04", "2026-03-25", "2026-04-03"]
