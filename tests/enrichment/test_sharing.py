"""Reading a lookup from other tools: its address, read links and the command."""

import io
import json
import logging
import shlex
import subprocess
from decimal import Decimal

import duckdb
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from django.core.management import call_command
from django.test import Client

from enrichment.models import ReadLink
from enrichment.views.sharing import recipes_for
from lookupsite.common.logs import JsonFormatter, TextFormatter
from lookupsite.tenants.scope import all_tenants
from tests.support.site import records, refused, table

TYPED = "k,code,price,on,day\na,007,1.5,true,2026-01-31\nb,=1+1,,false,\n"


def address(lookup, extension="csv"):
    return f"lookups/{lookup['id']}/table.{extension}"


def ask(site, lookup, **headers):
    headers["Authorization"] = f"Bearer {site.token}"
    return site.client.get(f"/api/v1/{address(lookup)}", headers=headers)


def test_each_format_has_the_columns_types_and_keeps_codes(site):
    lookup = site.lookup(TYPED)
    assert site.send("GET", address(lookup)).decode() == TYPED.replace("=1", "'=1")
    assert list(map(json.loads, site.send("GET", address(lookup, "jsonl")).splitlines())) == [
        {"k": "a", "code": "007", "price": 1.5, "on": True, "day": "2026-01-31"},
        {"k": "b", "code": "=1+1", "price": None, "on": False, "day": None},
    ]
    stored = pq.read_table(io.BytesIO(site.send("GET", address(lookup, "parquet")))).to_pydict()
    assert (stored["code"], stored["price"]) == (["007", "=1+1"], [1.5, None])
    assert (stored["on"], stored["day"][0].day) == ([True, False], 31)
    sheet = openpyxl.load_workbook(io.BytesIO(site.send("GET", address(lookup, "xlsx")))).active
    assert [cell.value for cell in sheet[2]][:4] == ["a", "007", 1.5, True]
    assert sheet["B3"].data_type == "s"


def test_parquet_has_every_digit_of_a_long_fraction(site):
    lookup = site.lookup("k,rate\na,1.5\nb,0.1234567890123456789\n")
    stored = pd.read_parquet(io.BytesIO(site.send("GET", address(lookup, "parquet"))))
    assert stored["rate"].tolist() == [Decimal("1.5"), Decimal("0.1234567890123456789")]


def test_raw_gives_every_cell_as_it_is_stored(site):
    lookup = site.lookup(TYPED)
    assert site.send("GET", address(lookup) + "?raw=true").decode() == TYPED
    stored = pq.read_table(io.BytesIO(site.send("GET", address(lookup, "parquet?raw=true"))))
    assert stored.to_pylist() == site.rows(lookup)


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_a_long_table_is_sent_in_pieces(site, monkeypatch, extension):
    monkeypatch.setattr("lookupsite.engine.columns.spool.SLICE_ROWS", 7)
    monkeypatch.setattr("lookupsite.engine.formats.parquet.writer._GROUP_BYTES", 1)
    rows = [(f"k{n}", n if n < 49 else 0.5) for n in range(50)]
    lookup = site.lookup(table([("k", "v"), *rows]))
    headers = {"Authorization": f"Bearer {site.token}"}
    pieces = list(site.client.get(f"/api/v1/{address(lookup, extension)}", headers=headers))
    frame = getattr(pd, f"read_{extension}")(io.BytesIO(b"".join(pieces)))
    assert len(pieces) > 5
    assert list(frame.itertuples(index=False, name=None)) == rows


def test_an_unchanged_table_is_a_304_and_every_change_is_seen_even_a_rollback(site):
    lookup = site.lookup("k,v\na,1\n")
    for change in (
        lambda: site.version(lookup, "k,v\na,2\n"),
        lambda: site.post(f"lookups/{lookup['id']}/versions/1/activate/"),
    ):
        first = ask(site, lookup)
        asking = [{"If-None-Match": first["ETag"]}, {"If-Modified-Since": first["Last-Modified"]}]
        assert [ask(site, lookup, **each).status_code for each in asking] == [304, 304]
        change()
        assert [ask(site, lookup, **each).status_code for each in asking] == [200, 200]
    assert site.send("GET", address(lookup) + "?version=2") == b"k,v\na,2\n"
    refused(lambda: site.send("GET", address(lookup) + "?version=3"), "no version 3")


