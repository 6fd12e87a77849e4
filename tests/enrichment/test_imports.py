import gzip
import io
import json

import pytest
from django.core.management import CommandError, call_command

from tests.support.site import refused, rule, table


def first_version(site, lookup):
    return site.get(f"lookups/{lookup['id']}/versions/1/")


def types_of(site, lookup):
    return {column["name"]: column["type"] for column in first_version(site, lookup)["columns"]}


def test_a_lookup_is_processing_until_a_worker_has_built_it(site):
    with site.jobs_held():
        made = site.upload("lookups/", "k,v\na,b\n", name=" Codes ", key="k", tags=["x", "X", "y"])
        assert (made["status"], made["active_version"], made["latest_version"]) == (
            "processing",
            None,
            1,
        )
        refused(lambda: site.rows(made), "processing")
    lookup = site.get(f"lookups/{made['id']}/")
    assert (lookup["name"], lookup["key"], lookup["tags"]) == ("Codes", ["k"], ["x", "y"])
    assert (lookup["status"], lookup["active_version"], lookup["rows"]) == ("active", 1, 1)


def test_cells_come_back_as_they_went_in_but_for_outer_spaces(site):
    lookup = site.lookup("k,v\n007,NA\nNULL,1e5\n\u00a0 x\t, 12.50\u00a0\n")
    assert [list(row.values()) for row in site.rows(lookup)] == [
        ["007", "NA"],
        ["NULL", "1e5"],
        ["x", "12.50"],
    ]


def test_an_inferred_type_holds_for_every_cell_of_the_file(site):
    lines = "".join(f"{n},{n}.5,0{n},true,2026-01-31,10.0.0.1,{n},\n" for n in range(1, 120_000))
    lookup = site.lookup(f"k,price,zip,flag,day,host,late,none\n{lines}0,1,01,FALSE,,::1,n/a,\n")
    assert list(types_of(site, lookup).values()) == [
        *("text", "number", "text", "boolean", "date", "ip", "text", "text")
    ]


def test_a_cell_that_does_not_fit_its_chosen_type_is_named(site):
    text = "k,price\na,1\n\nb,cheap\n"
    refused(lambda: site.lookup(text, types={"Price": "number"}), "line 4", "price", "cheap")


def test_empty_words_do_not_spoil_a_type_and_stay_in_their_cells(site):
    lookup = site.lookup("k,price\na,1\nb,NULL\n", empty_values=["NULL"])
    assert types_of(site, lookup)["price"] == "number"
    assert site.rows(lookup)[1]["price"] == "NULL"
    assert site.lookup("k\na\n", empty_values='["NULL", "-"]')["empty_values"] == ["NULL", "-"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"key": "kk"}, ["“kk”", "nearest is “k”"]),
        ({"key": []}, ["key"]),
        ({"types": {"nowhere": "text"}}, ["nowhere"]),
        ({"types": {"v": "money"}}, ["money", "number"]),
        ({"types": "not json"}, ["types"]),
        ({"duplicates": "some"}, ["duplicates"]),
        ({"name": "two\nlines"}, ["one line"]),
    ],
)
def test_mistaken_choices_are_named(site, fields, words):
    refused(lambda: site.lookup("k,v\na,b\n", **fields), *words)


def test_names_are_unique_whatever_their_case(site):
    site.lookup("k\na\n", name="Straße")
    refused(lambda: site.lookup("k\na\n", name="STRASSE"), "name", status=(400,))


def test_a_row_wider_than_the_header_fails_by_line(site):
    refused(lambda: site.lookup("k,v\na,x\nb,y,z\n"), "line 3")


def test_a_file_with_no_rows_fails_and_the_lookup_takes_another(site):
    made = site.upload("lookups/", "k,v\n", name="Codes", key="k", duplicates="last")
    refused(lambda: site.wait(f"lookups/{made['id']}/versions/1/"), "no rows")
    assert site.get(f"lookups/{made['id']}/")["status"] == "failed"
    assert site.version(made, "k,v\na,b\na,c\n")["status"] == "active"
    assert site.rows(made, 2) == [{"k": "a", "v": "c"}]


def test_the_key_tells_a_lone_header_from_a_title(site):
    lookup = site.lookup(
        "agent\nMozilla (X11; Linux)\nOpera (Mac; Intel)\nEdge (NT; x64)\n", "agent"
    )
    assert site.rows(lookup)[0] == {"agent": "Mozilla (X11; Linux)"}


