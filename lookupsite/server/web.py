"""The web server: gunicorn, on a socket that the parent holds open."""

import errno
import io
import json
import os
import socket
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from gunicorn.app.base import BaseApplication

from lookupsite.errors import Refusal
from lookupsite.tabular.limits import spell_size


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
            "graceful_timeout": 2,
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
        return _taking_chunks(get_wsgi_application())


def _taking_chunks(application: Any) -> Any:
    """Log shippers send bodies of unstated length, which Django would take to be empty."""

    def answer(environ: dict[str, Any], start_response: Any) -> Any:
        if "HTTP_TRANSFER_ENCODING" in environ and not environ.get("CONTENT_LENGTH"):
            body = environ["wsgi.input"].read(settings.MAX_EVENTS_BYTES + 1)
            if len(body) > settings.MAX_EVENTS_BYTES:
                start_response("400 Bad Request", [("Content-Type", "application/json")])
                error = (
                    f"The request is over the limit of {spell_size(settings.MAX_EVENTS_BYTES)}. "
                    "Send fewer events at once, or send a file with its Content-Length."
                )
                return [json.dumps({"error": error, "code": "limit"}).encode()]
            environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        return application(environ, start_response)

    return answer
