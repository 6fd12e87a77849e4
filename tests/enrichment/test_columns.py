"""Adding, renaming and dropping columns, and updating only some of them."""

import pytest

from tests.support.site import refused, rule


@pytest.fixture
def lookup(site):
    return site.lookup("k,v,note\na,007,x\nb,B,y\n")


def edit(site, lookup, **changes):
    return site.post(f"lookups/{lookup['id']}/edits/", changes)


def activate(site, lookup, number):
    return site.post(f"lookups/{lookup['id']}/versions/{number}/activate/")


def cells(site, lookup):
    return [",".join(row.values()) for row in site.current(lookup)]


def test_columns_and_rows_change_in_one_version(site, lookup):
    version = edit(
        site,
        lookup,
        rename_columns={"K": "Code", "v": "Value"},
        drop_columns=["note"],
        add_columns=["Owner"],
        update=[{"key": {"Code": "b"}, "cells": {"Owner": "me"}}],
    )
    assert site.current(lookup) == [
        {"Code": "a", "Value": "007", "Owner": ""},
        {"Code": "b", "Value": "B", "Owner": "me"},
    ]
    assert version["key"] == ["Code"]
    assert version["description"].startswith("Changed 1 row, added the column “Owner”, renamed")


def test_a_rename_changes_no_row(site, lookup):
    edit(site, lookup, rename_columns={"k": "v", "v": "k"})
    diff = site.get(f"lookups/{lookup['id']}/versions/2/diff/")
    assert [diff[kind] for kind in ("added", "removed", "changed")] == [0, 0, 0]


def test_rules_follow_renames_and_rollbacks_unless_they_pin_a_version(site, lookup):
    plain = rule(lookup)
    rules = [plain, plain | {"output": []}, plain | {"version": 1}, plain | {"enabled": False}]
    pipelines = [site.pipeline(each) for each in rules]

    def answers():
        return [site.enrich(each, {"in": "a", "note": "mine"}) for each in pipelines]

    def columns():
        saved = (site.get(f"pipelines/{each['id']}/")["rules"][0] for each in pipelines)
        return [each["match"][0]["column"] for each in saved]

    before = answers()
    assert before[1] == {"in": "a", "note": "mine", "v": "007", "note_2": "x"}
    edit(site, lookup, rename_columns={"k": "Code", "v": "note", "note": "v"})
    site.version(lookup, "Code,note,v\na,007,x\n")
    edit(site, lookup, rename_columns={"note": "Value"})
    assert (answers(), columns()) == (before, ["Code", "Code", "k", "Code"])
    activate(site, lookup, 1)
    assert (answers(), columns()) == (before, ["k"] * 4)
    assert site.get(f"pipelines/{pipelines[1]['id']}/")["rules"] == pipelines[1]["rules"]
    activate(site, lookup, 3)
    assert answers() == before


def test_a_new_column_does_not_inherit_the_rules_of_its_names_last_owner(site, lookup):
    pipeline = site.pipeline(rule(lookup))
    edit(site, lookup, rename_columns={"v": "Old"}, add_columns=["v"], put=[{"k": "a", "v": "new"}])
    assert site.enrich(pipeline, {"in": "a"})["out"] == "007"
    activate(site, lookup, 1)
    assert site.enrich(pipeline, {"in": "a"})["out"] == "007"


def test_a_column_in_use_is_not_dropped_even_by_an_edit_that_was_held(site, lookup):
    edit(site, lookup, drop_columns=["v"], hold=True)
    site.pipeline(rule(lookup), name="Bill")
    refused(lambda: edit(site, lookup, drop_columns=["v"]), "“v”", "“Bill”", status=(409,))
    refused(lambda: activate(site, lookup, 2), "“v”", "“Bill”", status=(409,))
    site.pipeline(rule(lookup) | {"output": []}, name="All")
    refused(lambda: edit(site, lookup, drop_columns=["note"]), "“All”", status=(409,))
    assert cells(site, lookup) == ["a,007,x", "b,B,y"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"drop_columns": ["k"]}, "in the key"),
        ({"drop_columns": ["notes"]}, "nearest is “note”"),
        ({"add_columns": ["V"]}, "Two columns"),
        ({"rename_columns": {"v": "note"}}, "Two columns"),
        ({"rename_columns": {"v": ""}}, "cannot be a column's name"),
        ({"rename_columns": {"v": "w"}, "drop_columns": ["v"]}, "both"),
        ({"rename_columns": {"v": "w"}, "put": [{"k": "a", "v": "1"}]}, "no column “v”"),
    ],
)
def test_a_bad_change_is_refused(site, lookup, changes, words):
    refused(lambda: edit(site, lookup, **changes), words)
    assert site.get(f"lookups/{lookup['id']}/")["latest_version"] == 1


