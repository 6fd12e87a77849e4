"""A rule on a large table waits for its index, and no request does."""

import pytest

from tests.support.site import refused, rule


@pytest.fixture
def large(site, settings):
    settings.QUICK_INDEX_ROWS = 2
    return site.lookup("k,v\na,one\nb,two\n(c,three\n")


def save(site, pipeline, *rules):
    return site.post(f"pipelines/{pipeline['id']}/", {"rules": rules}, "PATCH")


def test_the_old_rules_serve_until_the_new_one_is_indexed(site, large):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,small\n")))
    with site.jobs_held():
        assert save(site, pipeline, rule(large, "prefix"))["preparing"]
        assert site.enrich(pipeline, {"in": "a"})["out"] == "small"
    assert site.enrich(pipeline, {"in": "abc"})["out"] == "one"
    assert not site.get(f"pipelines/{pipeline['id']}/")["preparing"]


def test_a_new_pipeline_refuses_events_until_it_is_indexed(site, large):
    with site.jobs_held():
        pipeline = site.pipeline(rule(large, "prefix"))
        refused(lambda: site.enrich(pipeline, {"in": "a"}), "preparing", status=(409,))
    assert site.enrich(pipeline, {"in": "a"})["out"] == "one"


def test_a_change_that_needs_no_new_index_is_in_use_at_once(site, large):
    pipeline = site.pipeline(rule(large, "prefix"))
    with site.jobs_held():
        assert not save(site, pipeline, rule(large, "prefix", default="?"))["preparing"]
        assert site.enrich(pipeline, {"in": "z"})["out"] == "?"


def test_a_later_save_is_not_undone_by_an_earlier_ones_job(site, large):
    pipeline = site.pipeline()
    with site.jobs_held():
        save(site, pipeline, rule(large, "prefix"))
        save(site, pipeline, {"name": "s", "type": "set", "field": "out", "value": "last"})
    assert site.enrich(pipeline, {"in": "a"})["out"] == "last"


def test_a_rule_that_cannot_be_indexed_says_so_and_the_old_ones_keep_following(site, large):
    small = site.lookup("k,v\na,small\n")
    pipeline = site.pipeline(rule(small))
    save(site, pipeline, rule(large, "cidr"))
    assert "network" in site.get(f"pipelines/{pipeline['id']}/")["preparing_error"]
    site.version(small, "k,v\na,newer\n")
    assert site.enrich(pipeline, {"in": "a"})["out"] == "newer"
