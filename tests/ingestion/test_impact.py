import pytest

from enrichment.models import Lookup
from enrichment.services.lookups import remove_lookup
from tests.support.site import records, refused, rule


@pytest.fixture
def lookup(site):
    return site.lookup("k,v\nsame,1x\nmoves,old\ngoes,g\n")


def impacts(site, lookup, number=2):
    path = f"lookups/{lookup['id']}/versions/{number}/impact/"
    site.get(path)
    return site.get(path)["results"]


def test_the_latest_run_is_replayed_and_records_and_weight_are_counted(site, lookup):
    pipeline = site.pipeline(rule(lookup, default="none"), weight="c")
    site.run(pipeline, "in,c\nsame,1\n")
    run = site.run(pipeline, "in,c\nsame,1\nmoves,2\nmoves,-4\ngoes,8\ncomes,16\nnever,32\n")
    site.version(lookup, "k,v\nsame,1x\nmoves,new\ncomes,c\n", hold=True)
    [impact] = impacts(site, lookup)
    effect = impact["effect"]
    assert (impact["run"], effect["records"], effect["weight"]) == (run["id"], 6, 63)
    totals = [(effect[k]["records"], effect[k]["weight"]) for k in ("changed", "gained", "lost")]
    assert totals == [(2, 6), (1, 16), (1, 8)]
    difference = {"field": "out", "before": "old", "after": "new"}
    assert effect["changed"]["examples"] == [
        {"line": 4, "weight": 4, "values": ["moves"], "differences": [difference]}
    ]
    assert effect["lost"]["examples"][0]["differences"][0]["after"] == "none"


def test_a_held_version_changes_nothing_until_it_is_activated(site, lookup):
    pipeline = site.pipeline(rule(lookup))
    run = site.run(pipeline, "in\nmoves\n")
    assert site.version(lookup, "k,v\nmoves,new\n", hold=True)["status"] == "held"
    assert impacts(site, lookup)[0]["effect"]["changed"]["records"] == 1
    assert site.enrich(pipeline, {"in": "moves"})["out"] == "old"
    assert not site.finish(run)["stale"]
    site.post(f"lookups/{lookup['id']}/versions/2/activate/")
    assert site.enrich(pipeline, {"in": "moves"})["out"] == "new"
    refused(lambda: impacts(site, lookup), "held", status=(409,))


def test_what_later_rules_make_of_the_change_counts_too(site, lookup):
    drop = {"name": "d", "type": "drop", "when": {"field": "out", "op": "equals", "value": "new"}}
    site.run(site.pipeline(rule(lookup), drop, remove_fields=["out"]), "in\nmoves\nsame\n")
    site.version(lookup, "k,v\nmoves,new\n", mode="merge", hold=True)
    [example] = impacts(site, lookup)[0]["effect"]["changed"]["examples"]
    assert [each["after"] for each in example["differences"]] == ["dropped"]


def test_pinned_pipelines_are_left_out_and_the_replay_follows_the_active_version(site, lookup):
    site.run(site.pipeline(rule(lookup) | {"version": 1}), "in\nmoves\n")
    site.run(site.pipeline(rule(lookup)), "in\nmoves\n")
    site.version(lookup, "k,v\nmoves,new\n", hold=True)
    assert [each["effect"]["changed"]["records"] for each in impacts(site, lookup)] == [1]
    site.version(lookup, "k,v\nmoves,new\nmore,m\n")
    assert [each["effect"]["changed"]["records"] for each in impacts(site, lookup)] == [0]


def test_a_version_that_would_break_the_rule_says_so(site):
    lookup = site.lookup("k,v\n^a,x\n")
    site.run(site.pipeline(rule(lookup, "regex")), "in\nab\n")
    site.version(lookup, "k,v\n(open,x\n", hold=True)
    [impact] = impacts(site, lookup)
    assert impact["status"] == "failed"
    assert "(open" in impact["error"]


def test_a_stale_run_says_why_and_runs_again_with_no_upload(site, lookup):
    pipeline = site.pipeline(rule(lookup))
    first = site.run(pipeline, "in\ncomes\nsame\n")
    site.post(f"lookups/{lookup['id']}/", {"name": "Renamed"}, "PATCH")
    assert not site.finish(first)["stale"]
    site.version(lookup, "k,v\ncomes,c\n", mode="merge")
    assert site.finish(first)["stale"]
    assert site.get(f"runs/{first['id']}/summary/")["changes_since"] == [
        "“Renamed” has gone from version 1 to 2."
    ]
    again = site.finish(site.post(f"runs/{first['id']}/rerun/"))
    assert (records(again["content"])[0]["out"], again["stale"]) == ("c", False)
    assert site.finish(first)["content"] == first["content"]
    [rates] = site.get(f"pipelines/{pipeline['id']}/match-rates/")["results"]
    assert [each["rate"] for each in rates["runs"]] == [0.5, 1]
    site.post(f"pipelines/{pipeline['id']}/", {"empty_values": ["-"]}, "PATCH")
    assert site.get(f"runs/{again['id']}/summary/")["changes_since"] == [
        "The pipeline's rules or settings have changed."
    ]


def counts(site, lookup, number=2):
    effect = impacts(site, lookup, number)[0]["effect"]
    return [effect[kind]["records"] for kind in ("changed", "gained", "lost")]


def test_a_match_that_a_later_rule_loses_is_lost(site, lookup):
    later = rule(site.lookup("k,v\nold,owner\n"), field="out")
    later |= {"name": "later", "output": [{"field": "owner", "column": "v"}]}
    site.run(site.pipeline(rule(lookup), later), "in\nmoves\n")
    site.version(lookup, "k,v\nmoves,new\n", hold=True)
    assert counts(site, lookup) == [0, 0, 1]


def test_a_record_that_its_new_match_gets_dropped_has_not_gained(site, lookup):
    drop = {"name": "d", "type": "drop", "when": {"field": "out", "op": "equals", "value": "new"}}
    site.run(site.pipeline(rule(lookup), drop), "in\ncomes\nsame\n")
    site.version(lookup, "k,v\ncomes,new\n", mode="merge", hold=True)
    assert counts(site, lookup) == [1, 0, 0]


def test_a_held_merge_is_not_blamed_for_lacking_later_rows(site, lookup):
    pipeline = site.pipeline(rule(lookup))
    site.run(pipeline, "in\nfirst\nsecond\n")
    site.version(lookup, "k,v\nfirst,f\n", mode="merge", hold=True)
    site.version(lookup, "k,v\nsecond,s\n", mode="merge")
    assert counts(site, lookup) == [0, 1, 0]
    site.post(f"lookups/{lookup['id']}/versions/2/activate/")
    assert site.run(pipeline, "in\nfirst\nsecond\n")["content"] == b"in,out\nfirst,f\nsecond,s\n"


def test_a_removed_lookup_is_the_reason_that_a_run_is_stale(site, lookup, scope):
    run = site.run(site.pipeline(rule(lookup)), "in\nsame\n")
    site.post(f"lookups/{lookup['id']}/", {"name": "Renamed"}, "PATCH")
    remove_lookup(Lookup.objects.get(), confirmed=True)
    assert site.get(f"runs/{run['id']}/summary/")["changes_since"] == [
        f"The lookup “{lookup['name']}” has been removed."
    ]
