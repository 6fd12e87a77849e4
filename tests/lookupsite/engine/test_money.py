"""Formulas, splits and totals, against Python's decimals and fractions."""

import io
import json
from collections import Counter
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Context, Decimal, localcontext
from fractions import Fraction

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookupsite.engine.columns import spool
from lookupsite.engine.events import enrich_events, read_events
from lookupsite.engine.explanations import explain
from lookupsite.engine.runner import totals as totals_module
from lookupsite.engine.runner.totals import Groups
from lookupsite.engine.runner.totals_files import reconciliation, totals_workbook
from lookupsite.engine.steps import split as split_module
from lookupsite.errors import Refusal
from tests.support.engine import LIMITS, events, lookup, plan_of, rows_of, run, seeded

SHARES = "k,v,share\nnet,Shop,50\nnet,Data,30\nnet,Ops,20\n"
EXACT = Context(prec=500, rounding=ROUND_HALF_UP)
AMOUNTS = st.builds(
    lambda units, places: Decimal(units).scaleb(-places, EXACT),
    st.integers(-(10**20), 10**20) | st.integers(-500, 500),
    st.integers(0, 18),
)
TREES = st.recursive(
    st.sampled_from(["{a}", "{b}", "{c}", "0", "2", "0.005", "100"]),
    lambda inner: st.tuples(inner, st.sampled_from("+-*/"), inner) | st.tuples(inner),
    max_leaves=6,
)


def formula(text, **more):
    return {"name": "f", "type": "set", "field": "out", "formula": text} | more


def split(op="exact", **more):
    return lookup(op, pick="split") | {"amounts": ["cost"]} | more


def csv_of(names, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [names, *rows])


def groups_of(result):
    return Groups.load(result.summary.totals.groups)


def spelled(tree):
    if isinstance(tree, str):
        return tree
    if len(tree) == 1:
        return f"-{spelled(tree[0])}"
    return f"({spelled(tree[0])} {tree[1]} {spelled(tree[2])})"


def worked_out(tree, record):
    if isinstance(tree, str):
        return record[tree] if tree in record else Decimal(tree)
    if len(tree) == 1:
        return -worked_out(tree[0], record)
    left, right = worked_out(tree[0], record), worked_out(tree[2], record)
    if tree[1] == "/":
        value = (left / right if right else 1 / 0).quantize(Decimal("1e-18"))
    else:
        value = {"+": left + right, "-": left - right, "*": left * right}[tree[1]]
    if abs(value) >= 10**38 or value != value.quantize(Decimal("1e-76")):
        raise OverflowError
    return value


@seeded(150)
@given(
    TREES,
    st.lists(st.tuples(*[AMOUNTS] * 3), min_size=1, max_size=5),
    st.none() | st.integers(0, 20),
)
def test_formulas_agree_with_decimal(tree, rows, places):
    plan, wanted = plan_of(formula(spelled(tree), round=places, default="none"), decimal="."), []
    with localcontext(EXACT):
        for row in rows:
            try:
                value = worked_out(tree, dict(zip(["{a}", "{b}", "{c}"], row, strict=True)))
            except ZeroDivisionError:
                wanted.append("none")
            except OverflowError:
                with pytest.raises(Refusal, match=r"Rule “f”.*limit of 38 digits"):
                    run(plan, csv_of("abc", rows))
                return
            else:
                shown = value.normalize() if places is None else round(value, places)
                wanted.append(f"{shown + 0:f}")
    assert run(plan, csv_of("abc", rows)).column() == wanted


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("len('a')", "“len” at character 1"),
        ("{a} * * 2", "“\\*” at character 7"),
        ("({a} + 1", "ends where it needs .* closing bracket"),
        ("{a} {b}", "“{b}” at character 5"),
        ("1,5", "“,” at character 2"),
        ("", "ends where it needs a number"),
        ("(" * 21 + "1" + ")" * 21, "limit of 20 levels"),
        ("1+" * 500 + "1", "limit of 1,000 characters"),
    ],
)
def test_a_formulas_mistake_is_pointed_at(text, said):
    with pytest.raises(Refusal, match=said) as refused:
        plan_of(formula(text))
    assert refused.value.details["path"] == "rules[0].formula"


