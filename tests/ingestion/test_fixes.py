import html
import json
import re

import pytest

from lookupsite.files.uploads import receive_bytes
from tests.support.site import records, refused, rule, table


def fixed(site, run, fix):
    fix = site.wait(f"runs/{run['id']}/fixes/{fix['id']}/")
    return [row["out"] for row in records(site.finish({"id": fix["rerun"]})["content"])]


def fix(site, run, *rows):
    return fixed(site, run, site.post(f"runs/{run['id']}/fixes/", {"rows": rows}))


def answers(*cells):
    return {"answers": json.dumps({n: {"v": cell} for n, cell in enumerate(cells, 1) if cell})}


def kept(page):
    return json.loads(html.unescape(re.search('name="answers" value="(.*?)"', page)[1]))


def offered(site, run):
    return [row["k"] for row in records(site.send("GET", f"runs/{run['id']}/worksheet/"))]


def merged(site, run, text):
    return fixed(site, run, site.upload(f"runs/{run['id']}/fixes/", text))


def change_rules(site, run, *rules):
    site.post(f"pipelines/{run['pipeline']}/", {"rules": rules}, "PATCH")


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
    page = editor.post(address, answers("12", "many"), follow=True).text
    assert "does not fit its type" in page
    assert kept(page) == {"1": {"v": "12"}, "2": {"v": "many"}}
    assert site.get(f"lookups/{lookup['id']}/versions/")["count"] == 1
    assert "100%" in editor.post(address, answers("12", "3"), follow=True).text
    assert site.get(f"lookups/{lookup['id']}/")["active_version"] == 2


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
    assert offered(site, run) == ["2"]


def test_values_that_share_a_blank_row_must_agree_on_its_answer(site):
    run = site.run(site.pipeline(rule(site.lookup("k,v\na,\n"), "prefix")), "in\nab\nac\n")
    refused(lambda: fix(site, run, {"k": "a", "v": "x"}, {"k": "a", "v": "y"}), "“x” and “y”")
    assert fix(site, run, {"k": "a", "v": "x"}, {"k": "a", "v": "x"}) == ["x", "x"]


def test_a_rule_that_writes_only_a_constant_takes_ticks(site, cast, pages):
    listed = rule(lookup := site.lookup("k\na\n")) | {"output": [{"field": "out", "value": True}]}
    run = site.run(site.pipeline(listed), "in\nx\nx\ny\n")
    pages(cast.editor).post(pages.url("ingestion:unmatched", run["id"]), {"answers": '{"2": {}}'})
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


@pytest.mark.parametrize("duplicates", ["fail", "keep"])
def test_a_value_mapped_since_is_shown_so_and_gets_no_second_row(site, cast, pages, duplicates):
    lookup = site.lookup("k,v\na,A\n", duplicates=duplicates)
    run = site.run(site.pipeline(rule(lookup, ignore_case=True)), "in\nx\ny\n")
    site.version(lookup, "k,v\nX,theirs\n", mode="merge")
    listed = site.get(f"runs/{run['id']}/unmatched/")["results"]
    assert [miss["mapped_row"] for miss in listed] == [{"k": "X", "v": "theirs"}, None]
    assert offered(site, run) == ["y"]
    refused(lambda: merged(site, run, "k,v\nx,mine\n"), "theirs", "mine", status=(409,))
    editor, address = pages(cast.editor), pages.url("ingestion:unmatched", run["id"])
    page = editor.post(address, answers("mine", "Y")).text
    assert "Mapped since" in page
    assert "you have “mine”" in page
    assert kept(page) == {"2": {"v": "Y"}}
    editor.post(address, answers("theirs", "Y"))
    assert [row["k"] for row in site.current(lookup)] == ["a", "X", "y"]


def test_a_row_added_blank_since_is_filled_in(site, lookup, run):
    site.version(lookup, "k,v,note\nLEFT,,theirs\n", mode="merge")
    assert merged(site, run, "k,v,note\nleft,mine,\n")[3] == "mine"
    assert site.current(lookup)[2:] == [{"k": "LEFT", "v": "mine", "note": "theirs"}]


