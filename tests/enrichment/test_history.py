"""Old versions take little room, and still open exactly."""

import random

import pytest

from enrichment.models import Lookup
from enrichment.services import storage
from enrichment.services.history import prune_versions
from lookupsite.engine.tables import deltas
from lookupsite.files import store
from lookupsite.jobs.registry import PERIODIC_HANDLERS
from lookupsite.jobs.worker import in_process
from lookupsite.tenants.scope import acting, all_tenants
from tests.support.engine import table_of
from tests.support.site import refused, rule, table


def some_rows(count=2000):
    draw = random.Random(1)
    return [("k", "v", "w"), *((f"k{n}", f"v{n}", draw.randbytes(20).hex()) for n in range(count))]


def edit(site, lookup, key, value):
    return site.post(f"lookups/{lookup['id']}/edits/", {"put": [{"k": key, "v": value}]})


def compact():
    """As the scheduler has it done. Afterwards no table is open, as in a new process."""
    with in_process(), all_tenants():
        PERIODIC_HANDLERS["lookups.queue_compactions"]()
    storage._open.cache_clear()


def stored(cast):
    with acting(cast.tenant):
        keys = store.backend().keys(storage.lookup_folder(Lookup.objects.get()))
        return {key.split("/", 3)[3]: store.backend().size(key) for key in keys}


def whole(cast):
    return sorted(int(key.split("/")[0]) for key in stored(cast) if key.endswith(".table"))


def content(site, lookup, number):
    return site.send("GET", f"lookups/{lookup['id']}/table.csv?raw=true&version={number}")


def test_twenty_edits_cost_less_than_one_more_table_and_every_version_opens(site, cast):
    lookup = site.lookup(table(some_rows()))
    pipeline = site.pipeline(rule(lookup))
    at_first = sum(stored(cast).values())
    for n in range(20):
        edit(site, lookup, f"k{n * 7}", "edited")
    before = [content(site, lookup, number) for number in range(1, 22)]
    assert sum(stored(cast).values()) > 20 * at_first
    compact()
    assert sum(stored(cast).values()) < 1.6 * at_first
    assert whole(cast) == [21]
    assert [content(site, lookup, number) for number in range(1, 22)] == before
    assert site.get(f"lookups/{lookup['id']}/versions/9/diff/", against=2)["changed"] == 7
    assert site.enrich(pipeline, {"in": "k7"})["out"] == "edited"


def test_a_version_that_is_used_again_is_made_whole_again(site, cast, either_store):
    lookup = site.lookup(table(some_rows()))
    pipeline = site.pipeline(rule(lookup))
    for value in "abc":
        edit(site, lookup, "k0", value)
    compact()
    pinned = site.pipeline(rule(lookup) | {"version": 3})
    site.post(f"lookups/{lookup['id']}/versions/2/activate/")
    for _ in range(2):
        assert [site.enrich(each, {"in": "k0"})["out"] for each in (pipeline, pinned)] == ["a", "b"]
        compact()
    assert whole(cast) == [2, 3]
    assert site.rows(lookup, 4)[0]["v"] == "c"


def test_a_long_history_keeps_its_chains_short(site, cast, monkeypatch):
    monkeypatch.setattr("enrichment.services.history.LONGEST_CHAIN", 3)
    lookup = site.lookup(table(some_rows(200)))
    for n in range(2, 9):
        edit(site, lookup, "k0", str(n))
        compact()
    with acting(cast.tenant):
        old = Lookup.objects.get().versions.filter(status="previous")
        assert max(len(storage._chain(version.table_key)) for version in old) == 3
    assert [site.rows(lookup, n)[0]["v"] for n in range(2, 9)] == list("2345678")