def test_the_preview_takes_the_header_that_the_import_does(site):
    text = "Towers, May\nk,v,w\na,1,2\n"
    found = site.upload("lookups/preview/", text, key="k")
    assert [column["name"] for column in found["columns"]] == list(site.rows(site.lookup(text))[0])


def test_the_preview_names_a_cell_that_will_not_fit_its_type(site):
    def problems(**fields):
        return site.upload("lookups/preview/", "k,v\na,1\nb,ask\n", **fields)["problems"]

    lookup = site.lookup("k,v\na,1\n")["id"]
    assert problems() == problems(lookup=lookup, types={"v": "text"}) == []
    assert problems(lookup=lookup) == problems(types={"v": "number"})
    assert problems(lookup=lookup)[0].startswith("Line 3: “ask”")


def test_a_missing_key_says_which_line_was_taken_for_the_header(site):
    refused(lambda: site.lookup("Towers\na,b\n1,2\n"), "no column “k”", "Line 2", "skip_rows")


def test_a_numbered_key_points_to_the_header_option(site):
    refused(lambda: site.lookup("a,x\nb,y\n", "column_1"), "header=false")


def test_typed_numbers_are_not_read_with_the_last_files_decimal_comma(site):
    lookup = site.lookup("k;v\na;1,5\n")
    site.version(lookup, '{"k": "a", "v": 1.234}\n')
    assert site.enrich(site.pipeline(rule(lookup)), {"in": "a"})["out"] == 1.234


def test_trailing_separators_make_no_columns(site):
    assert site.rows(site.lookup("k,v,,\na,b,,\nc,d,,\n"))[0] == {"k": "a", "v": "b"}
    assert list(site.rows(site.lookup("k,v,w,\na,b,,x\n"))[0]) == ["k", "v", "w", "column_4"]


def test_a_lookup_with_no_header_reads_its_next_file_the_same_way(site):
    lookup = site.lookup("a,x\nb,y\n", "column_1", header=False)
    assert site.rows(lookup)[0] == {"column_1": "a", "column_2": "x"}
    assert site.version(lookup, "c,z\nd,w\n")["rows"] == 2
    assert site.version(lookup, site.export(lookup))["rows"] == 2


def test_a_json_field_that_first_comes_late_is_a_column(site):
    lines = [json.dumps({"k": f"key {n}", "pad": "x" * 200}) for n in range(30_000)]
    text = "\n".join([*lines, '{"k": "last", "late": 5}'])
    lookup = site.lookup(gzip.compress(text.encode()), filename="table.jsonl.gz")
    assert site.rows(lookup, page_size=1)[0]["late"] == ""
    assert site.rows(lookup, search="last") == [{"k": "last", "pad": "", "late": "5"}]


def test_a_file_over_the_limit_is_refused_by_name(site, settings):
    settings.MAX_LOOKUP_BYTES = 1024
    text = table([("k",), *((n,) for n in range(1000))])
    refused(lambda: site.lookup(text), "limit of 1 KB", status=(400,))


def test_the_preview_infers_types_and_points_out_likely_empty_words(site):
    found = site.upload("lookups/preview/", "Report;\nk;cost;note\n1;1,5;NULL\n2;2;NULL\n", key="k")
    assert [column["type"] for column in found["columns"]] == ["text", "number", "text"]
    assert (found["delimiter"], found["skipped_lines"], found["likely_empty"]) == (";", 1, ["NULL"])
    assert site.get("lookups/")["results"] == []


def test_the_command_makes_a_lookup_and_then_its_next_version(site, cast, tmp_path):
    def run(text, *options):
        (path := tmp_path / "codes.csv").write_text(text)
        tenant = ("--tenant", cast.tenant.slug)
        call_command(
            "import_lookup", "Codes", path, *options, *tenant, stdout=(out := io.StringIO())
        )
        return out.getvalue()

    with pytest.raises(CommandError, match="--key"):
        run("k,v\na,1\n")
    assert "version 1 is active" in run("k,v\na,1\n", "--key", "k", "--type", "v=text")
    assert "version 2 is active: 2 rows" in run("k,v\nb,x\n", "--key", "k", "--mode", "merge")
    with pytest.raises(CommandError, match="lines 2, 3"):
        run("k,v\nb,x\nb,y\n")
