import gzip
from datetime import timedelta

import pytest
from django.db.models import F, Q

from ingestion import tasks
from ingestion.models import Arrival, Watch
from ingestion.services import arrivals
from lookupsite.files.models import BucketGrant, StoredFile
from lookupsite.jobs.models import Job
from lookupsite.jobs.queue import announce
from lookupsite.jobs.worker import claim, in_process, perform
from lookupsite.tenants.scope import all_tenants
from tests.support.site import refused, rule


@pytest.fixture
def pipeline(site, s3, scope):
    BucketGrant.objects.create(bucket=s3.bucket, prefix="team", can_write=True)
    return site.pipeline(rule(site.lookup("k,v\na,b\n")))


@pytest.fixture
def watch(site, s3, pipeline):
    def add(source="in", destination="out", **fields):
        folders = {"source": source, "destination": destination}
        given = {name: f"s3://{s3.bucket}/team/{path}" for name, path in folders.items()}
        return site.post("watches/", {"pipeline": pipeline["id"], **given, **fields})

    return add


def check():
    with in_process(), all_tenants():
        tasks.check_watches()


def test_a_run_starts_from_a_granted_object_only(site, s3, pipeline):
    def start(key):
        return site.post("runs/", {"pipeline": pipeline["id"], "object": s3.put(key, "in\na\n")})

    assert site.finish(start("team/bill.csv"))["content"] == b"in,out\na,b\n"
    refused(lambda: start("team-b/bill.csv"), "may not read")


def test_an_object_that_changes_fails_its_run_and_running_again_takes_the_new_one(
    site, s3, pipeline
):
    with site.jobs_held():
        address = s3.put("team/bill.csv", "in\na\n")
        run = site.post("runs/", {"pipeline": pipeline["id"], "object": address})
        s3.put("team/bill.csv", "in\nz\n")
    refused(lambda: site.finish(run), "changed")
    assert site.finish(site.post(f"runs/{run['id']}/rerun/"))["content"] == b"in,out\nz,\n"


def test_a_check_asked_for_during_another_follows_it(site, s3, watch):
    with site.jobs_held():
        made = watch()
        under_way = claim(Q(subject=made["id"]))
        for _ in range(2):
            site.post(f"watches/{made['id']}/check/")
        perform(under_way)
        s3.put("team/in/late.csv", "in\na\n")
        assert Job.objects.filter(subject=made["id"], status="queued").count() == 1
    with in_process():
        announce(made["id"], 1)
    assert s3.keys("team/out") == ["team/out/late.csv"]


def test_each_object_is_run_once_and_again_only_when_it_is_replaced(site, s3, watch):
    s3.put("team/in/2026/may.csv", "in\na\n")
    s3.put("team/in/_SUCCESS", "")
    s3.put("team/in/_temporary/part-0.csv", "in\na\n")
    s3.put("team/inbox/other.csv", "in\na\n")
    watch()
    assert s3.get("team/out/2026/may.csv") == b"in,out\na,b\n"
    [run] = site.get("runs/")["results"]
    assert run["delivered_to"] == f"s3://{s3.bucket}/team/out/2026/may.csv"
    site.post(f"runs/{run['id']}/", method="DELETE")
    check()
    assert site.get("runs/")["results"] == []
    s3.put("team/in/2026/may.csv", "in\nz\n")
    check()
    assert s3.get("team/out/2026/may.csv") == b"in,out\nz,\n"
    assert len(site.get("runs/")["results"]) == len(s3.keys("team/out")) == 1


def test_the_same_bytes_under_a_new_etag_are_not_run_again(site, s3, watch):
    def put(body):
        where = {"Bucket": s3.bucket, "Key": "team/in/may.csv"}
        s3.client.put_object(**where, Body=body, ChecksumAlgorithm="SHA256")
        check()
        return site.get("runs/")["results"]

    watch()
    [run] = put(b"in\na\n")
    for model in (Arrival, StoredFile):  # as if KMS had given the first upload another
        model.objects.update(etag='"earlier"')
    assert len(put(b"in\na\n")) == 1
    assert site.get(f"runs/{run['id']}/rows/")["results"][0]["cells"] == {"in": "a", "out": "b"}
    assert len(put(b"in\nz\n")) == 2


