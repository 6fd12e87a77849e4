"""Exports delivered, and delivered again with fewer parts, while workers are killed."""

import os
import signal
import threading
from contextlib import suppress

import pytest

from tests.stack.machines import is_worker_writing
from tests.support.exports import LAYOUTS, delivery
from tests.support.processes import eventually
from tests.support.site import records, rule


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_destination_only_ever_holds_one_whole_delivery(stack, live, layout):
    site, s3, bucket = live.site, stack.s3.client, stack.grant_bucket(live)
    pipeline = site.pipeline(rule(site.lookup("k,v\na,A\nb,B\n")))
    places = {"source": f"s3://{bucket}/in/", "destination": f"s3://{bucket}/out/"}
    watch = site.post("watches/", {"pipeline": pipeline["id"], "format": "csv", **places})

    def results():
        found = s3.list_objects_v2(Bucket=bucket, Prefix="out/").get("Contents", [])
        bodies = (s3.get_object(Bucket=bucket, Key=each["Key"])["Body"].read() for each in found)
        return [[row["out"] + row["n"] for row in records(body)] for body in bodies]

    def deliver(number, parts, is_fatal):
        def kill_the_writer(request):
            if is_worker_writing(request) and is_fatal(request) and not killed.is_set():
                killed.set()
                for worker in stack.busy_workers():
                    with suppress(ProcessLookupError):
                        os.kill(worker, signal.SIGKILL)
                return 503
            return None

        def is_done():
            assert results() in (before, after)
            runs = site.get("runs/")["results"]
            return [run["status"] for run in runs] == ["done"] * number

        killed, before = threading.Event(), results()
        after = [[f"{value.upper()}{number}" for part in parts for value in part]]
        stack.settle()
        for name, content in delivery(layout, number, parts).items():
            s3.put_object(Bucket=bucket, Key=f"in/{name}", Body=content)
        stack.s3.intercept = kill_the_writer
        try:
            site.post(f"watches/{watch['id']}/check/")
            eventually(is_done, 120)
        finally:
            stack.s3.intercept = None
        assert killed.is_set()
        assert results() == after

    deliver(1, ["ab" * 500] * 4, lambda request: "/runs/" in request["PATH_INFO"])
    deliver(2, ["b" * 700, "a" * 300], lambda request: "/out/" in request["PATH_INFO"])
