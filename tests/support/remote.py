"""Feeds and destinations: servers on loopback that answer as a test tells them to."""

import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from lookupsite.files import connections
from lookupsite.files.grants import grant_of, save_grant


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes
    client_port: int


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = Seen(self.command, self.path, dict(self.headers), body, self.client_address[1])
        self.server.seen.append(seen)
        with suppress(OSError):
            self.server.routes.get(self.path.partition("?")[0], answer(status=404))(self)

    do_POST = do_GET  # noqa: N815

    def log_message(self, *args):
        pass


def answer(body=b"", status=200, **headers):
    def respond(handler):
        handler.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.wfile.write(body)
        handler.close_connection |= "Content_Length" in headers

    return respond


def redirect(url, status=302):
    return answer(status=status, Location=url)


def hang(handler):
    handler.server.ended.wait()


def hang_up(handler):
    handler.close_connection = True


def trickle(start):
    """Never silent for long, and never done."""

    def respond(handler):
        handler.wfile.write(start)
        while not handler.server.ended.wait(0.02):
            handler.wfile.write(b"a")

    return respond


class Remote(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.routes, self.seen, self.ended = {}, [], threading.Event()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def server_bind(self):
        self.socket.bind(self.server_address)  # without looking its own name up
        self.server_port = self.socket.getsockname()[1]

    def serve(self, path, respond):
        self.routes[path] = answer(respond) if isinstance(respond, bytes) else respond
        return self.url + path

    def close(self):
        self.ended.set()
        self.shutdown()
        self.server_close()


class Network:
    """Names resolve as the test says, and the client can connect only to the test's servers."""

    def __init__(self, monkeypatch):
        self.names, self.servers, self.tried = {"127.0.0.1": ["127.0.0.1"]}, [], []
        self._connect = connections._connect
        monkeypatch.setattr(connections, "getaddrinfo", self.resolve)
        monkeypatch.setattr(connections, "_connect", self.connect)

    def server(self, tls=None):
        self.servers.append(Remote(tls))
        return self.servers[-1]

    def resolve(self, host, port, **_):
        if not (numbers := self.names.get(host)):
            raise socket.gaierror(socket.EAI_NONAME, "Unknown name")
        numbers = numbers() if callable(numbers) else numbers
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (each, port)) for each in numbers]

    def connect(self, opened, address, seconds):
        self.tried.append(address[0])
        running = [each for each in self.servers if not each.ended.is_set()]
        if address not in [("127.0.0.1", each.server_port) for each in running]:
            opened.close()
            raise ConnectionRefusedError
        return self._connect(opened, address, seconds)


@pytest.fixture
def network(monkeypatch):
    yield (made := Network(monkeypatch))
    for server in made.servers:
        server.close()
    for public_only in (False, True):
        connections.pool_manager(public_only).clear()


@pytest.fixture
def remote(network, scope):
    """A server on which the tenant may read `/feeds/`, and write to `/in/`."""
    server = network.server()
    grant(f"{server.url}/feeds/")
    grant(f"{server.url}/in/", write=True)
    return server


def grant(address, write=False):
    made = grant_of(address)
    made.can_write = write
    save_grant(made)
