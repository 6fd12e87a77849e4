"""`site.enrich` on a frame of 10 million rows, beside the same join in pandas and in Polars.

Every contender starts from the frame as it is, and ends with its rows in their order. The tables
are in memory or in the cache already. Our time includes asking the site for newer versions.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

import lookupsite
from benchmarks.harness import Bench, report_race, timed

ROWS = 10_000_000
KEYS, BANDS = 10_000, 1_000
_YEAR = 365 * 86_400


@dataclass(frozen=True)
class Case:
    """The frame's `value` is looked up in the table's `key`, which gives a `team` and a `rate`."""

    op: str
    keys: Any
    values: Callable[[int], Any]


def cases(random: np.random.Generator) -> dict[str, Case]:
    names = pd.array([f"service-{n:06}" for n in range(KEYS * 21 // 20)], "str")  # 5% miss
    start = np.datetime64("2026-01-01T00:00:00", "us")
    second = np.timedelta64(1, "s")
    return {
        "text keys": Case(
            "exact", names[:KEYS], lambda n: names.take(random.integers(0, len(names), n))
        ),
        "integer keys": Case(
            "exact", np.arange(KEYS) * 7, lambda n: random.integers(0, len(names), n) * 7
        ),
        "ranges of amounts": Case(
            "range", np.arange(BANDS) * 100.0, lambda n: random.integers(0, 10**7, n) / 100
        ),
        "ranges of times": Case(
            "range",
            start + np.arange(BANDS) * (_YEAR // BANDS) * second,
            lambda n: start + random.integers(0, _YEAR, n) * second,
        ),
    }


def with_pandas(frame: pd.DataFrame, table: pd.DataFrame, op: str) -> pd.DataFrame:
    if op == "exact":
        return frame.merge(table, how="left", on="value")
    # `merge_asof` takes only sorted rows. This is quicker than `sort_values` and `sort_index`.
    order = np.argsort(frame["value"].to_numpy())
    back = np.empty_like(order)
    back[order] = np.arange(len(order))
    found = pd.merge_asof(frame[["value"]].take(order), table, on="value")
    return pd.concat([frame, found[["team", "rate"]].take(back).set_axis(frame.index)], axis=1)


def with_polars(frame: pl.DataFrame, table: pl.DataFrame, op: str) -> pl.DataFrame:
    if op == "exact":
        return frame.join(table, how="left", on="value", maintain_order="left")
    return (
        frame.with_row_index()
        .sort("value")
        .join_asof(table, on="value")
        .sort("index")
        .drop("index")
    )


def measure(bench: Bench) -> None:
    random, rows = np.random.default_rng(bench.seed), int(ROWS * bench.scale)
    with bench.site() as (server, api), tempfile.TemporaryDirectory(dir=bench.folder) as cache:
        site = lookupsite.connect(server.address, api.token, cache=cache, progress=False)
        for name, case in cases(random).items():
            if not bench.wants(name):
                continue
            table, frame = make_data(case, rows, random)
            site.publish(name, table, "value")
            match = {"field": "value", "column": "value", "op": case.op}
            api.pipeline({"name": name, "lookup": name, "match": [match]}, name=name)
            works = {
                "ours": partial(site.enrich, name, frame),
                "pandas": partial(with_pandas, frame, table, case.op),
                "Polars": partial(with_polars, *map(pl.from_pandas, (frame, table)), case.op),
            }
            ours = works["ours"]()
            pd.testing.assert_frame_equal(ours, works["pandas"]())
            assert pl.from_pandas(ours).equals(works["Polars"]())
            del ours
            seconds = bench.in_turn({who: partial(timed, work) for who, work in works.items()})
            report_race(f"frame: {rows:,} rows, {name}", seconds)


def make_data(case: Case, rows: int, random: np.random.Generator) -> tuple[Any, Any]:
    size = len(case.keys)
    teams = [f"team-{n % 97}" for n in range(size)]
    table = pd.DataFrame({"value": case.keys, "team": teams, "rate": np.arange(size) / 8})
    return table, pd.DataFrame({"value": case.values(rows), "cost": random.random(rows)})
