from concurrent.futures import ThreadPoolExecutor

import urllib3
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import eventually
from tests.support.server import Server
from tests.support.site import Site, rule

SIGNED = {"Authorization": "Bearer secret", "Host": "10.0.0.7"}


def total(text, name, **labels):
    samples = [each for f in text_string_to_metric_families(text) for each in f.samples]
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def test_there_are_none_without_a_token(db):
    assert Client().get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404


def test_the_queue_is_shown_to_the_holder_of_the_token(site, settings):
    with site.jobs_held():
        site.upload("runs/", "in\na\n", pipeline=site.pipeline()["id"])
        settings.METRICS_TOKEN = "secret"
        assert Client().get("/metrics", headers={"Authorization": "Bearer é"}).status_code == 401
        text = Client().get("/metrics", headers=SIGNED).text
        settings.METRICS_TOKEN = ""
    assert total(text, "lookupsite_jobs", status="queued") == 1
    assert total(text, "lookupsite_queue_age_seconds") > 0


def test_the_counts_of_all_processes_add_up(tmp_path):
    with Server(tmp_path, DATABASE_URL="", METRICS_TOKEN="secret") as server:
        server.start()
        tenant = server.new_tenant()
        site = tenant.site
        pipeline = site.pipeline(rule(site.lookup("k,v\na,b\n")))
        site.run(pipeline, "in\na\na\nz\n")
        site.enrich(pipeline, [{"in": "a"}, {"in": "z"}])
        with ThreadPoolExecutor(8) as clients:
            for key in "az" * 20:
                clients.submit(Site(server.address, site.token).enrich, pipeline, {"in": key})

        def counted():
            text = urllib3.request("GET", f"{server.address}/metrics", headers=SIGNED).data.decode()
            events = {"tenant": tenant.slug, "source": "events"}
            return [
                total(text, "lookupsite_request_seconds_count", route="api:pipeline-enrich"),
                total(text, "lookupsite_records_total", **events),
                total(text, "lookupsite_matches_total", outcome="matched", **events),
                total(text, "lookupsite_matches_total", outcome="unmatched", **events),
                total(text, "lookupsite_records_total", source="runs"),
                total(text, "lookupsite_matches_total", source="runs", outcome="matched"),
                total(text, "lookupsite_job_seconds_count", kind="runs.begin", outcome="done"),
            ]

        eventually(lambda: counted() == [41, 42, 21, 21, 3, 2, 1])
