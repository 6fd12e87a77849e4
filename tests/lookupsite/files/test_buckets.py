import pytest
from django.core.exceptions import ValidationError

from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.buckets import bucket_file, list_objects, write_object
from lookupsite.files.models import BucketGrant
from lookupsite.files.pieces import Piece
from lookupsite.tenants.scope import acting
from tests.support.s3 import configure


@pytest.fixture
def grant(scope, s3):
    return BucketGrant.objects.create(bucket=s3.bucket, prefix="team")


def test_a_granted_folder_can_be_listed_and_read(grant, s3):
    address = s3.put("team/bill.csv", b"a,b\n")
    s3.put("team-b/bill.csv", b"theirs")
    assert [found.address for found in list_objects(grant.address)] == [address]
    assert bucket_file(address).source().open().read() == b"a,b\n"


@pytest.mark.parametrize("key", ["team-b/bill.csv", "team/../bill.csv", "bill.csv", "team/a\nb"])
def test_nothing_outside_the_grant_is_asked_for(grant, s3, key):
    s3.intercept = (asked := []).append
    with pytest.raises(Refusal, match=grant.address):
        bucket_file(f"s3://{s3.bucket}/{key}")
    assert asked == []


def test_a_grant_serves_only_its_tenant_and_only_while_it_stands(grant, s3, cast):
    file = bucket_file(address := s3.put("team/bill.csv", b"a"))
    with acting(cast.other_tenant), pytest.raises(Refusal, match="no bucket"):
        bucket_file(address)
    grant.delete()
    with pytest.raises(Refusal, match="no bucket"):
        file.source()


def test_an_object_that_changes_is_refused_rather_than_mixed(grant, s3):
    file = bucket_file(s3.put("team/bill.csv", b"old"))
    s3.put("team/bill.csv", b"new")
    with pytest.raises(Refusal, match="changed"):
        file.source().open().read()


def test_writing_needs_its_own_leave(grant, s3, either_store):
    with store.create(key := store.folder("piece")) as file:
        file.write(b"ab")
    with pytest.raises(Refusal, match="write"):
        write_object(f"{grant.address}out.csv", [Piece(key, 2)])
    BucketGrant.objects.update(can_write=True)
    write_object(f"{grant.address}out.csv", [Piece(key, 2)] * 2)
    assert s3.get("team/out.csv") == b"abab"


@pytest.mark.parametrize("prefix", ["", "site", "site/inner/"])
def test_the_sites_own_files_cannot_be_granted(settings, prefix):
    configure(settings, "s3://ours/site")
    BucketGrant(bucket="ours", prefix="site-inbox").clean()
    with pytest.raises(ValidationError):
        BucketGrant(bucket="ours", prefix=prefix).clean()


def test_a_page_says_when_s3_is_away(cast, grant, s3, pages, monkeypatch):
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda _: None)
    s3.intercept = lambda _: 503
    browser = pages(cast.editor)
    browser.raise_request_exception = False
    answer = browser.post(pages.url("ingestion:create"), {"object": f"{grant.address}bill.csv"})
    assert (answer.status_code, "briefly unavailable" in answer.text) == (503, True)
