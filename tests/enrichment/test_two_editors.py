"""Saving from a page, or a version, that somebody else has overtaken."""

import html
import re

import pytest

from tests.support.site import refused, rule


def edit(site, lookup, **changes):
    return site.post(f"lookups/{lookup['id']}/edits/", changes)


def activate(site, lookup, number):
    return site.post(f"lookups/{lookup['id']}/versions/{number}/activate/")


def cells(site, lookup):
    return [",".join(row.values()) for row in site.current(lookup)]


def seen_on(page):
    return html.unescape(re.search(r'name="seen" value="(.*?)"', page.text)[1])


def test_held_merges_and_edits_all_count_whatever_was_saved_between(site):
    lookup = site.lookup("k,v\na,A\n")
    for key in "bc":
        site.version(lookup, f"k,v\n{key},X\n", mode="merge", hold=True)
    assert edit(site, lookup, add=[{"k": "d", "v": "X"}], hold=True)["status"] == "held"
    edit(site, lookup, update=[{"id": 0, "cells": {"v": "edited"}}])
    pipeline = site.pipeline(rule(lookup))
    for number in (2, 3, 4):
        activate(site, lookup, number)
    assert cells(site, lookup) == ["a,edited", "b,X", "c,X", "d,X"]
    assert site.enrich(pipeline, {"in": "b"})["out"] == "X"


def test_a_held_edit_that_clashes_stays_held(site):
    lookup = site.lookup("k,v\na,A\n")
    edit(site, lookup, update=[{"id": 0, "cells": {"v": "held"}}], hold=True)
    edit(site, lookup, update=[{"id": 0, "cells": {"v": "live"}}])
    refused(lambda: activate(site, lookup, 2), "“a”", "live", status=(409,))
    assert cells(site, lookup) == ["a,live"]


def test_every_clash_is_named_and_each_is_decided_on_its_own(site):
    lookup = site.lookup("k,v\nfirst,1\nsecond,2\nthird,3\n")

    def save(value, **more):
        rows = [{"id": row, "cells": {"v": value}} for row in (0, 2)]
        return edit(site, lookup, version=1, update=rows, **more)

    save("7")
    refusal = refused(lambda: save("8"), "first", "third", status=(409,))
    first, third = re.findall(r'"id": ?"(\w+)"', refusal.text)
    refused(lambda: save("8", resolved={first: "mine"}), "third", status=(409,))
    assert save("8", resolved={first: "mine", third: "theirs"})["number"] == 3
    assert cells(site, lookup) == ["first,8", "second,2", "third,7"]


@pytest.mark.parametrize(
    ("mine", "expected"),
    [
        ({"update": [{"id": 0, "cells": {"v": "mine"}}]}, ["new,mine", "b,B"]),
        ({"delete": [{"id": 0}], "overwrite": True}, ["b,B"]),
    ],
)
def test_a_change_follows_a_row_whose_key_was_corrected(site, mine, expected):
    lookup = site.lookup("k,v\nold,A\nb,B\n")
    edit(site, lookup, update=[{"id": 0, "cells": {"k": "new"}}])
    refused(lambda: edit(site, lookup, version=1, delete=[{"id": 0}]), "new", status=(409,))
    edit(site, lookup, version=1, **mine)
    assert cells(site, lookup) == expected


def test_editing_a_column_that_a_rollback_took_away_is_a_clash(site):
    lookup = site.lookup("k,v\na,A\n")
    site.version(lookup, "k,v,note\na,A,x\n")
    activate(site, lookup, 1)
    change = [{"id": 0, "cells": {"note": "y"}}]
    refused(lambda: edit(site, lookup, version=2, update=change), "note", status=(409,))


def test_a_failed_version_cannot_be_fixed_once_a_later_one_is_built(site, pages, cast):
    lookup = site.lookup("k,v\na,1\n")
    versions = f"lookups/{lookup['id']}/versions/"
    site.upload(versions, "k,v\na,1\na,2\n")
    site.version(lookup, "k,v\na,3\n")
    editor = pages(cast.editor)
    assert "Keep the last" not in editor.get(pages.url("enrichment:version", lookup["id"], 2)).text
    editor.post(pages.url("enrichment:retry", lookup["id"], 2), {"duplicates": "last"})
    assert cells(site, lookup) == ["a,3"]


