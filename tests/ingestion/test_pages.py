import re

import pytest
from django.urls import reverse

from enrichment.models import Lookup, LookupVersion
from ingestion.services import rows
from lookupsite.engine.formats import window
from lookupsite.tenants.models import User
from rules.services.plans import plan_of_text
from tests.support.site import refused, rule

HOSTILE = "<img src=x>"


@pytest.fixture
def pipeline(site):
    return site.pipeline(rule(site.lookup("k,v\na,b\n")))


def test_what_users_wrote_stays_text_on_every_page_of_a_run(site, cast, pages):
    table = f"k,v\n{HOSTILE}tie,{HOSTILE}1\n{HOSTILE}tie,2\n"
    lookup = site.lookup(table, duplicates="keep", name=HOSTILE)
    pipeline = site.pipeline(rule(lookup) | {"name": HOSTILE}, name=HOSTILE)
    text = f"in,{HOSTILE}\n{HOSTILE}tie,1\n{HOSTILE}tee,1\n{HOSTILE},1,extra\n"
    run = site.run(pipeline, text, filename=f"{HOSTILE}.csv")
    row = site.get(f"runs/{run['id']}/rows/")["results"][0]["id"]
    parts = ("detail", "rows", "unmatched", "ambiguous", "rejects")
    for name, *args in [
        *((part, run["id"]) for part in parts),
        ("explain", run["id"], row),
        ("list",),
    ]:
        page = pages(cast.editor).get(pages.url(f"ingestion:{name}", *args)).text
        assert "&lt;img src=x&gt;" in page, name
        assert HOSTILE not in page, name


def test_rejects_are_told_wherever_the_result_is_shown(site, pipeline, cast, pages):
    run = site.run(pipeline, "in,n\na,1\na,1\na,1,extra\n")
    for name, args, words in (
        ("ingestion:detail", [run["id"]], "1 row could not be read"),
        ("ingestion:rejects", [run["id"]], "a,1,extra"),
        ("ingestion:list", [], "1 rejected"),
        ("ingestion:pipeline_runs", [pipeline["id"]], "1 rejected"),
        ("files:downloads", [], "1 rejected"),
    ):
        assert words in pages(cast.viewer).get(pages.url(name, *args)).text, name


def test_a_run_under_way_shows_progress_and_is_cancelled_from_its_page(site, pipeline, cast, pages):
    editor = pages(cast.editor)
    with site.jobs_held():
        run = site.upload("runs/", "in\na\n", pipeline=pipeline["id"])
        assert "<progress" in editor.get(pages.url("ingestion:detail", run["id"])).text
        page = editor.post(pages.url("ingestion:cancel", run["id"]), follow=True).text
    assert "The run was cancelled" in page
    assert "Download file" not in page


def test_a_failed_run_is_mended_with_other_options_and_no_upload(site, pipeline, cast, pages):
    run = site.upload("runs/", "in|n\na|1\n", pipeline=pipeline["id"], delimiter="\t")
    refused(lambda: site.finish(run), "no field")
    editor, address = pages(cast.editor), pages.url("ingestion:create")
    form = editor.get(address, {"from": run["id"]}).text
    assert 'value="tab" selected' in form
    given = {"upload": re.search(r'name="upload" value="(\w+)"', form)[1], "previous": run["id"]}
    again = editor.post(address, given).text
    assert given["upload"] in again
    assert "required" in again
    editor.post(address, given | {"pipeline": pipeline["id"], "delimiter": "|"})
    newest = site.finish(site.get("runs/")["results"][0])
    assert (newest["content"], newest["previous"]) == (b"in|n|out\na|1|b\n", run["id"])


def test_a_viewer_sees_the_unmatched_list_with_nothing_to_fill_in(site, pipeline, cast, pages):
    address = pages.url("ingestion:unmatched", site.run(pipeline, "in\nlost\n")["id"])
    assert "data-answer" in pages(cast.editor).get(address).text
    page = pages(cast.viewer).get(address).text
    assert "lost" in page
    assert "data-answer" not in page


def test_a_held_versions_panel_shows_its_impact(site, cast, pages, scope):
    site.run(site.pipeline(rule(lookup := site.lookup("k,v\na,b\n"))), "in\na\n")
    site.version(lookup, "k,v\na,changed\n", hold=True)
    address = pages.url("ingestion:impact", LookupVersion.objects.get(number=2).id)
    assert "<progress" in pages(cast.viewer).get(address).text
    assert "<del>b</del> <ins>changed</ins>" in pages(cast.viewer).get(address).text


