import gzip
import json
from datetime import timedelta

import pytest
from django.db.models import F

from ingestion import tasks
from ingestion.models import Run
from lookupsite.engine.formats import file_sets
from lookupsite.files import tasks as file_tasks
from lookupsite.files.models import BucketGrant, Download, StoredFile
from lookupsite.jobs.worker import in_process
from lookupsite.tenants.scope import all_tenants
from tests.support.engine import tarred, zipped
from tests.support.exports import LAYOUTS, delivery
from tests.support.site import records, refused, rule

PARTS = {
    "1.csv": "in,n\na,1\n",
    "2.csv.gz": gzip.compress(b"n,tag,in\n2,t,b\n2,t,b,surplus\n3,u,c\n"),
    "3.csv": "",
}
RESULT = b"in,n,tag,out\na,1,,A\nb,2,t,B\nc,3,u,\n"


@pytest.fixture
def lookup(site):
    return site.lookup("k,v\na,A\nb,B\n")


@pytest.fixture
def pipeline(site, lookup):
    return site.pipeline(rule(lookup))


def uploads(site, parts):
    as_bytes = {name: c.encode() if isinstance(c, str) else c for name, c in parts.items()}
    return [site.resumable(content, name) for name, content in as_bytes.items()]


def age(days):
    with in_process(), all_tenants():
        for model in (StoredFile, Download):
            model.objects.update(created_at=F("created_at") - timedelta(days=days))
        Run.objects.update(finished_at=F("finished_at") - timedelta(days=days))
        tasks.release_old_files()
        file_tasks.expire_results()
        file_tasks.remove_unused_files()


@pytest.mark.parametrize("chunk_bytes", [10, 1 << 20])
def test_parts_give_one_result_and_everything_names_its_part(
    site, lookup, pipeline, settings, mailoutbox, chunk_bytes
):
    settings.CHUNK_BYTES = chunk_bytes
    mailoutbox.clear()
    run = site.run(pipeline, PARTS)
    path = f"runs/{run['id']}/"
    assert (run["content"], len(mailoutbox)) == (RESULT, 1)
    assert run["parts"] == [{"name": n, "rows": r} for n, r in zip(PARTS, (1, 3, 0), strict=True)]
    [reject] = records(site.send("GET", path + "rejects/"))
    assert (reject["part"], reject["line"]) == ("2.csv.gz", "3")
    rows = site.get(path + "rows/")["results"]
    assert [(r["part"], r["line"]) for r in rows] == [
        ("1.csv", 2),
        ("2.csv.gz", 2),
        ("2.csv.gz", 4),
    ]
    why = site.get(f"{path}rows/{rows[1]['id']}/explain/")
    assert (why["part"], why["line"], why["record"]["out"]) == ("2.csv.gz", 2, "B")
    refused(lambda: site.get(f"{path}rows/0-0-0-0-9/explain/"), "no such row")
    assert [miss["values"] for miss in site.get(path + "unmatched/")["results"]] == [["c"]]
    held = site.version(lookup, "k,v\na,new\nb,new\n", hold=True)
    impacts = f"lookups/{lookup['id']}/versions/{held['number']}/impact/"
    site.get(impacts)
    assert site.get(impacts)["results"][0]["effect"]["changed"]["records"] == 2
    assert site.finish(site.post(path + "rerun/"))["content"] == RESULT


def test_uploads_are_kept_as_long_as_their_run(site, pipeline):
    run = site.post("runs/", {"pipeline": pipeline["id"], "upload": uploads(site, PARTS)})
    age(20)
    assert len(site.get(f"runs/{run['id']}/rows/")["results"]) == 3
    site.post(f"runs/{run['id']}/", method="DELETE")
    age(20)
    age(20)
    with all_tenants():
        assert not StoredFile.objects.filter(name__in=[*PARTS, run["file_name"]]).exists()


