"""The web server: gunicorn, on a socket that the parent holds open."""

import asyncio
import errno
import os
import resource
import signal
import socket
from contextlib import suppress
from typing import Any

from django.conf import settings
from gunicorn.app.base import BaseApplication

from lookupsite.errors import Refusal
from lookupsite.metrics import counters
from lookupsite.server.bridge import SILENT_SECONDS, Bridge
from lookupsite.signals import web_stopping

_MOST_OPEN_FILES = 65_536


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
            "asgi_lifespan": "off",
            "bind": f"fd://{self.listener.fileno()}",
            "control_socket_disable": True,
            "forwarded_allow_ips": "",  # Django decides which proxy to believe
            "graceful_timeout": 5,
            "keepalive": 75,
            "limit_request_line": 8190,
            "loglevel": "warning",
            "post_worker_init": _prepare_worker,
            "preload_app": True,
            "timeout": SILENT_SECONDS,
            "worker_class": "asgi",
            "worker_exit": _save_counts,
            "workers": settings.WEB_PROCESSES,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from lookupsite.wsgi import application

        return Bridge(application)


def _prepare_worker(worker: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and passes it on
    worker.loop.add_signal_handler(signal.SIGTERM, _stop_when_idle, worker)
    # Each connection is an open file, and the usual 1,024 are soon taken.
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = _MOST_OPEN_FILES if most == resource.RLIM_INFINITY else min(most, _MOST_OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, wanted), most))


def _stop_when_idle(worker: Any) -> None:
    """Gunicorn would also wait for the connections that browsers merely keep open."""
    worker.handle_exit_signal()
    if worker.asgi.under_way:
        asyncio.get_running_loop().call_later(0.05, _stop_when_idle, worker)
    else:
        worker.handle_quit_signal()


def _save_counts(server: Any, worker: Any) -> None:
    web_stopping.send(WebServer)
    counters.flush()
