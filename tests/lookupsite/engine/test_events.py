import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookupsite.engine.events import enrich_events
from lookupsite.errors import Refusal
from tests.support.engine import LIMITS, MARK, events, lookup, plan_of, run, seeded, table_of

TABLE = "k,v\na,x\nb,y\n"
KEYS = st.text('ab"\\é{ ', max_size=3)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('a"\\\n}],é😀', max_size=70),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


def answer(plan, body, lines=False):
    return enrich_events(
        plan, body.encode() if isinstance(body, str) else body, lines, LIMITS
    ).body.decode()


def setting(field, value="x", **more):
    return {"name": "s", "type": "set", "field": field, "value": value} | more


@seeded(150)
@given(
    st.lists(st.dictionaries(KEYS, VALUES, max_size=4), max_size=4),
    st.sampled_from([None, 1]),
    st.booleans(),
)
def test_any_events_change_only_where_the_rules_say(sent, indent, escaped):
    plan = plan_of(setting("é", 'say "\\\n'), remove_fields=["b"])
    got = json.loads(answer(plan, json.dumps(sent, indent=indent, ensure_ascii=escaped)))
    assert got == [
        {k: v for k, v in each.items() if k != "b"} | {"é": 'say "\\\n'} for each in sent
    ]


def test_numbers_keep_every_digit():
    assert answer(plan_of(MARK), '{"a":12.50,"b":1e400,"c":123456789012345678901}') == (
        '{"a":12.50,"b":1e400,"c":123456789012345678901,"mark":"x"}'
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"a": {"b": "x"}}),
        ({"a": None}, {"a": {"b": "x"}}),
        ({"a": {"c": 1, "b": 2}}, {"a": {"c": 1, "b": "x"}}),
        ({"a.b": 1, "a": {}}, {"a.b": "x", "a": {}}),
        ({"a": "kept"}, {"a": "kept", "a.b": "x"}),
    ],
)
def test_a_dotted_field_is_the_key_or_else_the_path(before, after):
    assert events(plan_of(setting("a.b")), before) == after


def test_paths_are_read_through_objects_dotted_keys_and_arrays():
    sent = [{"p": {"q": {"r": "a"}}}, {"p.q": {"r": "a"}}, {"p": [{"q.r": "b"}, 1]}, {"p": "a"}]
    got = events(plan_of(lookup(field="p.q.r"), t=TABLE), sent)
    assert [each.get("out") for each in got] == ["x", "x", ["y", None], None]


def test_a_rule_reads_inside_an_object_that_an_earlier_rule_wrote():
    unpack = {"name": "e", "type": "extract", "from": "log", "json_key": "src", "field": "src"}
    plan = plan_of(unpack, lookup(field="src.id"), t=TABLE)
    sent = [{"log": '{"src": {"id": "a"}}'}, {"src": {"id": "b"}}, {}]
    assert [each.get("out") for each in events(plan, sent)] == ["x", "y", None]


def test_an_object_is_read_with_what_earlier_rules_wrote_inside_it():
    team = {"name": "e", "type": "extract", "from": "tags", "json_key": "team", "field": "out"}
    plan = plan_of(team, setting("tags.team", "web"), team)
    assert [each["out"] for each in events(plan, [{"tags": {"team": "db"}}, {}])] == ["web"] * 2


def test_arrays_are_looked_up_element_by_element():
    got = events(
        plan_of(lookup(default="?"), t=TABLE), [{"in": ["a", "z", None]}, {"in": []}, {"in": "b"}]
    )
    assert [each["out"] for each in got] == [["x", "?", "?"], [], "y"]
    pair = lookup() | {"match": [{"field": "in", "column": "k"}, {"field": "other", "column": "v"}]}
    sent = [{"in": ["a", "b", "a"], "other": ["x", "y"]}, {"in": ["a", "b"], "other": "y"}]
    assert [each["out"] for each in events(plan_of(pair, t=TABLE), sent)] == [
        ["x", "y", None],
        [None, "y"],
    ]


