import re

import pytest

from lookupsite.files.uploads import receive_bytes
from lookupsite.tenants.models import User
from tests.support.site import rule, table

HOSTILE = "<i>'\"&"


def test_users_text_stays_text_on_every_page(site, pages, cast):
    text = table([(HOSTILE, "v"), (HOSTILE, HOSTILE), (HOSTILE.upper(), "x")])
    fields = dict.fromkeys(("name", "tags", "description", "version_description"), HOSTILE)
    lookup = site.lookup(text, HOSTILE, filename=f"{HOSTILE}.csv", **fields)
    path = f"lookups/{lookup['id']}/versions/"
    site.upload(path, text + table([(HOSTILE, "clash")]))
    editor, id = pages(cast.editor), lookup["id"]
    addresses = [
        *(pages.url(f"enrichment:{n}", id) for n in ("detail", "edit", "remove", "tags", "item")),
        *(pages.url(f"enrichment:{n}", id, 1) for n in ("changes", "health")),
        pages.url("enrichment:version", id, 2),
        f"{pages.url('enrichment:new_version', id)}?fix=2",
    ]
    answers = [editor.get(address) for address in addresses]
    answers.append(editor.get(addresses[0], {"edit": "", "search": HOSTILE}, follow=True))
    query = {"view": "list", "name": HOSTILE, "tags": HOSTILE}
    answers.append(editor.get(pages.url("enrichment:overview"), query))
    for answer in answers:
        assert "&lt;i&gt;" in answer.text
        assert "<i>" not in answer.text.lower()


def test_a_version_shows_progress_until_it_is_built(site, pages, cast):
    viewer = pages(cast.viewer)
    with site.jobs_held():
        id = site.upload("lookups/", "k\na\n", name="Codes", key="k")["id"]
        polled = pages.url("enrichment:progress", id, 1)
        for address in (
            pages.url("enrichment:overview"),
            pages.url("enrichment:detail", id),
            polled,
        ):
            assert "<progress" in viewer.get(address).text
    assert viewer.get(polled)["HX-Refresh"] == "true"


def test_rows_are_found_by_an_exact_cell(site, pages, cast):
    address = pages.url("enrichment:version", site.lookup("k,v\n7,x\n77,7\n8,y\n")["id"], 1)

    def found(**query):
        return pages(cast.viewer).get(address, {"search": "7", **query}).text

    assert "1 row holds “7” as the whole of k" in found(column="k")
    assert "2 rows hold “7”</p>" in found()
    assert "2 rows hold “7”</p>" in found(column="dropped since")


def test_a_viewer_is_offered_no_change(site, pages, cast):
    lookup = site.lookup("k,v\na,b\n")
    page = (
        pages(cast.viewer).get(pages.url("enrichment:version", lookup["id"], 1), {"edit": ""}).text
    )
    assert "Download" in page
    assert not re.search("<textarea|Edit rows|Create version|Remove", page)


@pytest.mark.parametrize(
    ("entered", "problem"),
    [
        ({"name": "TAKEN"}, "already a lookup"),
        ({"key": []}, "needs a key"),
        ({"name": ""}, "required"),
    ],
)
def test_the_form_keeps_its_file_and_input_after_an_error(
    site, pages, cast, scope, entered, problem
):
    site.lookup("k\na\n", name="Taken")
    file = receive_bytes("prices.csv", b"k,price\na,1\n")
    form = {"name": "Prices", "upload": file.id, "key": "k", "previewed": "yes", "tags": "kept"}
    form |= {"types": "text:price", **entered}
    page = pages(cast.editor).post(pages.url("enrichment:create"), form).text
    for kept in (problem, "prices.csv", 'value="kept"', 'value="text:price" selected'):
        assert kept in page


def test_removal_asks_again_if_a_rule_was_added_meanwhile(site, pages, cast):
    lookup = site.lookup("k,v\na,b\n")
    pipeline = site.pipeline(rule(lookup))
    answer = pages(cast.editor).post(pages.url("enrichment:remove", lookup["id"]), {"seen": "[]"})
    assert pipeline["name"] in answer.text
    assert site.get("lookups/")["count"] == 1