def test_a_rule_that_has_changed_since_takes_no_rows_and_says_why(site, lookup, run, cast, pages):
    other, same = site.lookup("k,v\na,A\n"), rule(lookup)
    for words, changed in (
        ("another lookup", rule(other)),
        ("other fields or columns", rule(lookup, column="note")),
        ("switched off", same | {"enabled": False}),
        ("pinned", same | {"version": 1}),
    ):
        change_rules(site, run, changed)
        page = pages(cast.editor).post(pages.url("ingestion:unmatched", run["id"]), answers("mine"))
        assert words in page.text
        assert "v: mine" in page.text
        assert "data-answer" not in page.text
    assert site.get(f"lookups/{lookup['id']}/")["active_version"] == 1
    change_rules(site, run, rule(other) | {"output": []}, same | {"name": "renamed and moved"})
    assert fix(site, run, {"k": "left", "v": "y"})[3] == "y"


def test_a_rule_that_is_no_longer_pinned_takes_rows(site, lookup):
    run = site.run(site.pipeline(rule(lookup) | {"version": 1}), "in\nz\n")
    change_rules(site, run, rule(lookup))
    assert fix(site, run, {"k": "z", "v": "y"}) == ["y"]


@pytest.mark.parametrize(
    ("op", "cells", "options", "useless", "useful"),
    [
        ("exact", "a", {"empty_values": ["NULL"]}, "NULL", "b"),
        ("cidr", "10.0.0.0/8", {}, "localhost", "192.0.2.7"),
        ("exact", "10.0.0.1", {"types": {"k": "ip"}}, "localhost", "192.0.2.7"),
    ],
)
def test_a_box_that_cannot_work_is_not_offered(
    site, cast, pages, op, cells, options, useless, useful
):
    lookup = site.lookup(f"k,v\n{cells},x\n", **options)
    run = site.run(site.pipeline(rule(lookup, op)), f"in,n\n{useless},1\n{useful},1\n")
    assert offered(site, run) == [useful]
    page = pages(cast.editor).get(pages.url("ingestion:unmatched", run["id"])).text
    assert "No row can match it" in page


def test_no_row_is_drafted_whose_key_is_taken(site):
    zoned = rule(site.lookup("k,zone,v\nDisks,north,a\n"))
    zoned["match"].append({"field": "zone", "column": "zone"})
    run = site.run(site.pipeline(zoned), "in,zone\nDisks,south\nTapes,south\n")
    assert offered(site, run) == ["Tapes"]


@pytest.mark.parametrize("op", ["exact", "prefix"])
def test_a_worksheet_is_matched_back_to_the_list(site, op):
    lookup = site.lookup("k,v\n000001,A\n")
    text = "in,n\n001042,1\n586597448978,2\n007,3\n07,4\n09,5\n9,6\n"
    run = site.run(site.pipeline(rule(lookup, op)), text)
    for rows, name in (
        ("1042,B\n5.86597E+11,C", "“5.86597E+11”"),
        ("stranger,B", "“stranger”"),
        ("7,B", "“7”"),
        ("9,B\n9,", "“9”"),
    ):
        refused(lambda rows=rows: merged(site, run, f"k,v\n{rows}\n"), name)
    assert merged(site, run, "k,v\n1042,B\n5.86597E+11,\n")[:2] == ["B", ""]
    assert [row["k"] for row in site.current(lookup)] == ["000001", "001042"]


def test_a_worksheet_may_widen_a_drafted_row(site):
    run = site.run(site.pipeline(rule(site.lookup("k,v\n10.0.0.0/8,x\n"), "cidr")), "in\n192.0.2.7")
    assert merged(site, run, "k,v\n192.0.2.0/24,wide\n") == ["wide"]


def test_answers_under_a_renamed_header_are_refused_by_its_name(site, run):
    refused(lambda: merged(site, run, "k,v,remark\nleft,y,lost\n"), "“remark”")
    assert merged(site, run, "k,v,(remark),spare\nleft,y,mine,\n")[3] == "y"


def test_an_old_worksheet_undoes_no_newer_cell_of_a_blank_row(site, lookup, run):
    site.version(lookup, "k,v,note\nBlank,,newer\n", mode="merge")
    refused(lambda: merged(site, run, "k,v,note\nBlank,z,mine\n"), "newer", "mine", status=(409,))
    merged(site, run, "k,v,note\nBlank,z,keep me\n")
    assert site.current(lookup)[1] == {"k": "Blank", "v": "z", "note": "newer"}
