"""Samples, and the preview of a rule on them."""

from tests.support.site import refused, rule


def preview(site, pipeline, tried, **options):
    return site.post(f"pipelines/{pipeline['id']}/preview/", {"rule": tried, **options})


def sampled(site, text, *rules):
    pipeline = site.pipeline(*rules)
    site.upload(f"pipelines/{pipeline['id']}/sample/", text)
    return pipeline


def test_fields_are_learnt_from_events_files_and_runs_and_can_be_forgotten(site):
    pipeline = site.pipeline()
    path = f"pipelines/{pipeline['id']}/sample/"
    learnt = site.post(path, [{"client": {"ip": "::1"}}, {"n": 1}])
    assert (learnt["fields"], learnt["records"]) == (["client.ip", "n"], 2)
    assert site.upload(path, "a;b\n1;2\n")["fields"] == ["a", "b", "client.ip", "n"]
    site.run(pipeline, "c,a\n1,2\n")
    assert site.get(path)["fields"][:3] == ["c", "a", "b"]
    site.send("DELETE", path)
    assert site.get(path) == {"fields": [], "origin": "", "records": 0}


def test_odd_keys_in_a_sample_do_no_harm(site):
    path = f"pipelines/{site.pipeline()['id']}/sample/"
    for event in (rb'{"a\u0000":1,"":{},"b":[{"c":1}]}', rb'{"\ud800":"\udfff"}', b"[]"):
        assert site.request("POST", path, event).status < 500


def test_a_preview_counts_and_shows_records_before_and_after_and_saves_nothing(site):
    pipeline = sampled(site, "in,env\na,live\na,live\nz,live\na,test\n")
    live = {"when": {"field": "env", "op": "equals", "value": "live"}}
    seen = preview(site, pipeline, rule(site.lookup("k,v\na,one\n"), default="?") | live)
    assert [seen[count] for count in ("records", "matched", "unmatched", "skipped")] == [4, 2, 1, 1]
    assert seen["examples"] == [
        {"outcome": "matched", "before": {"in": "a"}, "after": {"out": "one"}},
        {"outcome": "unmatched", "before": {"in": "z"}, "after": {"out": "?"}},
        {"outcome": "skipped", "before": {"env": "test"}, "after": {}},
    ]
    assert site.get(f"pipelines/{pipeline['id']}/")["rules"] == []


def test_a_rule_is_previewed_after_the_ones_above_it(site):
    pipeline = sampled(
        site, "x,y\na,1\n", {"name": "s", "type": "set", "field": "in", "value": "{x}"}
    )
    translate = rule(site.lookup("k,v\na,one\n"))
    assert preview(site, pipeline, translate)["matched"] == 1
    refused(lambda: preview(site, pipeline, translate, position=0), "no field “in”")


def test_options_that_would_match_more_are_offered_best_first(site):
    pipeline = sampled(site, "in,n\nA,1\nA,2\n012,3\nweb-1,4\nweb-2,5\nweb-3,6\na,7\n")
    offers = preview(site, pipeline, rule(site.lookup("k,v\na,x\n12,y\nweb-*,z\n,w\n")))["offers"]
    assert [(offer["option"], offer["more"]) for offer in offers] == [
        ("Use “fits the wildcard in”", 3),
        ("Ignore case", 2),
    ]
    assert preview(site, pipeline, offers[1]["rule"])["matched"] == 3


def test_comparing_as_numbers_is_offered_for_codes_that_lost_their_zeros(site):
    pipeline = sampled(site, "in,n\n40,1\n56.0,2\n578,3\n7,4\n")
    (offer,) = preview(site, pipeline, rule(site.lookup("k,v\n040,AT\n056,BE\n578,NO\n,?\n")))[
        "offers"
    ]
    assert (offer["option"], offer["more"]) == ("Compare in as a number", 2)
    site.gives(offer["rule"], {"40": "AT", "7": None})


def test_another_column_is_offered_when_nothing_matches(site):
    pipeline = sampled(site, "in,n\nChile,1\n")
    (offer,) = preview(site, pipeline, rule(site.lookup("k,v\nCL,Chile\n")))["offers"]
    assert offer["option"] == "Match against v"


def test_a_preview_never_waits_for_a_large_index(site, settings):
    settings.QUICK_INDEX_ROWS = 1
    large = rule(site.lookup("k,v\na,x\nb,y\n"), "prefix")
    refused(lambda: preview(site, sampled(site, "in,n\na,1\n"), large), "Save the rule")


def test_a_sample_of_wide_rows_still_holds_a_thousand(site):
    pipeline = sampled(site, "in,note\n" + f"a,{'x' * 700}\n" * 1200)
    assert preview(site, pipeline, rule(site.lookup("k,v\na,b\n")))["records"] == 1000
