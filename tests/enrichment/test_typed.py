"""Lookups that come from no file."""

import pytest

from tests.support.site import refused, rule


def create(site, **given):
    return site.post("lookups/", {"name": "Typed", "key": ["k"], "columns": ["k", "v"]} | given)


def test_an_empty_lookup_can_be_used_looked_into_and_filled(site, cast, pages):
    lookup = create(site, rows=[])
    path = f"lookups/{lookup['id']}/"
    assert (lookup["status"], lookup["rows"]) == ("active", 0)
    for op in ("exact", "prefix", "wildcard", "regex", "range", "key_in_input"):
        site.gives(rule(lookup, op), {"1": None})
    assert site.export(lookup) == site.send("GET", f"{path}table.csv") == b"k,v\n"
    for part in ("table.parquet", "table.xlsx", "versions/1/health/", "versions/1/diff/"):
        assert site.send("GET", path + part)
    assert site.rows(lookup, search="a") == []
    for name in ("version", "changes", "health"):
        address = pages.url(f"enrichment:{name}", lookup["id"], 1)
        assert pages(cast.editor).get(address, {"edit": 1}).status_code == 200
    site.post(f"{path}edits/", {"add_columns": ["w"]})
    site.version(lookup, "k,v\n1,A\n", mode="update")
    assert site.get(f"{path}versions/3/diff/")["added"] == 1
    site.gives(rule(lookup), {"1": "A"})


def test_rows_are_typed_as_a_files_are(site):
    rows = [{"k": 1, "v": "007", "n": 1.5}, {"K": "2"}, {}]
    lookup = create(site, columns=["k", "v", "n"], rows=rows)
    columns = site.get(f"lookups/{lookup['id']}/versions/1/")["columns"]
    assert [column["type"] for column in columns] == ["text", "text", "number"]
    assert [list(row.values()) for row in site.rows(lookup)] == [["1", "007", "1.5"], ["2", "", ""]]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"rows": [{"k": "a", "v": "1"}, {"k": "a", "v": "2"}]}, "key “a”"),
        ({"rows": [{"k": "a", "w": "1"}]}, "no column “w”"),
        ({"rows": [{"k": "a", "v": "x"}], "types": {"v": "number"}}, "does not fit"),
        ({"key": ["id"]}, "no column “id”"),
        ({"key": []}, "needs a key"),
        ({"columns": ["k", "k"]}, "Two columns"),
        ({"columns": []}, "needs a column"),
        ({"upload": "x"}, "either a file"),
    ],
)
def test_a_bad_table_is_refused_and_leaves_no_lookup(site, given, words):
    refused(lambda: create(site, **given), words)
    assert site.get("lookups/")["count"] == 0


@pytest.mark.parametrize(
    "text",
    [
        'Code\tName\r\n007\t"two\nlines"\r\nTotal\t#1, a\r\n',
        'Code, Name\n007,"two\nlines"\nTotal,"#1, a"',
    ],
)
def test_the_page_takes_pasted_or_typed_cells(site, cast, pages, text):
    pages(cast.editor).post(pages.url("enrichment:typed"), {"name": "Codes", "cells": text})
    [lookup] = site.get("lookups/")["results"]
    assert lookup["key"] == ["Code"]
    assert site.rows(lookup) == [
        {"Code": "007", "Name": "two\nlines"},
        {"Code": "Total", "Name": "#1, a"},
    ]


def test_a_cell_may_be_null_or_a_boolean(site):
    lookup = create(site, rows=[{"k": "a", "v": True}, {"k": "b", "v": None}])
    site.post(f"lookups/{lookup['id']}/edits/", {"add": [{"k": "c", "v": False}]})
    assert [row["v"] for row in site.current(lookup)] == ["true", "", "false"]


@pytest.mark.parametrize("content_type", ["application/json", "text/plain"])
def test_a_json_number_keeps_every_digit(site, content_type):
    lookup = create(site, rows=[])
    body = b'{"add": [{"k": "a", "v": 12.50}, {"k": "b", "v": 0.12345678901234567891}]}'
    site.send("POST", f"lookups/{lookup['id']}/edits/", body, content_type)
    assert [row["v"] for row in site.current(lookup)] == ["12.50", "0.12345678901234567891"]