def test_changes_made_before_a_rename_are_laid_over_it(site, lookup):
    site.version(lookup, "k,v\nb,updated\n", mode="update", hold=True)
    site.version(lookup, "k,v,note\nc,merged,z\n", mode="merge", hold=True)
    edit(site, lookup, add_columns=["Value"], hold=True)
    rekey = [{"id": 0, "cells": {"Code": "A"}}]
    edit(site, lookup, rename_columns={"k": "Code", "v": "Value"}, update=rekey)
    edit(site, lookup, version=1, update=[{"id": 0, "cells": {"v": "edited"}}])
    activate(site, lookup, 2)
    activate(site, lookup, 3)
    assert list(site.current(lookup)[0]) == ["Code", "Value", "note"]
    assert cells(site, lookup) == ["A,edited,x", "b,updated,y", "c,merged,z"]
    refused(lambda: activate(site, lookup, 4), "another column named “Value”", status=(409,))


def test_an_update_changes_only_its_columns_and_adds_new_keys(site, lookup):
    site.version(lookup, "Note,k\nnew,c\n,b\n", mode="update")
    assert cells(site, lookup) == ["a,007,x", "b,B,", "c,,new"]
    refused(lambda: site.version(lookup, "k,notes\na,1\n", mode="update"), "“notes”", "“note”")
    assert (
        site.upload("lookups/preview/", "k,v\na,1\n", lookup=lookup["id"], mode="update")[
            "problems"
        ]
        == []
    )
    refused(lambda: site.version(lookup, "v\n1\n", mode="update"), "no column “k”")
    refused(lambda: site.version(lookup, "k,v\na,1\n", mode="update", key="v"), "lookup's key")


def test_an_update_reaches_every_row_of_a_key_and_checks_types(site):
    lookup = site.lookup("k,v,n\na,1,5\na,2,5\nb,3,6\n", duplicates="keep")
    site.version(lookup, "k,n\na,7\n", mode="update")
    assert cells(site, lookup) == ["a,1,7", "a,2,7", "b,3,6"]
    refused(lambda: site.version(lookup, "k,n\na,8\na,9\n", mode="update"), "several rows")
    refused(lambda: site.version(lookup, "k,n\nb,many\n", mode="update"), "does not fit")


def test_a_large_tables_refused_edit_goes_once_its_author_saves_it_again(site, cast, monkeypatch):
    monkeypatch.setattr("enrichment.services.versions.QUICK_BYTES", 0)
    lookup = site.lookup("k,n\na,1\nb,2\n")

    def history():
        versions = site.get(f"lookups/{lookup['id']}/versions/")["results"]
        return [(each["number"], each["status"]) for each in versions]

    edit(site, lookup, put=[{"k": "a", "n": "many"}])
    assert history() == [(2, "failed"), (1, "active")]
    edit(site, lookup, put=[{"k": "a", "n": "3"}])
    assert history() == [(2, "active"), (1, "previous")]
    edit(site, lookup, add=[{"k": "a"}])
    edit(site.as_user(cast.admin), lookup, put=[{"k": "a", "n": "4"}], replaces=3)
    edit(site, lookup, put=[{"k": "b", "n": "5"}])
    assert (3, "failed") in history()
    edit(site, lookup, add=[{"k": "c"}], replaces=3)
    assert [number for number, _ in history()] == [6, 5, 4, 2, 1]
