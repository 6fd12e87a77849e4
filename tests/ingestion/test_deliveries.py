from datetime import timedelta

import pytest

from ingestion import tasks
from ingestion.services import arrivals
from lookupsite.files.models import BucketGrant
from lookupsite.jobs.worker import in_process, ready_jobs
from lookupsite.tenants.scope import all_tenants
from tests.support.engine import zipped
from tests.support.exports import LAYOUTS, delivery
from tests.support.site import records, rule


class Watched:
    def __init__(self, site, s3):
        self.site, self.s3, folder = site, s3, f"s3://{s3.bucket}/team"
        BucketGrant.objects.create(bucket=s3.bucket, prefix="team", can_write=True)
        pipeline = site.pipeline(rule(site.lookup("k,v\na,A\nb,B\n")))
        self.given = {"source": f"{folder}/in", "destination": f"{folder}/out", "format": "csv"}
        self.given["pipeline"] = pipeline["id"]
        self.id = site.post("watches/", self.given)["id"]

    def put(self, files):
        for name, content in files.items():
            self.s3.put(f"team/in/{name}", content)

    def check(self, files=None):
        self.put(files or {})
        with in_process(), all_tenants():
            tasks.check_watches()

    def results(self):
        contents = (records(self.s3.get(key)) for key in sorted(self.s3.keys("team/out")))
        return [" ".join(row["out"] + row["n"] for row in rows) for rows in contents]

    def runs(self):
        return self.site.get("runs/")["results"]

    def error(self):
        return self.site.get(f"watches/{self.id}/")["error"]


@pytest.fixture
def watched(site, s3, scope):
    return Watched(site, s3)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_period_has_one_result_which_each_whole_delivery_replaces(watched, layout, mailoutbox):
    for number, parts, result in ((1, ["a", "a", "b"], "A1 A1 B1"), (2, ["b", "a"], "B2 A2")):
        before = watched.results()
        for name, content in delivery(layout, number, parts).items():
            assert watched.results() in (before, [result])
            watched.check({name: content})
            assert "anifest" in name or len(watched.runs()) == number - 1
        watched.check()
        assert (watched.results(), len(watched.runs())) == ([result], number)
    watched.check(delivery(layout, 3, ["b"], month=2))
    assert watched.results() == ["B2 A2", "B3"]
    assert (watched.error(), mailoutbox) == (None, [])


def test_the_page_and_the_api_list_periods(watched, site, cast, pages):
    watched.check(delivery("cur", 1, ["a"]) | delivery("cur", 1, ["b"], month=2))
    watched.check(dict(list(delivery("cur", 2, ["a", "b"]).items())[1:]))
    february, january = site.get(f"watches/{watched.id}/arrivals/")["results"]
    assert (february["name"], february["status"]) == ("cur/bill/20260201-20260301", "done")
    assert (january["status"], january["run"]) == ("failed", watched.runs()[0]["id"])
    assert january["result"].endswith("/team/out/cur/bill/20260101-20260201.csv")
    text = pages(cast.viewer).get(pages.url("ingestion:watch", watched.id)).text
    assert "bill-1.csv.gz" in text
    assert "From an earlier delivery" in text


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_missing_part_fails_once_and_the_delivery_runs_when_it_comes(watched, layout, mailoutbox):
    files = delivery(layout, 1, ["a", "b"])
    late = {(name := list(files)[1]): files.pop(name)}
    watched.check(files)
    watched.check()
    assert name.rpartition("/")[2] in watched.error()
    assert (watched.results(), len(mailoutbox)) == ([], 1)
    watched.check(late)
    assert (watched.results(), watched.error()) == (["A1 B1"], None)


