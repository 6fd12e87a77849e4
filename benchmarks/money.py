"""A 2 GB bill tagged, looked up, converted, split and totalled, beside scripts with decimal types.

The scripts are given every help: they may reorder rows, and know that a split has three parts, so
they find the largest remainders with no window function.
"""

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl

from benchmarks import bills, peers
from benchmarks.harness import MB, Bench, peak_memory, report, report_race
from benchmarks.runs import Runner, bill_of, peer_timer
from lookupsite.engine.runner.totals import MOST_GROUPS

_PARTS, _PLACES, _UNITS = range(3), 6, 10**6
_AMOUNTS, _BY = ("Cost", "EUR"), ("tower", "payer")
_ADDED = ("team", "tower", "rate", "EUR", "payer")
TOTALS = {"by": list(_BY), "sum": list(_AMOUNTS)}
RULES: list[dict[str, Any]] = [
    {"name": "tag", "type": "extract", "from": "Tags", "json_key": "team", "field": "team"},
    {
        "name": "lookup",
        "lookup": "towers",
        "match": [{"field": "ServiceName", "column": "service"}],
        "output": [{"field": "tower", "column": "tower"}],
    },
    {
        "name": "rate",
        "lookup": "exchange",
        "match": [
            {"field": "Currency", "column": "currency"},
            {"field": "Date", "column": "day", "op": "range"},
        ],
        "output": [{"field": "rate", "column": "rate"}],
    },
    {"name": "EUR", "type": "set", "field": "EUR", "formula": "{Cost} * {rate}", "round": _PLACES},
    {"name": "payer", "type": "set", "field": "payer", "value": "{team}"},
    {
        "name": "split",
        "lookup": "shares",
        "match": [{"field": "tower", "column": "tower"}],
        "pick": "split",
        "share": "share",
        "amounts": list(_AMOUNTS),
        "round": _PLACES,
        "output": [{"field": "payer", "column": "receiver"}],
    },
]
Tables = dict[str, pl.DataFrame]
Totals = dict[tuple[str, ...], tuple[Decimal, ...]]


def tables(seed: int) -> Tables:
    """A rate for each day, and two of the twelve towers shared among three teams each."""
    towers = bills.tables(seed)["towers"]
    rates = np.random.default_rng([seed, 2]).integers(8000, 9999, 365)
    exchange = {
        "currency": ["USD"] * 365 + ["EUR"] * 365,
        "day": bills.day(np.tile(np.arange(365), 2)),
        "rate": [f"0.{rate}" for rate in rates] + ["1.0000"] * 365,
    }
    shared = towers["tower"].unique().sort()[:2]
    shares = {
        "tower": shared[[0, 0, 0, 1, 1, 1]],
        "receiver": ["Shop", "Data", "Ops"] * 2,
        "share": [50, 30, 20, 1, 1, 1],
    }
    return {"towers": towers, "exchange": pl.DataFrame(exchange), "shares": pl.DataFrame(shares)}


def measure(bench: Bench) -> None:
    if bench.wants("bill"):
        _race(bench)
    if bench.wants("groups"):
        _most_groups(bench)


def _most_groups(bench: Bench) -> None:
    """Memory at the limit on groups, with values of 100 bytes, as Azure's resource IDs have."""

    def write(path: Path) -> None:
        chance = np.random.default_rng([bench.seed, 6])
        ids = "/subscriptions/resource-groups/providers/" + bills.words(chance, MOST_GROUPS, 50)
        rows = chance.permutation(int(MOST_GROUPS * max(1.5, 8 * bench.scale))) % MOST_GROUPS
        columns = {"ResourceId": ids[rows], "Month": bills.day(rows % 2), "Cost": rows / 64}
        pl.DataFrame(columns).write_csv(path)

    bill = bench.generated("million-groups.csv", write)
    with bench.site() as (server, site), peak_memory(server) as peak:
        pipeline = site.pipeline(totals={"by": ["ResourceId", "Month"], "sum": ["Cost"]})
        seconds = Runner(server, site, bench.seed).run(pipeline, bill)
    report(f"run: totals of {MOST_GROUPS:,} groups", f"{seconds:.2f} s ({peak[0] // MB} MB)")


def _race(bench: Bench) -> None:
    known, bill = tables(bench.seed), bill_of(bench)
    with bench.site() as (server, site):
        ours, found = Runner(server, site, bench.seed), dict[str, Totals]()
        for name, table in known.items():
            site.lookup(table.write_csv(), table.columns[:-1], name=name)
        pipeline = site.pipeline(*RULES, weight="Cost", totals=TOTALS)
        jobs = {"Polars": with_polars(known), "DuckDB": with_duckdb(known)}
        outputs = {name: bench.folder / f"out-{name}.csv" for name in ("ours", *jobs)}

        def keeping_totals(name: str) -> peers.Job:
            return lambda *paths: found.update({name: jobs[name](*paths)})

        timers = {name: peer_timer(keeping_totals(name), bill, outputs[name]) for name in jobs}
        ours.run(pipeline, bill)
        seconds = bench.in_turn({"ours": partial(ours.run, pipeline, bill), **timers})
        with peak_memory(server) as peak:
            ours.run(pipeline, bill)
        ours.download(outputs["ours"])
        run = site.get("runs/")["results"][0]["id"]
        listed = pl.read_csv(site.send("GET", f"runs/{run}/totals.csv"), infer_schema=False)
        assert _totals(listed.select(*_BY, "rows", *_AMOUNTS).rows()) == found["Polars"]
        assert found["Polars"] == found["DuckDB"], "The totals differ."
        names = [*peers.scan(bill).collect_schema().names(), *_ADDED]
        assert len({peers.digest(path, names) for path in outputs.values()}) == 1, "Outputs differ."
        for path in outputs.values():
            path.unlink()
        report_race("run: tag, lookup, rate, split and totals", seconds, f"{peak[0] // MB} MB")

        for label, rules, totals in (
            ("those rules", RULES, TOTALS),
            ("one lookup", RULES[1:2], {"by": ["tower"], "sum": ["Cost"]}),
        ):
            both = {"with": {"totals": totals}, "without": {}}
            made = {key: site.pipeline(*rules, weight="Cost", **both[key]) for key in both}
            times = bench.in_turn({key: partial(ours.run, made[key], bill) for key in made})
            more = f"{times['with'] / times['without'] - 1:+.0%}"
            beside = f"without totals {times['without']:.2f} s"
            report(f"run: totals after {label}", f"{times['with']:.2f} s ({more})", beside)


