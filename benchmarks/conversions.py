"""How Polars and DuckDB read and write each format, and whether two results have the same rows."""

from collections.abc import Callable
from pathlib import Path

import polars as pl
import polars.selectors as cs

POLARS_READERS: dict[str, Callable[[Path], pl.LazyFrame]] = {
    "csv": lambda path: pl.scan_csv(path, infer_schema=False),
    "jsonl": lambda path: pl.scan_ndjson(path, infer_schema_length=2000),
    "json": lambda path: pl.read_json(path, infer_schema_length=2000).lazy(),
    "parquet": pl.scan_parquet,
    "xlsx": lambda path: pl.read_excel(path, infer_schema_length=None).lazy(),
}
POLARS_WRITERS: dict[str, Callable[[pl.LazyFrame, Path], object]] = {
    "csv": lambda frame, path: _flat(frame).sink_csv(path),
    "jsonl": lambda frame, path: frame.sink_ndjson(path),
    "json": lambda frame, path: frame.collect().write_json(path),
    "parquet": lambda frame, path: frame.sink_parquet(path, compression="snappy"),
    "xlsx": lambda frame, path: _flat(frame).collect().write_excel(path),
}
# Workbooks need an extension that DuckDB would have to download.
DUCKDB_READERS = {
    "csv": "read_csv(?, all_varchar = true)",
    "jsonl": "read_ndjson(?)",
    "json": "read_json(?, format = 'array')",
    "parquet": "read_parquet(?)",
}
DUCKDB_WRITERS = ("csv", "jsonl", "parquet")


def digest(path: Path, format_: str, numbers: list[str]) -> tuple[list[str], int, int]:
    """The same for the same rows, in any order, however numbers, times and objects are spelled."""
    frame = _flat(POLARS_READERS[format_](path)).select(pl.all().cast(pl.String))
    names = sorted(frame.collect_schema().names())
    cells = (
        pl.col(name).cast(pl.Float64).round_sig_figs(12).cast(pl.String)
        if name in numbers
        else pl.col(name)
        .str.replace(r"^(\d{4}-\d\d-\d\d)(?:[T ]00:00:00|[T ]([\d:]{8}))[.0+:Z]*$", "$1$2")
        .str.replace_all("\r\n", "\n")
        for name in names
    )
    rows = pl.struct(cell.fill_null("") for cell in cells)
    found = frame.select(pl.len(), (rows.hash() // 2**32).sum().alias("sum"))
    return names, *found.collect(engine="streaming").row(0)


def _flat(frame: pl.LazyFrame) -> pl.LazyFrame:
    return frame.with_columns(cs.struct().struct.json_encode())
