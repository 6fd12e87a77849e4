import os
import signal

import psycopg
import pytest

from lookupsite.tenants.scope import acting
from rules.services.usage import tally
from tests.support.browser import launch_browser, open_page
from tests.support.cast import assemble_cast
from tests.support.pages import Pages
from tests.support.remote import network, remote  # noqa: F401
from tests.support.server import Server
from tests.support.site import LocalSite


def pytest_configure():
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that fixtures stop their servers


@pytest.fixture(autouse=True)
def no_late_usage(monkeypatch):
    """Counted events are not written from a timer's thread, outside the test's transaction."""
    monkeypatch.setattr("rules.services.usage.FLUSH_SECONDS", 3600)
    yield
    tally.drain()


@pytest.fixture(autouse=True)
def no_hurry(monkeypatch):
    """A page that stops early to stay quick does not do so because a kernel had to be compiled."""
    monkeypatch.setattr("ingestion.services.rows.SEARCH_SECONDS", 600)
    monkeypatch.setattr("ingestion.services.previews._UNPACKING_SECONDS", 600)


@pytest.fixture
def cast(db):
    return assemble_cast()


@pytest.fixture
def scope(cast):
    """The test acts in the cast's tenant, as its editor."""
    with acting(cast.tenant, cast.editor):
        yield


@pytest.fixture
def site(cast):
    """The editor's API client. Jobs are done in this process, after each request."""
    return LocalSite.of(cast.editor)


@pytest.fixture
def pages(cast):
    return Pages(cast.tenant)


@pytest.fixture(scope="session")
def s3_server():
    from tests.support.s3 import S3Server  # moto is slow to import

    with S3Server() as running:
        yield running


@pytest.fixture
def s3(s3_server, settings):
    """S3 over HTTP, with a fresh `bucket`. The site's own files stay in their folder."""
    with s3_server.used_by(settings):
        yield s3_server


@pytest.fixture(params=["folder", "s3"])
def either_store(request, settings):
    """Runs the test with the site's files in a folder, and again with them on S3."""
    if request.param == "s3":
        request.getfixturevalue("s3").keep_site_files(settings, "site")


@pytest.fixture(scope="session")
def server(tmp_path_factory, worker_id):
    """One real `lookupsite serve`, with its web processes, workers and scheduler."""
    if url := os.environ["LOOKUPSITE_TEST_DATABASE_URL"]:
        # Each of pytest's processes has a server, and they would take each other's jobs.
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE site_{worker_id}")
        url = f"{url.rpartition('/')[0]}/site_{worker_id}"
    folder = tmp_path_factory.mktemp("server")
    with Server(folder, DATABASE_URL=url, CHUNK_BYTES=16 << 10, FORWARD_SECONDS=120) as running:
        running.start()
        yield running


@pytest.fixture
def live(server):
    """A fresh tenant on the real server."""
    return server.new_tenant()


@pytest.fixture(scope="session")
def browser():
    with launch_browser() as launched:
        yield launched


@pytest.fixture
def page(browser, live):
    """A browser tab, signed in as the live tenant's admin."""
    with open_page(browser) as opened:
        opened.goto(live.sign_in_link)
        yield opened