def test_removed_fields_go_wherever_and_however_often_they_are():
    plan = plan_of(remove_fields=["secret", "user.token"])
    body = '[{"secret":1,"s\\u0065cret":2,"user":{"token":3,"id":4}},{"user":[{"token":5},6]}]'
    assert json.loads(answer(plan, body)) == [{"user": {"id": 4}}, {"user": [{}, 6]}]


def test_records_outside_the_pipelines_filter_pass_unchanged():
    plan = plan_of(MARK, when={"field": "n", "op": "gt", "value": 1}, remove_fields=["n"])
    assert events(plan, [{"n": 1}, {"n": 2}]) == [{"n": 1}, {"mark": "x"}]


def test_implicit_outputs_take_a_free_name_in_each_record():
    plan = plan_of(lookup() | {"output": []}, t="k,v.1\na,x\n")
    assert events(plan, [{"in": "a"}, {"in": "a", "v.1": 1}, {"in": "z", "v.1": 1}]) == [
        {"in": "a", "v.1": "x"},
        {"in": "a", "v.1": 1, "v.1_2": "x"},
        {"in": "z", "v.1": 1},
    ]


def test_two_rules_that_add_the_same_columns_each_list_their_misses():
    rules = [lookup(field=field) | {"output": []} for field in ("src", "dst")]
    sent = '{"src": "a", "dst": "q"}\n{"src": "z", "dst": "b"}\n'
    summary = run(plan_of(*rules, t=TABLE), sent, "log.jsonl").summary
    assert [(miss.rule, miss.values) for miss in summary.unmatched] == [(0, ["z"]), (1, ["q"])]


def test_aliases_are_read_and_written_record_by_record():
    plan = plan_of(lookup(), t=TABLE, aliases={"in": ["code"], "out": ["result"]})
    assert events(plan, [{"code": "a", "result": ""}, {"in": "b", "code": "a"}]) == [
        {"code": "a", "result": "x"},
        {"in": "b", "code": "a", "out": "y"},
    ]


def test_a_dropped_event_leaves_the_answer():
    plan = plan_of(
        {"name": "d", "type": "drop", "when": {"field": "n", "op": "equals", "value": 1}}
    )
    assert [answer(plan, body) for body in ('{"n":1}', '[{"n":1}]', "[]")] == ["null", "[]", "[]"]
    assert answer(plan, '{"n":1}\n\n{"n":2}', lines=True) == '{"n":2}\n'


@pytest.mark.parametrize(
    ("body", "lines", "said"),
    [
        ('{"a":1,\n "b":}', False, "Line 2: .* column 6"),
        ('{"a":1}\n{"a" 1}\n', True, "Line 2: .* column 6"),
        ('{"a":1} {"a":2}', True, "Line 1"),
        ("", False, "not valid"),
        ("5", False, "an object, or an array"),
        ("[{},\n5]", False, "Line 2: .*not a JSON object"),
        (b'{"a":"\xff"}', False, "utf-8"),
        ('{"a":' * 65 + "1" + "}" * 65, False, "64 levels"),
        ("[" * 100_000, False, "64 levels"),
    ],
)
def test_bad_json_is_refused_with_its_position(body, lines, said):
    with pytest.raises(Refusal, match=said):
        answer(plan_of(MARK), body, lines)


@pytest.mark.parametrize(
    ("how", "value", "found"),
    [
        ({"json_key": "team"}, '{"Team":"a","team":"b"}', "b"),
        ({"json_key": "team"}, '" TEAM ": "a","x": 1', "a"),
        ({"json_key": "team"}, {"team": 7}, 7),
        ({"json_key": "team"}, [{"team": "a"}, "x"], ["a", None]),
        ({"json_key": "team", "default": "none"}, "{broken", "none"),
        ({"json_key": "team", "default": "none"}, {"team": " "}, "none"),
        ({"json_key": "team", "default": "none"}, {"team": "NULL"}, "none"),
        ({"pattern": r"/(\w+)/(\d)"}, "x\n/web/1/db/2", "web"),
        ({"pattern": r"(?i)VM-\d+"}, "a vm-12 b", "vm-12"),
        ({"pattern": r"^a$|(b)"}, "a", None),
    ],
)
def test_extract(how, value, found):
    rule = {"name": "e", "type": "extract", "from": "in", "field": "out"} | how
    assert events(plan_of(rule, empty_values=["NULL"]), {"in": value}).get("out") == found


