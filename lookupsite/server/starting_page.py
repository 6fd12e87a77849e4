"""A page that says that the site is starting, for the first start, when kernels are compiled."""

import select
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_QUICK_START = 5.0  # seconds in which requests just wait, so that a restart fails none
_POLL, _SLOWEST_CLIENT = 0.1, 1.0
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta http-equiv="refresh" content="2">
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<title>Lookupsite is starting</title>
<main style="font-family: system-ui; max-width: 32rem; margin: 20vh auto; padding: 1rem">
<h1>Lookupsite is starting</h1>
<p>The first time, it compiles for this machine, which can take a minute or two.
This page goes on by itself.</p>
<progress aria-label="Compiling"></progress>
</main></html>
"""
_HEAD = (
    "HTTP/1.1 503 Service Unavailable\r\nContent-Type: text/html; charset=utf-8\r\n"
    "Retry-After: 2\r\nCache-Control: no-store\r\nConnection: close\r\nContent-Length: {}\r\n\r\n"
)


@contextmanager
def starting_page(listener: socket.socket, after: float = _QUICK_START) -> Iterator[None]:
    """Its thread has ended when the block has, so that the process can fork."""
    is_over = threading.Event()

    def answer() -> None:
        is_over.wait(after)
        while not is_over.is_set():
            if select.select([listener], [], [], _POLL)[0] and not is_over.is_set():
                with suppress(OSError), listener.accept()[0] as client:
                    client.settimeout(_SLOWEST_CLIENT)
                    client.recv(1 << 16)
                    client.sendall((_HEAD.format(len(_PAGE)) + _PAGE).encode())

    (thread := threading.Thread(target=answer, daemon=True)).start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
