"""The web server: gunicorn, on a socket that the parent holds open."""

import errno
import os
import socket
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from gunicorn.app.base import BaseApplication

from lookupsite.errors import Refusal


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        mend = "Choose another with --port." if error.errno == errno.EADDRINUSE else ""
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise Refusal(f"Cannot listen on {host}, port {port}: {cause}. {mend}") from error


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
            "preload_app": True,
            "threads": settings.WEB_THREADS,
            "timeout": 120,
            "worker_class": "gthread",
            "workers": settings.WEB_PROCESSES,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return get_wsgi_application()
