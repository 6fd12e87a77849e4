import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ingestion.services import rows, unpacked_text
from lookupsite.engine.formats import window
from lookupsite.engine.formats.parquet import reader as parquet
from tests.support.site import refused, rule, table

RECORDS = [{"n": str(n), "in": "ab"[n % 2], "note": f"two\nlines {n}"} for n in range(120)]
DROP = {"name": "d", "type": "drop", "when": {"field": "n", "op": "ends_with", "value": "3"}}


def saved_as(form):
    text = table([RECORDS[0].keys(), *(record.values() for record in RECORDS)])
    pq.write_table(pa.Table.from_pylist(RECORDS), groups := io.BytesIO(), row_group_size=50)
    return {
        "csv": text,
        "gzip": gzip.compress(text.encode()),
        "utf-16": text.encode("utf-16"),
        "jsonl": "\n".join(map(json.dumps, RECORDS)),
        "json": json.dumps(RECORDS),
        "documents": "".join(
            json.dumps({"v": 1, "Records": RECORDS[at : at + 40], "more": [{}]}, indent=1)
            for at in (0, 40, 120, 80)
        ),
        "parquet": groups.getvalue(),
    }[form]


def every_page(site, run, **query):
    found = [site.get(f"runs/{run['id']}/rows/", **query)]
    while found[-1]["next"]:
        found.append(site.get(found[-1]["next"]))
    return found


@pytest.mark.parametrize("form", ["csv", "gzip", "utf-16", "jsonl", "json", "documents", "parquet"])
def test_pages_give_each_row_once_and_each_can_be_explained_however_often_time_runs_out(
    site, monkeypatch, form
):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,hit\n")), DROP)
    run = site.run(pipeline, saved_as(form), records="Records" * (form == "documents"))
    monkeypatch.setattr(window, "BLOCK_BYTES", 800)
    monkeypatch.setattr(parquet, "BLOCK_ROWS", 20)
    kept = [record["n"] for record in RECORDS if not record["n"].endswith("3")]
    for seconds in (60, -1):
        monkeypatch.setattr(rows, "SEARCH_SECONDS", seconds)
        found = every_page(site, run, page_size=17)
        shown = [row for page in found for row in page["results"]]
        assert [row["cells"]["n"] for row in shown] == kept
        assert any(page["stopped_at"] for page in found) == (seconds < 0)
    if form in (
        "csv",
        "gzip",
        "jsonl",
    ):  # a reader that starts in mid-file may cut its blocks elsewhere
        monkeypatch.setattr(window, "BLOCK_BYTES", 300)
    for row in shown[::35]:
        explained = site.get(f"runs/{run['id']}/rows/{row['id']}/explain/")
        assert explained["record"]["n"] == row["cells"]["n"]
    hits = [row for page in every_page(site, run, search="HIT") for row in page["results"]]
    assert [row["cells"]["n"] for row in hits] == [str(n) for n in range(0, 120, 2)]


def test_a_row_has_its_line_and_marks_only_what_rules_wrote(site):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,new\n")), remove_fields=["secret"])
    run = site.run(pipeline, "in,out,secret\n\na,old,s\nz,old,s\n")
    first, second = every_page(site, run, page_size=1)
    assert [
        (r["line"], r["cells"], r["written"]) for r in first["results"] + second["results"]
    ] == [
        (3, {"in": "a", "out": "new"}, ["out"]),
        (4, {"in": "z", "out": "old"}, []),
    ]
    assert site.get(second["previous"])["results"] == first["results"]
    assert site.get(f"runs/{run['id']}/rows/", search="s")["results"] == []


def test_a_row_is_explained_with_the_rules_and_versions_of_its_run(site):
    lookup = site.lookup("k,v\nnorth,N\n")
    run = site.run(site.pipeline(rule(lookup)), "in\nnorth\nNorth\n")
    site.version(lookup, "k,v\nNorth,changed\n")
    hit, miss = (
        site.get(f"runs/{run['id']}/rows/{row['id']}/explain/")["rules"][0]
        for row in site.get(f"runs/{run['id']}/rows/")["results"]
    )
    assert (hit["outcome"], hit["version"], hit["row"]) == ("matched", 1, {"k": "north", "v": "N"})
    assert miss["outcome"] == "unmatched"
    assert "case" in miss["reason"]


@pytest.mark.parametrize("row", ["3-1-0-9", "999-1-0-0", "3-1-999-0", "1-2"])
def test_a_row_that_is_not_there_is_refused(site, row):
    run = site.run(site.pipeline(rule(site.lookup("k,v\na,b\n"))), "in\na\n")
    refused(lambda: site.get(f"runs/{run['id']}/rows/{row}/explain/"), "no such row")


@pytest.mark.parametrize("form", ["gzip", "utf-16"])
def test_far_rows_of_a_packed_file_come_from_a_copy_of_its_text(site, monkeypatch, settings, form):
    text = "n,in,cost\n" + "".join(f"é{n},a,1\n" for n in range(30_000)) + "Total,,30000\n"
    content = gzip.compress(text.encode()) if form == "gzip" else text.encode(form)
    run = site.run(site.pipeline(rule(site.lookup("k,v\na,hit\n"))), content)
    stored = site.get("tenant/usage/")["storage"]["files"]
    monkeypatch.setattr(window, "BLOCK_BYTES", 50_000)
    monkeypatch.setattr(unpacked_text, "REACH_BYTES", 60_000)
    monkeypatch.setattr(unpacked_text, "WAIT_SECONDS", 0)
    monkeypatch.setattr(unpacked_text, "SEGMENT_BYTES", 70_000)
    monkeypatch.setattr(rows, "SEARCH_SECONDS", -1)
    pages = every_page(site, run, search="9999")
    found = [row for page in pages for row in page["results"]]
    assert [(row["line"], row["cells"]["n"]) for row in found] == [
        (n + 2, f"é{n}") for n in (9999, 19_999, 29_999)
    ]
    assert not any(page["results"] for page in every_page(site, run, search="total"))

    explain = f"runs/{run['id']}/rows/{found[-1]['id']}/explain/"
    copies = list(settings.FILES_DIR.glob(f"*/runs/{run['id']}/text-*"))
    grown = site.get("tenant/usage/")["storage"]["files"] - stored
    assert grown == sum(path.stat().st_size for path in copies) > 0
    for path in copies:
        path.unlink()
    refused(lambda: site.get(explain), "still being unpacked", status=[409])
    with monkeypatch.context() as patch:  # the job has now made the copy again
        patch.setattr(window, "_pieces", None)
        assert site.get(explain)["record"]["n"] == "é29999"
