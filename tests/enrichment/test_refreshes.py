import json
from datetime import timedelta
from unittest import mock

import pytest
from django.utils import timezone

from enrichment.models import Refresh
from enrichment.services import builds
from enrichment.tasks import queue_refreshes
from lookupsite.files.buckets import list_objects
from lookupsite.files.models import BucketGrant, StoredFile, UrlGrant
from lookupsite.jobs.worker import in_process
from lookupsite.tenants.scope import all_tenants
from tests.support.site import refused

FOUR_ROWS = b"k,v\na,1\nb,2\nc,3\nd,4\n"


@pytest.fixture
def address(s3, scope):
    BucketGrant.objects.create(bucket=s3.bucket, prefix="tables/")
    return s3.put("tables/codes.csv", FOUR_ROWS)


@pytest.fixture
def lookup(site, address):
    made = site.lookup("k,v\na,0\n")
    site.post(f"lookups/{made['id']}/refresh/", {"address": address, "minutes": 5}, "PUT")
    return made


def check(site, lookup, due=True):
    with in_process(), all_tenants():
        if due:
            Refresh.objects.update(due_at=timezone.now())
        queue_refreshes()
    now = site.get(f"lookups/{lookup['id']}/")
    return now["latest_version"], now["status"]


def test_a_version_from_an_object_keeps_its_own_copy_of_the_file(site, s3, address):
    lookup = site.post("lookups/", {"name": "Codes", "key": ["k"], "object": address})
    s3.put("tables/codes.csv", b"changed")
    assert site.send("GET", f"lookups/{lookup['id']}/versions/1/original/") == FOUR_ROWS


def test_a_lookup_is_refreshed_when_due_and_only_if_its_object_changed(site, s3, lookup):
    assert check(site, lookup) == check(site, lookup) == (2, "active")
    s3.put("tables/codes.csv", b"k,v\na,9\nb,9\n")
    assert check(site, lookup, due=False) == (2, "active")
    assert check(site, lookup) == (3, "active")
    site.send("DELETE", f"lookups/{lookup['id']}/refresh/")
    s3.put("tables/codes.csv", FOUR_ROWS)
    assert check(site, lookup) == (3, "active")


@pytest.mark.parametrize(
    ("content", "status", "words"),
    [(b"k,v\na,1\n", "held", "from 4 to 1"), (b"k,v\na,one\n", "failed", "Line 2")],
)
def test_a_suspect_refresh_is_not_used_and_is_mailed_about(
    site, s3, lookup, cast, mailoutbox, content, status, words
):
    check(site, lookup)
    s3.put("tables/codes.csv", content)
    assert check(site, lookup) == check(site, lookup) == (3, status)
    assert sorted(mail.to[0] for mail in mailoutbox) == [cast.admin.email, cast.editor.email]
    assert words in mailoutbox[0].body


def test_an_object_that_has_gone_is_mailed_about_once(site, s3, lookup, mailoutbox):
    s3.client.delete_object(Bucket=s3.bucket, Key="tables/codes.csv")
    assert check(site, lookup) == check(site, lookup) == (1, "active")
    assert len(mailoutbox) == 2
    assert "codes.csv" in site.get(f"lookups/{lookup['id']}/refresh/")["error"]


def test_only_a_granted_object_can_be_followed(site, s3, lookup, pages, cast):
    outside = {"address": s3.put("secret/codes.csv", FOUR_ROWS), "minutes": 5, "mode": "merge"}
    refused(lambda: site.post(f"lookups/{lookup['id']}/refresh/", outside, "PUT"), "grant")
    editor, url = pages(cast.editor), pages.url("enrichment:refresh", lookup["id"])
    assert 'role="alert"' in editor.post(url, outside).text
    editor.post(url, outside | {"address": f"s3://{s3.bucket}/tables/other.csv"})
    assert "tables/other.csv" in editor.get(pages.url("enrichment:detail", lookup["id"])).text
    assert site.get(f"lookups/{lookup['id']}/refresh/")["mode"] == "merge"


def test_a_stale_dialog_neither_stops_nor_restarts_a_refresh_unasked(site, lookup, pages, cast):
    editor, url = pages(cast.editor), pages.url("enrichment:refresh", lookup["id"])
    path = f"lookups/{lookup['id']}/refresh/"

    def seen(page):
        return {"seen": json.dumps(page.context["form"].seen)}

    stale = seen(editor.get(url))
    values = {"address": site.get(path)["address"], "minutes": 77, "mode": "merge"}
    site.post(path, values, "PUT")
    editor.post(url, stale | {"stop": "on"})
    assert site.get(path)["minutes"] == 77

    editor.post(url, seen(editor.get(url)) | {"stop": "on"})
    asked = editor.post(url, stale | values)
    assert "The refresh is now off" in asked.text
    editor.post(url, seen(asked) | values)
    assert site.get(path)["minutes"] == 77


def follow(site, lookup, address):
    site.post(f"lookups/{lookup['id']}/refresh/", {"address": address}, "PUT")


