"""Each piece of work three times over: as our rule, as Polars, and as DuckDB SQL.

The peers keep every cell as text, as we do. Each `polars` function does its preparing when it is
called, and gives what is timed. DuckDB is let off keeping the rows in order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

Step: TypeAlias = Callable[[pl.LazyFrame], pl.LazyFrame]


@dataclass(frozen=True)
class Work:
    table: str
    match: list[dict[str, Any]]
    column: str
    polars: Callable[[pl.DataFrame], Step]
    join: str  # of `bill` with the table
    prepared: str = "*"  # the columns of DuckDB's loaded table
    when: dict[str, Any] | None = None
    overwrites: str | None = None

    @property
    def rule(self) -> dict[str, Any]:
        output = {"field": self.overwrites or self.column, "column": self.column}
        return {
            "name": self.table,
            "lookup": self.table,
            "when": self.when,
            "match": self.match,
            "output": [output],
        }


def _left_join(table: pl.DataFrame, left: list[Any], right: list[str]) -> Step:
    loaded = table.lazy()
    return lambda bill: bill.join(
        loaded, left_on=left, right_on=right, how="left", maintain_order="left"
    ).drop(right, strict=False)


def _for_azure(table: pl.DataFrame) -> Step:
    join = _left_join(table, ["ServiceName"], ["service"])
    return lambda bill: join(bill).with_columns(pl.when(Provider="Azure").then("tower"))


def _in_place(table: pl.DataFrame) -> Step:
    join = _left_join(table, ["ServiceName"], ["service"])
    return lambda bill: (
        join(bill).with_columns(ServiceName=pl.coalesce("tower", "ServiceName")).drop("tower")
    )


def _any_case(table: pl.DataFrame) -> Step:
    lowered = table.with_columns(pl.col("resource").str.to_lowercase())
    return _left_join(lowered, [pl.col("ResourceId").str.to_lowercase()], ["resource"])


def _ranges(table: pl.DataFrame, start: pl.Expr, end: pl.Expr, point: pl.Expr) -> Step:
    """A binary search of each batch, which streams and is quicker than an as-of join."""
    name = table.columns[-1]
    starts, ends, values = table.select(start.alias("start"), end.alias("end"), name).sort("start")

    def search(points: pl.Series) -> pl.Series:
        rows = (starts.search_sorted(points, "right").cast(pl.Int64) - 1).clip(0)
        inside = ((starts.gather(rows) <= points) & (points <= ends.gather(rows))).fill_null(False)
        return values.gather(rows).zip_with(inside, pl.Series([None], dtype=pl.String))

    return lambda bill: bill.with_columns(
        point.map_batches(search, pl.String, is_elementwise=True).alias(name)
    )


def _number(column: str, separator: str, parts: int, bits: int, base: int) -> pl.Expr:
    split = pl.col(column).str.split_exact(separator, parts - 1)
    return pl.sum_horizontal(
        split.struct[n].str.to_integer(base=base, strict=False) * (1 << bits * (parts - 1 - n))
        for n in range(parts)
    )


def _ipv4(table: pl.DataFrame) -> Step:
    return _ranges(
        table, *(_number(name, ".", 4, 8, 10) for name in ("ip_start", "ip_end", "ClientIp"))
    )


def _ipv6(table: pl.DataFrame) -> Step:
    """Neither peer reads IPv6, so they use the fact that every network here is a /48."""
    keyed = table.with_columns(pl.col("network").str.strip_suffix("::/48"))
    return _left_join(keyed, [pl.col("ClientIpv6").str.split("::").list.first()], ["network"])


def _on_the_day(table: pl.DataFrame) -> Step:
    accounts = pl.Enum(table["account"].unique())

    def point(account: str, date: str) -> pl.Expr:
        number = pl.col(account).cast(accounts, strict=False).to_physical().cast(pl.Int64)
        return number * 100_000 + pl.col(date).str.to_date("%Y-%m-%d").cast(pl.Int64)

    return _ranges(
        table,
        point("account", "valid_from"),
        point("account", "valid_to"),
        point("Account", "Date"),
    )


def _substrings(table: pl.DataFrame) -> Step:
    bare = table.with_columns(pl.col("pattern").str.strip_chars("*"))
    found = pl.col("Host").str.extract_many(bare["pattern"].implode()).list.first()
    join = _left_join(bare, ["found"], ["pattern"])
    # One call on the whole column: streamed, the automaton would be built for every batch.
    return lambda bill: join(bill.collect().with_columns(found=found).lazy()).drop("found")


def _exact(field: str, column: str, **more: Any) -> dict[str, Any]:
    return {"field": field, "column": column, "op": "exact", **more}


SQL_MACROS = """
    create macro parts(p) as p[1] * 16777216 + p[2] * 65536 + p[3] * 256 + p[4];
    create macro ip(text) as parts(string_split(text, '.')::bigint[]);
"""

WORK = {
    "filter": Work(
        "towers",
        [_exact("ServiceName", "service")],
        "tower",
        _for_azure,
        "left join towers on service = case when Provider = 'Azure' then ServiceName end",
        when={"field": "Provider", "op": "equals", "value": "Azure"},
    ),
    "keys": Work(
        "owners",
        [_exact("ResourceId", "resource")],
        "owner",
        lambda table: _left_join(table, ["ResourceId"], ["resource"]),
        "left join owners on resource = ResourceId",
    ),
    "ranges": Work(
        "countries",
        [{"field": "ClientIp", "column": "ip_start", "end_column": "ip_end"}],
        "country",
        _ipv4,
        "left join countries on slot = ip(ClientIp) >> 14 and ip(ClientIp) between low and high",
        "ip(ip_start) low, ip(ip_end) high, unnest(range(low >> 14, (high >> 14) + 1)) slot,"
        " country",
    ),
    "ignore-case": Work(
        "owners",
        [_exact("ResourceId", "resource", ignore_case=True)],
        "owner",
        _any_case,
        "left join owners on resource = lower(ResourceId)",
        "lower(resource) resource, owner",
    ),
    "two-fields": Work(
        "rates",
        [_exact("ServiceName", "service"), _exact("Region", "region")],
        "rate",
        lambda table: _left_join(table, ["ServiceName", "Region"], ["service", "region"]),
        "left join rates on service = ServiceName and rates.region = bill.Region",
    ),
    "dates": Work(
        "budgets",
        [
            _exact("Account", "account"),
            {"field": "Date", "column": "valid_from", "end_column": "valid_to"},
        ],
        "budget",
        _on_the_day,
        "left join budgets on budgets.account = bill.Account"
        " and Date between valid_from and valid_to",
    ),
    "ipv6": Work(
        "carriers",
        [{"field": "ClientIpv6", "column": "network"}],
        "carrier",
        _ipv6,
        "left join carriers on network = split_part(ClientIpv6, '::', 1)",
        "split_part(network, '::', 1) network, carrier",
    ),
    "overwrite": Work(
        "towers",
        [_exact("ServiceName", "service")],
        "tower",
        _in_place,
        "left join towers on service = ServiceName",
        overwrites="ServiceName",
    ),
    "wildcards": Work(
        "threats",
        [{"field": "Host", "column": "pattern", "op": "wildcard"}],
        "threat",
        _substrings,
        "left join threats on contains(Host, pattern)",
        "trim(pattern, '*') pattern, threat",
    ),
}