def test_products_bind_before_sums():
    assert events(plan_of(formula("1 + {a} * -2 - 6 / 2 / 3")), {"a": 1.5})["out"] == -3


def test_a_field_with_no_result_stays_and_what_was_unreadable_is_counted():
    result = run(plan_of(formula("{a} / {b}")), "a,b,out\n1,0,x\nn/a,1,y\n,1,z\n1,8,w\n")
    assert result.column() == ["x", "y", "z", "0.125"]
    assert (result.summary.rules[0].applied, result.summary.rules[0].unreadable) == (1, 1)


def test_a_value_that_is_too_long_fails_only_where_it_is_used():
    rule = formula("{a} * 2", when={"field": "b", "op": "equals", "value": "y"})
    assert run(plan_of(rule), "a,b\n1e300,n\n2,y\n").column() == ["", "4"]
    with pytest.raises(Refusal, match="“1e300” in field “a” is over the limit"):
        run(plan_of(rule), "a,b\n1e300,y\n")


@pytest.mark.parametrize(("cell", "wanted"), [("1.234,5", "1851,750"), ("1234.5", "1851.750")])
def test_a_result_has_the_files_decimal_mark_and_later_rules_read_it(cell, wanted):
    plan = plan_of(formula("{a} / 2", field="half", round=3), formula("{half} * 3", round=3))
    assert run(plan, f"a;b\n{cell};x\n").column(delimiter=";") == [wanted]


def test_a_number_that_could_be_either_is_refused_even_if_only_totals_read_it():
    for plan in (plan_of(formula("{a} * 2")), plan_of(totals={"sum": ["a"]})):
        with pytest.raises(Refusal, match="two ways"):
            run(plan, 'a,b\n"1,234",x\n')


def fair_parts(amount, shares, places):
    places = max(places, -amount.as_tuple().exponent)
    shares = list(map(Fraction, shares if any(shares) else [1] * len(shares)))
    units = abs(Fraction(amount)) * 10**places
    exact = [units * share / sum(shares) for share in shares]
    parts = list(map(int, exact))
    for n in sorted(range(len(parts)), key=lambda n: parts[n] - exact[n])[
        : int(units) - sum(parts)
    ]:
        parts[n] += 1
    return [f"{Decimal(-part if amount < 0 else part).scaleb(-places, EXACT):f}" for part in parts]


@seeded(100)
@given(
    st.lists(
        st.lists(AMOUNTS.map(Decimal.copy_abs), min_size=1, max_size=5), min_size=1, max_size=3
    ),
    st.lists(st.tuples(st.integers(0, 3), AMOUNTS), min_size=1, max_size=12),
    st.integers(0, 12),
)
def test_every_split_and_total_adds_up(shares, bill, places):
    rows = [(k, f"t{n}", f"{s:f}") for k, each in enumerate(shares) for n, s in enumerate(each)]
    plan = plan_of(
        split(share="share", round=places),
        t=csv_of(["k", "v", "share"], rows),
        decimal=".",
        totals={"by": ["out"], "sum": ["cost"]},
    )
    content = csv_of(["in", "cost"], [(k, f"{cost:f}") for k, cost in bill])
    result, wanted = run(plan, content, chunk=60, block=40), []
    for k, cost in bill:
        wanted += fair_parts(cost, shares[k], places) if k < len(shares) else [f"{cost:f}"]
    assert result.column("cost") == wanted
    assert result.summary.rows_added == len(wanted) - len(bill)
    with localcontext(EXACT):
        by_team = Counter()
        for team, cost in zip(result.column(), wanted, strict=True):
            by_team[team] += Decimal(cost)
        listed = groups_of(result)[:]
        assert {each.values[0]: Decimal(each.sums[0]) for each in listed} == dict(by_team)
        assert [Decimal(each.sums[0]) for each in listed] == sorted(by_team.values(), reverse=True)
        assert Decimal(groups_of(result).total.sums[0]) == sum(cost for _, cost in bill)
    assert result.summary.totals == run(plan, content).summary.totals


