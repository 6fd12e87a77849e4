from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.site import rule


def test_pipelines_are_filtered_by_name_tag_and_state(site):
    site.pipeline(name="Éclair bills", tags=["cost", "cloud"])
    paused = site.pipeline(name="Web logs", tags=["Cloud"])
    site.post(f"pipelines/{paused['id']}/pause/")

    def found(**query):
        return {pipeline["name"] for pipeline in site.get("pipelines/", **query)["results"]}

    assert found(name="éCLAIR") == found(tags=["cloud", "COST"]) == {"Éclair bills"}
    assert found(tags="cloud") == found() == {"Éclair bills", "Web logs"}
    assert found(paused="true") == {"Web logs"}
    assert found(name="%") == set()
    assert site.get("pipelines/", page_size=1)["next"]


def test_lists_make_a_fixed_number_of_queries(site, pages, cast):
    editor = pages(cast.editor)

    def queries():
        with CaptureQueriesContext(connection) as made:
            site.get("pipelines/")
            assert editor.get(pages.url("rules:list")).status_code == 200
        return len(made)

    lookup = site.lookup("k,v\na,b\n")
    site.pipeline(rule(lookup), tags=["a"])
    few = queries()
    for tag in "bcd":
        site.pipeline(rule(lookup), rule(lookup), tags=[tag])
    assert queries() == few


def test_the_api_counts_the_records_that_a_pipeline_enriched(site):
    used, idle = site.pipeline(rule(site.lookup("k,v\na,1\n"))), site.pipeline()
    site.run(used, "in\na\nb\n")
    assert site.get(f"pipelines/{used['id']}/usage/") == {
        "days": 30,
        "records": 2,
        "rules": [{"name": "r", "matched": 1, "unmatched": 1}],
    }
    assert site.get(f"pipelines/{idle['id']}/usage/")["records"] == 0