def test_a_table_too_long_for_a_sheet_is_refused_before_anything_is_sent(site, monkeypatch):
    monkeypatch.setattr("lookupsite.engine.downloads.MOST_ROWS", 2)
    lookup = site.lookup(TYPED)
    refused(lambda: site.send("GET", address(lookup, "xlsx")), "sheet's limit", "Parquet")


def test_rows_are_found_by_an_exact_cell(site):
    lookup = site.lookup("k,v\na,x\nab,X\nb,x\nc,\n")
    for query, keys in (
        ({"column": "k", "value": "a"}, ["a"]),
        ({"column": "V", "value": "x"}, ["a", "b"]),
        ({"column": "v", "value": "x", "search": "B"}, ["b"]),
        ({"column": "v", "value": ""}, ["c"]),
    ):
        assert [row["k"] for row in site.rows(lookup, **query)] == keys
    refused(lambda: site.rows(lookup, column="w", value="x"), "no column “w”")
    refused(lambda: site.rows(lookup, column="v"), "both")


def test_a_read_link_gives_only_the_current_csv_until_it_is_ended(site):
    lookup = site.lookup("k,v\na,old\n")
    link = site.post(links := f"lookups/{lookup['id']}/links/", {"name": "Sheet"})
    site.version(lookup, "k,v\na,new\n")
    site.version(lookup, "k,v\na,held\n", hold=True)
    answer = Client().get(link["url"], {"version": 3})
    assert records(answer.getvalue()) == [{"k": "a", "v": "new"}]
    assert Client().get(link["url"], headers={"If-None-Match": answer["ETag"]}).status_code == 304
    assert Client().post(link["url"]).status_code == 405
    [listed] = site.get(links)["results"]
    assert listed["last_used_at"]
    secret = link["url"].rpartition("/")[2].removesuffix(".csv")
    with all_tenants():
        assert secret not in str([listed, *ReadLink.objects.values()])
    site.send("DELETE", f"lookups/{lookup['id']}/")
    assert Client().get(link["url"]).status_code == 404
    site.post(f"lookups/{lookup['id']}/restore/")
    assert Client().get(link["url"]).status_code == 200
    site.send("DELETE", f"{links}{link['id']}/")
    assert Client().get(link["url"]).status_code == 404


@pytest.mark.parametrize("formatter", [TextFormatter, JsonFormatter])
def test_a_read_link_is_not_logged_even_when_it_fails(site, monkeypatch, caplog, formatter):
    url = site.post(f"lookups/{site.lookup(TYPED)['id']}/links/")["url"]
    monkeypatch.setattr("enrichment.services.exports.table_of", lambda _: 1 / 0)
    with caplog.at_level(logging.ERROR):
        assert Client(raise_request_exception=False).get(url).status_code == 500
    logged = "".join(map(formatter().format, caplog.records))
    assert "/links/[hidden].csv" in logged
    assert url[-30:-4] not in logged


def test_the_command_writes_the_table(site, tmp_path, capfdbinary):
    site.version(site.lookup(TYPED, name="Prices"), TYPED.replace("007", "008"))
    call_command("export_lookup", "prices", "--tenant=finance", "--raw", "--number=1")
    assert capfdbinary.readouterr().out.decode() == TYPED
    call_command("export_lookup", "Prices", "--tenant=finance", "-o", tmp_path / "out.parquet")
    assert duckdb.sql(f"select code from '{tmp_path}/out.parquet'").fetchall()[0] == ("008",)


@pytest.mark.parametrize("with_link", [False, True])
def test_the_lines_to_copy_read_a_real_sites_table(live, tmp_path, with_link):
    site = live.site
    lookup = site.lookup("k,v\n007,Zürich\nNA,\n")
    link = site.post(f"lookups/{lookup['id']}/links/")["url"]
    url = link if with_link else site.api + address(lookup)
    lines = {
        tool: text.replace("TOKEN", site.token) for tool, _, text in recipes_for(url, not with_link)
    }
    exec(lines["pandas"], found := {})
    assert found["table"].to_numpy().tolist() == [["007", "Zürich"], ["NA", ""]]
    subprocess.run(shlex.split(lines["curl"]), cwd=tmp_path, check=True, capture_output=True)
    query = lines["DuckDB"]
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    try:
        database.execute("LOAD httpfs")
    except duckdb.Error:  # it downloads its HTTP client when first needed, which a test must not
        query = query.splitlines()[-1].replace(url, str(tmp_path / "table.csv"))
    assert database.execute(query).fetchall() == [("007", "Zürich"), ("NA", None)]
