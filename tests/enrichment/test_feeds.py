"""Lookups that refresh themselves from a URL."""

import pytest

from enrichment.models import Refresh
from lookupsite.files.models import StoredFile, UrlGrant
from tests.support.engine import tarred
from tests.support.mmdb import mmdb
from tests.support.remote import answer, grant, hang, redirect
from tests.support.site import refused

FOUR_ROWS = b"k,v\na,1\nb,2\nc,3\nd,4\n"
CHANGED = FOUR_ROWS + b"e,5\n"
SECRET = {"X-Key": "s3cret"}
MONDAY = "Mon, 05 Jan 2026 10:00:00 GMT"


@pytest.fixture
def path(site, remote):
    url = remote.serve("/feeds/a.csv", FOUR_ROWS)
    lookup = site.post("lookups/", {"name": "Feed", "key": ["k"], "object": url})
    site.post(f"lookups/{lookup['id']}/refresh/", {"address": url, "headers": SECRET}, "PUT")
    return f"lookups/{lookup['id']}/"


def check(site, path):
    """The active version and the latest, and the refresh's error."""
    assert site.post(f"{path}refresh/check/")["checking"]
    lookup, refresh = site.get(path), site.get(f"{path}refresh/")
    assert not refresh["checking"]
    return lookup["active_version"], lookup["latest_version"], refresh["error"]


def test_unchanged_content_makes_no_version_and_leaves_no_file(site, remote, path):
    assert check(site, path) == check(site, path) == (1, 1, None)
    assert site.get(f"{path}refresh/")["changed_at"] is None
    remote.serve("/feeds/a.csv", CHANGED)
    assert check(site, path) == check(site, path) == (2, 2, None)
    assert site.get(f"{path}refresh/")["changed_at"]
    assert StoredFile.objects.count() == 2


@pytest.mark.parametrize("mode", ["replace", "merge", "update"])
@pytest.mark.parametrize(("top", "names"), [(b"k,v\n", "k v"), (b"", "column_1 column_2")])
def test_a_feed_goes_on_refreshing_after_its_columns_are_renamed(site, remote, top, names, mode):
    url, (key, value) = remote.serve("/feeds/a.csv", top + b"a,A\n"), names.split()
    lookup = site.post("lookups/", {"name": "F", "key": [key], "object": url, "header": bool(top)})
    path = f"lookups/{lookup['id']}/"
    site.post(f"{path}edits/", {"rename_columns": {key: "Code", value: "Name"}})
    site.post(f"{path}refresh/", {"address": url, "mode": mode}, "PUT")
    for number, start in enumerate((top, top, b"Code,Name\n"), 3):
        remote.serve("/feeds/a.csv", start + b"a,v%d\n" % number)
        assert check(site, path) == (number, number, None)
        assert site.current(lookup) == [{"Code": "a", "Name": f"v{number}"}]


def test_the_new_lookup_page_can_schedule_the_refresh(site, remote, pages, cast):
    editor = pages(cast.editor)
    form = {"name": "Feed", "key": "k", "object": remote.serve("/feeds/a.csv", FOUR_ROWS)}
    editor.post(pages.url("enrichment:create"), form | {"minutes": 60, "headers": "X-Key: s3cret"})
    [lookup] = site.get("lookups/")["results"]
    assert check(site, path := f"lookups/{lookup['id']}/") == (1, 1, None)
    remote.serve("/feeds/a.csv", CHANGED)
    assert check(site, path) == (2, 2, None)
    assert remote.seen[-1].headers["X-Key"] == "s3cret"


def test_a_check_asks_only_for_what_is_newer(site, remote, path):
    remote.serve("/feeds/a.csv", answer(CHANGED, ETag='"2"', Last_Modified=MONDAY))
    check(site, path)
    remote.serve("/feeds/a.csv", answer(status=304))
    assert check(site, path) == check(site, path) == (2, 2, None)
    asked = {"If-None-Match": '"2"', "If-Modified-Since": MONDAY, **SECRET}
    assert asked.items() <= remote.seen[-1].headers.items()