def test_set_fills_in_fields_and_nothing_else():
    plan = plan_of(
        setting("out", "{a}/{ b.c }/{0.__class__}/{}"),
        setting("n", 5, write="if_empty"),
        empty_values=["-"],
    )
    assert events(plan, [{"a": 1.0, "b": {"c": "{a}"}, "n": 0}, {"a": "-", "n": "-"}]) == [
        {"a": 1.0, "b": {"c": "{a}"}, "n": 0, "out": "1.0/{a}//{}"},
        {"a": "-", "n": 5, "out": "///{}"},
    ]


def test_rules_cannot_make_a_record_grow_without_end(monkeypatch):
    with pytest.raises(Refusal, match="cell that is over the limit of 1 MB"):
        events(plan_of(*[setting("a", "{a}{a}")] * 60), {"a": "x"})
    with pytest.raises(Refusal, match="limit of 64 MB"):
        events(plan_of(setting("a", "x" * 500_000)), [{}] * 3000)
    monkeypatch.setattr("lookupsite.engine.matching.matcher.MOST_PICKED", 3)
    with pytest.raises(Refusal, match="limit of 3 rows"):
        events(plan_of(lookup("wildcard", pick="all"), t="k,v\n*,x\n?,y\n"), [{"in": 1}, {"in": 2}])


def test_half_a_surrogate_pair_stays_as_it_came():
    body = r'[{"in":"a","ua":"\ud83d"},{"in":["\ud83d\ude00\udc00"],"\ud83d":1}]'
    got = answer(plan_of(lookup("prefix"), t="k,v\na,x\n😀\ufffd,y\n"), body)
    assert got == body.replace('"}', '","out":"x"}').replace(":1}", ':1,"out":["y"]}')


def test_fields_are_written_and_removed_inside_an_object_that_a_rule_wrote():
    unpack = {"name": "e", "type": "extract", "from": "log", "json_key": "src", "field": "src"}
    sent = {"log": '{"src": {"id": 1, "token": 2}}'}
    assert events(plan_of(unpack, remove_fields=["log", "src.token"]), sent) == {"src": {"id": 1}}
    assert events(plan_of(unpack, setting("src.id")), sent)["src"] == {"id": "x", "token": 2}


def test_a_copied_field_is_compared_as_the_original_is():
    table = table_of("k,v\na,03/04/2026\n", v=("date", "dmy"))
    in_april = MARK | {"when": {"field": "copy", "op": "gte", "value": "2026-04-01"}}
    plan = plan_of(lookup(), setting("copy", "{out}"), in_april, t=table, date_order="mdy")
    assert run(plan, "in\na\n").content == b"in,out,copy,mark\na,03/04/2026,03/04/2026,x\n"
    assert events(plan, {"in": "a"})["mark"] == "x"


def test_a_field_alone_keeps_its_type_and_among_text_is_text():
    plan = plan_of(setting("copy", "{in}"), setting("label", "#{in}"))
    got = events(plan, [{"in": 1.5}, {"in": [1]}, {}])
    assert [(e["copy"], e["label"]) for e in got] == [(1.5, "#1.5"), ([1], "#[1]"), ("", "#")]


def test_a_parquet_column_of_lists_may_have_nulls():
    file = io.BytesIO()
    pq.write_table(pa.table({"in": [["a", "b"], None]}), file)
    result = run(plan_of(lookup(), t=TABLE), file.getvalue(), format="csv")
    assert result.column() == ["x; y", ""]