def test_a_long_history_is_paged(site, pages, cast):
    lookup = site.lookup("k\n0\n")
    for n in range(1, 12):
        site.post(f"lookups/{lookup['id']}/edits/", {"add": [{"k": str(n)}]})

    def listed(number, **query):
        page = pages(cast.viewer).get(pages.url("enrichment:version", lookup["id"], number), query)
        return [int(found) for found in re.findall(r"<b>Version (\d+)</b>", page.text)]

    assert listed(12) == listed(1, before=13) == list(range(12, 2, -1))
    assert listed(12, before=3) == listed(1) == [2, 1]


def test_the_operator_changes_lookups_only_through_their_actions(site, pages):
    lookup = site.lookup("k,v\na,old\n")
    site.version(lookup, "k,v\na,new\n")
    pipeline = site.pipeline(rule(lookup))
    operator = pages(User.objects.create_superuser("operator@example.com"))
    lookups, versions = "/admin/enrichment/lookup/", "/admin/enrichment/lookupversion/"
    form = {"name": "Renamed", "versions-TOTAL_FORMS": 0, "versions-INITIAL_FORMS": 0}
    assert operator.post(f"{lookups}{lookup['id']}/change/", form).status_code == 302
    assert site.get(f"pipelines/{pipeline['id']}/")["rules"][0]["lookup"] == "Renamed"
    first = re.findall(r'name="_selected_action" value="(\w+)"', operator.get(versions).text)[-1]
    assert operator.post(f"{versions}{first}/change/", {"rows": 9}).status_code == 403
    operator.post(versions, {"action": "activate", "_selected_action": first})
    assert site.enrich(pipeline, {"in": "a"})["out"] == "old"
    operator.post(lookups, {"action": "remove", "_selected_action": lookup["id"]})
    assert site.get(f"pipelines/{pipeline['id']}/")["paused"]


@pytest.mark.parametrize("later", ["k,v\na,1\na,2\n", "k,v\na,3\n"], ids=["failed", "active"])
def test_a_held_version_is_announced_whatever_came_after_it(site, pages, cast, later):
    id = site.lookup("k,v\na,b\n")["id"]
    site.upload(f"lookups/{id}/versions/", "k,v\na,c\n", hold="true")
    site.upload(f"lookups/{id}/versions/", later)
    viewer, overview = pages(cast.viewer), pages.url("enrichment:overview")
    assert "Version 2 is held" in viewer.get(overview).text
    assert "Version 2 is held" in viewer.get(pages.url("enrichment:detail", id)).text
    assert "Version 2 held" in viewer.get(overview, {"view": "list"}).text


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("1.0.0.0,1.0.0.255,AU\n1.0.1.0,1.0.3.255,CN\n", "column_1"),
        ("10.0.0.0/8,US,,\n11.0.0.0/8,US,US-WA,\n", "column_1"),
        ("Disks,1.5\nCDN,3.25\n", "column_1"),
        ("Service,Rate\nCDN,3.25\n", "Service"),
        ("Service,Tower\nCDN,Network\n", "Service"),
        ("Service,2024,2025\nCDN,3,4\n", "Service"),
        ("Service,10,Rate\nCDN,3,4\n", "Service"),
    ],
)
def test_the_preview_takes_a_first_row_that_fits_its_columns_as_data(pages, cast, scope, text, key):
    entries = {"upload": receive_bytes("a.csv", text.encode()).id}
    editor, address = pages(cast.editor), pages.url("enrichment:create")
    page = editor.post(address, entries, headers={"HX-Request": "true"}).text
    assert f"The key is <b>{key}</b>" in page
    assert ("looks like data" in page) == (key == "column_1")


def test_a_repeated_key_is_explained_to_people_without_the_names_of_the_api(site, pages, cast):
    id = site.upload("lookups/", "k,v\na,1\na,2\n", name="Codes", key="k")["id"]
    assert "Set duplicates to" in site.get(f"lookups/{id}/versions/1/")["error"]
    for address in (pages.url("enrichment:overview"), pages.url("enrichment:detail", id)):
        page = pages(cast.editor).get(address).text
        assert "different values on lines 2, 3." in page
        assert "Set duplicates" not in page


def test_a_json_file_is_not_said_to_be_split(pages, cast, scope):
    entries = {"upload": receive_bytes("a.json", b'[{"k": "a"}]').id}
    page = pages(cast.editor).post(pages.url("enrichment:create"), entries).text
    assert ": read as JSON, " in page
    assert "split" not in page.partition("read as")[2][:80]


def test_a_cache_is_told_that_a_page_and_its_fragments_differ(pages, cast):
    assert "HX-Request" in pages(cast.viewer).get(pages.url("enrichment:overview"))["Vary"]