def test_a_folder_makes_a_version_only_when_its_content_changes(site, s3, address, pages, cast):
    s3.put("tables/more.csv", b"k,v\ne,5\n")
    form = {"name": "Codes", "key": "k", "object": address.removesuffix("codes.csv"), "minutes": 60}
    pages(cast.editor).post(pages.url("enrichment:create"), form)
    [lookup] = site.get("lookups/")["results"]
    assert check(site, lookup) == (1, "active")
    files = set(StoredFile.objects.all())
    s3.put("tables/_SUCCESS", b"")
    s3.client.delete_object(Bucket=s3.bucket, Key="tables/more.csv")
    s3.put("tables/renamed.csv", b"k,v\ne,5\n")
    assert check(site, lookup) == check(site, lookup) == (1, "active")
    assert set(StoredFile.objects.all()) == files
    s3.put("tables/z.csv", b"k,v\nf,6\n")
    assert (check(site, lookup), len(site.current(lookup))) == ((2, "active"), 6)
    s3.client.delete_object(Bucket=s3.bucket, Key="tables/codes.csv")
    assert check(site, lookup) == (3, "held")


@pytest.mark.parametrize("followed", ["bill/", "bill/manifest.json"])
def test_a_delivery_of_the_same_rows_makes_no_version(site, s3, scope, followed):
    def deliver(number, *parts, missing=()):
        keys = [s3.put(f"bill/{number}/{n}.csv", b"k,v\n" + row) for n, row in enumerate(parts)]
        s3.put("bill/manifest.json", json.dumps({"dataFiles": [*keys, *missing]}).encode())
        return check(site, lookup)

    BucketGrant.objects.create(bucket=s3.bucket, prefix="bill/")
    follow(site, lookup := site.lookup("k,v\na,0\n"), f"s3://{s3.bucket}/{followed}")
    assert deliver(1, b"a,1\n", b"b,2\n") == deliver(2, b"a,1\n", b"b,2\n") == (2, "active")
    assert deliver(3, b"a,3\n", missing=[f"s3://{s3.bucket}/bill/3/late.csv"]) == (3, "failed")
    assert "late.csv" in site.get(f"lookups/{lookup['id']}/refresh/")["error"]
    assert check(site, lookup) == (3, "failed")
    assert deliver(3, b"a,3\n") == (4, "active")
    assert site.current(lookup) == [{"k": "a", "v": "3"}]


@pytest.mark.parametrize("followed", ["bill/", "bill/20260101-20260201/manifest.json"])
def test_half_an_overwritten_delivery_makes_no_version(site, s3, scope, monkeypatch, followed):
    def listing(prefix):
        for found in list_objects(prefix):
            age = timedelta(minutes=5 * (found.address in old))
            yield found._replace(modified=start - age)

    def put(name, content):
        old.discard(address := s3.put(f"bill/20260101-20260201/{name}", content))
        return address

    old, start = set(), timezone.now()
    monkeypatch.setattr("lookupsite.files.sets.list_objects", listing)
    BucketGrant.objects.create(bucket=s3.bucket, prefix="bill/")
    parts = [put("1.csv", "k,v\na,1\n"), put("2.csv", "k,v\nb,1\n")]
    old |= {*parts, put("manifest.json", manifest := json.dumps({"dataFiles": parts}))}
    follow(site, lookup := site.lookup("k,v\na,0\n"), f"s3://{s3.bucket}/{followed}")
    assert check(site, lookup) == (2, "active")
    put("1.csv", "k,v\na,2\n")
    assert check(site, lookup) == (2, "active")
    put("2.csv", "k,v\nb,2\n")
    put("manifest.json", manifest)
    assert check(site, lookup) == (3, "active")
    assert [row["v"] for row in site.current(lookup)] == ["2", "2"]


def test_a_manifest_at_a_url_is_followed_with_its_parts(site, scope, remote):
    UrlGrant.objects.get_or_create(address=remote.serve("/bill/", b""))
    lookup = site.lookup("k,v\na,0\n")
    for number, (value, version) in enumerate([(b"1", 2), (b"1", 2), (b"2", 3)]):
        remote.serve(f"/bill/{number}.csv", b"k,v\na,%s\n" % value)
        manifest = json.dumps({"reportKeys": [f"bill/{number}.csv"]}).encode()
        follow(site, lookup, remote.serve("/bill/manifest.json", manifest))
        assert check(site, lookup) == (version, "active")
    assert site.current(lookup) == [{"k": "a", "v": "2"}]
    remote.serve("/bill/2.csv", b"k,v\na,3\na,4\n")  # the server gives no ETag to ask with
    assert check(site, lookup) == check(site, lookup) == (4, "failed")


@pytest.mark.parametrize(
    ("renames", "feed", "row"),
    [
        ({"x": "East"}, b"k,x,y\na,1,2\n", {"East": "1", "y": "2"}),
        ({"x": "East"}, b"k,East,y\na,1,2\n", {"East": "1", "y": "2"}),
        ({"x": "y", "y": "x"}, b"k,x,y\na,1,2\n", {"y": "1", "x": "2"}),
        ({"x": "East"}, b'{"k": "a", "x": 1, "y": 2}\n', {"East": "1", "y": "2"}),
    ],
)
def test_after_a_rename_a_refresh_is_built_once(site, s3, address, renames, feed, row):
    follow(site, lookup := site.lookup("k,x,y\na,0,0\n"), s3.put("tables/feed", feed))
    site.post(f"lookups/{lookup['id']}/edits/", {"rename_columns": renames})
    with mock.patch.object(builds, "from_file", wraps=builds.from_file) as built:
        assert check(site, lookup) == (3, "active")
    assert (built.call_count, site.current(lookup)) == (1, [{"k": "a", **row}])
