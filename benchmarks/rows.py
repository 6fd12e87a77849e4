"""The enriched rows of a 2 GB run: searching as far as its last row, and explaining that."""

import time

import polars as pl

from benchmarks import peers
from benchmarks.harness import Bench, report, timed
from benchmarks.runs import Runner, bill_of
from benchmarks.work import WORK


def measure(bench: Bench) -> None:
    last = peers.scan(bill_of(bench)).select(pl.col("LineId", "ClientIpv6").last()).collect()
    line_id, address = last.row(0)
    with bench.site() as (server, site):
        ours = Runner(server, site, bench.seed)
        pipeline = ours.pipeline([WORK["filter"], WORK["keys"]])
        for form in filter(bench.wants, ("csv", "csv.gz")):
            ours.run(pipeline, bill_of(bench, form))
            path, found, seconds = f"{ours.last}rows/?search={address}", [], []
            while path:
                start = time.perf_counter()
                page = site.get(path)
                seconds.append(time.perf_counter() - start)
                path, found = page["next"], found + page["results"]
            assert found[-1]["cells"]["LineId"] == line_id
            explain = f"{ours.last}rows/{found[-1]['id']}/explain/"
            report(
                f"rows: {form}",
                f"slowest of {len(seconds)} pages {max(seconds):.2f} s, all {sum(seconds):.1f} s",
                f"explaining the last row {timed(lambda: site.get(explain)):.2f} s",  # noqa: B023
            )
