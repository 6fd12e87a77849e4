import threading
from datetime import timedelta

import psutil
import pytest

from lookupsite.jobs import spares
from lookupsite.jobs.queue import enqueue
from lookupsite.jobs.worker import claim
from lookupsite.tenants.scope import acting
from tests.support.processes import eventually
from tests.support.server import Server
from tests.support.site import rule

LARGE = 1 << 30


@pytest.fixture
def given_spares(probe, settings, monkeypatch):
    """With two usual workers, which take the first jobs: the subjects that spares then take."""
    settings.WORKERS = 2
    monkeypatch.setattr(spares, "PATIENCE", timedelta())

    def start(running=0):
        claim(), claim()
        taken = []
        while filters := spares.jobs_for_spares(running + len(taken)):
            taken += [claim(among).subject for among in filters]
        return sorted(taken)

    return start


def test_a_small_job_passes_its_own_tenants_large_ones(given_spares):
    for _ in range(10):
        enqueue("probe", "large", size=LARGE)
    enqueue("probe", "small")
    assert given_spares() == ["small"]


def test_every_tenant_gets_one_large_job_going(given_spares, cast):
    for tenant, subject in [(cast.tenant, "ours")] * 2 + [(cast.other_tenant, "theirs")] * 3:
        with acting(tenant):
            enqueue("probe", subject, size=LARGE)
    assert given_spares() == ["theirs"]


@pytest.mark.parametrize(("running", "more"), [(0, 3), (16, 0)])
def test_one_tenants_hanging_jobs_leave_spares_for_others(given_spares, cast, running, more):
    for _ in range(50):
        enqueue("probe", "hanging")
    with acting(cast.other_tenant):
        enqueue("probe", "theirs")
    assert given_spares(running) == ["hanging"] * more + ["theirs"]


def test_spares_can_be_turned_off(given_spares, settings):
    settings.SPARE_WORKERS = 0
    for _ in range(3):
        enqueue("probe", "small")
    assert given_spares() == []


def test_a_hanging_bucket_holds_up_no_other_run_and_a_cancel_frees_its_worker(s3, tmp_path):
    hanging, release = [], threading.Event()

    def hang(environ):
        if environ["REQUEST_METHOD"] == "GET":
            hanging.append(environ)
            release.wait()

    def children():
        return psutil.Process(server.program.process.pid).children()

    def holders():
        """By both ends, since connections to different servers may share a local port."""
        ends = [[int(environ["REMOTE_PORT"]), s3.http.port] for environ in hanging]
        open_ones = [c for c in psutil.net_connections("tcp4") if c.pid and c.raddr]
        return {c.pid for c in open_ones if [c.laddr.port, c.raddr.port] in ends}

    with Server(tmp_path, DATABASE_URL="", S3_ENDPOINT=s3.url, WEB_PROCESSES=1) as server:
        server.start()
        tenant, other = server.new_tenant(), server.new_tenant().site
        grant = (
            "from lookupsite.files.models import *; from lookupsite.tenants.scope import acting\n"
            f"with acting(Tenant.objects.get(slug={tenant.slug!r})):"
            f" BucketGrant.objects.create(bucket={s3.bucket!r})"
        )
        server.command("shell", "-c", grant, check=True)
        site, address = tenant.site, s3.put("a.csv", "in\na\n")
        given = {"pipeline": site.pipeline()["id"], "object": address}
        s3.intercept = hang
        try:
            runs = [site.post("runs/", given) for _ in range(3)]
            eventually(lambda: len(hanging) >= 3)
            pipeline = other.pipeline(rule(other.lookup("k,v\na,b\n")))
            assert other.run(pipeline, "in\na\n")["content"] == b"in,out\na,b\n"
            assert len(holders()) == 3, [each["PATH_INFO"] for each in hanging]
            for run in runs:
                site.post(f"runs/{run['id']}/cancel/")
            usual = 4  # two workers, the scheduler and the web server
            eventually(lambda: not holders() and len(children()) == usual)
        finally:
            release.set()
        assert site.finish(site.post("runs/", given))["rows_in"] == 1
        assert "ERROR" not in server.program.output()
