"""A run of 100 rows, from the start of its upload until a client sees that it is done."""

from benchmarks.harness import Bench, report, timed
from benchmarks.runs import MAIN, Runner, first_rows
from benchmarks.work import WORK


def measure(bench: Bench) -> None:
    with bench.site() as (server, site):
        pipeline, bill = (
            Runner(server, site, bench.seed).pipeline([WORK[name] for name in MAIN]),
            first_rows(bench),
        )

        def run() -> None:
            started = site.upload("runs/", bill, pipeline=pipeline["id"])
            assert site.wait(f"runs/{started['id']}/")["rows_out"] == 100

        first = timed(run)
        (seconds,) = bench.in_turn({"ours": lambda: timed(run)}).values()
        report("run: 100 rows", f"{seconds:.2f} s (first {first:.2f} s)")