@pytest.mark.parametrize("pack", [zipped, lambda files: tarred(files, "gz")])
def test_an_archive_is_read_in_natural_order(site, pipeline, pack):
    files = {f"bill/part-{n}.csv.gz": gzip.compress(b"in,n\na,%d\n" % n) for n in (10, 2, 1)}
    archive = pack(files | {"bill/README.txt": "Hello.", "bill/.hidden.csv": "in,n\nb,0\n"})
    run = site.run(pipeline, archive, filename="bill.zip")
    assert [row["n"] for row in records(run["content"])] == ["1", "2", "10"]
    assert site.get(f"runs/{run['id']}/rows/")["results"][2]["part"] == "part-10.csv.gz"
    assert len(site.run(pipeline, archive, member="part-1*")["parts"]) == 2


def test_a_compressed_parquet_file_is_run_and_imported(site, pipeline):
    packed = gzip.compress(site.run(pipeline, "in,n\na,1\n", format="parquet")["content"])
    run = site.run(pipeline, packed, filename="bill.parquet.gz")
    assert run["content"].startswith(b"PAR1")
    assert site.get(f"runs/{run['id']}/rows/")["results"][0]["cells"]["out"] == "A"
    assert site.rows(site.lookup(packed, "in")) == [{"in": "a", "n": "1", "out": "A"}]


def test_too_many_parts_and_too_many_unpacked_bytes_are_refused(
    site, pipeline, monkeypatch, settings
):
    archive = zipped({f"{n}.csv": "in,n\n" + "a,1\n" * 5000 for n in range(3)})
    settings.MAX_RUN_BYTES = 50_000
    refused(lambda: site.run(pipeline, archive), "size limit")
    settings.MAX_RUN_BYTES = 500_000
    monkeypatch.setattr(file_sets, "MOST_PARTS", 2)
    refused(lambda: site.run(pipeline, archive), "3 parts", "limit of 2")
    refused(lambda: site.run(pipeline, PARTS), "3 parts", "limit of 2")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_the_parts_that_the_current_manifest_lists_are_read(site, pipeline, layout):
    old, new = delivery(layout, 1, ["a", "a", "a"]), delivery(layout, 2, ["b", "ab"])
    run = site.run(pipeline, tarred(old | new, "gz"), format="csv")
    assert [row["out"] for row in records(run["content"])] == ["B", "A", "B"]
    lost = list(new)[1]
    broken = {name: content for name, content in new.items() if name != lost}
    refused(lambda: site.run(pipeline, zipped(broken)), lost.rpartition("/")[2], "missing")


@pytest.mark.parametrize("layout", ["data_exports", "azure"])
def test_a_row_count_other_than_the_manifests_fails_the_run(site, pipeline, layout):
    files = delivery(layout, 1, ["ab", "ab"])
    name = next(iter(files))
    files[name] = delivery(layout, 1, ["a", "ab"])[name]
    flat = {path.rpartition("/")[2]: content for path, content in files.items()}
    refused(lambda: site.run(pipeline, flat), "anifest.json", "lists", "rows, but")


def test_a_folder_or_a_manifest_in_a_bucket_is_one_run(site, s3, scope, pipeline):
    def start(address):
        given = {"pipeline": pipeline["id"], "object": address, "format": "csv"}
        return site.finish(site.post("runs/", given))

    BucketGrant.objects.create(bucket=s3.bucket, prefix="team")
    for name, content in (PARTS | {"_SUCCESS": "", "_temporary/0.csv": "in\nz\n"}).items():
        s3.put(f"team/plain/{name}", content)
    assert (run := start(f"s3://{s3.bucket}/team/plain/"))["content"] == RESULT
    s3.put("team/plain/10.csv", "in,n\nb,4\n")
    assert site.finish(site.post(f"runs/{run['id']}/rerun/"))["content"] == RESULT + b"b,4,,B\n"
    refused(lambda: start(f"s3://{s3.bucket}/team/none/"), "no file")
    for layout in LAYOUTS:
        files = delivery(layout, 1, ["a", "b"])
        *_, manifest = [s3.put(f"team/copy/{name}", content) for name, content in files.items()]
        assert [row["out"] for row in records(start(manifest)["content"])] == ["A", "B"]


