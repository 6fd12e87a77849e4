import pytest

from tests.support.site import refused, rule


@pytest.fixture
def lookup(site):
    return site.lookup("k,v,price\na,x,1\nb,y,2\nc,z,3\n")


def edit(site, lookup, **changes):
    number = site.post(f"lookups/{lookup['id']}/edits/", changes)["number"]
    site.wait(f"lookups/{lookup['id']}/versions/{number}/")
    return [",".join(row.values()) for row in site.rows(lookup, number)]


def test_one_save_adds_updates_and_deletes_as_one_version(site, lookup):
    [id] = site.get(f"lookups/{lookup['id']}/versions/1/rows/", search="Z")["ids"]
    rows = edit(
        site,
        lookup,
        add=[{"k": " d ", "price": "4"}],
        update=[{"id": id, "cells": {"V": "new"}}],
        delete=[{"key": {"k": "a"}}],
    )
    assert rows == ["b,y,2", "c,new,3", "d,,4"]
    version = site.get(f"lookups/{lookup['id']}/versions/2/")
    assert version["description"] == "Added 1 row, changed 1 row, deleted 1 row"


def test_put_fills_in_the_given_cells_or_adds_the_row(site, lookup):
    rows = edit(site, lookup, put=[{"k": "e", "v": "added"}, {"k": "b", "v": "filled"}])
    assert rows == ["a,x,1", "b,filled,2", "c,z,3", "e,added,"]


def test_saving_over_a_newer_version_keeps_both_changes(site, lookup):
    site.version(lookup, "k,v,price,more\nc,z,30,m\nb,y,2,m\n")
    rows = edit(
        site, lookup, version=1, update=[{"id": 2, "cells": {"v": "mine"}}], delete=[{"id": 0}]
    )
    assert rows == ["c,mine,30,m", "b,y,2,m"]


@pytest.mark.parametrize(
    ("mine", "overwritten"),
    [
        ({"update": [{"id": 1, "cells": {"v": "mine"}}]}, ["b,mine,2", "c,z,3"]),
        ({"update": [{"id": 0, "cells": {"v": "mine"}}]}, ["b,theirs,2", "c,z,3", "a,mine,1"]),
        ({"delete": [{"id": 1}]}, ["c,z,3"]),
    ],
)
def test_somebody_elses_change_is_overwritten_only_on_request(site, lookup, mine, overwritten):
    edit(site, lookup, update=[{"id": 1, "cells": {"v": "theirs"}}], delete=[{"id": 0}])
    refused(lambda: edit(site, lookup, version=1, **mine), "newer version", status=(409,))
    assert site.get(f"lookups/{lookup['id']}/")["status"] == "active"
    assert edit(site, lookup, version=1, overwrite=True, **mine) == overwritten


def test_among_rows_that_share_a_key_an_id_follows_its_own(site):
    lookup = site.lookup("k,v\nz,0\na,1\na,2\n", duplicates="keep")
    refused(lambda: edit(site, lookup, delete=[{"key": {"k": "a"}}]), "several rows")
    edit(site, lookup, delete=[{"id": 0}, {"id": 1}])
    change = {"cells": {"v": "9"}}
    refused(lambda: edit(site, lookup, version=1, update=[change | {"id": 1}]), status=(409,))
    assert edit(site, lookup, version=1, update=[change | {"id": 2}]) == ["a,9"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, ["1 to 10,000"]),
        ({"add": [{"k": "a", "v": "again"}]}, ["“a”", "two rows"]),
        ({"update": [{"id": 0, "cells": {"k": "c"}}]}, ["“c”", "two rows"]),
        ({"add": [{"k": "d", "price": "cheap"}]}, ["cheap", "price", "number"]),
        ({"add": [{"k": "d", "prize": "1"}]}, ["prize", "price"]),
        ({"add": [{"k": " "}]}, ["empty"]),
        ({"update": [{"id": 3, "cells": {}}]}, ["id 3"]),
        ({"delete": [{"key": {"k": "q"}}]}, ["“q”"]),
        ({"delete": [{"key": {"v": "x"}}]}, ["key is"]),
        ({"delete": [{"id": n} for n in range(3)]}, ["no rows"]),
    ],
)
def test_a_bad_edit_is_refused_and_leaves_no_version(site, lookup, changes, words):
    refused(lambda: edit(site, lookup, **changes), *words, status=(400,))
    assert site.get(f"lookups/{lookup['id']}/")["latest_version"] == 1


def test_a_column_is_widened_for_a_cell_that_does_not_fit(site, lookup):
    assert edit(site, lookup, put=[{"k": "a", "price": "ask"}], widen=["price"])[0] == "a,x,ask"


def test_saves_on_a_large_table_are_jobs_that_apply_in_order(site, lookup, monkeypatch):
    monkeypatch.setattr("enrichment.services.versions.QUICK_BYTES", 0)
    with site.jobs_held():
        for changes in ({"delete": [{"id": 0}]}, {"update": [{"id": 1, "cells": {"v": "new"}}]}):
            assert site.post(f"lookups/{lookup['id']}/edits/", changes)["status"] == "processing"
    assert [row["v"] for row in site.rows(lookup, 3)] == ["new", "z"]


def test_a_rename_is_followed_by_rules(site, lookup):
    pipeline = site.pipeline(rule(lookup))
    changes = {"name": "Renamed", "description": "Why", "tags": ["geo"]}
    assert site.post(f"lookups/{lookup['id']}/", changes, "PATCH").items() >= changes.items()
    assert site.get(f"pipelines/{pipeline['id']}/")["rules"][0]["lookup"] == "Renamed"
    taken = {"name": site.lookup("k\na\n")["name"].upper()}
    refused(lambda: site.post(f"lookups/{lookup['id']}/", taken, "PATCH"), "name")


def test_changing_the_empty_words_takes_effect_as_a_new_version(site):
    lookup = site.lookup("k,v,price\na,NULL,-\nb,x,1\n", empty_values=["-"])
    pipeline = site.pipeline(rule(lookup, default="none"))
    path = f"lookups/{lookup['id']}/"
    assert site.post(path, {"empty_values": ["-", "NULL"]}, "PATCH")["active_version"] == 2
    assert site.enrich(pipeline, {"in": "a"})["out"] == "none"
    refused(lambda: site.post(path, {"empty_values": []}, "PATCH"), "“-”", "price")
    assert site.get(path)["empty_values"] == ["-", "NULL"]
