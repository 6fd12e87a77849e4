import pytest

from tests.support.site import refused, rule


@pytest.fixture
def codes(site):
    return site.lookup("k,v\na,b\n", name="Codes")


def put(site, pipeline, **changes):
    return site.post(f"pipelines/{pipeline['id']}/", pipeline | changes, "PUT")


def test_what_is_read_can_be_put_back_unchanged(site, codes, cast):
    pipeline = site.pipeline(rule(codes), tags=["ops"], notify=[cast.viewer.email], weight="cost")
    read = site.get(f"pipelines/{pipeline['id']}/")
    assert read == pipeline
    assert put(site, read) | {"updated_at": ""} == read | {"updated_at": ""}
    assert read["paused"] is False


def test_a_patch_replaces_only_the_keys_it_has(site, codes):
    pipeline = site.pipeline(rule(codes))
    patched = site.post(f"pipelines/{pipeline['id']}/", {"bypass": True}, "PATCH")
    assert (patched["bypass"], patched["rules"]) == (True, pipeline["rules"])


def test_the_saved_document_shows_settled_operators_and_true_names(site):
    site.lookup("ip_start,ip_end,net\n10.0.0.0,10.0.0.9,10.0.0.0/28\n", "ip_start", name="Sites")
    matches = [{"field": "ip", "column": "IP start"}, {"field": "ip", "column": "net"}]
    for enabled in (True, False):
        saved = site.pipeline(
            {"name": "r", "lookup": "SITES", "match": matches, "enabled": enabled}
        )
        assert saved["rules"][0]["lookup"] == "Sites"
        assert saved["rules"][0]["match"] == [
            {"field": "ip", "column": "ip_start", "end_column": "ip_end", "op": "range"},
            {"field": "ip", "column": "net", "op": "cidr"},
        ]


@pytest.mark.parametrize("enabled", [True, False])
def test_a_mistake_in_a_rule_is_named(site, codes, enabled):
    for mistaken, word in [
        (rule(codes, column="nowhere"), "nowhere"),
        (rule(codes, "rhymes_with"), "rhymes_with"),
        (rule(codes, ignorecase=True), "ignorecase"),
        (rule({"name": "Cods"}), "nearest is “Codes”"),
        (rule(codes) | {"version": 7}, "version 7"),
        (rule(codes) | {"when": {"field": "a", "op": "matches", "value": "(x"}}, "(x"),
    ]:
        refused(lambda each=mistaken: site.pipeline(each | {"enabled": enabled}), word)
    assert site.get("pipelines/")["results"] == []


@pytest.mark.parametrize("bypass", [True, False])
def test_a_bad_pattern_in_the_table_is_refused_on_saving(site, bypass):
    patterns = site.lookup("k,v\n(open,b\n")
    rules = rule(patterns), rule(patterns, "regex")
    refused(lambda: site.pipeline(*rules, bypass=bypass), "(open", "rules[1]")


def test_a_refused_save_leaves_the_pipeline_as_it_was(site, codes):
    pipeline = site.pipeline(rule(codes))
    refused(lambda: put(site, pipeline, rules=[rule(codes, column="nowhere")]))
    assert site.enrich(pipeline, {"in": "a"})["out"] == "b"


def test_names_are_unique_in_any_case_within_a_tenant(site, cast):
    site.pipeline(name="Straße")
    refused(lambda: site.pipeline(name=" STRASSE "), "name")
    refused(lambda: site.pipeline(name=" "), "name")
    assert site.as_user(cast.outsider).pipeline(name="Straße")["name"] == "Straße"


def test_only_members_are_notified(site, cast):
    assert site.pipeline(notify=[cast.admin.email.upper()])["notify"] == [cast.admin.email]
    refused(lambda: site.pipeline(notify=[cast.outsider.email]), cast.outsider.email, "member")


def test_another_tenants_lookup_is_unknown(site, codes, cast):
    refused(lambda: site.as_user(cast.outsider).pipeline(rule(codes)), "no lookup")


def test_the_limits_on_rules_and_filters_are_named(site):
    mark = {"name": "m", "type": "set", "field": "a", "value": 1}
    refused(lambda: site.pipeline(*[mark] * 501), "500 rules")
    when = {"field": "a", "op": "is_empty"}
    for _ in range(17):
        when = {"all": [when]}
    refused(lambda: site.pipeline(mark, when=when), "16 levels")


def test_deleting_a_pipeline_frees_its_lookups_and_keeps_its_runs(site, codes):
    pipeline = site.pipeline(rule(codes))
    run = site.run(pipeline, "in,n\na,1\n")
    site.send("DELETE", f"pipelines/{pipeline['id']}/")
    refused(lambda: site.enrich(pipeline, {}), status=(404,))
    site.send("DELETE", f"lookups/{codes['id']}/")
    assert site.finish(run)["content"] == run["content"]
