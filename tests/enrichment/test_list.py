import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.site import refused, rule


def test_lookups_filter_by_name_status_and_tags(site):
    site.lookup("k\na\n", name="Größe geo", tags=["Net", "shared"])
    cost = site.lookup("k\na\n", name="Cost 100%", tags=["shared"])
    site.version(cost, "k\nb\n", hold=True)
    site.upload("lookups/", "k\n", name="Broken", key="k")

    def found(**query):
        return [lookup["name"][0] for lookup in site.get("lookups/", **query)["results"]]

    assert found() == ["B", "C", "G"]
    assert found(name="GRÖSSE") == found(name="größe GEO", name_op="equals") == ["G"]
    assert found(name="%") == found(name=r"^cost \d+", name_op="matches") == ["C"]
    assert found(name="geo", name_op="equals") == found(tags="unknown") == []
    assert found(tags=["net", "shared"]) == ["G"]
    assert found(status="active") == ["C", "G"]
    assert found(status=["held", "failed"]) == ["B", "C"]
    refused(lambda: found(name="(", name_op="matches"), "regular expression")
    refused(lambda: found(status="lost"), "status")


def test_totals_count_rows_and_the_records_enriched_today(site):
    site.run(site.pipeline(rule(site.lookup("k,v\na,b\nc,d\n"))), "in,n\na,1\nb,2\nc,3\n")
    totals = site.get("lookups/totals/")
    assert (totals["lookups"], totals["rows"]) == (1, 2)
    assert list(totals["enriched"].values()) == [0] * 29 + [3]


@pytest.mark.parametrize("view", ["api", "cards", "list"])
def test_a_list_makes_as_many_queries_for_many_lookups_as_for_few(site, pages, cast, view):
    client = pages(cast.editor)

    def queries_after_adding(count):
        for n in range(count):
            site.upload(
                "lookups/", "k\na\n" if n % 2 else "", name=f"{count} {n}", key="k", tags="t"
            )
        with CaptureQueriesContext(connection) as queries:
            page = f"{pages.url('enrichment:overview')}?view={view}"
            body = site.send("GET", "lookups/") if view == "api" else client.get(page).content
        assert f"{count} 1".encode() in body
        return len(queries)

    assert queries_after_adding(2) == queries_after_adding(8)
