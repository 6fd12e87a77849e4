"""Granted buckets and signed addresses, with every part of the site in its own process."""

import os
import threading

import pytest
from playwright.sync_api import expect

from tests.support.processes import eventually
from tests.support.site import rule, table

NAME = "Bill 9.41\N{NARROW NO-BREAK SPACE}AM (é+&=%20).csv"


@pytest.fixture
def bucket(stack, live):
    return stack.grant_bucket(live)


def test_a_watch_runs_each_object_once_and_again_when_it_is_replaced(stack, live, bucket):
    def delivered(count):
        site.post(f"watches/{watch['id']}/check/")
        eventually(lambda: len(site.get("runs/")["results"]) == count, 90)
        stack.settle()
        assert len(site.get("runs/")["results"]) == count
        return s3.get_object(Bucket=bucket, Key=f"out/{NAME}")["Body"].read()

    site, s3 = live.site, stack.s3.client
    pipeline = site.pipeline(rule(site.lookup("k,v\na,1\n")))
    rows = [("a", f"{n:0>110}") for n in range(60_000)]  # the result is joined from parts
    s3.put_object(Bucket=bucket, Key=f"in/{NAME}", Body=table([("in", "note"), *rows]))
    places = {"source": f"s3://{bucket}/in/", "destination": f"s3://{bucket}/out/"}
    watch = site.post("watches/", {"pipeline": pipeline["id"], **places})
    expected = table([("in", "note", "out"), *((*row, 1) for row in rows)]).encode()
    assert hash(delivered(1)) == hash(delivered(1)) == hash(expected)
    s3.put_object(Bucket=bucket, Key=f"in/{NAME}", Body="in,note\nb,x\n")
    assert delivered(2) == b"in,note,out\nb,x,\n"


def test_a_watchs_page_follows_its_check_and_its_run_and_then_stops_asking(
    stack, live, bucket, page
):
    def hold(request):
        if request["PATH_INFO"].startswith(f"/{bucket}"):
            (may_write if request["REQUEST_METHOD"] == "PUT" else may_read).wait()

    site, may_read, may_write = live.site, threading.Event(), threading.Event()
    stack.s3.client.put_object(Bucket=bucket, Key="in/a.csv", Body="in\na\n")
    asked = {"source": f"s3://{bucket}/in/", "destination": f"s3://{bucket}/out/"}
    asked["pipeline"], stack.s3.intercept = site.pipeline()["id"], hold
    try:
        page.goto(live.url(f"watches/{site.post('watches/', asked)['id']}/"))
        expect(page.locator("#checked")).to_contain_text("Not checked yet")
        may_read.set()
        expect(page.get_by_role("row", name="a.csv")).to_contain_text("Running")
        expect(page.locator("#checked")).to_contain_text("Checked")
    finally:
        stack.s3.intercept = None
        may_read.set()
        may_write.set()
    expect(page.get_by_role("row", name="a.csv")).to_contain_text(f"s3://{bucket}/out/a.csv")
    expect(page.locator("#arrivals")).not_to_have_attribute("hx-trigger", "every 2s")
    expect(page.get_by_role("row", name="a.csv")).to_contain_text("Done")


def test_a_lookup_is_refreshed_from_its_object(stack, live, bucket):
    site, address = live.site, f"s3://{bucket}/{NAME}"
    stack.s3.client.put_object(Bucket=bucket, Key=NAME, Body="k,v\na,1\n")
    lookup = site.post("lookups/", {"name": "Codes", "key": ["k"], "object": address})
    site.wait(f"lookups/{lookup['id']}/versions/1/")
    pipeline = site.pipeline(rule(lookup))
    stack.s3.client.put_object(Bucket=bucket, Key=NAME, Body="k,v\na,2\n")
    site.post(f"lookups/{lookup['id']}/refresh/", {"address": address, "minutes": 5}, "PUT")
    eventually(lambda: site.enrich(pipeline, {"in": "a"})["out"] == 2, 90)


def test_a_large_piece_is_copied_within_s3(stack, live, bucket):
    copies = []
    stack.s3.intercept = lambda request: copies.append(request.get("HTTP_X_AMZ_COPY_SOURCE"))
    data, target = os.urandom(6 << 20), f"s3://{bucket}/{NAME}"
    stack.s3.put("large", data)
    join = (
        "from lookupsite.files import store\n"
        "from lookupsite.files.backends.base import S3Location\n"
        f"target = S3Location.at({target!r})\n"
        f"store.backend().copy_to_bucket([('large', {len(data)})] * 2, None, target)"
    )
    done = stack.command("shell", "-c", join)
    stack.s3.intercept = None
    assert done.returncode == 0, done.stderr
    assert len(list(filter(None, copies))) == 2
    assert hash(stack.s3.client.get_object(Bucket=bucket, Key=NAME)["Body"].read()) == hash(
        data * 2
    )


def test_a_part_is_taken_only_as_it_was_signed(stack, live):
    if not stack.s3.checks_signatures:
        pytest.skip("moto checks no signatures. Run make test-seaweedfs.")
    [part] = live.site.post("uploads/", {"name": "a.csv", "size": 3})["parts"]
    other = {"url": part["url"].replace("partNumber=1", "partNumber=2")}
    sent = [(part, b"abcd"), (other, b"abc"), (part, b"abc")]
    assert [live.site.send_part(*each) for each in sent] == [403, 403, 200]
