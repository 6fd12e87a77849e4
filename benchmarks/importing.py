"""Importing 1 GB until a rule answers from it, beside DuckDB's load and unique index."""

import time
from functools import partial
from pathlib import Path

import duckdb

from benchmarks.harness import Bench, report_race, settle_disk, timed, upload
from benchmarks.products import import_products, products, use_in_a_rule
from tests.support.site import Site, unique


def measure(bench: Bench) -> None:
    path, rows = products(bench, 10_000_000)
    database = bench.folder / "products.duckdb"
    with bench.site() as (_, site):
        sent = upload(site, path)
        lookups: list[str] = []
        seconds = bench.in_turn(
            {
                "ours": partial(_ours, site, sent, lookups),
                "DuckDB": partial(_duckdb, path, database),
                "DuckDB in memory": partial(_duckdb, path, None),
            }
        )
        version = f"lookups/{lookups[-1]}/versions/1/"
        assert site.get(version)["rows"] == rows
        [last] = site.get(f"{version}rows/", page_size=1, page=rows)["results"]
    with duckdb.connect(database) as connection:
        query = "SELECT count(*), any_value(title) FILTER (sku = ?) FROM products"
        assert connection.execute(query, [last["sku"]]).fetchone() == (rows, last["title"])
    database.unlink()
    report_race(f"import {rows:,} rows, until a rule answers", seconds)


def _ours(site: Site, sent: str, lookups: list[str]) -> float:
    settle_disk()
    start = time.perf_counter()
    lookup = import_products(site, unique("products"), sent)
    use_in_a_rule(site, lookup)
    lookups.append(lookup["id"])
    return time.perf_counter() - start


def _duckdb(path: Path, database: Path | None) -> float:
    """A file survives a restart, as ours does."""

    def load() -> None:
        with duckdb.connect(database or ":memory:") as connection:
            connection.execute("SET enable_progress_bar = false")
            connection.execute("CREATE TABLE products AS FROM read_csv(?)", [str(path)])
            connection.execute("CREATE UNIQUE INDEX by_sku ON products (sku)")

    if database:
        database.unlink(missing_ok=True)
    settle_disk()
    return timed(load)
