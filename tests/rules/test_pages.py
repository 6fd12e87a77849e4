import pytest

from tests.rules.forms import rule_urls
from tests.support.site import rule

MARKUP = "<img src=x>'\""


def test_users_text_stays_text_on_every_page(site, pages, cast):
    lookup = site.lookup("k,<img src=x>,items\n<img src=x>,<img src=x>,i\n", name=MARKUP)
    when = {"field": MARKUP, "op": "not_in", "value": [MARKUP]}
    hostile = rule(lookup, field=MARKUP) | {"name": MARKUP, "description": MARKUP, "output": []}
    pipeline = site.pipeline(hostile, name=MARKUP, description=MARKUP, tags=[MARKUP], when=when)
    site.post(f"pipelines/{pipeline['id']}/sample/", {MARKUP: "<img src=x>"})
    editor, its = pages(cast.editor), pipeline["id"]
    form = {"lookup": MARKUP, "match.0.field": MARKUP, "match.0.column": "k"}
    for answer in (
        editor.get(pages.url("rules:list"), {"tags": MARKUP}),
        *(editor.get(pages.url(f"rules:{name}", its)) for name in ("detail", "settings", "yaml")),
        editor.get(rule_urls(editor, pages, pipeline)[0]),
        editor.post(pages.url("rules:preview", its), form),
        editor.post(pages.url("rules:try", its), {"event": '{"<img src=x>\'\\"": "<img src=x>"}'}),
    ):
        assert "&lt;img src=x&gt;" in answer.text
        assert "<img src=x>" not in answer.text


def test_a_viewer_sees_the_rules_and_tries_events_but_gets_no_controls(site, pages, cast):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,found\n")))
    viewer = pages(cast.viewer)
    shown = viewer.get(pages.url("rules:detail", pipeline["id"])).text
    assert ("Look in" in shown, "Add rule" in shown, 'role="switch"' in shown) == (
        True,
        False,
        False,
    )
    assert (
        "found" in viewer.post(pages.url("rules:try", pipeline["id"]), {"event": '{"in":"a"}'}).text
    )


def test_a_bypassed_pipeline_is_listed_as_that(site, pages, editor):
    site.pipeline(bypass=True)
    listed = editor.get(pages.url("rules:list")).text
    assert (">Bypassed<" in listed, ">Active<" in listed) == (True, False)


@pytest.mark.parametrize("event", [r'{"a": "cut \ud83d", "b": {"c": "\ud83d"}}', r'{"\ud83d": 1}'])
def test_half_of_a_surrogate_pair_in_a_sample_breaks_no_page(site, pages, editor, event):
    its = site.pipeline({"name": "Copy", "type": "set", "field": "out", "value": "{a}"})["id"]
    site.send("POST", f"pipelines/{its}/sample/", event)
    extract = {"type": "extract", "source": "b", "part": "c", "target.field": "d"}
    when = {"when.mode": "all", "when.items.0.field": "a", "when.items.0.op": "not_empty"}
    answers = [
        *(editor.get(pages.url(f"rules:{n}", its)) for n in ("detail", "settings", "new_rule")),
        editor.post(pages.url("rules:preview", its), extract | when),
        editor.post(pages.url("rules:try", its), {"event": event}),
    ]
    assert [answer.status_code for answer in answers] == [200] * 5
    assert "ud83d" in answers[0].text


def test_an_unreadable_sample_leaves_no_pipeline_behind(site, pages, cast):
    answer = pages(cast.editor).post(pages.url("rules:create"), {"name": "Logs", "events": "{oops"})
    assert (answer.status_code, "{oops" in answer.text) == (400, True)
    assert site.get("pipelines/")["results"] == []
