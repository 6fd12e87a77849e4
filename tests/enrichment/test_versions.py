from enrichment import signals
from enrichment.models import LookupVersion
from enrichment.services.versions import finish_activation
from tests.support.site import records, refused, rule


def statuses(site, lookup):
    versions = site.get(f"lookups/{lookup['id']}/versions/")["results"]
    return [version["status"] for version in reversed(versions)]


def activate(site, lookup, number):
    return site.post(f"lookups/{lookup['id']}/versions/{number}/activate/")


def test_a_new_version_is_live_at_once_and_an_old_one_can_come_back(site):
    lookup = site.lookup("k,v\na,old\n")
    pipeline = site.pipeline(rule(lookup))
    version = site.version(lookup, "V,extra,k\nnew,5,a\n", description="Second")
    assert [(column["name"], column["type"]) for column in version["columns"]] == [
        *(("k", "text"), ("v", "text"), ("extra", "number"))
    ]
    assert (version["parent"], version["description"]) == (1, "Second")
    assert site.enrich(pipeline, {"in": "a"})["out"] == "new"
    assert activate(site, lookup, 1)["status"] == "active"
    assert site.enrich(pipeline, {"in": "a"})["out"] == "old"
    assert site.version(lookup, "k,v\na,third\n")["parent"] == 1
    assert statuses(site, lookup) == ["previous", "previous", "active"]


def test_a_version_keeps_its_author_and_its_original_file(site, cast):
    original = "Title;\r\nk;v\r\nZürich; 1\r\n".encode("cp1252")
    path = f"lookups/{site.lookup(original)['id']}/versions/1/"
    assert site.get(path)["author"] == cast.editor.email
    assert site.send("GET", f"{path}original/") == original


def test_a_failed_version_changes_nothing(site):
    lookup = site.lookup("k,v,price\na,x,10\n")
    refused(lambda: site.version(lookup, "k,v\na,y\n"), "lacks", "price")
    refused(lambda: site.version(lookup, "k,v,price\na,y,cheap\n"), "line 2", "price", "cheap")
    refused(
        lambda: site.version(lookup, "k,v,price\na,y,true\n", types={"price": "boolean"}), "price"
    )
    refused(lambda: activate(site, lookup, 2), "failed")
    now = site.get(f"lookups/{lookup['id']}/")
    assert (now["status"], now["active_version"], now["latest_version"]) == ("failed", 1, 4)
    assert records(site.export(lookup)) == [{"k": "a", "v": "x", "price": "10"}]


def test_a_column_is_widened_to_text_on_request(site):
    lookup = site.lookup("k,price\na,10\n")
    refused(lambda: site.version(lookup, "k,price\nb,cheap\n", mode="merge"))
    site.post(f"lookups/{lookup['id']}/versions/2/retry/", {"types": {"price": "text"}})
    version = site.wait(f"lookups/{lookup['id']}/versions/3/")
    assert (version["rows"], version["columns"][1]["type"]) == (2, "text")


def test_a_held_version_waits_to_be_activated_or_discarded(site):
    lookup = site.lookup("k,v\na,old\n")
    pipeline = site.pipeline(rule(lookup))
    for value in ("second", "third"):
        assert site.version(lookup, f"k,v\na,{value}\n", hold=True)["status"] == "held"
    assert site.get(f"lookups/{lookup['id']}/")["status"] == "held"
    assert site.enrich(pipeline, {"in": "a"})["out"] == "old"
    site.send("DELETE", f"lookups/{lookup['id']}/versions/3/")
    activate(site, lookup, 2)
    assert site.enrich(pipeline, {"in": "a"})["out"] == "second"
    refused(lambda: site.send("DELETE", f"lookups/{lookup['id']}/versions/1/"), "held")
    assert site.version(lookup, "k,v\na,fourth\n")["number"] == 4


def test_a_version_that_would_break_a_rule_does_not_become_active(site):
    lookup = site.lookup("k,v\n^a,x\n")
    site.version(lookup, "k,v,j\n^a,x,^b\n")
    site.pipeline(rule(lookup, "regex", column="j") | {"name": "By pattern"})
    refused(lambda: site.version(lookup, "k,v,j\n^a,x,(\n"), "By pattern")
    refused(lambda: activate(site, lookup, 1), "By pattern")
    assert statuses(site, lookup) == ["previous", "active", "failed"]


def test_a_large_version_is_activated_by_a_worker(site, monkeypatch):
    monkeypatch.setattr("enrichment.services.versions._QUICK_INDEX_BYTES", 0)
    lookup = site.lookup("k,v\na,old\n")
    site.version(lookup, "k,v\na,new\n")
    with site.jobs_held():
        assert activate(site, lookup, 1)["activating"]
        assert statuses(site, lookup) == ["previous", "active"]
    assert statuses(site, lookup) == ["active", "previous"]


def test_versions_sent_together_are_built_in_order_each_on_the_last(site):
    lookup = site.lookup("k,v\na,1\n")
    with site.jobs_held():
        for text in ("k,v\nb,2\n", "k\nbad\n", "k,v\nb,3\nc,3\n"):
            site.upload(f"lookups/{lookup['id']}/versions/", text, mode="merge")
    assert statuses(site, lookup) == ["previous", "previous", "failed", "active"]
    assert site.get(f"lookups/{lookup['id']}/versions/4/")["parent"] == 2
    assert [row["v"] for row in site.rows(lookup, 4)] == ["1", "3", "3"]


def go_back_once(version, **_):
    if version.parent.number == 2:
        finish_activation(LookupVersion.objects.get(number=1))


def test_a_version_is_built_again_if_another_was_activated_meanwhile(site, request):
    lookup = site.lookup("k,v\na,first\n")
    site.version(lookup, "k,v\na,second\n")
    signals.pre_activate.connect(go_back_once)
    request.addfinalizer(lambda: signals.pre_activate.disconnect(go_back_once))
    assert site.version(lookup, "k,v\nb,new\n", mode="merge")["parent"] == 1
    assert [row["v"] for row in site.rows(lookup, 3)] == ["first", "new"]
