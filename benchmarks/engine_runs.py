"""Runs in this process, cut into chunks as for two workers, and timed by the CPU time they use.

That counts every thread and child, and changes little when the machine has other work. A run of
several chunks keeps all workers busy, so its lead on the clock is about the same.
A single chunk does not.
"""

import io
import resource
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from benchmarks.conversions import digest
from benchmarks.harness import MB, Bench, report_race, warm
from benchmarks.peers import Job
from lookupsite import engine
from lookupsite.engine.formats.registry import RESULT_FORMATS

_CHUNK_BYTES, _WORKERS = 128 * MB, 2


class Ours:
    """A job like the peers'. Its table is loaded and indexed beforehand, as theirs are."""

    def __init__(
        self, rules: list[dict[str, Any]], table: pl.DataFrame | None, format_: str = "csv"
    ) -> None:
        loaded = None
        if table is not None:
            text = table.write_csv().encode()
            source = engine.Source("table.csv", len(text), lambda: io.BytesIO(text))
            loaded = engine.from_file(source, engine.ImportSpec(key=table.columns[:-1])).table
        named = [{"name": f"Rule {n}", **rule} for n, rule in enumerate(rules)]
        document = engine.parse_document({"name": "Benchmark", "rules": named})
        self._plan = engine.compile_plan(document, lambda _: engine.VersionTable("t", 1, loaded))
        self._format = format_ if format_ in RESULT_FORMATS else None  # or else the input's own
        self.chunks = 0

    def __call__(self, path: Path, out: Path) -> None:
        sources, limits = [engine.Source.at(path)], engine.Limits()
        spec = engine.make_run_spec(sources, engine.FileOptions(), self._plan, limits, self._format)
        runner = engine.Runner(sources, spec, self._plan, limits)
        self.chunks = len(runner.chunks(_CHUNK_BYTES, _WORKERS))
        with out.open("wb") as output:
            runner.write(output, io.BytesIO())


def duckdb_job(query: str, table: pl.DataFrame | None) -> Job:
    """`query` can use the table as `t`. DuckDB is let off keeping the rows in order."""
    database = duckdb.connect(config={"preserve_insertion_order": False})
    database.execute("set enable_progress_bar = false")
    if table is not None:
        database.register("given", table.to_arrow())
        database.execute("create table t as from given")
    return lambda path, out: database.execute(f"copy ({query}) to '{out}'", [str(path)])


def race(
    bench: Bench,
    work: str,
    path: Path,
    ours: Ours,
    peers: dict[str, Job],
    format_: str = "csv",
    numbers: list[str] | None = None,
) -> None:
    """`numbers` are the columns that are compared as numbers."""
    jobs = {"ours": ours, **peers}
    outputs = {name: bench.folder / f"out-{name}.{format_}" for name in jobs}

    def timer(job: Callable[[], object], out: Path) -> float:
        warm(path)
        out.unlink(missing_ok=True)
        start = _cpu_seconds()
        job()
        return _cpu_seconds() - start

    timers = {
        n: partial(timer, partial(job, path, outputs[n]), outputs[n]) for n, job in jobs.items()
    }
    timers["ours"]()  # a worker has its kernels loaded
    seconds = bench.in_turn(timers)
    if peers:
        digests = {name: digest(out, format_, numbers or []) for name, out in outputs.items()}
        assert all(each == digests["ours"] for each in digests.values()), (work, digests)
    for out in outputs.values():
        out.unlink()
    report_race(work, seconds, f"CPU, {path.stat().st_size / MB:.0f} MB, chunks: {ours.chunks}")


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
