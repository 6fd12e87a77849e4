"""Runs of a 2 GB bill through the workers, from the request to the finished file."""

import codecs
import gzip
import os
import shutil
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import urllib3

from benchmarks import bills, peers
from benchmarks.harness import (
    GB,
    MB,
    Bench,
    peak_memory,
    report_race,
    settle_disk,
    timed,
    upload,
    warm,
)
from benchmarks.work import WORK, Work
from tests.support.processes import eventually
from tests.support.server import Server
from tests.support.site import Site

MAIN = ["filter", "keys", "ranges"]
_FORMS = ("jsonl", "json", "parquet", "csv.gz", "csv.zst", "utf-16")
_RESULTS = {".jsonl": "jsonl", ".json": "jsonl", ".parquet": "parquet"}  # else CSV
CASES = {  # the rules, and the kind of file
    **{name: ([name], "csv") for name in MAIN},
    "all-three": (MAIN, "csv"),
    **{name: ([name], "csv") for name in WORK if name not in MAIN},
    **{form: (["filter", "keys"], form) for form in _FORMS},
}
_NOT_IN_NARROW_BILLS = ("ipv6", "wildcards")
_JOINED_ROWS = 2000  # DuckDB tries every pattern on every row, so it gets this many


def measure(bench: Bench) -> None:
    with bench.site() as (server, site):
        ours = Runner(server, site, bench.seed)
        for case, (names, form) in CASES.items():
            if bench.wants(case) and not (bench.shape == "narrow" and case in _NOT_IN_NARROW_BILLS):
                race(bench, ours, case, [WORK[name] for name in names], bill_of(bench, form))


def bill_of(bench: Bench, form: str = "csv", size: float = 2 * GB) -> Path:
    name = f"{bench.shape}-{size / GB:g}GB.{form}"
    if form == "csv":
        write = partial(
            bills.write_bill, size=int(size * bench.scale), seed=bench.seed, shape=bench.shape
        )
        return bench.generated(name, write)
    return bench.generated(name, partial(_convert, bill_of(bench, size=size)))


def _convert(plain: Path, path: Path) -> None:
    packers = {
        ".gz": partial(gzip.open, mode="wb", compresslevel=4),
        ".zst": partial(pa.CompressedOutputStream, compression="zstd"),
        ".utf-16": lambda path: codecs.EncodedFile(path.open("wb"), "ascii", "utf-16"),
    }
    if path.suffix in packers:
        with plain.open("rb") as text, packers[path.suffix](path) as packed:
            shutil.copyfileobj(text, packed, 8 * MB)
    elif path.suffix == ".json":
        peers.scan(plain).collect().write_json(path)
    else:
        peers.sink(peers.scan(plain), path)


def files_of(bill: Path) -> list[Path]:
    """A bill in parts is a pattern."""
    return sorted(bill.parent.glob(bill.name))


def first_rows(bench: Bench, count: int = 100) -> Path:
    rows = peers.scan(bill_of(bench)).head(count)
    return bench.generated(f"{bench.shape}-{count}-rows.csv", partial(peers.sink, rows))