def test_keeping_the_last_row_of_one_file_leaves_the_check_on(site, pages, cast):
    lookup, repeated = site.lookup("k,v\na,1\n"), "k,v\na,1\na,2\n"
    site.upload(f"lookups/{lookup['id']}/versions/", repeated)
    pages(cast.editor).post(pages.url("enrichment:retry", lookup["id"], 2), {"duplicates": "last"})
    assert cells(site, lookup) == ["a,2"]
    refused(lambda: site.version(lookup, repeated), "“a”")
    site.version(lookup, repeated, duplicates="first")
    site.post(f"lookups/{lookup['id']}/", {"duplicates": "fail"}, "PATCH")
    refused(lambda: site.version(lookup, repeated), "“a”")


def test_another_file_after_a_failed_held_merge_is_a_held_merge(site, pages, cast):
    id = site.lookup("k,v\na,1\n")["id"]
    site.upload(f"lookups/{id}/versions/", "v\n1\n", mode="merge", hold="true")
    page = pages(cast.editor).get(pages.url("enrichment:new_version", id), {"like": 2}).text
    assert re.search(r'value="merge"[^>]* checked', page)
    assert re.search(r'name="hold"[^>]* checked', page)


def test_stale_details_keep_what_somebody_else_changed(site, pages, cast):
    lookup = site.lookup("k,v\na,1\n", name="Codes", tags=["old"])
    editor, address = pages(cast.editor), pages.url("enrichment:edit", lookup["id"])
    form = {"seen": seen_on(editor.get(address)), "name": "Codes", "key": "k", "duplicates": "fail"}
    path = f"lookups/{lookup['id']}/"
    site.post(path, {"name": "Theirs", "tags": ["old", "theirs"], "key": ["v"]}, "PATCH")
    editor.post(address, form | {"description": "Mine", "tags": ["mine"]})
    saved = site.get(path)
    assert (saved["name"], saved["description"], saved["key"]) == ("Theirs", "Mine", ["v"])
    assert saved["tags"] == ["mine", "theirs"]

    clash = editor.post(address, form | {"name": "Mine"})
    assert (clash.status_code, site.get(path)["name"]) == (400, "Theirs")
    assert 'value="Mine"' in clash.text
    editor.post(address, form | {"name": "Mine", "seen": seen_on(clash)})
    assert site.get(path)["name"] == "Mine"


def test_a_stale_activate_button_does_nothing(site, pages, cast):
    lookup = site.lookup("k,v\na,1\n")
    site.version(lookup, "k,v\na,2\n", hold=True)
    site.version(lookup, "k,v\na,3\n")
    address = pages.url("enrichment:activate", lookup["id"], 2)
    page = pages(cast.editor).post(address, {"seen": 1}, follow=True)
    assert "Version 3 has become active" in page.text
    assert cells(site, lookup) == ["a,3"]


def test_an_unknown_key_is_refused_and_nothing_goes_live(site):
    lookup = site.lookup("k,v\na,A\n")
    path = f"lookups/{lookup['id']}/"
    refused(lambda: site.version(lookup, "k,v\nb,B\n", held=True), "held", "“hold”")
    refused(lambda: site.upload(f"{path}versions/?hold=true", "k,v\nb,B\n"), "hold")
    refused(lambda: edit(site, lookup, add=[{"k": "b"}], held=True), "held")
    refused(lambda: site.post(path, {"rename": "x"}, "PATCH"), "rename")
    assert site.post(path, site.get(path), "PATCH")["latest_version"] == 1


def test_a_failed_upload_hides_neither_the_active_version_nor_the_lookup(site, pages, cast):
    lookup = site.lookup("k,v\na,still here\n")
    site.upload(f"lookups/{lookup['id']}/versions/", "v\n1\n")
    assert site.get("lookups/", status="active")["count"] == 1
    assert "still here" in pages(cast.viewer).get(pages.url("enrichment:detail", lookup["id"])).text


def test_a_removed_lookup_says_so(site, pages, cast):
    id = site.lookup("k,v\na,1\n", name="Codes")["id"]
    site.send("DELETE", f"lookups/{id}/")
    page = pages(cast.editor).get(pages.url("enrichment:detail", id))
    assert page.status_code == 404
    assert re.search("Codes.* removed", page.text)