def test_results_of_like_named_objects_do_not_replace_each_other(s3, watch):
    s3.put("team/in/a.csv", "in\na\n")
    s3.put("team/in/a.csv.gz", gzip.compress(b"in\nz\n"))
    watch()
    assert {s3.get(key) for key in s3.keys("team/out")} == {b"in,out\na,b\n", b"in,out\nz,\n"}


def test_a_failed_object_is_mailed_once_and_delivered_when_it_is_run_again(
    site, s3, watch, pipeline, mailoutbox
):
    s3.put("team/in/a.csv", "name\na\n")
    watch(format="jsonl")
    check()
    assert [message.subject for message in mailoutbox] == ["The run of a.csv failed"]
    assert s3.keys("team/out") == []
    site.post(f"pipelines/{pipeline['id']}/", {"aliases": {"in": ["name"]}}, "PATCH")
    site.post(f"runs/{site.get('runs/')['results'][0]['id']}/rerun/")
    assert s3.get("team/out/a.jsonl") == b'{"name":"a","out":"b"}\n'


def test_objects_wait_while_the_pipeline_is_paused_or_too_many_are_under_way(
    site, s3, watch, pipeline, monkeypatch
):
    monkeypatch.setattr(arrivals, "MOST_AT_ONCE", 1)
    site.post(f"pipelines/{pipeline['id']}/pause/")
    s3.put("team/in/a.csv", "in\na\n")
    s3.put("team/in/b.csv", "in\na\n")
    watch()
    site.post(f"pipelines/{pipeline['id']}/resume/")
    for delivered in range(3):
        assert len(s3.keys("team/out")) == delivered
        check()


def test_an_object_that_cannot_be_opened_does_not_hold_up_the_rest(site, s3, watch):
    s3.put("team/in/a.csv", "in\na\n")
    s3.put("team/in/b.csv", "in\na\n")
    s3.intercept = lambda request: request["PATH_INFO"].endswith("/in/a.csv") and 403
    assert "a.csv" in site.get(f"watches/{watch()['id']}/")["error"]
    assert s3.keys("team/out") == ["team/out/b.csv"]


def test_a_watch_can_pass_over_what_is_there_already(site, s3, watch):
    s3.put("team/in/old.csv", "in\na\n")
    with site.jobs_held():
        watch(existing=False)
        Watch.objects.update(since=F("since") + timedelta(seconds=1))  # S3 keeps whole seconds
    assert site.get("runs/")["results"] == []


def test_a_withdrawn_grant_is_shown_and_mailed_once(site, watch, mailoutbox):
    added = watch()
    BucketGrant.objects.all().delete()
    check()
    check()
    assert "no bucket" in site.get(f"watches/{added['id']}/")["error"]
    assert len(mailoutbox) == 1


def test_watches_that_would_feed_themselves_or_clash_are_refused(watch):
    refused(lambda: watch("in", "in/done"), "without end")
    watch("in", "out")
    refused(lambda: watch("in/more", "elsewhere"), "already")
    refused(lambda: watch("other", "out/more"), "replace each other")
    watch("out", "final")
    refused(lambda: watch("final", "in"), "without end")
    refused(lambda: watch("third", "../private"), "may not write")


def test_the_panel_adds_and_removes_a_watch(site, s3, pipeline, cast, pages):
    editor, folder = pages(cast.editor), f"s3://{s3.bucket}/team/"
    new = pages.url("ingestion:new_watch", pipeline["id"])
    assert "may not write" in editor.post(new, {"source": folder, "destination": "s3://x/"}).text
    editor.post(new, {"source": f"{folder}in", "destination": f"{folder}out"})
    assert f"{folder}in/" in editor.get(pages.url("ingestion:watches", pipeline["id"])).text
    editor.post(pages.url("ingestion:stop_watch", site.get("watches/")["results"][0]["id"]))
    assert site.get("watches/")["results"] == []