class Runner:
    """Our side: tables and files are sent once, and only runs are timed."""

    def __init__(self, server: Server, site: Site, seed: int) -> None:
        self.server, self.site, self.tables = server, site, dict(bills.tables(seed))
        self.site.patience = 3600
        self._uploads: dict[Path, list[str]] = {}
        self._files = server.folder / "data" / "files"
        self._loaded: set[str] = set()
        self.last: str | None = None

    def pipeline(self, works: Sequence[Work]) -> dict[str, Any]:
        for name in {work.table for work in works} - self._loaded:
            table = self.tables[name]
            self.site.lookup(table.write_csv(), table.columns[:-1][:2], name=name)
            self._loaded.add(name)
        return dict(self.site.pipeline(*(work.rule for work in works), weight="Cost"))

    def send(self, bill: Path) -> None:
        if bill not in self._uploads:
            self._uploads[bill] = [upload(self.site, path) for path in files_of(bill)]

    def run(self, pipeline: dict[str, Any], bill: Path) -> float:
        self.send(bill)
        uploads = self._uploads[bill]
        stored = {path.name: path for path in self._files.glob("*/uploads/*")}
        warm(*(stored[each] for each in uploads if each in stored))
        asked = {"pipeline": pipeline["id"], "upload": uploads, "format": _result_format(bill)}
        self.forget()
        settle_disk()
        start = time.time()
        run = self.site.post("runs/", asked)
        self.last = f"runs/{run['id']}/"
        while (run := self.site.get(self.last))["status"] in ("queued", "running"):
            time.sleep(0.5)
        assert run["status"] == "done", run
        return datetime.fromisoformat(run["finished_at"]).timestamp() - start

    def download(self, path: Path) -> None:
        headers = {"Authorization": f"Bearer {self.site.token}"}
        answer = urllib3.request(
            "GET", f"{self.site.api}{self.last}output/", headers=headers, preload_content=False
        )
        with path.open("wb") as file:
            shutil.copyfileobj(answer, file, 8 * MB)

    def forget(self) -> None:
        """Remove the last result, as the peers' are removed."""
        if self.last:
            run, self.last = self.last, None
            self.site.send("DELETE", run)
            folders = list(self._files.glob(f"*/{run}"))  # which a worker empties
            eventually(lambda: not any(files for f in folders for *_, files in os.walk(f)), 600)


def _result_format(bill: Path) -> str:
    return _RESULTS.get(bill.suffix, "csv")


def peer_timer(job: peers.Job, bill: Path, out: Path) -> Callable[[], float]:
    def run() -> float:
        warm(*files_of(bill))
        out.unlink(missing_ok=True)
        settle_disk()
        return timed(partial(job, bill, out))

    return run


def check_equal(outputs: list[Path], bill: Path, works: Sequence[Work]) -> None:
    """The first output is ours, which must keep the bill's order too."""
    names = [
        *peers.scan(bill).head(1).collect().columns,
        *(w.column for w in works if not w.overwrites),
    ]
    order = pl.col("LineId").cast(pl.Int64) == pl.int_range(pl.len())
    assert peers.scan(outputs[0]).select(order.all()).collect().item()
    assert len({peers.digest(path, names) for path in outputs}) == 1, "The outputs differ."
    for path in outputs:
        path.unlink()


def race(bench: Bench, ours: Runner, case: str, works: list[Work], bill: Path) -> None:
    pipeline = ours.pipeline(works)
    jobs = {
        "Polars": peers.with_polars(works, ours.tables),
        "DuckDB": peers.with_duckdb(works, ours.tables),
    }
    outputs = {
        name: bench.folder / f"out-{name}.{_result_format(bill)}"
        for name in ("ours", *jobs, "pandas")
    }
    once = {}
    if case == "wildcards":
        once["DuckDB, scaled up"] = _on_a_few_rows(bench, jobs.pop("DuckDB"), outputs.pop("DuckDB"))
    cold = ours.run(pipeline, bill)
    timers = {name: peer_timer(job, bill, outputs[name]) for name, job in jobs.items()}
    seconds = bench.in_turn({"ours": partial(ours.run, pipeline, bill), **timers})
    with peak_memory(ours.server) as peak:
        ours.run(pipeline, bill)
    ours.download(outputs["ours"])
    if case in (*MAIN, "all-three") and bench.shape == "bill":
        once["pandas"] = peer_timer(
            peers.with_pandas(works, ours.tables), bill, outputs["pandas"]
        )()
    check_equal([path for path in outputs.values() if path.exists()], bill_of(bench), works)
    report_race(f"run: {case}", seconds | once, f"first {cold:.2f} s, {peak[0] // MB} MB")


def _on_a_few_rows(bench: Bench, job: peers.Job, out: Path) -> float:
    few = first_rows(bench, _JOINED_ROWS)
    seconds = timed(partial(job, few, out)) * bill_of(bench).stat().st_size / few.stat().st_size
    out.unlink()
    return seconds
