"""A cloud bill and its lookup tables, made from a seed."""

from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

SHAPES = ("bill", "narrow", "wide", "quoted", "long-tail")
SERVICES, RESOURCES, RANGES, PATTERNS, REGIONS, ACCOUNTS = 1800, 10**6, 500_000, 100_000, 40, 5000
_BATCH_CELLS = 4_000_000
_FIRST_DAY = 20454  # 2026-01-01


def words(chance: np.random.Generator, count: int, letters: int) -> pl.Series:
    text = chance.integers(ord("a"), ord("z") + 1, (count, letters), np.uint8)
    return pl.Series(text.view(f"S{letters}").ravel()).cast(pl.String)


def dotted(numbers: np.ndarray) -> pl.Series:
    parts = (pl.lit(pl.Series(numbers >> shift & 255)) for shift in (24, 16, 8, 0))
    return pl.select(pl.concat_str(parts, separator=".")).to_series()


def day(numbers: np.ndarray) -> pl.Series:
    return pl.Series(numbers + _FIRST_DAY).cast(pl.Int32).cast(pl.Date).cast(pl.String)


@cache
def _hex_groups() -> pl.Series:
    return pl.Series([f"{number:x}" for number in range(1 << 16)])


def groups_of(numbers: np.ndarray, count: int) -> pl.Series:
    parts = (pl.lit(_hex_groups()[numbers >> 16 * n & 0xFFFF]) for n in reversed(range(count)))
    return pl.select(pl.concat_str(parts, separator=":")).to_series()


@cache
def tables(seed: int) -> dict[str, pl.DataFrame]:
    chance = np.random.default_rng([seed, 0])

    def some(prefix: str, choices: int, count: int) -> pl.Series:
        return (prefix + words(chance, choices, 7))[chance.integers(choices, size=count)]

    services = "Cloud " + words(chance, SERVICES, 12).str.to_titlecase()
    regions, accounts = "region-" + words(chance, REGIONS, 5), "acct-" + words(chance, ACCOUNTS, 10)
    edges = np.sort(chance.choice(223 << 24, RANGES + 1, replace=False))
    networks = np.sort(chance.choice(1 << 40, RANGES, replace=False)) + (0x2A << 40)
    quarters = np.tile([0, 90, 181, 273], ACCOUNTS)
    pairs = SERVICES * REGIONS
    frames = {
        "towers": {"service": services, "tower": some("Tower ", 12, SERVICES)},
        "owners": {
            "resource": "res-" + words(chance, RESOURCES, 20),
            "owner": some("team-", 5000, RESOURCES),
        },
        "countries": {
            "ip_start": dotted(edges[:-1]),
            "ip_end": dotted(edges[:-1] + np.diff(edges) * 19 // 20 - (np.diff(edges) > 1)),
            "country": words(chance, 250, 2)[chance.integers(250, size=RANGES)].str.to_uppercase(),
        },
        "rates": {
            "service": services[np.arange(pairs) // REGIONS],
            "region": regions[np.arange(pairs) % REGIONS],
            "rate": some("rate-", 900, pairs),
        },
        "budgets": {
            "account": accounts[np.arange(4 * ACCOUNTS) // 4],
            "valid_from": day(quarters),
            "valid_to": day(quarters + 88),
            "budget": some("budget-", 900, 4 * ACCOUNTS),
        },
        "carriers": {
            "network": groups_of(networks, 3) + "::/48",
            "carrier": some("net-", 900, RANGES),
        },
        "threats": {
            "pattern": "*." + words(chance, PATTERNS, 10) + ".net*",
            "threat": some("kind-", 30, PATTERNS),
        },
    }
    return {name: pl.DataFrame(columns) for name, columns in frames.items()}


def write_bill(path: Path, size: int, seed: int, shape: str) -> None:
    chance, rows = np.random.default_rng([seed, 1]), 0
    style = "always" if shape == "quoted" else "necessary"
    with path.open("wb", buffering=0) as file:
        while (left := size - file.tell()) > 0:
            wanted = left * rows // file.tell() + 1 if rows else 1000
            batch = _rows(
                chance,
                rows,
                min(wanted, _BATCH_CELLS // (200 if shape == "wide" else 20)),
                seed,
                shape,
            )
            batch.write_csv(file, include_header=not rows, quote_style=style)
            rows += len(batch)


def _rows(
    chance: np.random.Generator, first: int, count: int, seed: int, shape: str
) -> pl.DataFrame:
    known = tables(seed)

    def among(cells: pl.Series, missing: float = 0.0, skew: float = 1) -> pl.Series:
        """Mostly the earlier cells if `skew` is above 1, and a share that no table has."""
        if shape == "long-tail" and missing:
            missing, skew = 0.3, 1
        found = cells[(chance.random(count) ** skew * len(cells)).astype(int)]
        strangers = "new-" + words(chance, count, 12 if shape == "long-tail" else 2)
        return found.zip_with(pl.Series(chance.random(count) >= missing), strangers)

    def vocabulary(choices: int, letters: int) -> pl.Series:
        return among(words(np.random.default_rng([seed, letters]), choices, letters))

    def amounts() -> pl.Series:
        return (
            pl.Series(chance.lognormal(0, 2, count).round(6))
            .cast(pl.Decimal(18, 6))
            .cast(pl.String)
        )

    listed = among(known["threats"]["pattern"].str.strip_chars("*"))
    columns = {
        "LineId": pl.int_range(first, first + count, eager=True),
        "Date": day(chance.integers(365, size=count)),
        "Provider": among(pl.Series(["Azure", "Azure", "AWS"])),
        "Account": among(known["budgets"]["account"], 0.02),
        "ServiceName": among(known["towers"]["service"], 0.05, 3),
        "Region": among(known["rates"]["region"][:REGIONS]),
        "ResourceId": among(known["owners"]["resource"], 0.05),
        "ClientIp": dotted(chance.integers(223 << 24, size=count)),
        "Cost": amounts(),
    }
    if shape != "narrow":
        columns |= {
            "ClientIpv6": among(known["carriers"]["network"].str.strip_suffix(":/48"))
            + ":"
            + groups_of(chance.integers(1 << 32, size=count), 2),
            "Host": "www"
            + listed.zip_with(
                pl.Series(chance.random(count) < 0.2), "." + words(chance, count, 10) + ".com"
            ),
            "Quantity": amounts(),
            "UnitPrice": amounts(),
            "Unit": vocabulary(20, 6),
            "Currency": among(pl.Series(["USD", "EUR"])),
            "ChargeType": among(pl.Series(["Usage", "Usage", "Purchase", "Refund"])),
            "Subscription": vocabulary(300, 36),
            "Meter": vocabulary(4000, 24),
            "Description": vocabulary(900, 22) + ", " + vocabulary(900, 16),
            "Tags": '{"env": "' + vocabulary(4, 4) + '", "team": "' + vocabulary(200, 8) + '"}',
        }
    if shape == "wide":
        columns |= {f"Extra{n}": vocabulary(50, 1 + n % 12) for n in range(200 - len(columns))}
    return pl.DataFrame(columns)
