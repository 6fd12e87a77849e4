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
