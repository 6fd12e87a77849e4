"""How a run's time and memory grow with the file and the table, and shrink with workers."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.harness import GB, MB, Bench, peak_memory, report
from benchmarks.runs import MAIN, Runner, bill_of
from benchmarks.work import WORK
from tests.stack.machines import running_stack


def measure(bench: Bench) -> None:
    for name, case in (("workers", _workers), ("table", _table), ("input", _input), ("s3", _s3)):
        if bench.wants(name):
            case(bench)


def _workers(bench: Bench) -> None:
    with bench.site(WORKERS=1) as one, bench.site(WORKERS=2) as two:
        runners = {"one": Runner(*one, bench.seed), "two": Runner(*two, bench.seed)}
        seconds = bench.in_turn(
            {name: _timer(runner, bill_of(bench)) for name, runner in runners.items()}
        )
    report(
        "two workers",
        f"{seconds['two']:.2f} s",
        f"one worker {seconds['one']:.2f} s ({seconds['one'] / seconds['two']:.2f}×)",
    )


def _table(bench: Bench) -> None:
    with bench.site() as small, bench.site() as large:
        usual, tenfold = Runner(*small, bench.seed), Runner(*large, bench.seed)
        owners = tenfold.tables["owners"]
        others = (owners.with_columns(pl.col("resource") + str(n)) for n in range(9))
        tenfold.tables["owners"] = pl.concat([owners, *others]).sample(
            fraction=1, shuffle=True, seed=bench.seed
        )
        _compare(
            bench,
            "ten times the table",
            _timer(usual, bill_of(bench)),
            _timer(tenfold, bill_of(bench)),
            tenfold,
        )


def _input(bench: Bench) -> None:
    with bench.site() as site:
        runner = Runner(*site, bench.seed)
        runner.send(large := bill_of(bench, size=20 * GB))
        large.unlink()  # the site has it now, and the result will take as much room again
        timers = _timer(runner, bill_of(bench)), _timer(runner, large)
        _compare(bench, "ten times the input", *timers, runner)


def _s3(bench: Bench) -> None:
    """On the tests' stack. Its S3 is a slow Python program, so only the bytes count."""
    bill = bill_of(bench, size=GB / 2)
    with tempfile.TemporaryDirectory() as folder, running_stack(Path(folder)) as stack:
        run = _timer(Runner(stack, stack.new_tenant().site, bench.seed), bill)
        stack.settle()
        stack.s3.sent.clear()
        run()
        stack.settle()
        fetched = sum(size for path, size in stack.s3.sent.items() if "/uploads/" in path)
    report("input fetched from S3", f"{fetched / bill.stat().st_size:.3f}× its size")


def _timer(runner: Runner, bill: Path) -> Callable[[], float]:
    run = partial(runner.run, runner.pipeline([WORK[name] for name in MAIN]), bill)
    run()
    return run


def _compare(
    bench: Bench,
    work: str,
    usual: Callable[[], float],
    tenfold: Callable[[], float],
    runner: Runner,
) -> None:
    with peak_memory(runner.server) as peak:
        before, after = bench.in_turn({"usual": usual, "tenfold": tenfold}).values()
    report(
        work,
        f"{after:.2f} s, {peak[0] // MB} MB",
        f"{after / before:.1f}× the usual {before:.2f} s",
    )