@seeded(60)
@given(
    st.lists(st.tuples(st.sampled_from(["net", "own"]), AMOUNTS | st.just("n/a")), max_size=9),
    st.sampled_from(".,"),
)
def test_amounts_that_rules_wrote_count_as_their_text_does(bill, mark):
    """A pipeline that has empty words reads every amount from its text."""
    own = {"field": "in", "op": "equals", "value": "own"}
    rules = [
        formula("{cost} / 3", field="cost", round=4, when=own),
        formula("{cost} * 1.50", name="g", field="eur", default="0.10"),
        split(share="share", amounts=["cost", "eur"], round=2),
        formula("{eur} - {cost}", name="h", field="gap"),
    ]
    totals = {"by": ["out"], "sum": ["cost", "eur", "gap"]}
    content = "in;cost\n" + "".join(f"{k};{cost}\n".replace(".", mark) for k, cost in bill)
    kept, read = (
        run(plan_of(*rules, t=SHARES, totals=totals, decimal=mark, weight="eur", **more), content)
        for more in ({}, {"empty_values": ["never"]})
    )
    assert (kept.content, kept.summary) == (read.content, read.summary)


def test_groups_that_go_through_temporary_files_are_the_same(monkeypatch):
    plan = plan_of(totals={"by": ["id", "day"], "sum": ["cost"]})
    content = csv_of(["id", "day", "cost"], [(f"r{n % 70}", n % 2, n / 4) for n in range(300)])
    in_memory = groups_of(run(plan, content))[:]
    monkeypatch.setattr(totals_module, "_HELD_GROUPS", 5)
    monkeypatch.setattr(totals_module, "_HELD_BYTES", 40)
    monkeypatch.setattr(spool, "SLICE_ROWS", 16)
    assert groups_of(run(plan, content, chunk=900, block=200))[:] == in_memory
    assert len(in_memory) == 70


def test_only_the_rows_as_good_as_the_best_share_a_record():
    table = "k,v\nnet*,Any\nnet-eu*,Shop\nnet-eu*,Data\n"
    result = run(plan_of(split("wildcard", round=0), t=table), "in,cost\nnet-eu1,3\nnet-us,3\n")
    assert rows_of(result.content)[1:] == [
        ["net-eu1", "2", "Shop"],
        ["net-eu1", "1", "Data"],
        ["net-us", "3", "Any"],
    ]


def test_later_rules_see_each_part_and_the_rows_add_up():
    early = {"name": "d", "type": "drop", "when": {"field": "cost", "op": "gt", "value": 500}}
    late = {"name": "d", "type": "drop", "when": {"field": "out", "op": "equals", "value": "Ops"}}
    plan = plan_of(
        early,
        split(share="share", round=2),
        late,
        formula("{cost} * 2", field="twice"),
        t=SHARES,
        totals={"by": ["out"], "sum": ["cost", "twice"]},
    )
    result = run(plan, "in,cost\nnet,900\nnet,10\nnet,\nvm,7\nnet,n/a\n")
    assert result.column("cost") == ["5.00", "3.00", "", "", "7", "n/a", "n/a"]
    assert result.column("twice") == ["10", "6", "", "", "14", "", ""]
    summary, counts = result.summary, result.summary.rules[1]
    assert (summary.rows_in, summary.rows_added, summary.rows_dropped) == (5, 6, 4)
    assert (counts.matched, counts.unmatched, counts.unreadable) == (3, 1, 1)
    assert reconciliation(summary.totals, groups_of(result)) == [
        ("Input", 5, ["917", None]),
        ("Added by rules", 6, ["0.00", "30"]),
        ("Dropped", -4, ["-902.00", "0"]),
        ("Result", 7, ["15.00", "30"]),
    ]
    assert any("“cost” could not be read as a number in 1 record" in n for n in summary.notices)


