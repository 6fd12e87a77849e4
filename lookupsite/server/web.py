"""The web server: gunicorn, on a socket that the parent holds open."""

import errno
import os
import signal
import socket
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.utils.module_loading import import_string
from gunicorn.app.base import BaseApplication

from lookupsite.errors import Refusal
from lookupsite.jobs import kinds
from lookupsite.server.bodies import minding_bodies


def listen(host: str, port: int) -> socket.socket:
    if port not in range(65536):
        raise Refusal(f"There is no port {port}. Choose one of up to 65535.")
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
            "post_worker_init": _leave_ctrl_c_to_the_parent,
            "preload_app": True,
            "threads": settings.WEB_THREADS,
            "timeout": 120,
            "worker_class": "gthread",
            "worker_exit": _run_stop_hooks,
            "workers": settings.WEB_PROCESSES,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return minding_bodies(get_wsgi_application())


def _leave_ctrl_c_to_the_parent(worker: Any) -> None:
    """The parent passes it on. Hearing it twice at once can deadlock a worker's thread pool."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _run_stop_hooks(server: Any, worker: Any) -> None:
    for hook in kinds.STOP_HOOKS:
        import_string(hook)()
