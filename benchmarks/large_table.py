"""A 4 GB table of 40 million rows, through everything that a user does with a lookup."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from benchmarks.harness import MB, Bench, peak_memory, report, settle_disk, upload
from benchmarks.products import import_products, products, skus, use_in_a_rule
from tests.support.server import Server
from tests.support.site import Site, records

ROWS = 40_000_000


def measure(bench: Bench) -> None:
    path, rows = products(bench, ROWS)
    first, middle, last = skus(np.array([0, rows // 2, rows - 1]))
    with bench.site() as (server, site):
        sent = upload(site, path)
        with _step(server, f"import {path.stat().st_size // MB:,} MB, {rows:,} rows"):
            lookup = import_products(site, "Products", sent)
        versions = f"lookups/{lookup['id']}/versions/"
        with _step(server, "browse its last page"):
            page = site.get(f"{versions}1/rows/", page=(rows + 99) // 100)
            assert page["results"][-1]["sku"] == last
        searches = (("one key", middle.lower(), 1), ("ZÜRICH", "ZÜRICH", rows // 25), ("e", "e", 9))
        for label, words, least in searches:
            with _step(server, f"search for {label}"):
                assert site.get(f"{versions}1/rows/", search=words)["count"] >= least
        with _step(server, "use in a rule"):
            pipeline = use_in_a_rule(site, lookup)
        with _step(server, "add, change and delete a row"):
            edits = {
                "add": [{"sku": "new", "brand": "Added"}],
                "update": [{"id": rows // 2, "cells": {"brand": "Changed"}}],
                "delete": [{"key": {"sku": first}}],
            }
            site.post(f"lookups/{lookup['id']}/edits/", edits)
            assert site.wait(f"{versions}2/")["rows"] == rows
        with _step(server, "run a file through the rule"):
            result = site.run(pipeline, f"sku,n\n{first},1\n{middle},2\nnew,3\n")["content"]
            assert [row["brand"] for row in records(result)] == ["", "Changed", "Added"]
        with _step(server, "compare two versions"):
            diff = when_worked_out(site, f"{versions}2/diff/")
            assert (diff["added"], diff["changed"], diff["removed"]) == (1, 1, 1)
        with _step(server, "check its health"):
            assert when_worked_out(site, f"{versions}2/health/")["results"] == []
        with _step(server, "merge a small file"):
            text = "sku,title,brand,category,warehouse,price,added\nnewer,,,,,1,\n"
            assert site.version(lookup, text, mode="merge")["rows"] == rows + 1
        with _step(server, "export"):
            export = site.post("exports/", {"lookup": lookup["id"], "version": 1})
            site.wait(f"exports/{export['id']}/")
        sizes = [download["size"] for download in site.get("downloads/")["results"]]
        assert sizes[0] == path.stat().st_size


def when_worked_out(site: Site, path: str) -> dict[str, Any]:
    while (answer := site.get(path)).get("status") == "processing":
        time.sleep(0.2)
    return dict(answer)


@contextmanager
def _step(server: Server, work: str) -> Iterator[None]:
    settle_disk()
    with peak_memory(server) as peak:
        start = time.perf_counter()
        yield
        seconds = time.perf_counter() - start
    memory = f"at most {peak[0] // MB:,} MB a process" if peak[0] else ""
    report(f"large table: {work}", f"{seconds:.2f} s", memory)