def test_an_event_that_is_split_is_answered_with_an_array_and_keeps_its_types():
    rule = split(round=2, amounts=["bill.cost", "text"])
    plan = plan_of(rule, formula("{bill.cost} * 2", field="bill.twice"), t=SHARES)
    first, *others = events(plan, {"in": "net", "bill": {"cost": 100}, "text": "0.03"})
    assert first == {
        "in": "net",
        "bill": {"cost": 33.34, "twice": 66.68},
        "text": "0.01",
        "out": "Shop",
    }
    assert [each["bill"]["cost"] for each in others] == [33.33, 33.33]


@pytest.mark.parametrize("share", ["-1", "half", "", "5%"])
def test_a_share_that_is_negative_or_no_number_is_refused(share):
    with pytest.raises(Refusal, match=r"Row 4 of .* a share is a number"):
        plan_of(split(share="share"), t=f"{SHARES}db,Shop,{share}\n")


def test_shares_may_be_percentages():
    plan = plan_of(split(share="share", round=0), t="k,v,share\na,X,75%\na,Y,25 %\n")
    assert run(plan, "in,cost\na,8\n").column("cost") == ["6", "2"]


def test_splits_may_add_only_so_many_rows_to_a_batch(monkeypatch):
    monkeypatch.setattr(split_module, "MOST_ADDED", 3)
    with pytest.raises(Refusal, match="limit of 3 rows"):
        events(plan_of(split(), t=SHARES), [{"in": "net"}] * 2)


@pytest.mark.parametrize("chunk", [30, 1 << 30])
def test_direct_spend_is_that_of_the_whole_run_and_a_second_rule_sees_the_firsts_parts(chunk):
    rules = [split(share_by="cost", round=2), split(share_by="cost", round=2, lookup="u")]
    plan = plan_of(*rules, t=SHARES, tables={"u": "k,v\ntax,Shop\ntax,Data\n"})
    bill = "in,cost,out\nnet,10,\ntax,41,\nvm,300,Shop\nvm,-5,Ops\nvm,999,Other\nvm,100,Data\n"
    result = run(plan, bill, chunk=chunk, block=20)
    assert result.column("cost")[:5] == ["7.50", "2.50", "0.00", "30.75", "10.25"]
    with pytest.raises(Refusal, match=r"Rule “r” splits by direct spend.*no events"):
        events(plan, {"in": "net"})


def test_with_no_direct_spend_the_split_is_even():
    plan = plan_of(split(share_by="cost", round=0), t=SHARES)
    assert run(plan, "in,cost\nnet,9\n").column("cost") == ["3", "3", "3"]


def test_a_sum_that_a_split_does_not_divide_gets_a_notice():
    plan = plan_of(split(), t=SHARES, totals={"sum": ["cost", "tax"]})
    [notice] = run(plan, "in,cost,tax\nnet,9,1\n").summary.notices
    assert "does not divide “tax”" in notice


def test_totals_have_a_limit_of_groups(monkeypatch):
    monkeypatch.setattr(totals_module, "MOST_GROUPS", 2)
    for chunk in (4, 1 << 30):
        with pytest.raises(Refusal, match="limit of 2 groups"):
            run(plan_of(totals={"by": ["a"]}), "a,b\nx,1\ny,1\nz,1\n", chunk=chunk)


def test_an_explanation_shows_operands_shares_and_what_became_of_each_part():
    plan = plan_of(split(share="share", round=2), formula("{cost} * 2", field="x"), t=SHARES)
    explained = explain(plan, read_events(b'{"in": "net", "cost": 10}', False, LIMITS))
    shared, doubled = explained.rules
    assert "3 parts, by share, 50 : 30 : 20" in shared.reason
    assert [(each.share, each.values["cost"]) for each in shared.parts][1] == ("30", "3.00")
    assert doubled.operands == {"cost": "5.00"}
    assert "Part 3: The formula works out 2.00 * 2. x is set to “4”." in doubled.reason
    assert len(json.loads(bytes(explained.record))) == 3