def test_a_long_search_says_how_far_it_looked(site, pipeline, cast, pages, monkeypatch):
    run = site.run(pipeline, "in\n" + "a\n" * 1000)
    monkeypatch.setattr(window, "BLOCK_BYTES", 200)
    monkeypatch.setattr(rows, "SEARCH_SECONDS", -1)
    page = pages(cast.viewer).get(pages.url("ingestion:rows", run["id"]), {"search": "z"}).text
    assert "as far as line 101" in page
    assert "Keep looking" in page


def test_the_operator_runs_a_file_again_from_the_admin(site, pipeline, pages):
    run = site.run(pipeline, "in\na\n")
    operator = pages(User.objects.create_superuser("operator@example.com"))
    assert "file.csv" in operator.get(reverse("admin:ingestion_run_change", args=[run["id"]])).text
    chosen = {"action": "rerun", "_selected_action": run["id"]}
    operator.post(reverse("admin:ingestion_run_changelist"), chosen)
    assert [each["status"] for each in site.get("runs/")["results"]] == ["done", "done"]


def test_a_run_outlives_its_pipeline_and_its_lookup(site, pipeline, cast, pages, scope):
    run = site.run(pipeline, "in\nlost\n")
    site.post(f"pipelines/{pipeline['id']}/", method="DELETE")
    Lookup.objects.all().delete()
    plan_of_text.cache_clear()
    for part, words in (("detail", "(deleted)"), ("unmatched", "lost"), ("rows", "been removed")):
        assert words in pages(cast.editor).get(pages.url(f"ingestion:{part}", run["id"])).text
    assert site.finish(run)["content"] == b"in,out\nlost,\n"


@pytest.mark.parametrize("value", ["\0", "9" * 30, "-1", "²"])
def test_nonsense_in_an_address_is_no_crash(site, pipeline, cast, pages, value):
    run, editor = site.run(pipeline, "in\nlost\n"), pages(cast.editor)
    for name, args, keys in (
        ("list", [], "name pipeline status stale page"),
        ("create", [], "pipeline from"),
        ("rows", [run["id"]], "search cursor unmatched"),
        ("unmatched", [run["id"]], "rule page fix"),
    ):
        for key in keys.split():
            assert editor.get(pages.url(f"ingestion:{name}", *args), {key: value}).status_code < 500


def test_wherever_weights_are_added_up_the_page_says_how_credits_count(site, cast, pages, scope):
    pipeline = site.pipeline(rule(lookup := site.lookup("k,v\na,b\n")), weight="c")
    run, viewer = site.run(pipeline, "in,c\na,5\nz,-2\n")["id"], pages(cast.viewer)
    site.version(lookup, "k,v\na,changed\n", hold=True)
    held = LookupVersion.objects.get(number=2).id
    viewer.get(pages.url("ingestion:impact", held))  # starts the replay
    for name, id in (("detail", run), ("unmatched", run), ("impact", held)):
        assert (
            "A credit counts as a positive" in viewer.get(pages.url(f"ingestion:{name}", id)).text
        )


def test_an_empty_value_leads_to_its_rows_and_to_a_new_rule_and_has_nothing_to_save(
    site, cast, pages
):
    filtered = rule(site.lookup("k,v\na,b\n")) | {
        "when": {"field": "n", "op": "not_equals", "value": "skipped"}
    }
    pipeline = site.pipeline(filtered, empty_values=["NULL"])
    run = site.run(pipeline, "in,n\na,found\n,blank\nNULL,worded\n,skipped\n")["id"]
    editor = pages(cast.editor)
    page = editor.get(pages.url("ingestion:unmatched", run)).text
    assert pages.url("rules:new_rule", pipeline["id"]) in page
    assert "?unmatched=0" in page
    assert "Save and run again" not in page
    shown = editor.get(pages.url("ingestion:rows", run), {"unmatched": 0}).text
    assert re.findall(">(found|blank|worded|skipped)<", shown) == ["blank", "worded"]
    listed = site.get(f"runs/{run}/rows/", empty_for="r")["results"]
    assert [row["cells"]["n"] for row in listed] == ["blank", "worded"]


def test_other_rules_say_how_many_rows_they_wrote_to_or_dropped(site, cast, pages):
    pipeline = site.pipeline(
        {"name": "d", "type": "drop", "when": {"field": "in", "op": "equals", "value": "x"}},
        {"name": "s", "type": "set", "field": "out", "value": "v"},
    )
    run = site.run(pipeline, "in\nx\ny\nz\n")
    page = pages(cast.viewer).get(pages.url("ingestion:detail", run["id"])).text
    assert "Dropped 1 row" in page
    assert "Wrote to 2 rows" in page


