import re

import pytest

from lookupsite.files.incoming import receive_bytes
from tests.support.site import records, refused, rule, table


def fixed(site, run, fix):
    fix = site.wait(f"runs/{run['id']}/fixes/{fix['id']}/")
    return [row["out"] for row in records(site.finish({"id": fix["rerun"]})["content"])]


def fix(site, run, *rows):
    return fixed(site, run, site.post(f"runs/{run['id']}/fixes/", {"rows": rows}))


@pytest.fixture
def lookup(site):
    return site.lookup("k,v,note\nhit,x,\nBlank,,keep me\n")


@pytest.fixture
def run(site, lookup):
    pipeline = site.pipeline(rule(lookup, ignore_case=True), weight="c")
    return site.run(pipeline, "in,c\nhit,1\n=Zürich,30\nblank,20\nleft,10\n,5\n")


def test_rows_become_one_version_and_the_file_runs_again_on_it(site, lookup, run):
    outs = fix(site, run, {"k": "=Zürich", "v": "y"}, {"k": "Blank", "v": "z"})
    assert outs == ["x", "y", "z", "", ""]
    assert site.rows(lookup, 2)[1] == {"k": "Blank", "v": "z", "note": "keep me"}
    assert site.finish(run)["content"] == run["content"]


def test_the_worksheet_is_filled_in_and_merged_back_less_its_notes_and_blanks(site, lookup, run):
    rows = records(site.send("GET", f"runs/{run['id']}/worksheet/"))
    assert [(row["k"], row["(c)"]) for row in rows] == [
        ("'=Zürich", "30.00"),
        ("Blank", "20.00"),
        ("left", "10.00"),
    ]
    rows[0]["v"], rows[1]["v"] = "y", "z"
    filled = table([rows[0].keys(), *(row.values() for row in rows)])
    outs = fixed(site, run, site.upload(f"runs/{run['id']}/fixes/", filled))
    assert outs == ["x", "y", "z", "", ""]
    assert [list(row.values()) for row in site.rows(lookup, 2)] == [
        ["hit", "x", ""],
        ["Blank", "z", "keep me"],
        ["=Zürich", "y", ""],
    ]


@pytest.mark.parametrize("duplicates", [{}, {"duplicates": "first"}, {"duplicates": "last"}])
def test_a_fix_never_writes_over_a_row_that_was_right(site, duplicates):
    lookup = site.lookup("k,zone,v\nDisks,north,a\n", **duplicates)
    zoned = rule(lookup)
    zoned["match"].append({"field": "zone", "column": "zone"})
    run = site.run(site.pipeline(zoned), "in,zone\nDisks,south\n")
    refused(lambda: fix(site, run, {"k": "Disks", "zone": "south", "v": "b"}), "not saved", "Disks")
    assert site.get(f"lookups/{lookup['id']}/")["active_version"] == 1
    assert len(site.get("runs/")["results"]) == 1


def test_a_fix_from_a_stale_run_keeps_what_others_have_added(site, lookup, run):
    site.version(lookup, "k,v,note\nleft,theirs,\n", mode="merge")
    assert fix(site, run, {"k": "=Zürich", "v": "mine"}) == ["x", "mine", "", "theirs", ""]


def test_a_pinned_rule_is_not_offered_rows_that_it_would_never_see(site, lookup):
    run = site.run(site.pipeline(rule(lookup) | {"version": 1}), "in\nz\n")
    refused(lambda: fix(site, run, {"k": "z", "v": "y"}), "pinned", status=(409,))


def test_a_worksheet_with_nothing_filled_in_or_another_file_is_refused(site, run):
    fixes = f"runs/{run['id']}/fixes/"
    refused(lambda: site.upload(fixes, site.send("GET", f"runs/{run['id']}/worksheet/")), "nothing")
    refused(lambda: site.upload(fixes, "other,v\na,b\n"), "no column “k”")


def test_the_page_takes_a_filled_in_worksheet(site, lookup, run, cast, pages, scope):
    upload = {"upload": receive_bytes("filled.csv", b"K;V\nleft;right\n").id}
    page = pages(cast.editor).post(pages.url("ingestion:merge", run["id"]), upload, follow=True)
    assert "version&nbsp;2" in page.text
    assert site.rows(lookup, 2)[-1] == {"k": "left", "v": "right", "note": ""}