def test_a_date_long_after_a_tables_last_start_gets_a_notice():
    plan = plan_of(lookup("range"), t="k,v\n2023-07-01,1\n2023-08-01,2\n2023-09-01,3\n")
    assert run(plan, "in\n2023-09-30\n").summary.notices == []
    summary = run(plan, "in\n2023-09-30\n2024-09-15\n").summary
    [notice] = summary.notices
    assert "2023-09-01, in 1 record, such as “2024-09-15” on line 3" in notice
    assert (summary.rules[0].matched, summary.rules[0].unreadable) == (2, 0)


TYPED = "cost;day;code;n\n1.234,50;31.01.2026;007;3\n;;008;3\n"
TYPES = {"cost": "number", "day": "date"}


def test_types_and_formulas_are_numbers_and_dates_in_parquet():
    plan = plan_of(formula("{cost} / {n}", round=2, default="none"), types=TYPES)
    table = pq.read_table(
        io.BytesIO(run(plan, TYPED[: TYPED.index(";;")], format="parquet").content)
    )
    assert table.schema.types[:2] + table.schema.types[4:] == [
        pa.decimal128(38, 18),
        pa.date32(),
        pa.decimal128(38, 2),
    ]
    assert list(table.to_pylist()[0].values()) == [
        Decimal("1234.5"),
        date(2026, 1, 31),
        "007",
        "3",
        Decimal("411.5"),
    ]


@pytest.mark.parametrize(
    ("cell", "type_"),
    [("1e-25", pa.decimal128(38, 25)), ("9" * 30, pa.decimal256(76, 18)), ("n/a", pa.string())],
)
def test_parquet_loses_no_digit_wherever_the_longest_number_is(cell, type_):
    content = "a,b\n" + "1.5,x\n" * 20 + f"{cell},x\n"
    result = run(plan_of(types={"a": "number"}), content, format="parquet", chunk=40)
    read = pq.read_table(io.BytesIO(result.content))["a"]
    assert read.type == type_
    assert read[-1].as_py() == (cell if cell == "n/a" else Decimal(cell))
    assert len(result.summary.notices) == (cell == "n/a")


def test_the_amounts_of_a_parquet_bill_stay_decimals_when_split():
    bill = pa.table({"in": ["net", "vm"], "cost": pa.array([Decimal("1.00"), Decimal("7.25")])})
    pq.write_table(bill, out := io.BytesIO())
    result = run(plan_of(split(round=2), t=SHARES), out.getvalue())
    costs = pq.read_table(io.BytesIO(result.content))["cost"].to_pylist()
    assert costs == [Decimal(each) for each in ("0.34", "0.33", "0.33", "7.25")]


def test_types_are_numbers_and_dates_in_json_and_csv_stays_as_it_was():
    plan = plan_of(types=TYPES)
    assert run(plan, TYPED, format="jsonl").content.splitlines() == [
        b'{"cost":1234.50,"day":"2026-01-31","code":"007","n":"3"}',
        b'{"cost":null,"day":null,"code":"008","n":"3"}',
    ]
    assert run(plan, TYPED).content == TYPED.encode()
    plan = plan_of(types={"a": "number", "b": "text", "c": "datetime", "d": "boolean", "e": "date"})
    sent = b'{"a":"12345678901234567.891","b":7,"c":"2026-01-31 10:00","d":"yes"}'
    wanted = b'{"a":12345678901234567.891,"b":"7","c":"2026-01-31T10:00:00Z","d":true}'
    assert enrich_events(plan, sent, False, LIMITS).body == wanted


def test_a_sheet_has_the_weight_as_a_number_unasked_and_keeps_what_it_would_alter_as_text():
    rules = formula("1 / {n}"), formula("12345678901234567.89 + {n}", field="long")
    result = run(plan_of(*rules, weight="cost", types={"day": "date"}), TYPED, format="xlsx")
    _, first, second = openpyxl.load_workbook(io.BytesIO(result.content)).active.values
    assert first == (1234.5, datetime(2026, 1, 31), "007", "3", 1 / 3, "12345678901234570,89")
    assert second[:2] == (None, None)