def test_a_delivery_that_changes_while_it_is_read_is_run_again(watched, s3, mailoutbox):
    coming = [delivery("data_exports", 2, ["b", "b"])]

    def overwrite(request):
        if coming and request["REQUEST_METHOD"] == "GET" and "00002" in request["PATH_INFO"]:
            watched.put(coming.pop())

    s3.intercept = overwrite
    watched.check(delivery("data_exports", 1, ["a", "a"]))
    assert (watched.results(), watched.runs()[0]["error_code"]) == ([], "changed")
    watched.check()
    assert (watched.results(), watched.error(), mailoutbox) == (["B2 B2"], None, [])


def test_parts_that_are_newer_than_their_manifest_wait_for_the_next(watched, monkeypatch):
    def listing(prefix):
        for found in real(prefix):
            age = timedelta(minutes=5 * ("Manifest" in found.address))
            yield found._replace(modified=found.modified - age)

    real = arrivals.list_objects
    monkeypatch.setattr(arrivals, "list_objects", listing)
    watched.check(delivery("data_exports", 1, ["a", "b"]))
    assert watched.runs() == []
    monkeypatch.setattr("lookupsite.files.sets.MANIFEST_WAIT", timedelta(0))
    watched.check()
    assert watched.results() == ["A1 B1"]


def test_an_earlier_delivery_does_not_stand_in_for_a_damaged_manifest(watched):
    watched.put(delivery("azure", 1, ["a"]))
    watched.check(files := delivery("azure", 2, ["b"]))
    watched.check({list(files)[-1]: '{"blobs": [{'})
    assert "damaged" in watched.error()
    assert watched.results() == ["B2"]


def test_a_period_run_again_in_another_format_still_has_one_result(watched, site, s3):
    watched.check(delivery("data_exports", 1, ["a"]))
    site.post(f"runs/{watched.runs()[0]['id']}/rerun/", {"compression": "gzip"})
    assert s3.keys("team/out") == ["team/out/focus/bill/BILLING_PERIOD=2026-01/result.csv.gz"]


def test_a_new_watch_in_another_format_replaces_only_the_old_watchs_result(watched, site, s3):
    watched.check(delivery("cur", 1, ["a"]))
    s3.put(own := "team/out/cur/bill/20260101-20260201.xlsx", "the analyst's own")
    site.post(f"runs/{watched.runs()[0]['id']}/", method="DELETE")
    site.post(f"watches/{watched.id}/", method="DELETE")
    site.post("watches/", watched.given | {"format": "jsonl"})
    assert s3.keys("team/out") == [own.replace("xlsx", "jsonl"), own]


def restart(watched, **changes):
    watched.site.post(f"watches/{watched.id}/", method="DELETE")
    watched.id = watched.site.post("watches/", watched.given | changes)["id"]


def test_a_new_watch_leaves_the_results_in_a_folder_within_its_destination(watched, s3):
    restart(watched, destination=watched.given["destination"] + "/audit")
    watched.check({"eu/bill.csv": "in,n\na,1\n"})
    restart(watched)
    assert s3.keys("team/out") == ["team/out/audit/eu/bill.csv", "team/out/eu/bill.csv"]


def test_a_new_watch_leaves_the_results_of_files_with_like_names(watched, s3):
    watched.check({"a.csv": "in,n\na,1\n"})
    watched.check({"a.zip": zipped({"a.csv": "in,n\nb,2\n"})})
    s3.client.delete_object(Bucket=s3.bucket, Key="team/in/a.csv")
    restart(watched)
    assert watched.results() == ["A1", "B2"]


def test_a_moved_export_replaces_only_the_result_of_its_own_name(watched, s3):
    period = "cur/bill/20260101-20260201"
    watched.check({f"{period}.credits.csv": "in,n\na,1\n"})
    watched.check(files := delivery("cur", 1, ["a"]))
    for name, content in files.items():
        s3.put(f"team/moved/{name}", content)
    restart(watched, source=f"s3://{s3.bucket}/team/moved", format="jsonl")
    assert s3.keys("team/out") == [f"team/out/{period}.credits.csv", f"team/out/{period}.jsonl"]


