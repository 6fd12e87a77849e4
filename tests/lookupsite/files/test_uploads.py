import os

import pytest

from lookupsite.errors import Refusal
from lookupsite.files.uploads import finished_upload
from lookupsite.tenants.scope import acting
from tests.support.site import refused

PART = 5 << 20


def content(upload_id):
    with finished_upload(upload_id).source().open() as file:
        return file.read()


def test_a_broken_upload_resumes_with_the_parts_that_are_missing(
    site, scope, either_store, settings
):
    settings.UPLOAD_PART_BYTES, data = PART, os.urandom(PART + 10)
    upload = site.post("uploads/", {"name": "bill.csv", "size": len(data)})
    path, (first, second) = f"uploads/{upload['id']}/", upload["parts"]
    site.send_part(second, data[PART:])
    site.send_part(first, data[:100])
    assert [part["done"] for part in site.get(path)["parts"]] == [False, True]
    refused(lambda: site.post(f"{path}finish/"), "whole: 1.")
    with pytest.raises(Refusal, match="not finished"):
        content(upload["id"])
    site.send_part(site.get(path)["parts"][0], data[:PART])
    assert [site.post(f"{path}finish/")["finished"] for _ in range(2)] == [True, True]
    assert content(upload["id"]) == data


def test_an_empty_file_can_be_uploaded(site, scope, either_store):
    assert content(site.resumable(b"")) == b""


def test_a_finished_upload_cannot_be_changed(site, scope):
    upload = site.post("uploads/", {"name": "a.csv", "size": 3})
    [part] = upload["parts"]
    assert [site.send_part(part, data) for data in (b"abcd", b"abc")] == [400, 200]
    site.post(f"uploads/{upload['id']}/finish/")
    assert (site.send_part(part, b"xyz"), content(upload["id"])) == (409, b"abc")


def test_a_part_needs_its_signature(site):
    [part] = site.post("uploads/", {"name": "a.csv", "size": 3})["parts"]
    assert site.send_part({"url": part["url"][:-2]}, b"abc") == 403


def test_a_file_over_the_limit_is_refused_before_it_is_sent(site):
    refused(lambda: site.post("uploads/", {"name": "a", "size": 101 << 30}), "limit", "100 GB")


def test_a_huge_upload_has_a_bounded_number_of_parts(site):
    parts = site.post("uploads/", {"name": "a", "size": 50 << 30})["parts"]
    assert (len(parts), sum(part["size"] for part in parts)) == (1000, 50 << 30)


def test_another_tenant_cannot_use_an_upload(cast, site):
    upload_id = site.resumable(b"abc")
    with acting(cast.other_tenant), pytest.raises(Refusal, match="unknown"):
        finished_upload(upload_id)
