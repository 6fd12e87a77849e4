"""Runs of a 2 GB bill that comes in many parts, beside Polars and DuckDB on the same folder."""

import gzip
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks import peers
from benchmarks.harness import Bench
from benchmarks.runs import Runner, bill_of, race
from benchmarks.work import WORK

CASES = {
    "gzip-parts": (20, "csv.gz"),
    "parquet-parts": (20, "parquet"),
    "small-files": (2000, "csv"),
    "most-files": (10_000, "csv"),
}


def measure(bench: Bench) -> None:
    with bench.site() as (server, site):
        ours = Runner(server, site, bench.seed)
        for case, (count, form) in CASES.items():
            if bench.wants(case):
                count = count if count < 100 else max(2, int(count * bench.scale))
                write = partial(_write_parts, bill_of(bench), count, form)
                folder = bench.generated(f"{bench.shape}-{case}", write)
                race(bench, ours, case, [WORK["filter"], WORK["keys"]], folder / f"*.{form}")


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
