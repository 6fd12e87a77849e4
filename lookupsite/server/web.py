"""The web server: gunicorn, on a socket that the parent holds open."""

import errno
import io
import json
import os
import signal
import socket
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from gunicorn.app.base import BaseApplication

from lookupsite.common.fallbacks import is_api
from lookupsite.engine.limits import format_size
from lookupsite.errors import Refusal
from lookupsite.files.uploads import largest_file
from lookupsite.signals import web_stopping

_MOST_DISCARDED_MB = 256


def with_body_handling(application: WSGIApplication) -> WSGIApplication:
    """Does what Django leaves to the server: measuring a body, and reading it to its end."""

    def answer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        stream = environ["wsgi.input"]
        response = (application if _measure(environ) else _refuse)(environ, start_response)
        # A client that is refused while it still sends would see a reset, and not the reason.
        with suppress(OSError):
            for _ in range(_MOST_DISCARDED_MB):
                if not stream.read(1 << 20):
                    break
        return response

    return answer


def _measure(environ: WSGIEnvironment) -> bool:
    """Log shippers send bodies of unstated length, which Django would take to be empty."""
    if "HTTP_TRANSFER_ENCODING" not in environ:
        return True
    if environ.get("CONTENT_TYPE", "").lower().startswith("multipart/") and is_api(
        environ["PATH_INFO"]
    ):
        environ["CONTENT_LENGTH"] = str(largest_file())  # a file is read until its stream ends
        return True
    body = environ["wsgi.input"].read(settings.MAX_EVENTS_BYTES + 1)
    environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
    return bool(len(body) <= settings.MAX_EVENTS_BYTES)


def _refuse(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    error = (
        f"The request is over the size limit of {format_size(settings.MAX_EVENTS_BYTES)}. "
        "Send less at once."
    )
    start_response("400 Bad Request", [("Content-Type", "application/json")])
    return [json.dumps({"error": error, "code": "limit"}).encode()]


def listen(host: str, port: int) -> socket.socket:
    if port not in range(65536):
        raise Refusal(f"There is no port {port}. Choose one of up to 65535.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        hint = "Choose another with --port." if error.errno == errno.EADDRINUSE else ""
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise Refusal(f"Cannot listen on {host}, port {port}: {cause}. {hint}") from error


class WebServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, listener: socket.socket) -> None:
        self.listener = listener
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self.listener.fileno()}",
            "control_socket_disable": True,
            "forwarded_allow_ips": "",  # Django decides which proxy to believe
            "graceful_timeout": 5,
            "keepalive": 75,
            "limit_request_line": 8190,
            "loglevel": "warning",
            "post_worker_init": _leave_ctrl_c_to_the_parent,
            "preload_app": True,
            "threads": settings.WEB_THREADS,
            "timeout": 120,
            "worker_class": "gthread",
            "worker_exit": lambda server, worker: web_stopping.send(WebServer),
            "workers": settings.WEB_PROCESSES,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from lookupsite.wsgi import application

        return with_body_handling(application)


def _leave_ctrl_c_to_the_parent(worker: Any) -> None:
    """The parent passes it on. Hearing it twice at once can deadlock a worker's thread pool."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