def test_a_values_count_leads_to_exactly_its_rows(site, cast, pages):
    rules = [
        rule(site.lookup("k,v\nab,x\nblank,\n")),
        {"name": "s", "type": "set", "field": "out", "value": "y"}
        | {"when": {"field": "n", "op": "equals", "value": "mended"}},
    ]
    text = "in,n\na,first\nab,longer\nz,a\n a ,second\na,mended\nblank,third\n"
    run, viewer = site.run(site.pipeline(*rules), text)["id"], pages(cast.viewer)
    found = {
        miss["values"][0]: site.get(f"runs/{run}/rows/", unmatched=miss["number"])["results"]
        for miss in site.get(f"runs/{run}/unmatched/")["results"]
    }
    notes = {value: [row["cells"]["n"] for row in shown] for value, shown in found.items()}
    assert notes == {"a": ["first", "second"], "z": ["a"], "blank": ["third"]}
    page = viewer.get(pages.url("ingestion:rows", run), {"unmatched": 0}).text
    assert "Only the 2 rows in which “r” found nothing for “a”" in page


def test_a_form_that_is_sent_twice_starts_one_run(site, pipeline, cast, pages):
    run, editor = site.run(pipeline, "in,c\nlost,1\n")["id"], pages(cast.editor)
    for count, (name, args, given) in enumerate(
        [
            ("create", [], {"pipeline": pipeline["id"], "upload": site.resumable(b"in\na\n")}),
            ("rerun", [run], {}),
            ("weigh", [run], {"weight": "c"}),
            ("unmatched", [run], {"answers": '{"1": {"v": "x"}}'}),
        ],
        2,
    ):
        for _ in range(2):
            editor.post(pages.url(f"ingestion:{name}", *args), given | {"submission": "one"})
        assert site.get("runs/")["count"] == count, name


def test_a_refused_form_says_so_in_its_status(site, pipeline, cast, pages):
    run = site.run(pipeline, "in\nlost\n")["id"]
    for name, *args in (
        ("create",),
        ("adapt",),
        ("weigh", run),
        ("unmatched", run),
        ("new_watch", pipeline["id"]),
    ):
        answer = pages(cast.editor).post(pages.url(f"ingestion:{name}", *args), {"submission": "1"})
        assert answer.status_code == 400, name


def test_a_stale_page_neither_replaces_a_weight_nor_claims_to_cancel(site, pipeline, cast, pages):
    run, editor = site.run(pipeline, "in,c,d\nlost,1,2\n")["id"], pages(cast.editor)
    site.post(f"pipelines/{pipeline['id']}/", {"weight": "d"}, "PATCH")
    given = {"weight": "c", "seen": '{"weight": null}'}
    assert "is now “d”" in editor.post(pages.url("ingestion:weigh", run), given).text
    assert site.get("runs/")["count"] == 1
    editor.post(pages.url("ingestion:cancel", run), {"seen": "true"})
    assert "had ended by then" in editor.get(pages.url("ingestion:detail", run)).text


def test_long_cells_and_rejects_are_on_the_page_whole(site, pipeline, cast, pages):
    long = "x" * 900 + "end"
    run = site.run(pipeline, f"in,n\na,1\na,{long}\na,{long},extra\n")["id"]
    for part in ("rows", "rejects"):
        assert long in pages(cast.viewer).get(pages.url(f"ingestion:{part}", run)).text


def test_a_preview_saves_nothing_and_reads_any_of_many_files(site, pipeline, cast, pages):
    uploads = [site.resumable(b"other\nfile%d\n" % number) for number in range(14)]
    given = {"pipeline": pipeline["id"], "upload": uploads, "alias_of": "in", "alias": "other"}
    page = pages(cast.editor).post(pages.url("ingestion:preview"), given | {"show": uploads[-1]})
    assert "file13" in page.text
    assert "has no field" in page.text


def test_a_url_is_downloaded_only_when_its_run_starts(site, pipeline, cast, pages, remote):
    editor, create = pages(cast.editor), pages.url("ingestion:create")
    assert 'name="headers"' in editor.get(create).text
    url = remote.serve("/feeds/bill.csv", b"in,c\na,1\n")
    typed = {"pipeline": pipeline["id"], "object": url, "headers": "X-Key: s3cret"}
    assert editor.post(pages.url("ingestion:preview"), typed).status_code == 200
    outside = editor.post(create, typed | {"object": f"{remote.url}/other.csv"})
    assert (outside.status_code, "s3cret" in outside.text, remote.seen) == (400, False, [])

    editor.post(create, typed)
    [run], [seen] = site.get("runs/")["results"], remote.seen
    assert (site.finish(run)["rows_out"], seen.headers["X-Key"]) == (1, "s3cret")