def _totals(rows: list[tuple[Any, ...]]) -> Totals:
    return {tuple(v or "" for v in row[:2]): tuple(map(Decimal, row[2:])) for row in rows}


def _spread(shares: pl.DataFrame) -> pl.DataFrame:
    """Each row with its place among its tower's, and with all of that tower's shares."""
    return shares.with_columns(
        *(pl.col("share").get(n).over("tower").alias(f"share{n}") for n in _PARTS),
        place=pl.int_range(pl.len()).over("tower"),
        whole=pl.col("share").sum().over("tower"),
    )


def with_polars(known: Tables) -> Callable[[Path, Path], Totals]:
    shares, exact = _spread(known["shares"]).lazy(), pl.Decimal(38, _PLACES)

    def part(name: str) -> pl.Expr:
        units, whole = (pl.col(name) * _UNITS).cast(pl.Int64), pl.col("whole")
        own, rests = units * pl.col("share"), [units * pl.col(f"share{n}") % whole for n in _PARTS]
        ahead = pl.sum_horizontal(
            (rests[n] > own % whole) | ((rests[n] == own % whole) & (pl.col("place") > n))
            for n in _PARTS
        )
        divided = own // whole + (ahead < pl.sum_horizontal(rests) // whole).cast(pl.Int64)
        return pl.coalesce(divided.cast(exact) / _UNITS, name).alias(name)

    def job(bill: Path, out: Path) -> Totals:
        wide, rows = pl.Decimal(38, 10), peers.scan(bill)
        product = pl.col("Cost").cast(wide) * pl.col("rate").cast(wide)
        result = (
            rows.with_columns(team=pl.col("Tags").str.json_path_match("$.team"))
            .join(known["towers"].lazy(), left_on="ServiceName", right_on="service", how="left")
            .join(
                known["exchange"].lazy(),
                left_on=["Currency", "Date"],
                right_on=["currency", "day"],
                how="left",
            )
            .with_columns(
                pl.col("Cost").cast(exact),
                EUR=product.round(_PLACES, mode="half_away_from_zero").cast(exact),
            )
            .join(shares, on="tower", how="left")
            .with_columns(*map(part, _AMOUNTS), payer=pl.coalesce("receiver", "team"))
            .select(*rows.collect_schema().names(), *_ADDED)
        )
        totals = result.group_by(_BY).agg(pl.len(), pl.col(_AMOUNTS).sum())
        _, summed = pl.collect_all([result.sink_csv(out, lazy=True), totals], engine="streaming")
        return _totals(summed.rows())

    return job


def with_duckdb(known: Tables) -> Callable[[Path, Path], Totals]:
    database = duckdb.connect(config={"preserve_insertion_order": False})
    database.execute("set enable_progress_bar = false")
    for name, table in (known | {"shares": _spread(known["shares"])}).items():
        database.register("given", table.to_arrow())
        database.execute(f"create table {name} as select * from given")

    def part(name: str) -> str:
        units = f"({name} * {_UNITS})::bigint"
        own, rests = f"{units} * share", [f"({units} * share{n} % whole)" for n in _PARTS]
        ahead = " + ".join(
            f"({rests[n]} > {own} % whole or ({rests[n]} = {own} % whole and place > {n}))::int"
            for n in _PARTS
        )
        divided = f"{own} // whole + (({ahead}) < ({' + '.join(rests)}) // whole)::int"
        return f"coalesce(({divided})::decimal(18, 0) * 0.000001, {name}) as {name}"

    query = f"""
        with converted as (
            select bill.* replace (Cost::decimal(14, 6) as Cost), Tags ->> 'team' as team, tower,
                rate, round(Cost::decimal(13, 6) * rate::decimal(5, 4), {_PLACES}) as EUR
            from read_csv(?, all_varchar = true) bill
            left join towers on service = ServiceName
            left join exchange on exchange.currency = bill.Currency and day = Date
        )
        select converted.* replace ({", ".join(map(part, _AMOUNTS))}),
            coalesce(receiver, team) as payer
        from converted left join shares on shares.tower = converted.tower
    """

    def job(bill: Path, out: Path) -> Totals:
        database.execute(f"copy ({query}) to '{out}'", [str(bill)])
        sums = f"select tower, payer, count(*), sum(Cost), sum(EUR) from ({query}) group by all"
        return _totals(database.execute(sums, [str(bill)]).fetchall())

    return job
