"""What rules write, and which records they leave alone."""

import pytest

from tests.support.site import records, rule


def test_outputs_reach_into_nested_events_that_pass_the_filter(site):
    geo = site.lookup("from_ip,to_ip,country\n192.0.2.0,192.0.2.127,Chile\n", "from_ip")
    locate = {
        "name": "Locate",
        "lookup": geo["name"],
        "when": {"field": "kind", "op": "equals", "value": "web"},
        "match": [{"field": "client.ip", "column": "from_ip"}],
        "output": [{"field": "geo.country", "column": "country", "default": "Unknown"}],
    }
    hit, miss, other = (
        {"kind": kind, "client": {"ip": ip}}
        for kind, ip in (("web", "192.0.2.9"), ("web", "192.0.2.128"), ("ssh", "192.0.2.9"))
    )
    assert site.enrich(site.pipeline(locate), [hit, miss, other]) == [
        hit | {"geo": {"country": "Chile"}},
        miss | {"geo": {"country": "Unknown"}},
        other,
    ]


def test_with_no_outputs_every_other_column_is_added_and_nothing_overwritten(site):
    pipeline = site.pipeline(rule(site.lookup("k,name\nCL,Chile\n")) | {"output": []})
    assert (
        site.run(pipeline, "in,name\nCL,Arica\n")["content"] == b"in,name,name_2\nCL,Arica,Chile\n"
    )
    assert site.enrich(pipeline, {"in": "CL", "name": "Arica"})["name_2"] == "Chile"


def test_constants_are_matched_and_written(site):
    listed = rule(site.lookup("k,live\na,Y\nb,N\n"))
    listed["match"].append({"value": "Y", "column": "live"})
    listed["output"] = [{"field": "listed", "value": True, "default": False}]
    events = site.enrich(site.pipeline(listed), [{"in": key} for key in "abc"])
    assert [event["listed"] for event in events] == [True, False, False]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["new", "old", "old", "new", ""]),
        ({"default": "?"}, ["new", "?", "?", "new", "?"]),
        ({"default": "?", "write": "if_empty"}, ["old", "old", "old", "new", "?"]),
    ],
)
def test_a_default_covers_misses_and_empty_cells(site, options, expected):
    fill = rule(site.lookup("k,v\nfull,new\nblank,\n"))
    fill["output"][0] |= options
    text = "in,out\nfull,old\nblank,old\nnone,old\nfull,\nnone,\n"
    pipeline = site.pipeline(fill)
    assert [row["out"] for row in records(site.run(pipeline, text)["content"])] == expected
    assert [event["out"] for event in site.enrich(pipeline, records(text.encode()))] == expected


def test_aliases_empty_words_and_removed_fields_apply_to_every_rule(site):
    fill = rule(site.lookup("k,v\na,new\n"))
    fill["output"][0]["write"] = "if_empty"
    pipeline = site.pipeline(
        fill, aliases={"in": ["sku"]}, empty_values=["-"], remove_fields=["pin"]
    )
    text = "sku,out,pin\na,-,1\na,old,2\nb,-,3\n"
    assert site.run(pipeline, text)["content"] == b"sku,out\na,new\na,old\nb,-\n"
    assert site.enrich(pipeline, {"sku": "a", "out": "-", "pin": 1}) == {"sku": "a", "out": "new"}


def test_a_record_that_fails_a_nested_filter_gets_no_default_either(site):
    large = {"any": [{"field": "gb", "op": "gt", "value": 9}, {"field": "gb", "op": "is_empty"}]}
    live = {"field": "env", "op": "in", "value": ["live", "beta"], "ignore_case": True}
    filtered = rule(site.lookup("k,v\na,hit\n"), default="miss") | {"when": {"all": [live, large]}}
    expected = {
        ("a", "LIVE", "10"): "hit",
        ("b", "beta", ""): "miss",
        ("a", "live", "9"): None,
        ("b", "test", "10"): None,
    }
    site.gives(filtered, expected, ("in", "env", "gb"))


def test_a_bypass_a_pipeline_filter_and_a_switch_each_leave_records_alone(site):
    translate, event = rule(site.lookup("k,v\na,one\n")), {"in": "a"}
    for pipeline in (
        site.pipeline(translate, bypass=True),
        site.pipeline(translate, when={"field": "in", "op": "equals", "value": "b"}),
        site.pipeline(translate | {"enabled": False}),
    ):
        assert site.enrich(pipeline, event) == event


def test_each_rule_sees_what_earlier_ones_wrote(site):
    tag = {"name": "Tag", "type": "extract", "from": "in", "json_key": "app", "field": "app"}
    owner = rule(site.lookup("k,v\nshop,Retail\n"), field="app")
    expected = {'{"app":"shop"}': "Retail", '"env": "x","App": "shop"': "Retail", "NULL": None}
    site.gives([tag, owner], expected)
    part = {
        "name": "Part",
        "type": "extract",
        "from": "in",
        "pattern": "/vm/([^/]+)",
        "field": "vm",
    }
    label = {"name": "Label", "type": "set", "field": "out", "value": "[{vm}]"}
    site.gives([part, label], {"/vm/web1/disk": "[web1]"})


def test_a_drop_rule_takes_records_out(site):
    refunds = {"field": "in", "op": "equals", "value": "Refund"}
    pipeline = site.pipeline({"name": "No refunds", "type": "drop", "when": refunds})
    run = site.run(pipeline, "in,n\nRefund,1\nSale,2\n")
    assert (run["content"], run["rows_dropped"]) == (b"in,n\nSale,2\n", 1)
    assert site.enrich(pipeline, [{"in": "Refund"}, {"in": "Sale"}]) == [{"in": "Sale"}]
    assert site.enrich(pipeline, {"in": "Refund"}) is None
