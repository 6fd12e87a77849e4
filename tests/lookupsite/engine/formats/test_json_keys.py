"""Invisible characters in the names of JSON fields."""

import json

import pytest

from tests.support.engine import MARK, events, lookup, plan_of, run

TABLE = "k,v\na,A\nb,B\n"


@pytest.mark.parametrize("escaped", [False, True])
@pytest.mark.parametrize("field", ["in", "a name of over twenty-four letters", "i\u200bn"])
def test_a_field_is_found_and_keeps_its_name(field, escaped):
    plain = field.replace("\u200b", "")
    records = [{plain: "a"}, {f"\ufeff{plain}": "b"}, {f"{plain}\u00ad": "a"}, {f"{plain}é": "a"}]
    for some in (records, records[:1], records[2:3]):
        lines = "".join(json.dumps(each, ensure_ascii=escaped) + "\n" for each in some)
        result = run(plan_of(lookup(field=field), t=TABLE), lines).content.splitlines()
        for given, got in zip(some, map(json.loads, result), strict=True):
            [(name, value)] = given.items()
            assert got.pop("out", None) == (None if "é" in name else value.upper())
            assert got == given


def test_the_very_name_comes_before_one_that_looks_like_it():
    sent = {"in": "a", "in\u200b": "b"}
    assert events(plan_of(lookup(), t=TABLE), sent) == sent | {"out": "A"}


def test_a_path_is_followed_written_and_removed():
    sent = {"u\u200e": {"\u200bid": "a", "secret\u2060": 1}, "mark\ufeff": "old"}
    plan = plan_of(lookup(field="u.id"), MARK, t=TABLE, remove_fields=["u.secret"])
    assert events(plan, sent) == {"u\u200e": {"\u200bid": "a"}, "mark\ufeff": "x", "out": "A"}


@pytest.mark.parametrize("count", [1, 300])
def test_json_key_ignores_them_too(count):
    rule = {"name": "tag", "type": "extract", "from": "tags", "json_key": "team", "field": "out"}
    sent = [{"tags": f'{{"te\u200bam": "t{n}"}}'} for n in range(count)]
    assert [each["out"] for each in events(plan_of(rule), sent)] == [f"t{n}" for n in range(count)]
