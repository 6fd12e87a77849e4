"""Kept HTTP connections, with a limit on a request's whole time and a guard on where they lead."""

import os
import socket
import threading
import time
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from socket import getaddrinfo
from typing import Any, Self

import urllib3
from django.conf import settings
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import NameResolutionError, NewConnectionError

from lookupsite.errors import Refusal
from lookupsite.files.web_addresses import is_public

_KEPT_HOSTS = 50
_deadline: ContextVar["Deadline"] = ContextVar("deadline")


class Deadline:
    """Cuts the connection when time is up. A socket's timeout starts again with every byte."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds
        self._timer = threading.Timer(seconds, self._cut)
        self._timer.daemon = True
        self._watched: tuple[_Connection, socket.socket] | None = None

    def __enter__(self) -> Self:
        self._token = _deadline.set(self)
        self._timer.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._timer.cancel()
        _deadline.reset(self._token)

    @property
    def left(self) -> float:
        return max(self._end - time.monotonic(), 0)

    def check(self) -> None:
        if not self.left:
            raise TimeoutError

    def watch(self, connection: "_Connection") -> None:
        connection.deadline, self._watched = self, (connection, connection.sock)
        self.check()

    def _cut(self) -> None:
        if self._watched and self._watched[0].deadline is self:  # or another request has it now
            with suppress(OSError):
                socket.socket.shutdown(self._watched[1], socket.SHUT_RDWR)


class _Connection(HTTPConnection):
    public_only = False
    deadline: Deadline | None = None

    def request(self, *args: Any, **kwargs: Any) -> None:
        if self.sock is None:
            self.connect()
        _deadline.get().watch(self)
        super().request(*args, **kwargs)

    def _new_conn(self) -> socket.socket:
        """The name is resolved once, so the address that is checked is the one connected to."""
        try:
            found = getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)
        except OSError as error:
            raise NameResolutionError(self.host, self, socket.gaierror(*error.args)) from error
        if self.public_only and not all(is_public(str(each[4][0])) for each in found):
            raise Refusal(
                f"{self.host} leads to a private or link-local address, which a grant with *. "
                "never reaches. Ask the site's operator to grant that host by its name.",
                "not_granted",
            )
        deadline, failure = _deadline.get(), OSError()
        for number, (family, kind, protocol, _, address) in enumerate(found):
            deadline.check()
            seconds = min(deadline.left / (len(found) - number), settings.SILENCE_SECONDS)
            try:
                opened = _connect(socket.socket(family, kind, protocol), address, seconds)
            except OSError as error:
                failure = error
            else:
                opened.settimeout(min(deadline.left, settings.SILENCE_SECONDS))
                return opened
        raise NewConnectionError(self, "No address answered") from failure


def _connect(opened: socket.socket, address: Any, seconds: float) -> socket.socket:
    try:
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        opened.settimeout(seconds)
        opened.connect(address)
    except BaseException:
        opened.close()
        raise
    return opened


@cache
def pool_manager(public_only: bool) -> urllib3.PoolManager:
    """One of each kind, so that a guarded request never reuses an unguarded connection."""

    class Plain(_Connection):
        pass

    class Secure(Plain, HTTPSConnection):
        pass

    class PlainPool(urllib3.HTTPConnectionPool):
        ConnectionCls = Plain

    class SecurePool(urllib3.HTTPSConnectionPool):
        ConnectionCls = Secure

    Plain.public_only = public_only
    manager = urllib3.PoolManager(_KEPT_HOSTS, maxsize=settings.WEB_THREADS)
    manager.pool_classes_by_scheme = {"http": PlainPool, "https": SecurePool}
    return manager


os.register_at_fork(after_in_child=pool_manager.cache_clear)
