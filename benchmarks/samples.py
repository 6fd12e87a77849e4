"""Records in the shapes that users have, made from a seed: a FOCUS bill, and log events."""

import numpy as np
import polars as pl

from benchmarks.bills import dotted, words

_SEPTEMBER = 1_788_220_800  # 2026-09-01
_SERVICES = 300


class _Maker:
    def __init__(self, seed: int, count: int) -> None:
        self.chance, self.count = np.random.default_rng([seed, 2]), count

    def among(self, cells: pl.Series | list[str], missing: float = 0.0) -> pl.Series:
        """Mostly the earlier cells, and a share of nulls."""
        places = (self.chance.random(self.count) ** 2 * len(cells)).astype(int)
        return self.sometimes(pl.Series(cells)[places], missing)

    def sometimes(self, cells: pl.Series, missing: float) -> pl.Series:
        return cells.scatter((self.chance.random(self.count) < missing).nonzero()[0], None)

    def names(self, choices: int, letters: int, missing: float = 0.0) -> pl.Series:
        return self.among(words(self.chance, choices, letters), missing)

    def amounts(self, zeros: float = 0.0) -> pl.Series:
        sizes = self.chance.lognormal(-4, 3, self.count) * (self.chance.random(self.count) > zeros)
        return pl.Series(sizes).cast(pl.Decimal(24, 11))

    def times(self, seconds: np.ndarray) -> pl.Series:
        return pl.Series((seconds + _SEPTEMBER) * 10**6).cast(pl.Datetime("us"))


def services(seed: int) -> pl.DataFrame:
    """The lookup table of both."""
    chance = np.random.default_rng([seed, 3])
    names = "Cloud " + words(chance, _SERVICES, 16)
    return pl.DataFrame({"service": names, "tower": "Tower " + words(chance, _SERVICES, 7)})


def focus_bill(seed: int, count: int) -> pl.DataFrame:
    """44 columns and about 700 bytes a row. A third of the rows have tags that no other has."""
    make = _Maker(seed, count)
    among, names, amounts = make.among, make.names, make.amounts
    hours = make.chance.integers(720, size=count) * 3600
    company = ["Cloud Services, Inc.", "Nimbus Corporation", "Stratus"]
    units = ["GB", "Hours", "Requests", "GB-Months", "Units"]
    tags = (
        '{"application": "' + names(count, 14) + '", "environment": "' + among(["dev", "prod"])
    ) + ('", "service": "' + among(services(seed)["service"]) + '"}')
    columns = {
        "AvailabilityZone": "zone-" + names(12, 5, 0.85),
        "BilledCost": amounts(0.3),
        "BillingAccountId": "acct-" + names(3, 9),
        "BillingAccountName": names(3, 8),
        "BillingCurrency": among(["USD"]),
        "BillingPeriodEnd": make.times(hours * 0 + 720 * 3600),
        "BillingPeriodStart": make.times(hours * 0),
        "ChargeCategory": among(["Usage", "Usage", "Credit", "Adjustment"]),
        "ChargeClass": among(["Correction"], 0.99),
        "ChargeDescription": "$0.02 per GB - "
        + among(words(make.chance, 900, 25) + " data transfer, " + words(make.chance, 900, 15)),
        "ChargeFrequency": among(["Usage-Based", "Usage-Based", "One-Time"]),
        "ChargePeriodEnd": make.times(hours + 3600),
        "ChargePeriodStart": make.times(hours),
        **{
            f"CommitmentDiscount{part}": names(4, 10, 0.98)
            for part in ("Category", "Id", "Name", "Status", "Type")
        },
        "ConsumedQuantity": amounts(),
        "ConsumedUnit": among(units),
        "ContractedCost": amounts(0.9),
        "ContractedUnitPrice": amounts(0.9),
        "EffectiveCost": amounts(0.3),
        "InvoiceIssuerName": among(company),
        "ListCost": amounts(0.3),
        "ListUnitPrice": among(amounts()[:500]),
        "PricingCategory": among(["Standard", "Standard", "Committed"]),
        "PricingQuantity": amounts(),
        "PricingUnit": among(units),
        "ProviderName": names(3, 5),
        "PublisherName": among(company),
        "RegionId": "region-" + names(25, 4, 0.02),
        "RegionName": "Region (" + names(25, 8, 0.02) + ")",
        "ResourceId": "urn:cloud:compute:region:" + names(count // 3 + 1, 45, 0.08),
        "ResourceName": names(count // 30 + 1, 16, 0.9),
        "ResourceType": names(20, 8, 0.6),
        "ServiceCategory": names(10, 9),
        "Id": pl.int_range(count, eager=True),
        "ServiceName": among(services(seed)["service"]),
        "SkuId": names(900, 16).str.to_uppercase(),
        "SkuPriceId": names(1500, 38).str.to_uppercase(),
        "SubAccountId": "sub-" + names(70, 8),
        "SubAccountName": names(70, 12),
        "Tags": make.sometimes(tags, 0.3),
    }
    return pl.DataFrame(columns)


def log_events(seed: int, count: int) -> pl.DataFrame:
    """About 500 bytes each, three objects deep. Messages have quotes and line breaks."""
    make = _Maker(seed, count)
    among, names, chance = make.among, make.names, make.chance

    def nested(**fields: pl.Series) -> pl.Series:
        return pl.DataFrame(fields).to_struct()

    path = "/api/" + names(40, 8) + "/" + names(count, 12)
    return pl.DataFrame(
        {
            "Id": pl.int_range(count, eager=True),
            "time": make.times(np.arange(count) // 50).dt.to_string("%FT%TZ"),
            "level": among(["info", "info", "warning", "error"]),
            "message": 'Answered "' + path + '"' + among([" in time", " late", "\n  at main()"]),
            "seconds": pl.Series(chance.lognormal(-3, 1, count).round(4) + 1).round(4),
            "trace": words(chance, count, 32),
            "http": nested(
                method=among(["GET", "POST", "PUT"]),
                path=path,
                status=pl.Series(chance.choice([200, 200, 302, 404, 500], count)),
                client=nested(ip=dotted(chance.integers(223 << 24, size=count)), os=names(9, 7)),
            ),
            "resource": nested(
                service=among(services(seed)["service"]),
                pod=names(3000, 24),
                labels=nested(team=names(30, 8), version=names(12, 5)),
                zones=pl.select(pl.concat_list(names(6, 9), names(6, 9))).to_series(),
            ),
            "sampled": pl.Series(chance.random(count) < 0.1),
        }
    )
