"""What twenty one-cell edits to an 18 MB table add to storage, and how soon old versions open."""

import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.harness import MB, Bench, report, timed, upload
from benchmarks.products import import_products, products, skus, use_in_a_rule

ROWS, EDITS, PATIENCE_SECONDS = 180_000, 20, 300


def measure(bench: Bench) -> None:
    path, rows = products(bench, ROWS)
    with bench.site() as (server, site):
        lookup = import_products(site, "Products", upload(site, path))
        use_in_a_rule(site, lookup)
        address, folder = f"lookups/{lookup['id']}/", server.folder / "data" / "files"
        at_first = _size(folder)
        tables = [hash(site.send("GET", f"{address}table.csv"))]
        for sku in skus(np.linspace(0, rows - 1, EDITS, dtype=int)):
            edit = site.post(f"{address}edits/", {"put": [{"sku": sku, "brand": "Changed"}]})
            site.wait(f"{address}versions/{edit['number']}/")
            tables.append(hash(site.send("GET", f"{address}table.csv")))
        start = time.monotonic()
        while len(list(folder.rglob("*.table"))) > 1:
            assert time.monotonic() - start < PATIENCE_SECONDS
            time.sleep(0.5)
        waited, added = time.monotonic() - start, _size(folder) - at_first
        work = f"{EDITS} one-cell edits to {path.stat().st_size / MB:.0f} MB"
        report(work, f"{added / MB:.1f} MB more, after {waited:.0f} s", f"{at_first / MB:.1f} MB")
        seconds = timed(lambda: site.get(f"{address}versions/{EDITS}/rows/"))
        report(f"open version {EDITS}", f"{seconds:.2f} s")
        for number, expected in enumerate(tables, 1):
            assert hash(site.send("GET", f"{address}table.csv?version={number}")) == expected


def _size(folder: Path) -> int:
    size = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            size += path.stat().st_size * path.is_file()
    return size
