"""What a lookup learnt from one file must not spoil the next."""

import importlib

import pytest
from django.apps import apps

from enrichment.models import Lookup, LookupVersion
from lookupsite.tenants.scope import acting
from tests.lookupsite.engine.formats.test_workbooks import sheets
from tests.support.site import refused, rule


def out(site, lookup, key):
    return site.enrich(site.pipeline(rule(lookup)), {"in": key})["out"]


@pytest.mark.parametrize(
    ("cell", "code"), [("90210", "02134"), ("1.5", "$5"), ("true", "N"), ("2026-01-31", "2026-01")]
)
def test_a_guessed_type_takes_no_cell_that_would_lose_characters(site, cell, code):
    lookup = site.lookup(f"k,v\na,{cell}\n")
    refused(lambda: site.version(lookup, f"k,v\nb,{code}\n", mode="merge"), code, "text")
    edits, add = f"lookups/{lookup['id']}/edits/", [{"k": "b", "v": code}]
    refused(lambda: site.post(edits, {"add": add}), code, "text")
    site.post(edits, {"add": add, "widen": ["v"]})
    assert out(site, lookup, "b") == code


def test_a_chosen_type_takes_such_cells_from_then_on(site):
    lookup = site.lookup("k,v\na,1\n")
    site.version(lookup, "k,v\nb,1e-7\n", mode="merge")
    site.version(lookup, "k,v\nc,007\n", mode="merge", types={"v": "number"})
    site.version(lookup, "k,v\nd,008\n", mode="merge")
    site.post(f"lookups/{lookup['id']}/edits/", {"add": [{"k": "e", "v": "009"}]})
    assert [out(site, lookup, key) for key in "cde"] == [7, 8, 9]


def test_a_code_that_an_older_release_let_into_a_guessed_column_stays_text(site, cast, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(
            "lookupsite.engine.values.types.loses_characters",
            lambda cells, _: cells.is_null().to_numpy(zero_copy_only=False),
        )
        lookup = site.lookup("k,v\na,90210\n")
        site.version(lookup, "k,v\nb,02134\n", mode="merge")
    assert [out(site, lookup, key) for key in "ab"] == [90210, "02134"]


def test_the_upgrade_recalls_what_was_chosen(site, cast):
    lookup = site.lookup("k;v;w\na;1;1\n", types={"V": "number"}, delimiter=";")
    site.version(lookup, "k;v;w\na;2;2\n")
    with acting(cast.tenant):
        Lookup.objects.update(file_options={})
        LookupVersion.objects.update(columns=[{"name": name, "type": "number"} for name in "vw"])
        importlib.import_module("enrichment.migrations.0002_file_options").recall_choices(
            apps, None
        )
        assert Lookup.objects.get().file_options == {"delimiter": ";"}
        assert [c.get("is_chosen") for c in Lookup.objects.get().active.columns] == [True, None]


def test_a_lookup_remembers_its_sheet(site):
    years = {year: [["k", "v"], ["a", f"in {year}"]] for year in ("2025", "2026", "2027")}
    lookup = site.lookup(sheets(**years), sheet="2026")
    site.version(lookup, "k,v\na,typed\n")
    site.version(lookup, sheets(**years))
    assert site.current(lookup) == [{"k": "a", "v": "in 2026"}]
    del years["2026"]
    refused(lambda: site.version(lookup, sheets(**years)), "no sheet “2026”")
    refused(lambda: site.version(lookup, sheets(Sheet1=years["2027"])), "no sheet “2026”")
    assert (
        site.post(f"lookups/{lookup['id']}/", {"file_options": {}}, "PATCH")["file_options"] == {}
    )
    refused(lambda: site.version(lookup, sheets(**years)), "“2025” or “2027”")
    site.version(lookup, sheets(Sheet1=years["2025"]))
    assert site.current(lookup) == [{"k": "a", "v": "in 2025"}]


def test_remembered_options_give_way_to_a_file_that_was_saved_otherwise(site):
    first = "x:y\nk:v\na:Łódź\n".encode("cp1250")
    lookup = site.lookup(first, encoding="cp1250", delimiter=":", skip_rows=1)
    for content in (first, "k,v\na,Łódź\n", site.export(lookup), "k,v\na,Łódź\n".encode("cp1250")):
        site.version(lookup, content)
        assert site.current(lookup) == [{"k": "a", "v": "Łódź"}]


def test_skipped_lines_are_counted(site):
    lookup = site.lookup("# A feed\nk,v,n\na,x,1\nk,v,n\nb,y\n# gone\nc,z,2\nTotal,,3\n")
    assert site.get(f"lookups/{lookup['id']}/versions/1/")["notes"] == {
        "skipped_lines": 4,
        "comment_lines": 1,
        "repeated_headers": 1,
        "footer_lines": 1,
        "short_rows": 1,
    }


@pytest.mark.parametrize(
    ("content", "options", "value"),
    [
        ("k;v\na;1.234\n", {"decimal": ","}, 1234),
        ("k;v\na;1,234\nb;2,5\n", {}, 1.234),
        ('k,v,w\na,1.234,"1,5"\nb,1.5,2\n', {"types": {"w": "number"}}, 1.234),
        ('k,v,w\na,1.234,"1,5"\n', {"types": {"w": "number"}}, 1.234),
        ('k,v\na,"1,234"\n', {"decimal": "."}, 1234),
        ("k,v\na,03/04/2026\n", {"date_order": "mdy"}, "2026-03-04"),
    ],
)
def test_an_export_means_the_same_as_a_new_lookup_and_as_a_new_version(
    site, content, options, value
):
    lookup = site.lookup(content, **options)
    site.version(lookup, exported := site.export(lookup))
    assert out(site, lookup, "a") == out(site, site.lookup(exported), "a") == value


def test_a_pipeline_has_file_options_for_its_runs(site):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,A\n")), file_options={"delimiter": ":"})
    assert site.run(pipeline, "in:n\na:1\n")["content"] == b"in:n:out\na:1:A\n"
    assert site.run(pipeline, "in,n\na,1\n", delimiter=",")["content"] == b"in,n,out\na,1,A\n"
    for wrong in ({"delimiter": "ab"}, {"separator": ";"}):
        refused(lambda options=wrong: site.pipeline(file_options=options), next(iter(wrong)))


def test_a_column_of_patterns_gets_the_wildcard_operator(site):
    step = rule(site.lookup("k,v\n*.a.test,A\n*.b.test,B\n"), op=None)
    assert site.pipeline(step)["rules"][0]["match"][0]["op"] == "wildcard"


def test_an_update_of_some_columns_is_read_with_the_remembered_options(site):
    lookup = site.lookup("k:v:w\na:1:x\n", delimiter=":", comment="%")
    site.version(lookup, "k:w\n% checked\na:y\n", mode="update")
    site.version(lookup, "k,v\na,2\n", mode="update")
    assert site.current(lookup) == [{"k": "a", "v": "2", "w": "y"}]


def test_an_update_asks_which_of_two_fitting_sheets_is_meant(site):
    lookup = site.lookup("k,v,w\na,1,x\n")
    years = {year: [["k", "w"], ["a", f"in {year}"]] for year in ("2025", "2026")}
    refused(lambda: site.version(lookup, sheets(**years), mode="update"), "“2025” or “2026”")
