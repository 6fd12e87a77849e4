"""A product table of 100 bytes a row, made from a seed."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.bills import day, words
from benchmarks.harness import Bench
from tests.support.site import Site

RULE = {
    "name": "Brand",
    "match": [{"field": "sku", "column": "sku"}],
    "output": [{"field": "brand", "column": "brand"}],
}
_BATCH_ROWS = 500_000
_SCATTER = 2_654_435_761  # shares no factor with 10**12, so no two rows get one key


def skus(rows: np.ndarray) -> pl.Series:
    return "SKU-" + pl.Series(rows * _SCATTER % 10**12).cast(pl.String).str.zfill(12)


def products(bench: Bench, rows: int) -> tuple[Path, int]:
    """The file, and how many rows it has at the bench's scale."""
    count = int(rows * bench.scale)

    def write(path: Path) -> None:
        chance = np.random.default_rng([bench.seed, 1])
        brands, kinds = words(chance, 5000, 9).str.to_titlecase(), words(chance, 300, 11)
        towns = pl.concat([words(chance, 95, 8).str.to_titlecase(), pl.Series(["Zürich"] * 5)])
        with path.open("wb") as file:
            for start in range(0, count, _BATCH_ROWS):
                size = min(_BATCH_ROWS, count - start)
                columns = {
                    "sku": skus(np.arange(start, start + size)),
                    "title": words(chance, size, 14) + " " + words(chance, size, 14),
                    "brand": brands[chance.integers(len(brands), size=size)],
                    "category": kinds[chance.integers(len(kinds), size=size)],
                    "warehouse": towns[chance.integers(len(towns), size=size)],
                    "price": chance.integers(100, 10**6, size) / 100,
                    "added": day(chance.integers(-3000, 0, size)),
                }
                pl.DataFrame(columns).write_csv(file, include_header=not start, float_precision=2)

    return bench.generated(f"products-{rows}.csv", write), count


def import_products(site: Site, name: str, upload: str) -> dict[str, Any]:
    site.patience = 3600
    lookup: dict[str, Any] = site.post("lookups/", {"name": name, "key": ["sku"], "upload": upload})
    site.wait(f"lookups/{lookup['id']}/versions/1/")
    return lookup


def use_in_a_rule(site: Site, lookup: dict[str, Any]) -> dict[str, Any]:
    """A pipeline on the lookup, once its index is built and it answers."""
    pipeline: dict[str, Any] = site.pipeline(RULE | {"lookup": lookup["name"]})
    while site.get(f"pipelines/{pipeline['id']}/")["preparing"]:
        time.sleep(0.05)
    assert "brand" in site.enrich(pipeline, {"sku": skus(np.array([7]))[0]})
    return pipeline