def test_an_admin_deletes_the_old_versions_that_nothing_pins(site, cast, either_store):
    lookup = site.lookup(table(some_rows()))
    for n in range(2, 7):
        edit(site, lookup, "k0", f"#{n}")
    site.pipeline(rule(lookup) | {"version": 2, "enabled": False}, name="Audit")
    held = {"version": 4, "update": [{"id": 1, "cells": {"v": "late"}}], "hold": True}
    site.post(f"lookups/{lookup['id']}/edits/", held)
    compact()
    prune, admin = f"lookups/{lookup['id']}/prune/", site.as_user(cast.admin)
    refused(lambda: site.post(prune, {"before": 5}), status=(403,))
    pruning = admin.post(prune, {"before": 5})
    assert (pruning["deleted"], list(pruning["kept"])) == ([1, 3], ["2", "4"])
    assert "Audit" in pruning["kept"]["2"]
    storage._open.cache_clear()
    assert {int(key.split("/")[0]) for key in stored(cast)} == {2, 4, 5, 6, 7}
    assert [site.rows(lookup, n)[0]["v"] for n in (2, 4, 5)] == ["#2", "#4", "#5"]
    assert site.get(f"lookups/{lookup['id']}/versions/4/")["parent"] == 2
    site.post(f"lookups/{lookup['id']}/versions/7/activate/")
    assert [row["v"] for row in site.current(lookup)[:2]] == ["#6", "late"]
    assert admin.get("audit/", search="deleted old versions")["count"] == 1


def test_the_page_deletes_old_versions_but_not_that_of_a_run_under_way(site, cast, pages):
    lookup = site.lookup("k,v\na,1\n")
    pipeline = site.pipeline(rule(lookup))
    edit(site, lookup, "a", "2")
    with site.jobs_held():
        site.upload("runs/", "in\na\n", "bill.csv", pipeline=pipeline["id"])
        edit(site, lookup, "a", "3")
        browser, address = pages(cast.admin), pages.url("enrichment:prune", lookup["id"])
        assert "The run of “bill.csv” uses it" in browser.get(address).text
        assert "Deleted 1 version." in browser.post(address, {"before": 9}, follow=True).text
    versions = site.get(f"lookups/{lookup['id']}/versions/")["results"]
    assert [each["number"] for each in versions] == [3, 2]


@pytest.mark.parametrize("seed", range(12))
def test_any_chain_of_deltas_gives_its_tables_back(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(deltas, "COMPRESSED_BYTES", seed % 2 << 30)
    draw, names, chain, base = random.Random(seed), ["k", "a", "b"], [], None

    def new_row():
        return {name: draw.choice(["", "é" * 30, f"{draw.randrange(90):020}"]) for name in "kabcd"}

    rows = [new_row() for _ in range(120)]
    for step in range(8):
        for _ in range(draw.choice([0, 1, 30])):
            at = draw.randrange(len(rows))
            moved = [rows[at] | {draw.choice(names): "new"}]
            rows[at : at + 1] = draw.choice([[], moved, [new_row(), rows[at]], [rows[0]]])
        if draw.random() < 0.3:
            names = ["k", *draw.sample("abcd", draw.randrange(1, 4))]
        now = table_of([names, *([row[name] for name in names] for row in rows)])
        delta = deltas.delta_from(base, now, ["k"], {}, "x") if base else deltas.whole_delta(now)
        deltas.write_delta(path := tmp_path / str(step), delta)
        chain, base = [deltas.open_delta(path), *chain], now
        found = deltas.table_from(chain)
        assert (found.columns, found.cells) == (now.columns, now.cells)


def test_a_rule_cannot_pin_a_version_that_is_deleted_while_it_is_saved(site, monkeypatch):
    site.version(lookup := site.lookup("k,v\na,1\n"), "k,v\na,2\n")

    def delete_meanwhile(snapshot):
        prune_versions(Lookup.objects.get(), before=2)
        return set()

    monkeypatch.setattr("rules.services.pipelines.waiting_rules", delete_meanwhile)
    refused(lambda: site.pipeline(rule(lookup) | {"version": 1}), "no version 1")