def test_a_manifest_reaches_nothing_outside_its_grant(site, s3, scope, pipeline):
    def start(*listed):
        address = s3.put("team/x-Manifest.json", json.dumps({"dataFiles": listed}))
        return site.finish(site.post("runs/", {"pipeline": pipeline["id"], "object": address}))

    BucketGrant.objects.create(bucket=s3.bucket, prefix="team")
    other = s3.put("other/bill.csv", "in,n\na,1\n")
    refused(lambda: start(other), "missing")
    refused(lambda: start("../other/bill.csv"), "leads out")
    own = s3.put("team/bill.csv", "in,n\na,1\n")
    refused(lambda: start(own, own), "twice")


def test_an_optional_field_may_be_missing(site, lookup):
    step = rule(lookup, default="none")
    refused(lambda: site.run(site.pipeline(step), "x,n\na,1\n"), "no field “in”")
    pipeline = site.pipeline(step, optional_fields=["in"])
    assert site.run(pipeline, "x,n\na,1\n")["content"] == b"x,n,out\na,1,none\n"
    assert site.run(pipeline, '{"x": 1}\n')["notices"] == []


def test_a_compressed_result(site, pipeline):
    run = site.run(pipeline, "in,n\na,1\n", compression="gzip")
    assert gzip.decompress(run["content"]) == b"in,n,out\na,1,A\n"
    assert site.get("downloads/")["results"][0]["name"] == "file-enriched.csv.gz"
    refused(lambda: site.run(pipeline, "in\na\n", compression="zstd", format="xlsx"), "already")


def test_a_file_is_run_as_of_an_earlier_run(site, lookup, pipeline):
    closed = site.run(pipeline, "in,n\na,1\n")
    site.version(lookup, "k,v\na,new\nb,new\n")
    run = site.run(pipeline, "in,n\nb,2\n", as_of=closed["id"])
    assert (run["content"], run["as_of"], run["stale"]) == (
        b"in,n,out\nb,2,B\n",
        closed["id"],
        True,
    )
    other = site.pipeline(rule(lookup))
    refused(lambda: site.run(other, "in,n\nb,2\n", as_of=closed["id"]), pipeline["name"])


def test_a_kept_run_does_not_expire(site, pipeline, cast, pages):
    kept, other, _ = (site.run(pipeline, PARTS) for _ in range(3))
    assert site.post(f"runs/{kept['id']}/", {"keep": True}, "PATCH")["keep"]
    assert pages(cast.viewer).get(pages.url("ingestion:list")).text.count(">Kept<") == 1
    age(400)
    assert site.finish(kept)["content"] == RESULT
    assert len(site.get(f"runs/{kept['id']}/rows/")["results"]) == 3
    refused(
        lambda: site.post(f"runs/{other['id']}/", {"keep": True}, "PATCH"), "removed", status=[409]
    )
    pages(cast.editor).post(pages.url("ingestion:keep", kept["id"]), {"keep": "false"})
    age(1)
    refused(lambda: site.finish(kept), "removed", status=[409])


def test_the_preview_shows_any_part_and_where_columns_differ(site, pipeline):
    preview = site.upload("runs/preview/", PARTS, pipeline=pipeline["id"], part=1)
    assert [part["lacks"] for part in preview["parts"]] == [["tag"], [], []]
    assert preview["rows"][0] == {"in": "b", "n": "2", "tag": "t", "out": "B"}
    assert (
        site.upload("runs/preview/", zipped(PARTS), pipeline=pipeline["id"], part=2)["rows"] == []
    )


def test_the_page_makes_one_run_or_a_run_each(site, pipeline, cast, pages):
    editor, form = pages(cast.editor), {"pipeline": pipeline["id"], "upload": uploads(site, PARTS)}
    together = form | {"together": "true"}
    assert "1.csv lacks tag" in editor.post(pages.url("ingestion:preview"), together).text
    editor.post(pages.url("ingestion:create"), together)
    [run] = site.get("runs/")["results"]
    assert site.finish(run)["content"] == RESULT
    for name in ("parts", "rejects", "rows"):
        assert "2.csv.gz" in editor.get(pages.url(f"ingestion:{name}", run["id"])).text
    editor.post(pages.url("ingestion:create"), form | {"together": "false"})
    assert len(site.get("runs/")["results"]) == 4
