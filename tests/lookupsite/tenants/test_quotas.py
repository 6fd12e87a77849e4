import multiprocessing
import time

import pytest

from enrichment.tasks import measure_storage
from lookupsite.files import store
from lookupsite.tenants.models import Tenant, User
from lookupsite.tenants.scope import acting, all_tenants
from lookupsite.tenants.throttling import TenantThrottle
from tests.support.site import refused, rule


@pytest.fixture
def pipeline(site):
    return site.pipeline(rule(site.lookup("k,v\na,b\n")))


def limit(cast, **limits):
    Tenant.objects.filter(id=cast.tenant.id).update(**limits)


def test_usage_counts_files_tables_and_results(site, pipeline, pages, cast):
    site.run(pipeline, "in\na\n")
    usage = site.get("tenant/usage/")
    storage = usage.pop("storage")
    assert (storage["files"], storage["results"]) == (
        len("k,v\na,b\nin\na\n"),
        len("in,out\na,b\n"),
    )
    assert storage["tables"] == storage["used"] - storage["files"] - storage["results"] > 0
    assert storage["limit"] == 1 << 40
    assert usage == {"runs": 0, "run_limit": 1000, "request_limit": 300_000}
    assert "0 of 1,000" in pages(cast.viewer).get(pages.url("tenants:usage")).text


def test_tables_count_as_they_are_stored_with_indexes_and_old_versions(site, cast, either_store):
    lookup = site.lookup("k,v\na,b\n")
    site.enrich(site.pipeline(rule(lookup)), {"in": "a"})
    site.post(f"lookups/{lookup['id']}/edits/", {"put": [{"k": "a", "v": "c"}]})
    with all_tenants():
        measure_storage()
    with acting(cast.tenant):
        keys = list(store.backend().keys(store.folder("lookups")))
    assert sorted(key.rpartition(".")[2] for key in keys) == ["index", "index", "table", "table"]
    assert site.get("tenant/usage/")["storage"]["tables"] == sum(map(store.backend().size, keys))


def test_an_upload_counts_from_its_start(site, cast):
    limit(cast, storage_gb=1)
    site.post("uploads/", {"name": "a.csv", "size": 600 << 20})
    another = {"name": "b.csv", "size": 600 << 20}
    refused(lambda: site.post("uploads/", another), "storage limit is 1 GB", status=[409])


def test_over_its_storage_a_tenant_adds_nothing_until_it_deletes(site, pipeline, settings):
    run = site.run(pipeline, "in\n" + "a\n" * 1000)
    settings.TENANT_STORAGE_BYTES = site.get("tenant/usage/")["storage"]["used"] - 1
    refused(lambda: site.post(f"runs/{run['id']}/rerun/"), "storage_limit", status=[409])
    refused(lambda: site.lookup("k,v\na,b\n"), "storage_limit", status=[409])
    assert site.enrich(pipeline, {"in": "a"})["out"] == "b"
    site.send("DELETE", f"runs/{run['id']}/")
    assert site.run(pipeline, "in\na\n")["rows_in"] == 1


def test_runs_under_way_are_limited(site, pipeline, cast):
    limit(cast, most_runs=1)
    with site.jobs_held():
        site.upload("runs/", "in\na\n", pipeline=pipeline["id"])
        assert site.get("tenant/usage/")["runs"] == 1
        refused(lambda: site.run(pipeline, "in\na\n"), "runs under way", status=[409])
    assert site.run(pipeline, "in\na\n")["rows_in"] == 1


def test_requests_over_the_rate_are_told_how_long_to_wait(site, cast, monkeypatch):
    now = time.time_ns()
    monkeypatch.setattr(time, "time_ns", lambda: now)
    limit(cast, requests_per_minute=3)
    answers = [site.request("GET", "tenant/") for _ in range(5)]
    assert [answer.status for answer in answers] == [200, 200, 200, 429, 429]
    assert answers[-1].headers["Retry-After"] == "20"
    assert "3 requests a minute" in answers[-1].json()["error"]
    assert site.as_user(cast.outsider).request("GET", "tenant/").status == 200
    now += 20 * 10**9
    assert [site.request("GET", "tenant/").status for _ in range(2)] == [200, 429]


def test_processes_share_the_rate(scope, cast):
    cast.tenant.requests_per_minute = 1
    other = multiprocessing.get_context("fork").Process(
        target=TenantThrottle().allow_request, args=[None, None]
    )
    other.start()
    other.join()
    assert not TenantThrottle().allow_request(None, None)


def test_an_operator_sets_the_limits_in_the_admin(pages, cast):
    page = (
        pages(User.objects.create_superuser("operator@example.com"))
        .get(f"/admin/tenants/tenant/{cast.tenant.id}/change/")
        .text
    )
    for name in ("storage_gb", "most_runs", "requests_per_minute"):
        assert f'name="{name}"' in page


def test_a_refused_run_leaves_the_weight_as_it_was(site, pipeline, pages, cast):
    run = site.run(pipeline, "in,cost\nx,1\n")
    limit(cast, most_runs=1)
    with site.jobs_held():
        site.post(f"runs/{run['id']}/rerun/")
        answer = pages(cast.editor).post(
            pages.url("ingestion:weigh", run["id"]), {"weight": "cost"}
        )
    assert "limit on runs" in answer.text
    assert site.get(f"pipelines/{pipeline['id']}/")["weight"] is None