def test_the_form_comes_back_as_it_was_typed_when_the_version_fails(site, cast, pages):
    run = site.run(site.pipeline(rule(lookup := site.lookup("k,v\na,1\n"))), "in\nx\nx\ny\n")
    editor, address = pages(cast.editor), pages.url("ingestion:unmatched", run["id"])
    page = editor.post(address, {"cell-1-0": "12", "cell-2-0": "many"}, follow=True).text
    assert "does not fit its type" in page
    assert 'value="12"' in page
    assert 'value="many"' in page
    assert site.get(f"lookups/{lookup['id']}/versions/")["count"] == 1
    assert "100%" in editor.post(address, {"cell-1-0": "12", "cell-2-0": "3"}, follow=True).text


@pytest.mark.parametrize(
    ("op", "cells", "value"),
    [("regex", "^a$", "c++ (x)"), ("cidr", "10.0.0.0/8", "192.0.2.7"), ("prefix", "a", "zed")],
)
def test_the_drafted_row_matches_under_other_operators_too(site, op, cells, value):
    run = site.run(site.pipeline(rule(site.lookup(f"k,v\n{cells},x\n"), op)), f"in\n{value}\n")
    [row] = records(site.send("GET", f"runs/{run['id']}/worksheet/"))
    assert fix(site, run, {"k": row["k"], "v": "new"}) == ["new"]


@pytest.mark.parametrize(
    ("op", "cells", "types", "value", "drafted"),
    [
        ("range", "2026-04-30", {}, "2026-03-01 10:00:00", "2026-03-01"),
        ("exact", "03/25/2026", {}, "03/04/2026", "2026-04-03"),
        ("exact", "1.5", {"k": "number"}, "1.234", "1234"),
        ("range", "7.5", {}, "2,5", "2.5"),
    ],
)
def test_a_draft_is_spelled_as_the_table_reads_it(site, op, cells, types, value, drafted):
    lookup = site.lookup(f"k,v\n{cells},x\n", types=types)
    run = site.run(site.pipeline(rule(lookup, op), date_order="dmy", decimal=","), f'in\n"{value}"')
    [row] = records(site.send("GET", f"runs/{run['id']}/worksheet/"))
    assert row["k"] == drafted
    assert fix(site, run, {"k": row["k"], "v": "new"}) == ["new"]


@pytest.mark.parametrize(("op", "value"), [("one_of", "c|d"), ("range", "n/a")])
def test_no_row_is_drafted_for_a_value_that_none_could_match(site, op, value):
    run = site.run(site.pipeline(rule(site.lookup("k,v\n5,x\n"), op)), f"in,n\n{value},1\n2,1\n")
    assert [row["k"] for row in records(site.send("GET", f"runs/{run['id']}/worksheet/"))] == ["2"]


def test_values_that_share_a_blank_row_must_agree_on_its_answer(site):
    run = site.run(site.pipeline(rule(site.lookup("k,v\na,\n"), "prefix")), "in\nab\nac\n")
    refused(lambda: fix(site, run, {"k": "a", "v": "x"}, {"k": "a", "v": "y"}), "“x” and “y”")
    assert fix(site, run, {"k": "a", "v": "x"}, {"k": "a", "v": "x"}) == ["x", "x"]


def test_a_rule_that_writes_only_a_constant_takes_ticks(site, cast, pages):
    listed = rule(lookup := site.lookup("k\na\n")) | {"output": [{"field": "out", "value": True}]}
    run = site.run(site.pipeline(listed), "in\nx\nx\ny\n")
    pages(cast.editor).post(pages.url("ingestion:unmatched", run["id"]), {"add-2": "on"})
    assert site.rows(lookup, 2) == [{"k": "a"}, {"k": "y"}]


def test_picking_a_weight_saves_it_and_runs_the_file_again(site, lookup, cast, pages):
    pipeline = site.pipeline(rule(lookup))
    run = site.run(pipeline, "in,CostCentre,Hours,Cost\nx,north,1,2\nx,north,1,2\ny,south,1,9\n")
    editor = pages(cast.editor)
    listing, picker = (pages.url(f"ingestion:{name}", run["id"]) for name in ("unmatched", "weigh"))
    assert picker in editor.get(listing).text
    assert re.findall('<option value="(.*?)"', editor.get(picker).text)[:2] == ["Cost", "Hours"]
    editor.post(picker, {"weight": "Cost"})
    again = site.get("runs/")["results"][0]["id"]
    assert [miss["weight"] for miss in site.get(f"runs/{again}/unmatched/")["results"]] == [9, 4]
    assert picker not in editor.get(listing).text
