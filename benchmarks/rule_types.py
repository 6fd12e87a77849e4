"""Each rule type, match operator and filter operator, on few values and on all different ones.

An operator that has no entry here is timed alone, with the plainest rule that uses it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.bills import dotted, words
from benchmarks.conversions import DUCKDB_READERS, POLARS_READERS
from benchmarks.engine_runs import Ours, duckdb_job, race
from benchmarks.harness import Bench, report
from benchmarks.peers import Job
from benchmarks.work import Step
from lookupsite.engine.documents.document import RULE_TYPES
from lookupsite.engine.matching.registry import OPERATORS
from lookupsite.engine.steps.filters import CONDITIONS

_ROWS, _FEW = 1_000_000, 200
_MOST_SEARCHED = 100_000  # that operator's limit
_NAME, _AMOUNT = pl.col("Name"), pl.col("Amount").cast(pl.Float64)
_LISTED = [f"host-{letter}" for letter in "abcdefghij"]


@dataclass(frozen=True)
class Case:
    """Each writes the column `out`, or drops records. In SQL the records are `r`."""

    rule: dict[str, Any]
    polars: Step | None = None
    sql: str | None = None
    table: pl.DataFrame | None = None
    is_number: bool = False


# The field, the value, and the same test in Polars and in SQL.
_FILTERS: dict[str, tuple[str, Any, pl.Expr, str]] = {
    "equals": ("Name", "host-a", _NAME.eq("host-a"), "Name = 'host-a'"),
    "not_equals": ("Name", "host-a", _NAME.ne("host-a"), "Name != 'host-a'"),
    "contains": ("Name", "ab", _NAME.str.contains("ab", literal=True), "contains(Name, 'ab')"),
    "not_contains": ("Name", "ab", ~_NAME.str.contains("ab", literal=True), "Name not like '%ab%'"),
    "starts_with": ("Name", "host-a", _NAME.str.starts_with("host-a"), "Name like 'host-a%'"),
    "ends_with": ("Name", "a", _NAME.str.ends_with("a"), "Name like '%a'"),
    "matches": ("Name", "-[a-f]+z", _NAME.str.contains("-[a-f]+z"), "Name ~ '.*-[a-f]+z.*'"),
    "in": ("Name", _LISTED, _NAME.is_in(_LISTED), f"Name in {tuple(_LISTED)}"),
    "not_in": ("Name", _LISTED, ~_NAME.is_in(_LISTED), f"Name not in {tuple(_LISTED)}"),
    "gt": ("Amount", 500, _AMOUNT.gt(500), "Amount::double > 500"),
    "gte": ("Amount", 500, _AMOUNT.ge(500), "Amount::double >= 500"),
    "lt": ("Amount", 500, _AMOUNT.lt(500), "Amount::double < 500"),
    "lte": ("Amount", 500, _AMOUNT.le(500), "Amount::double <= 500"),
    "in_cidr": ("Ip", ["10.0.0.0/8"], pl.col("Ip").str.starts_with("10."), "Ip like '10.%'"),
    "is_empty": ("Name", None, _NAME.is_null(), "Name is null"),
    "not_empty": ("Name", None, _NAME.is_not_null(), "Name is not null"),
}


def measure(bench: Bench) -> None:
    rows = int(_ROWS * bench.scale)
    for variety, count in (("few", _FEW), ("many", rows)):
        values = _values(bench.seed, count)
        path = bench.generated(f"{variety}-values.csv", partial(_write, values, rows, bench.seed))
        for name, make in _cases(values):
            if not (bench.wants(name) or bench.wants(f"{name}-{variety}")):
                continue
            if (case := make()) is None:
                report(f"rule: {name}", f"not timed: add it to {Path(__file__).name}")
                continue
            peers: dict[str, Job] = {}
            if case.polars:
                peers["Polars"] = partial(_with_polars, case.polars)
            if case.sql:
                query = f"with r as (from {DUCKDB_READERS['csv']}) {case.sql}"
                peers["DuckDB"] = duckdb_job(query, case.table)
            ours, numbers = Ours([case.rule], case.table), ["out", "Amount"] * case.is_number
            race(bench, f"rule: {name}-{variety}", path, ours, peers, numbers=numbers)


def _cases(values: pl.DataFrame) -> Iterator[tuple[str, Callable[[], Case | None]]]:
    rules = _rules(values)
    for type_ in RULE_TYPES.keys() - {"lookup"} - {name.split("-")[0] for name in rules}:
        yield str(type_), lambda: None
    for name in rules:
        yield name, partial(rules.get, name)
    for name in OPERATORS:
        yield f"lookup-{name}", partial(_lookup, name, values)
    for name in CONDITIONS:
        yield f"filter-{name}", partial(_filter, name)


def _rules(values: pl.DataFrame) -> dict[str, Case]:
    def writing(rule: dict[str, Any], polars: pl.Expr, sql: str, is_number: bool = False) -> Case:
        step = partial(pl.LazyFrame.with_columns, out=polars)
        return Case(
            {**rule, "field": "out"}, step, f"select *, {sql} as out from r", None, is_number
        )

    exact = pl.col("Amount").cast(pl.Decimal(18, 4))
    return {
        "extract-json": writing(
            {"type": "extract", "from": "Tags", "json_key": "team"},
            pl.col("Tags").str.json_path_match("$.team"),
            "Tags ->> 'team'",
        ),
        "extract-pattern": writing(
            {"type": "extract", "from": "Name", "pattern": "-([a-z]{3})"},
            _NAME.str.extract("-([a-z]{3})"),
            "regexp_extract(Name, '-([a-z]{3})', 1)",
        ),
        "set-template": writing(
            {"type": "set", "value": "{Name}/{Ip}"}, _NAME + "/" + pl.col("Ip"), "Name || '/' || Ip"
        ),
        "set-formula": writing(
            {"type": "set", "formula": "{Amount} * 3 + 1"},
            exact * 3 + 1,
            "Amount::decimal(18, 4) * 3 + 1",
            is_number=True,
        ),
        "drop": Case(
            {"type": "drop", "when": {"field": "Amount", "op": "lt", "value": 300}},
            lambda frame: frame.filter(_AMOUNT.ge(300)),
            "from r where Amount::double >= 300",
        ),
    }


def _filter(operator: str) -> Case:
    plainest = {"one": "host-a", "many": _LISTED, "none": None}[CONDITIONS[operator].takes]
    field, value, polars, sql = _FILTERS.get(operator, ("Name", plainest, None, None))
    when = {"field": field, "op": operator, "value": value}
    rule = {"type": "set", "field": "out", "value": "yes", "when": when}
    if polars is None:
        return Case(rule)
    step = partial(pl.LazyFrame.with_columns, out=pl.when(polars).then(pl.lit("yes")))
    return Case(rule, step, f"select *, case when {sql} then 'yes' end as out from r")


def _lookup(operator: str, values: pl.DataFrame) -> Case:
    """The peers join on the part of the input that decides, which they are told. We are not."""
    start, network = _NAME.str.head(8), pl.col("Ip").str.extract(r"^(\d+\.\d+)")
    whole = _AMOUNT.floor().cast(pl.Int64).cast(pl.String)
    by_name, by_start = ("Name", _NAME, "Name"), ("Name", start, "left(Name, 8)")
    part = pl.col("part")
    (field, polars, sql), cells = {
        "exact": (by_name, {"key": part}),
        "one_of": (by_name, {"key": part + "|" + part + "-old"}),
        "prefix": (by_start, {"key": part}),
        "key_in_input": (by_start, {"key": part}),
        "key_contains_input": (by_name, {"key": part + ".example"}),
        "wildcard": (by_start, {"key": part + "*"}),
        "regex": (("Name", _NAME.str.head(6), "left(Name, 6)"), {"key": "^" + part + ".*"}),
        "cidr": (("Ip", network, r"regexp_extract(Ip, '^\d+\.\d+')"), {"key": part + ".0.0/16"}),
        "range": (
            ("Amount", whole, "split_part(Amount, '.', 1)"),
            {"key": part, "end": part + ".9999"},
        ),
    }.get(operator, (by_name, {"key": part}))
    parts = values.select(part=polars).unique(maintain_order=True)
    if operator == "key_contains_input":
        parts = parts.head(_MOST_SEARCHED)
    parts = parts.with_columns(out="team-" + (pl.int_range(pl.len()) % 5000).cast(pl.String))
    match = {"field": field, "column": "key", "op": operator}
    match |= {"end_column": "end"} if "end" in cells else {}
    rule = {"lookup": "t", "match": [match], "output": [{"field": "out", "column": "out"}]}

    def join(frame: pl.LazyFrame) -> pl.LazyFrame:
        keyed = frame.with_columns(part=polars)
        return keyed.join(parts.lazy(), "part", "left", maintain_order="left").drop("part")

    key = {"one_of": "split_part(key, '|', 1)", "key_contains_input": "key[:-9]"}.get(operator)
    key = key or {"wildcard": "key[:-2]", "regex": "key[2:7]", "cidr": "key[:-8]"}.get(operator)
    query = f"select r.*, out from r left join t on {key or 'key'} = {sql}"
    return Case(rule, join, query, parts.select(**cells, out="out"))


def _with_polars(step: Step, path: Path, out: Path) -> None:
    step(POLARS_READERS["csv"](path)).sink_csv(out)


def _values(seed: int, count: int) -> pl.DataFrame:
    chance = np.random.default_rng([seed, 4])
    return pl.DataFrame(
        {
            "Name": "host-" + words(chance, count, 14),
            "Amount": pl.Series(chance.random(count) * 1000)
            .cast(pl.Decimal(18, 4))
            .cast(pl.String),
            "Ip": dotted(chance.integers(1 << 24, 223 << 24, size=count)),
            "Tags": '{"env": "prod", "team": "' + words(chance, count, 10) + '"}',
        }
    )


def _write(values: pl.DataFrame, rows: int, seed: int, path: Path) -> None:
    """With twelve more columns that no rule reads, for about 200 bytes a row."""
    chance = np.random.default_rng([seed, 5])
    others = {
        f"Other{n}": words(chance, 50, 4 + n)[chance.integers(50, size=rows)] for n in range(12)
    }
    values[chance.permutation(rows) % len(values)].with_columns(**others).write_csv(path)
