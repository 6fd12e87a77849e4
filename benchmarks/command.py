"""`lookupsite enrich` as a whole process, beside a whole Polars script."""

import subprocess
import sys
from pathlib import Path

from benchmarks.harness import Bench, report_race
from benchmarks.runs import Runner, bill_of, check_equal, first_rows, peer_timer
from benchmarks.work import WORK

SCRIPT = """
import sys
import polars as pl

bill, out, towers, owners = sys.argv[1:]
left = {"how": "left", "maintain_order": "left"}
(
    pl.scan_csv(bill, infer_schema=False)
    .join(pl.scan_ipc(towers), left_on="ServiceName", right_on="service", **left)
    .with_columns(pl.when(Provider="Azure").then("tower"))
    .join(pl.scan_ipc(owners), left_on="ResourceId", right_on="resource", **left)
    .sink_csv(out, engine="streaming")
)
"""


def measure(bench: Bench) -> None:
    works = [WORK["filter"], WORK["keys"]]
    with bench.site() as (server, site):
        runner = Runner(server, site, bench.seed)
        name = runner.pipeline(works)["name"]
        server.kill()
        tables = [
            bench.generated(f"{w.table}.arrow", runner.tables[w.table].write_ipc) for w in works
        ]

        def ours(bill: Path, out: Path) -> None:
            server.command("enrich", name, bill, "-o", out, check=True)

        def polars(bill: Path, out: Path) -> None:
            subprocess.run([sys.executable, "-c", SCRIPT, bill, out, *tables], check=True)

        for label, bill in (("2 GB", bill_of(bench)), ("100 rows", first_rows(bench))):
            jobs = {"ours": ours, "Polars": polars}
            outputs = {each: bench.folder / f"out-{each}.csv" for each in jobs}
            seconds = bench.in_turn(
                {each: peer_timer(job, bill, outputs[each]) for each, job in jobs.items()}
            )
            check_equal(list(outputs.values()), bill, works)
            report_race(f"command: {label}", seconds)