@pytest.mark.parametrize("content", ["cost,b\n1,x\n", '{"cost": "1", "b": "x"}\n'])
def test_a_type_for_a_field_that_is_not_there_adds_no_column_and_gets_a_notice(content):
    result = run(plan_of(types={"costs": "number"}), content, format="parquet")
    assert pq.read_table(io.BytesIO(result.content)).column_names == ["cost", "b"]
    assert "No record had the field “costs”" in result.summary.notices[0]


def test_a_sheet_has_long_amounts_as_numbers_while_their_cents_are_right_and_else_says_so():
    plan = plan_of(formula("{cost} / 3"), totals={"by": ["n"], "sum": ["out", "cost"]})
    result = run(plan, "n,cost\na,10000000000\nb,100000000000000\n", format="xlsx")
    _, first, second = openpyxl.load_workbook(io.BytesIO(result.content)).active.values
    huge = "33333333333333.333333333333333333"
    assert (first, second) == (("a", 10**10, 10**10 / 3), ("b", 10**14, huge))
    [notice] = result.summary.notices
    assert "“out” is written as text, which Excel's sums leave out" in notice
    assert notice.endswith(f"in 1 record, such as “{huge}” on line 3.")
    book = totals_workbook(["n"], result.summary.totals, groups_of(result), {})
    _, first, second, *_, note = openpyxl.load_workbook(io.BytesIO(book)).active.values
    assert (first, second) == (("b", 1, huge, 10**14), ("a", 1, 10**10 / 3, 10**10))
    assert "Excel's own sums leave out" in note[1]


def test_a_list_of_numbers_is_no_amount_and_the_run_says_so():
    plan = plan_of(formula("{cost}"), split(), t=SHARES, totals={"sum": ["cost"]}, weight="cost")
    summary = run(plan, '{"in": "net", "cost": [10]}\n').summary
    assert [each.unreadable for each in summary.rules] == [1, 1]
    told = [notice.partition(":")[0] for notice in summary.notices]
    assert told == ["Rule “f”", "Rule “r”", "The weight", "The totals"]


def test_a_split_does_not_add_an_optional_amount_that_the_file_lacks():
    plan = plan_of(split(amounts=["cost", "tax"]), t=SHARES, optional_fields=["tax"])
    assert rows_of(run(plan, "in,cost\nnet,3\n").content)[0] == ["in", "cost", "out"]


@pytest.mark.parametrize(("text", "notices"), [("{list} * 2", 1), ("{cost} * {list}", 0)])
def test_totals_of_a_formula_on_undivided_fields_get_a_warning(text, notices):
    plan = plan_of(split(), formula(text, field="eur"), t=SHARES, totals={"sum": ["eur"]})
    assert ["does not divide “eur”" in each for each in plan.notices] == [True] * notices


def test_totals_let_a_filter_drop_an_amount_that_is_over_the_limit():
    drop = {"name": "d", "type": "drop", "when": {"field": "cost", "op": "gt", "value": 100}}
    result = run(plan_of(drop, totals={"sum": ["cost"]}), "n,cost\na,1e300\nb,2\nc,200\n")
    assert (groups_of(result).total.sums, result.summary.totals.dropped.sums) == (["2"], ["200"])


def test_totals_read_a_constant_by_its_point_and_both_ways_of_writing_a_letter_as_one():
    fee = {"name": "s", "type": "set", "field": "cost", "value": "2.500", "write": "if_empty"}
    plan = plan_of(fee, totals={"by": ["n"], "sum": ["cost"]})
    [group] = groups_of(run(plan, "n;cost\n\u00e9;1.234\ne\u0301;\n"))[:]
    assert (group.values, group.sums) == (["\u00e9"], ["1236.500"])
