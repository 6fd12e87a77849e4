"""JSON whose records lie inside one object."""

import gzip
import json

import pytest

from lookupsite.errors import Refusal
from tests.support.engine import lookup, plan_of, read, run

RECORDS = [{"in": "a", "n": 1}, {"in": "b", "n": 2}]
ENRICHED = [RECORDS[0] | {"out": "A"}, RECORDS[1]]


@pytest.fixture
def plan():
    return plan_of(lookup(), t="k,v\na,A\n")


def lines(result):
    return list(map(json.loads, result.content.splitlines()))


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda records: {"Records": records},
        lambda records: {
            "tags": ["x"],
            "links": [{"to": "]"}],
            "data": {"items": records, "n": 2},
            "next": None,
        },
    ],
)
@pytest.mark.parametrize("copies", [1, 20_000])
def test_the_array_holds_the_records_and_the_object_around_it_stays(plan, wrap, indent, copies):
    content = json.dumps(wrap(RECORDS * copies), indent=indent)
    assert json.loads(run(plan, content).content) == wrap(ENRICHED * copies)
    assert lines(run(plan, gzip.compress(content.encode()), format="jsonl")) == ENRICHED * copies


def test_documents_one_after_another_give_all_of_their_records(plan):
    content = (
        json.dumps({"Records": RECORDS}) + '{"Records": []}\n' + json.dumps({"Records": RECORDS})
    )
    assert lines(run(plan, content, format="jsonl")) == ENRICHED * 2
    assert run(plan, '{"Records": []}').summary.rows_in == 0


def test_an_object_with_the_rules_field_at_the_top_is_one_record(plan):
    event = {"items": RECORDS, "in": "a"}
    assert lines(run(plan, json.dumps(event))) == [event | {"out": "A"}]
    assert lines(run(plan, json.dumps(event), records="items", format="jsonl")) == ENRICHED
    inside = plan_of(lookup(field="items.in"), t="k,v\na,A\n")
    assert lines(run(inside, json.dumps({"items": RECORDS})))[0]["out"] == ["A", None]


@pytest.mark.parametrize(
    ("content", "options", "said"),
    [
        (json.dumps({"old": RECORDS, "new": RECORDS}), {}, "“old” or “new”. Set records"),
        (json.dumps({"a": RECORDS}), {"records": "b"}, "no array at “b”. It has “a”"),
        (json.dumps({"a": RECORDS})[:-1], {}, "cut off"),
        (json.dumps({"a": RECORDS})[:-5], {}, "cut off"),
        (json.dumps({"a": RECORDS})[:-1] + ", oops}", {}, "not valid"),
        (json.dumps({"a": RECORDS}) + '\n{"b": 1}', {}, "Line 2: .*no array at “a”"),
    ],
)
def test_a_document_in_doubt_or_damaged_is_refused(plan, content, options, said):
    with pytest.raises(Refusal, match=said):
        run(plan, content, **options)


@pytest.mark.parametrize(
    ("content", "key", "rows"),
    [
        (
            '{"200": "OK",\n"007": 1.50}',
            ["key"],
            [["key", "value"], ["200", "OK"], ["007", "1.50"]],
        ),
        (
            '{"DE": {"name": "Germany"}, "FR": {"n": 1}}',
            [],
            [["key", "name", "n"], ["DE", "Germany", ""], ["FR", "", "1"]],
        ),
        ('{"k": "a", "v": "b"}', ["k"], [["k", "v"], ["a", "b"]]),
    ],
)
def test_a_lookup_may_be_a_dictionary(content, key, rows):
    assert read(content, key=key) == rows


def test_comments_and_a_second_byte_order_mark_in_json_lines_are_no_rejects(plan):
    content = '# exported, today\n{"in": "a", "n": 1}\n# more\n\ufeff{"in": "b", "n": 2}\n'
    result = run(plan, content)
    assert (lines(result), result.summary.rows_rejected) == (ENRICHED, 0)


def test_the_order_of_columns_does_not_depend_on_the_blocks(plan):
    content = '{"in": "a"}\n' * 5 + '{"out": "x", "z": 1}\n' + '{"y": 1, "in": "a"}\n' * 5
    assert {run(plan, content, block=n, format="csv").content[:11] for n in (1, 40, 9999)} == {
        b"in,out,z,y\n"
    }


@pytest.mark.parametrize("key", [[], ["key"], ["key", "name", "cities"]])
def test_a_dictionary_may_have_arrays_in_it(key):
    content = {code: {"name": code, "cities": [{"name": "x"}]} for code in ("DE", "FR")}
    assert [row[0] for row in read(json.dumps(content), key=key)] == ["key", "DE", "FR"]


@pytest.mark.parametrize(
    "names", [["k", "value"], ["k", "count"], ["key", "value"], ["value", "count"]]
)
def test_a_pages_own_keys_are_not_the_columns_of_those_names(names):
    content = json.dumps({"value": [dict.fromkeys(names, "a")], "count": 1})
    assert read(content, key=names) == [names, ["a", "a"]]


def test_one_record_of_json_lines_is_not_unwrapped():
    content = json.dumps({"id": 1, "items": RECORDS}) + "\n"
    assert (
        read(content, "orders.jsonl")[0] == read(content * 2, "orders.jsonl")[0] == ["id", "items"]
    )


@pytest.mark.parametrize("copies", [1, 20_000])
def test_what_follows_the_array_counts_however_long_that_is(plan, copies):
    assert run(plan, json.dumps({"items": RECORDS * copies, "in": "a"})).summary.rows_in == 1
    with pytest.raises(Refusal, match="“old” or “new”"):
        run(plan, json.dumps({"old": RECORDS * copies, "new": RECORDS}))


@pytest.mark.parametrize(
    ("documents", "rows", "rejects"),
    [
        ([{"Records": [None, *RECORDS]}], 2, 1),
        ([{"errors": [], "Records": RECORDS}], 2, 0),
        ([{"Records": [], "next": None}], 0, 0),
        ([{"Records": [], "links": [{"to": "x"}]}], 0, 0),
        ([{"Records": []}, {"Records": RECORDS}], 2, 0),
        ([{"Records": RECORDS, "next": "2"}, {"Records": RECORDS, "next": None}], 4, 0),
        ([{"id": 1, "tags": []}], 1, 0),
    ],
)
def test_an_array_may_be_empty_or_have_nulls(plan, documents, rows, rejects):
    result = run(plan, "\n".join(map(json.dumps, documents)), format="jsonl")
    assert (len(lines(result)), result.summary.rows_rejected) == (rows, rejects)


def test_with_nothing_to_look_for_the_array_of_a_usual_name_is_read():
    text = '{"schema":{"fields":[{"name":"k","type":"string"}]},"data":[{"k":"a"}]}'
    assert read(text) == read(text, key=[]) == [["k"], ["a"]]
