"""Each save is a revision, which says who changed what and can be put back."""

import pytest

from tests.support.site import refused, rule

MARK = {"name": "Mark", "type": "set", "field": "source", "value": 1}


@pytest.fixture
def lookup(site):
    return site.lookup("k,v\na,A\nb,B\n")


@pytest.fixture
def pipeline(site, lookup):
    return site.pipeline(rule(lookup), MARK)


@pytest.fixture
def path(pipeline):
    return f"pipelines/{pipeline['id']}/"


def revisions(site, path):
    return site.get(f"{path}revisions/")["results"]


def audited(site, cast):
    entries = site.as_user(cast.admin).get("audit/", search="changed pipeline")["results"]
    return [entry["detail"] for entry in entries]


def test_a_pipeline_can_be_put_back(site, cast, pipeline, path):
    site.as_user(cast.admin).post(path, {"rules": []}, "PATCH")
    assert [
        (r["number"], r["author"], len(r["document"]["rules"])) for r in revisions(site, path)
    ] == [
        (2, cast.admin.email, 0),
        (1, cast.editor.email, 2),
    ]
    assert site.post(f"{path}revisions/1/restore/")["revision"] == 3
    assert site.enrich(pipeline, {"in": "b"})["out"] == "B"
    assert audited(site, cast) == [
        "restored revision 1: added the rules “r”, “Mark”",
        "deleted the rules “r”, “Mark”",
    ]
    refused(lambda: site.post(f"{path}revisions/9/restore/"), status=(404,))


@pytest.mark.parametrize(
    ("edit", "summary"),
    [
        (lambda r, m: {"rules": [r, m | {"value": True}]}, "changed the rule “Mark” (value)"),
        (lambda r, m: {"rules": [r, m | {"name": "Tag"}]}, "changed the rule “Tag” (name)"),
        (lambda r, m: {"rules": [r | {"enabled": False}, m]}, "switched off the rule “r”"),
        (lambda r, m: {"rules": [m, r]}, "moved the rule “Mark”"),
        (lambda r, m: {"rules": [m | {"name": "New"}, r, m]}, "added the rule “New”"),
        (
            lambda r, m: {"rules": [m], "weight": "x"},
            "deleted the rule “r”; changed the setting weight",
        ),
    ],
)
def test_a_revision_and_the_audit_log_say_what_changed(site, cast, pipeline, path, edit, summary):
    site.post(path, edit(*pipeline["rules"]), "PATCH")
    assert [revisions(site, path)[0]["summary"]] == audited(site, cast) == [summary]


def test_a_save_that_changes_nothing_leaves_no_trace(site, cast, pipeline, path, lookup):
    site.post(path, pipeline, "PUT")
    site.post("pipelines/import/", {"name": pipeline["name"], "rules": [rule(lookup), MARK]})
    site.post(f"{path}revisions/1/restore/")
    assert (len(revisions(site, path)), audited(site, cast), site.get(path)) == (1, [], pipeline)


def test_a_lookups_rename_is_nobodys_change_and_a_restore_follows_it(site, pipeline, path, lookup):
    site.post(f"lookups/{lookup['id']}/", {"name": "Renamed"}, "PATCH")
    site.lookup("k,v\nb,other\n", name=lookup["name"])
    site.post(path, {"bypass": True}, "PATCH")
    assert revisions(site, path)[0]["changes"] == [
        {
            "action": "changed",
            "rule": None,
            "keys": [{"key": "bypass", "before": "", "after": "true"}],
        }
    ]
    site.post(f"{path}revisions/1/restore/")
    assert site.enrich(pipeline, {"in": "b"})["out"] == "B"


@pytest.mark.parametrize("renames", [{"v": "Value", "k": "Key"}, {"v": "w", "w": "v"}])
def test_a_restore_follows_renamed_columns(site, renames):
    lookup = site.lookup("k,first,w\na,V,W\n")
    edits = f"lookups/{lookup['id']}/edits/"
    site.post(edits, {"rename_columns": {"first": "v"}})
    pinned = rule(lookup) | {"version": 2, "output": [{"field": "pinned", "column": "v"}]}
    pipeline = site.pipeline(rule(lookup), pinned | {"name": "Pinned"})
    path = f"pipelines/{pipeline['id']}/"
    site.post(path, {"rules": []}, "PATCH")
    site.post(edits, {"rename_columns": renames})
    site.post(f"{path}revisions/1/restore/")
    assert site.enrich(pipeline, {"in": "a"}) == {"in": "a", "out": "V", "pinned": "V"}


def test_a_revision_whose_lookup_is_gone_is_refused(site, path, lookup):
    site.post(path, {"rules": []}, "PATCH")
    site.send("DELETE", f"lookups/{lookup['id']}/")
    refused(lambda: site.post(f"{path}revisions/1/restore/"), lookup["name"])
    assert len(revisions(site, path)) == 2


def test_moving_to_a_new_lookup_of_the_same_name_is_a_change(site, pipeline, path, lookup):
    site.send("DELETE", f"lookups/{lookup['id']}/?confirm=true")
    site.lookup("k,v\nb,other\n", name=lookup["name"])
    site.post(path, pipeline, "PUT")
    assert revisions(site, path)[0]["summary"] == "changed the rule “r” (lookup)"


def test_a_run_links_to_the_revision_that_it_used(site, pages, editor, pipeline, path):
    run = site.run(pipeline, "in\na\n")
    site.post(path, {"rules": [MARK]}, "PATCH")
    assert site.get(f"runs/{run['id']}/")["revision"] == 1
    link = pages.url("rules:revision", pipeline["id"], 1)
    assert link in editor.get(pages.url("ingestion:detail", run["id"])).text
    assert site.post(f"runs/{run['id']}/rerun/")["revision"] == 2


def test_the_pages_show_a_change_and_restore_unless_stale(
    site, cast, pages, editor, pipeline, path
):
    site.post(path, {"rules": [pipeline["rules"][0], MARK | {"value": "web"}]}, "PATCH")
    listed = editor.get(pages.url("rules:history", pipeline["id"])).text
    assert "Changed the rule “Mark” (value)" in listed
    assert cast.editor.email in listed
    shown = editor.get(pages.url("rules:revision", pipeline["id"], 2)).text
    assert shown.index("<pre>1</pre>") < shown.index("<pre>web</pre>")
    restore = pages.url("rules:restore", pipeline["id"], 1)
    editor.post(restore, {"seen": "1"})
    assert site.get(path)["revision"] == 2
    editor.post(restore, {"seen": "2"})
    assert site.get(path)["rules"] == pipeline["rules"]
