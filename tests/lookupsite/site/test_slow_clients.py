"""A real server with one thread, which any client that held a thread would stop."""

import socket
from contextlib import ExitStack

import pytest
import urllib3

from tests.support.server import Server
from tests.support.site import rule

POST = "POST {} HTTP/1.1\r\nHost: localhost\r\n{}\r\n\r\n"
FORM = "Content-Type: multipart/form-data; boundary=x\r\n"


@pytest.fixture(scope="module")
def tenant(tmp_path_factory):
    settings = {"DATABASE_URL": "", "WEB_PROCESSES": 1, "WEB_THREADS": 1, "WORKERS": 1}
    with Server(tmp_path_factory.mktemp("narrow"), **settings) as server:
        server.start()
        yield server.new_tenant()


@pytest.fixture
def stall(tenant):
    """Opens connections that send the text, and then neither send, read nor close."""
    with ExitStack() as connections:

        def open_some(text, count=40):
            address = ("127.0.0.1", tenant.server.port)
            opened = [socket.create_connection(address, 30) for _ in range(count)]
            for each in opened:
                connections.enter_context(each).sendall(text.encode())
            return opened

        yield open_some


def answers(tenant):
    url = f"{tenant.server.address}/healthz?only=web"
    return urllib3.request("GET", url, timeout=30, retries=False).status == 200


@pytest.mark.parametrize(
    "text",
    [
        "",
        "GET / HTTP/1.1\r\nHo",
        "GET /healthz?only=web HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n",
        POST.format("/api/v1/runs/", "Content-Length: 100") + "x",
        POST.format("/api/v1/runs/", f"{FORM}Content-Length: 1000000000") + "x",
        POST.format("/api/v1/runs/", f"{FORM}Transfer-Encoding: chunked") + "1\r\nx",
        POST.format("/sign-in/", "Transfer-Encoding: chunked") + "1\r\nx",
    ],
    ids=["silent", "headers", "unclosed", "body", "file", "chunked file", "chunked form"],
)
def test_stalled_connections_do_not_stop_others(tenant, stall, text):
    stall(text)
    assert answers(tenant)


def test_stalled_uploads_and_downloads_do_not_stop_others(tenant, stall):
    site, file = tenant.site, b"in\n" + (b"a" * 999 + b"\n") * 40_000
    run = site.run(site.pipeline(rule(site.lookup("k,v\na,b\n"))), file)
    token = f"Authorization: Bearer {site.token}\r\n"
    stall(POST.format("/api/v1/runs/", f"{token}{FORM}Content-Length: 1000000000") + "--x", 4)
    download = f"GET /api/v1/runs/{run['id']}/input/ HTTP/1.1\r\nHost: localhost\r\n{token}\r\n"
    assert [each.recv(12) for each in stall(download, 4)] == [b"HTTP/1.1 200"] * 4
    assert site.send("GET", f"runs/{run['id']}/input/") == file


def test_a_file_that_is_cut_off_starts_no_run(tenant, stall):
    site = tenant.site
    pipeline = site.pipeline()
    fields = {"pipeline": pipeline["id"], "file": ("a.csv", "in\n" + "a\n" * 500_000)}
    form = urllib3.encode_multipart_formdata(fields, "x")[0].decode()[:-1000]
    headers = f"Authorization: Bearer {site.token}\r\n{FORM}Transfer-Encoding: chunked"
    [sender] = stall(POST.format("/api/v1/runs/", headers) + f"{len(form):x}\r\n{form}\r\n", 1)
    sender.shutdown(socket.SHUT_WR)
    assert b" 201 " not in sender.recv(100)
    assert site.get("runs/", pipeline=pipeline["id"])["results"] == []
    assert "Traceback" not in tenant.server.program.output()


def test_events_of_unstated_length_are_read_up_to_the_limit(tenant):
    path = f"pipelines/{tenant.site.pipeline()['id']}/enrich/"
    assert tenant.site.request("POST", path, iter([b'{"a"', b":1}"])).json() == {"a": 1}
    assert tenant.site.request("POST", path, iter([b" " * (33 << 20)])).json()["code"] == "limit"
