"""Whole jobs as scripts would do them, each with its tables loaded beforehand."""

from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import TypeAlias

import duckdb
import numpy as np
import pandas as pd
import polars as pl

from benchmarks.work import SQL_MACROS, Work

Job: TypeAlias = Callable[[Path, Path], object]
_PANDAS_ROWS = 200_000
_DUCKDB_READERS = {
    ".parquet": "read_parquet(?)",
    ".jsonl": "read_ndjson(?)",
    ".json": "read_json(?, format = 'array')",
    ".utf-16": "read_csv(?, all_varchar = true, encoding = 'utf-16')",
}


def scan(path: Path) -> pl.LazyFrame:
    if path.suffix == ".parquet":
        return pl.scan_parquet(path)
    if path.suffix == ".json":  # Polars can only load these two whole
        return pl.read_json(path).lazy()
    if path.suffix == ".utf-16":
        return pl.scan_csv(path.read_bytes().decode("utf-16").encode(), infer_schema=False)
    return (
        pl.scan_ndjson(path) if path.suffix == ".jsonl" else pl.scan_csv(path, infer_schema=False)
    )


def sink(frame: pl.LazyFrame, path: Path) -> None:
    if path.suffix == ".parquet":
        frame.sink_parquet(path, compression="snappy", engine="streaming")
    else:
        (frame.sink_ndjson if path.suffix == ".jsonl" else frame.sink_csv)(path, engine="streaming")


def with_polars(works: Sequence[Work], tables: dict[str, pl.DataFrame]) -> Job:
    steps = [work.polars(tables[work.table]) for work in works]
    return lambda bill, out: sink(reduce(pl.LazyFrame.pipe, steps, scan(bill)), out)


def with_duckdb(works: Sequence[Work], tables: dict[str, pl.DataFrame]) -> Job:
    database = duckdb.connect(config={"preserve_insertion_order": False})
    database.execute(SQL_MACROS + "set enable_progress_bar = false")
    for work in works:
        database.register("given", tables[work.table].to_arrow())
        database.execute(f"create table {work.table} as select {work.prepared} from given")
    replaced = "".join(
        f"replace (coalesce({w.column}, {w.overwrites}) as {w.overwrites})"
        for w in works
        if w.overwrites
    )
    columns = ", ".join(
        [f"bill.* {replaced}", *(work.column for work in works if not work.overwrites)]
    )
    joins = " ".join(work.join for work in works)

    def job(bill: Path, out: Path) -> None:
        read = _DUCKDB_READERS.get(bill.suffix, "read_csv(?, all_varchar = true)")
        database.execute(
            f"copy (select {columns} from {read} bill {joins}) to '{out}'", [str(bill)]
        )

    return job


def with_pandas(works: Sequence[Work], tables: dict[str, pl.DataFrame]) -> Job:
    """The chunked merge, for the three main rules."""
    loaded = {work.table: tables[work.table].to_pandas() for work in works}

    def number(addresses: pd.Series) -> np.ndarray:
        return addresses.str.split(".", expand=True).astype("int64").to_numpy() @ [
            1 << 24,
            1 << 16,
            256,
            1,
        ]

    if (countries := loaded.get("countries")) is not None:
        starts, ends = number(countries["ip_start"]), number(countries["ip_end"])
    indexed = {name: table.set_index(table.columns[0]) for name, table in loaded.items()}

    def job(bill: Path, out: Path) -> None:
        with out.open("w") as file:
            for n, chunk in enumerate(
                pd.read_csv(bill, dtype=str, na_filter=False, chunksize=_PANDAS_ROWS)
            ):
                if "towers" in loaded:
                    chunk = chunk.join(indexed["towers"], on="ServiceName")
                    chunk["tower"] = chunk["tower"].where(chunk["Provider"] == "Azure")
                if "owners" in loaded:
                    chunk = chunk.join(indexed["owners"], on="ResourceId")
                if countries is not None:
                    rows = starts.searchsorted(points := number(chunk["ClientIp"]), "right") - 1
                    chunk["country"] = countries["country"].array.take(
                        np.where(points <= ends[rows], rows, -1), allow_fill=True
                    )
                chunk.to_csv(file, header=not n, index=False)

    return job


def digest(path: Path, names: list[str]) -> tuple[int, int]:
    """The same for two files with the same rows, however they are quoted or ordered."""
    if path.suffix == ".jsonl":
        frame = pl.scan_ndjson(path, schema=dict.fromkeys(names, pl.String))
    else:
        frame = scan(path)
        assert frame.collect_schema().names() == names
    cells = pl.struct(pl.col(name).cast(pl.String).fill_null("") for name in names)
    return (
        frame.select(pl.len(), (cells.hash() // 2**32).sum().alias("sum"))
        .collect(engine="streaming")
        .row(0)
    )
