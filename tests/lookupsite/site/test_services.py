"""How the database, the broker and the mail server are addressed."""

import os
import runpy
import subprocess
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured
from kombu import Connection

from lookupsite.celery import app
from lookupsite.jobs.queue import wake_workers
from lookupsite.settings import services
from tests.support.server import ROOT


@pytest.fixture
def read(monkeypatch):
    def read_settings(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"LOOKUPSITE_{name}", value)
        return runpy.run_path(services.__file__)

    return read_settings


@pytest.mark.parametrize(
    ("written", "meant"),
    [(same, same) for same in ("Bk/3+x=", "587/x", "a#b?c", "p@ss:[1]", "50% é")]
    + [("a%2Fb%25", "a/b%")],
)
def test_a_password_may_hold_any_character(read, written, meant):
    found = read(
        MAIL_URL=f"smtp+tls://me@example.com:{written}@127.0.0.1:587",
        DATABASE_URL=f"postgres://me:{written}@127.0.0.1/site?sslmode=require",
        BROKER_URL=f"redis://:{written}@127.0.0.1/1",
    )
    database = found["DATABASES"]["default"]
    assert (found["EMAIL_HOST_USER"], found["EMAIL_PORT"]) == ("me@example.com", 587)
    assert (database["NAME"], database["OPTIONS"]["sslmode"]) == ("site", "require")
    broker = Connection(found["BROKER_URL"])
    assert found["EMAIL_HOST_PASSWORD"] == database["PASSWORD"] == broker.password == meant


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("postgres://me:x@one:5432,two:5433/site", "one,two"),
        ("postgres://one:5432/site?user=me@example.com", "one"),
        ("postgres://me:x@//run/postgresql/site", "/run/postgresql"),
    ],
)
def test_the_other_forms_of_a_database_address_are_read(read, url, host):
    database = read(DATABASE_URL=url)["DATABASES"]["default"]
    assert (database["HOST"], database["NAME"]) == (host, "site")


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("MAIL_URL", "smtp://me:hunter2/x"),
        ("MAIL_URL", "me:hunter2@localhost"),
        ("DATABASE_URL", "mysql://me:hunter2@localhost/site"),
        ("DATABASE_URL", "postgres://me:hunter2@localhost:port/site"),
        ("BROKER_URL", "amqp://me:hunter2@localhost"),
    ],
)
def test_an_address_that_cannot_be_read_is_named_and_not_repeated(read, name, url):
    with pytest.raises(ImproperlyConfigured, match=f"LOOKUPSITE_{name} ") as raised:
        read(**{name: url})
    assert "hunter2" not in f"{raised.value}{raised.value.__context__}"


def test_the_pipe_writes_no_more_at_once_than_any_system_keeps_whole(monkeypatch):
    sizes, write = [], os.write
    with app.connection_for_read() as broker:
        queue = broker.SimpleQueue("lookupsite", no_ack=True)
        with monkeypatch.context() as patched:
            patched.setattr(
                os, "write", lambda to, data: sizes.append(len(data)) or write(to, data)
            )
            wake_workers(2)
        assert [queue.get(timeout=5).headers["task"] for _ in range(2)] == ["work", "work"]
    assert sizes == [512, 512]


def test_a_command_starts_without_the_libraries_for_s3_and_single_sign_on():
    code = "import sys, django; django.setup(); print(*sys.modules)"
    env = os.environ | {
        "DJANGO_SETTINGS_MODULE": "lookupsite.settings",
        "LOOKUPSITE_OIDC_ISSUER": "http://127.0.0.1:1",
    }
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=env, text=True)
    assert "allauth" in loaded.split()
    assert {"boto3", "requests", "jwt", "oauthlib"}.isdisjoint(loaded.split())
