"""Rules follow their lookups through new versions, renames and removals."""

import pytest

from rules.models import Pipeline
from rules.services import pipelines
from tests.support.site import refused, rule


@pytest.fixture
def codes(site):
    return site.lookup("k,v\na,one\n", name="Codes")


def out(site, pipeline):
    return site.enrich(pipeline, {"in": "a"}).get("out")


def read(site, pipeline):
    return site.get(f"pipelines/{pipeline['id']}/")


def save(site, pipeline, *rules):
    return site.post(f"pipelines/{pipeline['id']}/", pipeline | {"rules": rules}, "PUT")


def remove(site, lookup):
    site.send("DELETE", f"lookups/{lookup['id']}/?confirm=true")


def test_a_rule_follows_the_active_version_unless_it_is_pinned(site, codes):
    following, pinned = site.pipeline(rule(codes)), site.pipeline(rule(codes) | {"version": 1})
    site.version(codes, "k,v\na,two\n")
    site.version(codes, "k,v\na,held\n", hold=True)
    assert (out(site, following), out(site, pinned)) == ("two", "one")
    site.post(f"lookups/{codes['id']}/versions/1/activate/")
    assert out(site, following) == "one"


def test_a_version_that_is_activated_during_a_save_is_not_missed(site, codes, monkeypatch):
    waiting_rules = pipelines.waiting_rules

    def overtaken(snapshot):
        monkeypatch.undo()
        site.version(codes, "k,v\na,two\n")
        return waiting_rules(snapshot)

    monkeypatch.setattr(pipelines, "waiting_rules", overtaken)
    assert out(site, site.pipeline(rule(codes))) == "two"


@pytest.mark.parametrize("bypass", [False, True])
def test_a_version_with_a_bad_pattern_names_the_rule_and_stays_out(site, codes, bypass):
    site.pipeline(rule(codes, "regex") | {"name": "Patterns"}, name="Logs", bypass=bypass)
    refused(lambda: site.version(codes, "k,v\n(a,two\n"), "Patterns", "Logs", "(a")
    assert site.get(f"lookups/{codes['id']}/")["active_version"] == 1


def test_an_old_version_that_lacks_a_matched_column_cannot_come_back(site, codes):
    site.version(codes, "k,v,extra\na,two,a\n")
    site.pipeline(rule(codes, column="extra") | {"name": "By extra"})
    back = f"lookups/{codes['id']}/versions/1/activate/"
    refused(lambda: site.post(back), "By extra", "extra", status=(400, 409))


def test_an_output_that_an_old_version_lacks_is_empty_and_blocks_no_other_change(site, codes):
    site.version(codes, "k,v,extra\na,two,x\n")
    extra = rule(codes) | {"output": [{"field": "out", "column": "extra", "default": "none"}]}
    pipeline = site.pipeline(extra)
    site.post(f"lookups/{codes['id']}/versions/1/activate/")
    assert out(site, save(site, pipeline | {"name": "Renamed"}, *pipeline["rules"])) == "none"


def test_rules_follow_a_rename_even_when_they_are_off(site, codes):
    pipeline = site.pipeline(rule(codes), rule(codes) | {"enabled": False})
    site.post(f"lookups/{codes['id']}/", {"name": "Numbers"}, "PATCH")
    site.lookup("k,v\na,impostor\n", name="Codes")
    assert [each["lookup"] for each in read(site, pipeline)["rules"]] == ["Numbers", "Numbers"]
    assert out(site, pipeline) == "one"


def test_a_removal_pauses_until_the_lookup_is_restored(site, codes):
    pipeline = site.pipeline(rule(codes) | {"name": "Translate"})
    path = f"lookups/{codes['id']}/"
    refused(lambda: site.send("DELETE", path), pipeline["name"], "Translate", status=(409,))
    remove(site, codes)
    refused(lambda: out(site, pipeline), "Codes", "Translate", status=(409,))
    refused(lambda: site.post(f"pipelines/{pipeline['id']}/resume/"), "Codes", status=(409,))
    site.post(path + "restore/")
    assert out(site, pipeline) == "one"


def test_broken_rules_are_mended_switched_off_or_deleted_one_at_a_time(site, codes):
    pipeline = site.pipeline(*(rule(codes) | {"name": name} for name in "xyz"))
    x, y, _ = pipeline["rules"]
    remove(site, codes)
    assert save(site, pipeline, x, y)["paused"]
    assert save(site, pipeline, x, off := y | {"enabled": False})["paused"]
    mended = rule(site.lookup("k,v\na,other\n"))
    assert not save(site, pipeline, mended, off)["paused"]
    assert out(site, pipeline) == "other"
    refused(lambda: save(site, pipeline, mended, y), "Codes", "removed")


def test_a_new_lookup_takes_a_removed_ones_place_only_when_the_rule_is_saved(site, codes):
    pipeline = site.pipeline(rule(codes))
    remove(site, codes)
    site.lookup("k,v\na,successor\n", name="Codes")
    assert read(site, pipeline)["paused"]
    assert out(site, save(site, pipeline, *pipeline["rules"])) == "successor"


def test_a_lookup_renamed_to_a_removed_ones_name_does_not_take_its_rules(site, codes):
    other = site.lookup("k,v\na,other\n")
    pipeline = site.pipeline(rule(codes), rule(other))
    remove(site, codes)
    site.post(f"lookups/{other['id']}/", {"name": "Codes"}, "PATCH")
    assert read(site, pipeline)["paused"]


def test_a_fingerprint_changes_only_with_what_changes_results(site, codes, scope):
    pipeline = site.pipeline(rule(codes))

    def fingerprint():
        return Pipeline.objects.get(id=pipeline["id"]).fingerprint

    first = fingerprint()
    save(site, pipeline | {"name": "New", "tags": ["t"]}, rule(codes) | {"description": "Why"})
    site.post(f"lookups/{codes['id']}/", {"name": "Numbers"}, "PATCH")
    assert fingerprint() == first
    site.version(codes, "k,v\na,two\n")
    assert fingerprint() != first
    site.post(f"lookups/{codes['id']}/versions/1/activate/")
    assert fingerprint() == first
    save(site, pipeline, rule({"name": "Numbers"}, default="?"))
    assert fingerprint() != first