@pytest.mark.parametrize(
    ("respond", "words"),
    [
        (b"", "empty"),
        (b"k,v\n", "no rows"),
        (b"<html><body>Rate limit</body></html>", "HTML"),
        (b"Try again later\n", "lacks the columns"),
        (answer(CHANGED, Content_Length=500), "cut short"),
        (b"k,v\na,1\nb,2\n", "from 4 to 2"),
        (answer(status=403), "403"),
        (redirect("/elsewhere"), "not granted"),
        (hang, "did not"),
    ],
)
def test_a_bad_feed_never_goes_live_and_is_told_once(
    site, remote, path, settings, mailoutbox, pages, cast, respond, words
):
    settings.FETCH_SECONDS = 0.2 if respond is hang else 30
    remote.serve("/feeds/a.csv", respond)
    active, _, error = first = check(site, path)
    assert (active, check(site, path)) == (1, first)
    assert words in error
    assert len(mailoutbox) == 2  # the admin's and the editor's
    page = pages(cast.viewer).get(pages.url("enrichment:detail", path.split("/")[1])).text
    assert words in page.partition('id="refresh"')[2]
    settings.FETCH_SECONDS = 30
    remote.serve("/feeds/a.csv", CHANGED)
    active, latest, error = check(site, path)
    assert (active, error) == (latest, None)


def test_headers_are_kept_secret_and_stay_with_their_server(site, network, remote, path):
    def aim(url):
        return site.post(f"{path}refresh/", {"address": url}, "PUT")

    assert "s3cret" not in str([site.get(f"{path}refresh/"), *Refresh.objects.values()])
    assert aim(f"{remote.url}/feeds/b.csv")["header_names"] == ["X-Key"]
    other = network.server().serve("/a.csv", CHANGED)
    refused(lambda: aim(other), "not granted")
    grant(other)
    assert aim(other)["header_names"] == []
    UrlGrant.objects.all().delete()
    assert "not granted" in check(site, path)[2]


def test_a_maxmind_download_signs_in_and_is_redirected(site, network, remote):
    lookup = site.lookup(mmdb({"10.0.0.0/8": {"v": "old"}}), "network")
    packed = tarred(
        {"C_2/C.mmdb": mmdb({"10.0.0.0/8": {"v": "new"}}), "C_2/LICENSE.txt": "l"}, "gz"
    )
    grant((store := network.server()).url)
    url = remote.serve("/feeds/download", redirect(store.serve("/c", packed) + "?sig=a%2Fb%7e"))
    path, basic = f"lookups/{lookup['id']}/", {"Authorization": "Basic MTprZXk="}
    site.post(f"{path}refresh/", {"address": f"{url}?suffix=tar.gz", "headers": basic}, "PUT")
    assert check(site, path) == (2, 2, None)
    assert site.current(lookup) == [{"network": "10.0.0.0/8", "v": "new"}]
    assert store.seen[0].path.lower() == "/c?sig=a%2fb%7e"
    assert "Authorization" not in store.seen[0].headers


def test_the_pages_download_a_url_once_and_set_its_refresh(site, remote, pages, cast):
    editor, url = pages(cast.editor), remote.serve("/feeds/a.csv", FOUR_ROWS)
    typed = {"name": "Feed", "object": url, "headers": "X-Key: s3cret"}
    create = pages.url("enrichment:create")
    form = editor.post(create, typed, headers={"HX-Request": "true"}).context["form"]
    editor.post(create, typed | {"previewed": form.file_mark(), "key": "k"})
    [lookup], [seen] = site.get("lookups/")["results"], remote.seen
    assert seen.headers["X-Key"] == "s3cret"

    dialog = pages.url("enrichment:refresh", lookup["id"])
    editor.post(dialog, {"address": url, "minutes": 5, "mode": "replace", "headers": "A: s3cret"})
    assert "s3cret" not in editor.get(dialog).text
    remote.serve("/feeds/a.csv", CHANGED)
    editor.post(pages.url("enrichment:check_refresh", lookup["id"]))
    assert remote.seen[-1].headers["A"] == "s3cret"
    assert "Last changed" in editor.get(pages.url("enrichment:detail", lookup["id"])).text
