import json

from ingestion.services import demo
from tests.support.site import records


def test_the_demo_runs_its_bill_once_and_leaves_some_services_to_map(site, scope):
    for _ in range(2):
        with site.jobs_held():
            demo.load()
    [run] = site.get("runs/")["results"]
    assert {"Compute", "Unmapped"} < {row["Tower"] for row in records(site.finish(run)["content"])}
    missed = site.get(f"runs/{run['id']}/unmatched/")["results"]
    assert (len(missed), sum(bool(each["suggestion"]) for each in missed)) == (5, 2)


def test_the_demo_shows_parts_totals_geoip_and_a_change_to_review(site, scope):
    with site.jobs_held():
        demo.load()
    [run] = site.get("runs/")["results"]
    totals = site.get(f"runs/{run['id']}/totals/", by="Team")
    assert {group["values"][0] for group in totals["results"]} == {"shop", "search", "research"}
    assert totals["total"]["sums"] == totals["input"]["sums"]
    assert (len(site.finish(run)["parts"]), run["rows_added"]) == (3, 180)
    [logs] = site.get("pipelines/", name="Web logs")["results"]
    assert site.enrich(logs, json.loads(demo.EVENT))["geo"]["city"] == "Bergen"
    assert site.get("reviews/")["count"] == 1
