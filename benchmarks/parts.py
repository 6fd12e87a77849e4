"""Runs of a 2 GB bill that comes in many parts, beside Polars and DuckDB on the same folder."""

import gzip
import time
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks import peers
from benchmarks.harness import MB, Bench, peak_memory, report_race, settle_disk, timed, upload, warm
from benchmarks.runs import Runner, bill_of, check_equal
from benchmarks.work import WORK

CASES = {
    "gzip-parts": (20, "csv.gz"),
    "parquet-parts": (20, "parquet"),
    "small-files": (2000, "csv"),
}


class PartsRunner(Runner):
    def run_parts(self, pipeline: dict[str, Any], uploads: list[str]) -> float:
        warm(*(path for path in self._files.glob("*/uploads/*") if path.name in uploads))
        self.forget()
        settle_disk()
        start = time.time()
        run = self.site.post("runs/", {"pipeline": pipeline["id"], "upload": uploads})
        self._last = f"runs/{run['id']}/"
        while (run := self.site.get(self._last))["status"] in ("queued", "running"):
            time.sleep(0.5)
        assert run["status"] == "done", run
        return datetime.fromisoformat(run["finished_at"]).timestamp() - start


def measure(bench: Bench) -> None:
    with bench.site() as (server, site):
        ours = PartsRunner(server, site, bench.seed)
        for case, (count, form) in CASES.items():
            if bench.wants(case):
                count = count if count < 100 else max(2, int(count * bench.scale))
                write = partial(_write_parts, bill_of(bench), count, form)
                _race(bench, ours, case, bench.generated(f"{bench.shape}-{case}", write), form)


def _write_parts(bill: Path, count: int, form: str, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    rows = peers.scan(bill).collect()
    for number, part in enumerate(rows.iter_slices(-(-rows.height // count))):
        _write(part, folder / f"part-{number:05}.{form}")


def _write(rows: pl.DataFrame, path: Path) -> None:
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(rows.write_csv().encode(), 4))
    else:
        peers.sink(rows.lazy(), path)


def _race(bench: Bench, ours: PartsRunner, case: str, folder: Path, form: str) -> None:
    works, parts = [WORK["filter"], WORK["keys"]], sorted(folder.iterdir())
    pipeline, uploads = ours.pipeline(works), [upload(ours.site, part) for part in parts]
    jobs = {
        "Polars": peers.with_polars(works, ours.tables),
        "DuckDB": peers.with_duckdb(works, ours.tables),
    }
    outputs = {n: bench.folder / f"out-{n}.{form.removesuffix('.gz')}" for n in ("ours", *jobs)}

    def peer(name: str) -> float:
        warm(*parts)
        outputs[name].unlink(missing_ok=True)
        settle_disk()
        return timed(partial(jobs[name], folder / f"*.{form}", outputs[name]))

    run = partial(ours.run_parts, pipeline, uploads)
    with peak_memory(ours.server) as peak:
        cold = run()
    seconds = bench.in_turn({"ours": run} | {name: partial(peer, name) for name in jobs})
    ours.download(outputs["ours"])
    check_equal(list(outputs.values()), bill_of(bench), works)
    report_race(f"run: {case}", seconds, f"first {cold:.2f} s, {peak[0] // MB} MB")
