from django.core.files.uploadedfile import SimpleUploadedFile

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
        editor.get(pages.url("rules:edit_rule", its, 0)),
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


def test_an_import_asks_before_it_replaces_a_pipeline(site, pages, cast):
    pipeline = site.pipeline(name="Bills", description="old")
    editor, url = pages(cast.editor), pages.url("rules:import")
    file = SimpleUploadedFile("bills.yaml", b"name: bills\ndescription: new\nrules: []")
    asked = editor.post(url, {"file": file})
    assert "exists already" in asked.text
    assert site.get(f"pipelines/{pipeline['id']}/")["description"] == "old"
    editor.post(url, {"text": asked.context["form"]["text"].value(), "replace": pipeline["id"]})
    assert site.get(f"pipelines/{pipeline['id']}/")["description"] == "new"


def test_yaml_is_not_saved_over_a_newer_change_unawares(site, pages, cast):
    pipeline = site.pipeline(name="Bills")
    site.post(f"pipelines/{pipeline['id']}/", {"description": "theirs"}, "PATCH")
    stale = {"text": "name: Bills\nrules: []", "revision": 1}
    assert (
        "Someone saved"
        in pages(cast.editor).post(pages.url("rules:yaml", pipeline["id"]), stale).text
    )
    assert site.get(f"pipelines/{pipeline['id']}/")["description"] == "theirs"


def test_an_unreadable_sample_leaves_no_pipeline_behind(site, pages, cast):
    answer = pages(cast.editor).post(pages.url("rules:create"), {"name": "Logs", "events": "{oops"})
    assert (answer.status_code, "{oops" in answer.text) == (400, True)
    assert site.get("pipelines/")["results"] == []