def test_the_old_result_stays_until_all_of_the_new_one_is_sent(watched, site, s3, either_store):
    def rerun(refused, format_="jsonl"):
        def intercept(request):
            if "/team/out/" in request["PATH_INFO"]:
                shown.append((request["REQUEST_METHOD"], s3.keys("team/out")))
                return 403 if request["REQUEST_METHOD"] == refused else None
            return None

        shown, s3.intercept = [], intercept
        site.post(f"runs/{watched.runs()[0]['id']}/rerun/", {"format": format_})
        return shown

    watched.check({"bill.csv": "in,n\na,1\n"})
    old = ["team/out/bill.csv"]
    for method in ("PUT", "DELETE"):
        rerun(refused=method)
        [arrival] = site.get(f"watches/{watched.id}/arrivals/")["results"]
        assert (arrival["status"], s3.keys("team/out")) == ("failed", old)
        assert arrival["result"].endswith(old[0])
    rerun("DELETE", "csv")
    assert watched.runs()[0]["status"] == "done"  # the name that was never written needs no delete
    assert rerun(None) == [("POST", old), ("PUT", old), ("DELETE", old), ("POST", [])]
    assert s3.keys("team/out") == ["team/out/bill.jsonl"]


def test_two_runs_of_a_period_take_turns_to_write(watched, site, s3):
    watched.check(delivery("azure", 1, ["a"]))
    [run] = watched.runs()
    with site.jobs_held():
        for format_ in ("parquet", "jsonl"):
            site.post(f"runs/{run['id']}/rerun/", {"format": format_})
        assert ready_jobs().filter(kind="runs.begin").count() == 1
    assert s3.keys("team/out") == ["team/out/azure/bill/20260101-20260201.jsonl"]


def test_an_object_that_returns_to_earlier_content_is_run_again(watched):
    for value in "aba":
        watched.check({"bill.csv": f"in,n\n{value},1\n"})
        assert watched.results() == [f"{value.upper()}1"]


def test_a_failed_object_shows_in_the_watchs_error_until_it_is_replaced_or_gone(watched, s3):
    watched.check({"one.csv": "x,n\na,1\n", "two.csv": "x,n\na,1\n"})
    watched.check()
    assert "no field “in”" in watched.error()
    assert "1 more" in watched.error()
    watched.check({"one.csv": "in,n\na,1\n"})
    assert "two.csv" in watched.error()
    s3.client.delete_object(Bucket=s3.bucket, Key="team/in/two.csv")
    watched.check()
    assert watched.error() is None


@pytest.mark.parametrize("files", [{"bill.csv": "in,n\na,1\n"}, delivery("azure", 1, ["a"])])
def test_an_archived_object_is_run_once_it_is_restored(watched, s3, files, mailoutbox):
    watched.put(files)
    name, content = next(iter(files.items()))
    place = {"Bucket": s3.bucket, "Key": f"team/in/{name}"}
    s3.client.put_object(**place, Body=content, StorageClass="GLACIER")
    for _ in range(3):
        watched.check()
    assert "archived" in watched.error()
    assert len(mailoutbox) <= 2
    s3.client.restore_object(**place, RestoreRequest={"Days": 1})
    watched.check()
    assert (watched.results(), watched.error()) == (["A1"], None)


def test_a_manifest_hides_no_file_that_is_given_beside_it(site):
    pipeline, export = site.pipeline(), delivery("azure", 1, ["x"]) | delivery("azure", 2, ["b"])
    run = site.run(
        pipeline, {"a.csv": "in,n\na,0\n", "export.zip": zipped(export), "c.csv": "in,n\nc,0\n"}
    )
    assert [row["in"] for row in records(run["content"])] == ["a", "b", "c"]
    loose = {path.rpartition("/")[2]: content for path, content in export.items()}
    run = site.run(pipeline, loose | {"other.csv": "in,n\na,0\n"})
    assert run["notices"] == ["Passed over 1 file that no current manifest lists: “other.csv”."]
