import json

from lookupsite.engine.runner import misses as misses_module
from tests.support.engine import lookup, plan_of, run

TOWERS = "k,v\na,Compute\nblank,\n"


def listed(result, which="unmatched"):
    return [(m.rule, *m.values, m.rows, m.weight) for m in getattr(result.summary, which)]


def test_misses_are_ranked_by_weight_across_chunks():
    plan = plan_of(lookup(default="Unmapped"), t=TOWERS, weight="Cost")
    result = run(plan, "in,cost\nz,1\nz,-2\n y ,100\na,500\nblank,7\n,n/a\n", chunk=8)
    assert listed(result) == [(0, "y", 1, 100), (0, "blank", 1, 7), (0, "z", 2, 3), (0, "", 1, 0)]
    share = result.summary.coverage["out"]
    assert (share.rows, share.weight, result.summary.total_weight) == (1, 500, 610)


def test_what_a_later_rule_fills_or_drops_is_not_missed():
    fallback = lookup(table="u", field="account")
    fallback["output"][0]["write"] = "if_empty"
    drop = {"name": "d", "type": "drop", "when": {"field": "in", "op": "equals", "value": "tax"}}
    plan = plan_of(lookup(), fallback, drop, t=TOWERS, tables={"u": "k,v\n1,Shared\n"})
    result = run(plan, "in,account\na,9\nb,1\nc,2\ntax,3\n")
    assert listed(result) == [(0, "c", 1, 0), (1, "2", 1, 0)]
    assert result.summary.coverage["out"].rows == 2


def test_a_value_that_was_to_be_translated_in_place_is_missed():
    copy = {"name": "s", "type": "set", "field": "out", "value": "{in}"}
    result = run(plan_of(copy, lookup(field="out"), t=TOWERS), "in,n\na,1\nb,1\n")
    assert listed(result) == [(1, "b", 1, 0)]


def test_the_elements_of_a_list_are_listed_one_by_one():
    result = run(plan_of(lookup(), t=TOWERS), json.dumps({"in": ["a", "x"]}) + '\n{"in":"x"}')
    assert listed(result) == [(0, "x", 2, 0)]


def test_ties_are_listed_beside_the_misses():
    result = run(plan_of(lookup(), t="k,v\na,x\na,y\nb,x\nb,x\n"), "in,n\na,1\na,1\nb,1\n")
    assert listed(result, "ambiguous") == [(0, "a", 2, 0)]


def test_too_many_different_misses_keep_the_largest_and_say_so(monkeypatch):
    plan, text = (
        plan_of(lookup(), t=TOWERS, weight="n"),
        "in,n\n" + "".join(f"k{n},{n}\n" for n in range(99)),
    )
    assert not run(plan, text).summary.approximate
    monkeypatch.setattr(misses_module, "MOST_VALUES", 2)
    monkeypatch.setattr(misses_module, "_HELD_VALUES", 10)
    result = run(plan, text, chunk=300, block=40)
    assert listed(result) == [(0, "k98", 1, 98), (0, "k97", 1, 97)]
    assert result.summary.approximate


def test_a_missing_weight_is_said_and_does_not_fail_the_run():
    result = run(plan_of(lookup(), t=TOWERS, weight="Cost"), "in,n\nz,1\n")
    assert "no field “Cost”" in result.summary.notices[0]


def test_weights_add_up_as_decimals_do():
    assert listed(run(plan_of(lookup(), t=TOWERS, weight="n"), "in,n\nz,0.1\nz,0.2\n")) == [
        (0, "z", 2, 0.3)
    ]


def test_a_set_rule_counts_the_rows_that_it_wrote_to():
    fill = {"name": "s", "type": "set", "field": "n", "value": "x", "write": "if_empty"}
    assert run(plan_of(fill), "in,n\na,\nb,1\n").summary.rules[0].applied == 1


def test_an_earlier_rules_default_ranks_below_the_real_misses():
    later = lookup(table="u", field="out") | {"output": [{"field": "owner", "column": "v"}]}
    plan = plan_of(lookup(default="Unallocated"), later, t=TOWERS, tables={"u": "k,v\nz,1\n"})
    result = run(plan, "in,n\nx,1\nx,1\ny,1\na,1\n")
    assert [miss[1] for miss in listed(result)] == ["x", "y", "Compute", "Unallocated"]
