import http.client
import re
import signal
import sqlite3
from contextlib import closing

import psutil
import pytest
import urllib3

from tests.support.processes import Program, eventually
from tests.support.server import COMMAND, Server
from tests.support.site import Site
from tests.support.work import CHUNK_BYTES, EVERY_KIND


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    """A site of its own, since these tests stop it."""
    settings = {"DATABASE_URL": "", "LEASE_SECONDS": 2, "CHUNK_BYTES": CHUNK_BYTES}
    with Server(tmp_path_factory.mktemp("embedded"), **settings) as server:
        server.start()
        yield server


def survivors(processes):
    def lives(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(lives, processes))


def test_it_prints_a_link_that_signs_in(embedded):
    link = eventually(lambda: re.search(r"http\S+/sign-in/\S+", embedded.program.output()))[0]
    assert "sessionid" in urllib3.request("GET", link, redirect=False).headers["Set-Cookie"]


def test_a_commands_link_leads_to_the_port_that_is_served(embedded):
    assert embedded.command("sign_in_link").stdout.startswith(f"{embedded.address}/sign-in/")


def test_a_file_of_unstated_length_may_be_larger_than_events(embedded):
    site, file = embedded.new_tenant().site, b"k,v\n" + b"a,1\n" * (9 << 20)
    form, kind = urllib3.encode_multipart_formdata(
        {"pipeline": site.pipeline()["id"], "file": ("a.csv", file)}
    )
    run = site.request("POST", "runs/", iter([form]), kind).json()
    assert run["file_size"] == len(file)
    site.post(f"runs/{run['id']}/cancel/")


def test_under_nohup_it_outlives_its_terminal(tmp_path):
    with Server(tmp_path, DATABASE_URL="") as server:
        command = ["nohup", *COMMAND, "serve", "--port", server.port]
        server.program = Program(command, tmp_path / "serve.log", env=server.env)
        server.program.wait_until(server.is_ready)
        server.program.signal(signal.SIGHUP)
        server.new_tenant().site.lookup("k,v\na,1\n")
        assert server.program.process.poll() is None


def test_health_is_told_under_any_host_name(embedded):
    answer = urllib3.request("GET", f"{embedded.address}/healthz", headers={"Host": "balancer"})
    assert answer.json() == dict.fromkeys(["database", "workers", "scheduler", "broker"], True)


def test_a_client_that_is_refused_early_in_a_large_upload_still_hears_why(embedded):
    with closing(http.client.HTTPConnection("127.0.0.1", embedded.port)) as plain:
        plain.request("POST", "/api/v1/runs/", bytes(20 << 20))
        assert plain.getresponse().status == 401


def test_a_port_in_use_is_named(embedded):
    assert "Choose another with --port" in embedded.command("serve", "--port", embedded.port).stderr


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_work_survives_every_process_being_killed(embedded, kind):
    work = kind(embedded.new_tenant())
    file = embedded.folder / "data/lookupsite.sqlite3"
    with closing(sqlite3.connect(file, timeout=60, isolation_level=None)) as database:
        [(last,)] = database.execute("SELECT max(id) FROM jobs_job")
        ours = f"id > {last} AND kind != 'periodic'"
        running = f"SELECT 1 FROM jobs_job WHERE status = 'running' AND {ours}"
        database.execute(  # so that a quick job cannot finish before the kill
            f"CREATE TRIGGER hold BEFORE UPDATE ON jobs_job WHEN NEW.status = 'done' "
            f"AND NEW.id IN (SELECT id FROM jobs_job WHERE {ours}) BEGIN SELECT RAISE(IGNORE); END"
        )
        path = work.start()
        eventually(lambda: database.execute(running).fetchall())
        embedded.kill()
        database.execute("DROP TRIGGER hold")
    embedded.start()
    work.check(path)


def test_a_backup_taken_while_it_runs_is_a_whole_site(embedded, tmp_path):
    site = embedded.new_tenant().site
    lookup = site.lookup("k,v\na,1\n")
    embedded.command("backup", tmp_path / "data", check=True)
    with Server(tmp_path, DATABASE_URL="") as restored:
        restored.start()
        assert Site(restored.address, site.token).rows(lookup) == [{"k": "a", "v": "1"}]
        everything = psutil.Process(restored.program.process.pid).children(recursive=True)
        restored.program.process.kill()  # its children must not linger
        eventually(lambda: not survivors(everything))


def test_ctrl_c_stops_every_process_quietly(embedded):
    everything = psutil.Process(embedded.program.process.pid).children(recursive=True)
    embedded.program.signal(signal.SIGINT)
    assert embedded.program.process.wait(30) == 0
    assert survivors(everything) == []
    assert not re.search("Traceback|ERROR", embedded.program.output())
