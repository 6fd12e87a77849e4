"""The forms give back the formulas, splits, totals and types that they were drawn from."""

from tests.rules.forms import Controls, rule_urls
from tests.support.site import rule


def test_saving_each_form_unchanged_keeps_the_document(site, editor, pages):
    shared = rule(site.lookup("k,v,share\nnet,Shop,1\n")) | {"pick": "split", "amounts": ["a", "b"]}
    formula = {"name": "f", "type": "set", "field": "b", "formula": "{a} * 2"}
    pipeline = site.pipeline(
        formula | {"round": 0, "default": "0.00"},
        shared | {"share": "share", "round": 0},
        shared | {"share_by": "a"},
        totals={"by": ["out"], "sum": ["a", "b"]},
        types={"a": "number", "day": "date"},
    )
    for url in [*rule_urls(editor, pages, pipeline), pages.url("rules:settings", pipeline["id"])]:
        sent = Controls(editor.get(url).text).values | {"description": ["Seen"]}
        assert editor.post(url, sent).status_code == 302
    saved = site.get(f"pipelines/{pipeline['id']}/")
    assert saved["rules"] == [each | {"description": "Seen"} for each in pipeline["rules"]]
    assert (saved["totals"], saved["types"]) == (pipeline["totals"], pipeline["types"])


def test_unmatched_opens_on_a_rule_that_maps_before_one_that_splits(site, pages, editor):
    teams = rule(site.lookup("k,v\na,Shop\n", name="Teams"), field="account")
    shared = rule(site.lookup("k,v\nlogs,Shop\n", name="Shares")) | {"name": "S", "pick": "split"}
    run = site.run(site.pipeline(teams, shared), "account,in\nb,disk\nc,disk\n")
    page = pages.url("ingestion:unmatched", run["id"])
    assert "Teams</a>" in editor.get(page).text
    assert "This rule splits shared costs" in editor.get(page, {"rule": 1}).text
