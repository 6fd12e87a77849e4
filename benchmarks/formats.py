"""Every input format to every result format, with one lookup, on a FOCUS bill and on log events.

A format that the peers have no entry for in conversions.py is timed alone.
"""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path

import polars as pl
import polars.selectors as cs
import pyarrow as pa

from benchmarks import samples
from benchmarks.conversions import DUCKDB_READERS, DUCKDB_WRITERS, POLARS_READERS, POLARS_WRITERS
from benchmarks.engine_runs import Ours, duckdb_job, race
from benchmarks.harness import Bench
from benchmarks.peers import Job
from lookupsite.engine.formats.registry import FORMATS, RESULT_FORMATS

_ROWS, _SHEET_ROWS = 600_000, 40_000
_PACKINGS: dict[str, Callable[[bytes], bytes]] = {
    "gz": partial(gzip.compress, compresslevel=4),
    "zst": partial(pa.compress, codec="zstd", asbytes=True),
    "utf16": lambda text: text.decode().encode("utf-16"),
}


@dataclass(frozen=True)
class Key:
    """Where a record has the name of its service."""

    field: str
    polars: pl.Expr
    sql: str
    json_key: str | None = None


_COLUMN = Key("ServiceName", pl.col("ServiceName"), "ServiceName")
_TAG = Key(
    "Tags",
    pl.col("Tags").str.json_path_match("$.service"),
    "nullif(Tags, 'NULL') ->> 'service'",
    "service",
)
_PATH = Key("resource.service", pl.col("resource").struct["service"], "resource.service")
_SAMPLES = {"bill": cache(samples.focus_bill), "events": cache(samples.log_events)}


def measure(bench: Bench) -> None:
    for given, result in product(FORMATS.values(), RESULT_FORMATS):
        if given.writer_class:  # or no file could be made
            _race(bench, "bill", given.name, result, _COLUMN)
        if given.is_nested or given.has_schema:
            _race(bench, "events", given.name, result, _PATH)
        if given.is_text and FORMATS[result].is_text:
            _race(bench, "bill", given.name, result, _TAG)
    for sample, key in (("bill", _COLUMN), ("events", _PATH)):  # what an array gives unasked
        _race(bench, sample, "json", "json", key)
    for packing in _PACKINGS:
        _race(bench, "bill", "csv", "csv", _TAG, packing)


def _race(bench: Bench, sample: str, given: str, result: str, key: Key, packing: str = "") -> None:
    case = "-".join(filter(None, (sample, given, packing, "to", result, key.json_key and "tags")))
    if not bench.wants(case):
        return
    has_sheets = FORMATS[given].has_sheets or FORMATS[result].has_sheets
    rows = int((_SHEET_ROWS if has_sheets else _ROWS) * bench.scale)
    path = _file(bench, sample, rows, given, packing)
    table, schema = samples.services(bench.seed), _SAMPLES[sample](bench.seed, 500).schema
    rules = [{"lookup": "t", "match": [{"field": key.field, "column": "service"}]}]
    if key.json_key:
        rules = [
            {"type": "extract", "from": key.field, "json_key": key.json_key, "field": "found"},
            {"lookup": "t", "match": [{"field": "found", "column": "service"}]},
        ]
    peers: dict[str, Job] = {}
    if given in POLARS_READERS and result in POLARS_WRITERS:
        peers["Polars"] = partial(_with_polars, given, result, key, table, packing)
    if given in DUCKDB_READERS and result in DUCKDB_WRITERS:
        reader = DUCKDB_READERS[given].replace(
            "?", "?" + ", encoding='utf-16'" * (packing == "utf16")
        )
        objects = ", ".join(f"to_json({n}) as {n}" for n in schema if schema[n] == pl.Struct)
        columns = f"r.* replace ({objects})" if objects and result == "csv" else "r.*"
        columns += f", ({key.sql}) as found" * bool(key.json_key)
        query = f"select {columns}, tower from {reader} r left join t on t.service = ({key.sql})"
        peers["DuckDB"] = duckdb_job(query, table)
    numbers = [name for name, type_ in schema.items() if type_.is_numeric()]
    race(bench, f"format: {case}", path, Ours(rules, table, result), peers, result, numbers)


def _with_polars(
    given: str, result: str, key: Key, table: pl.DataFrame, packing: str, path: Path, out: Path
) -> None:
    if packing == "utf16":
        frame = pl.read_csv(path, infer_schema=False, encoding="utf-16").lazy()
    else:
        frame = POLARS_READERS[given](path)
    joined = frame.with_columns(found=key.polars).join(
        table.lazy(), left_on="found", right_on="service", how="left", maintain_order="left"
    )
    POLARS_WRITERS[result](joined if key.json_key else joined.drop("found"), out)


def _file(bench: Bench, sample: str, rows: int, format_: str, packing: str = "") -> Path:
    def write(path: Path) -> None:
        if packing:
            path.write_bytes(_PACKINGS[packing](_file(bench, sample, rows, format_).read_bytes()))
            return
        frame = _SAMPLES[sample](bench.seed, rows)
        if format_ == "csv":  # as providers write it
            frame.write_csv(
                path, quote_style="non_numeric", null_value="NULL", datetime_format="%F %T"
            )
        elif format_ == "parquet":
            frame.write_parquet(path, compression="snappy", row_group_size=50_000)
        elif format_ in POLARS_WRITERS:
            POLARS_WRITERS[format_](frame.lazy().cast({cs.decimal(): pl.Float64}), path)
        else:
            Ours([], None, format_)(_file(bench, sample, rows, "jsonl"), path)

    ending = {"": format_, "utf16": f"utf16.{format_}"}.get(packing, f"{format_}.{packing}")
    return bench.generated(f"{sample}-{rows}.{ending}", write)
