"""Running Django behind an asynchronous server, so that a slow client holds no request thread.

Django's own ASGI handler will not do: it stores a whole upload before it looks at the token, reads
a whole download into memory, and gives each request a new thread and database connection.
"""

import asyncio
import io
import sys
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from tempfile import SpooledTemporaryFile
from typing import Any
from urllib.parse import unquote_to_bytes
from wsgiref.types import WSGIEnvironment

from django.conf import settings
from django.db import connection
from django.http import HttpResponseBase, JsonResponse

from lookupsite.common.database import FULL, is_full
from lookupsite.common.fallbacks import is_api
from lookupsite.engine.limits import format_size
from lookupsite.errors import Refusal
from lookupsite.files.uploads import largest_file

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

SILENT_SECONDS = 120
_TRANSFER_THREADS = 256
_IN_MEMORY = 256 << 10  # of a body, for each connection
_MOST_DISCARDED = 256 << 20


class Body(io.RawIOBase):
    """A request's body as it arrives. A thread reads it as a file."""

    def __init__(self, receive: Receive) -> None:
        self._receive, self._loop = receive, asyncio.get_running_loop()
        self._unread = io.BytesIO()
        self.ended = False

    async def next_block(self) -> bytes:
        block = b""
        while not self.ended and len(block) < _IN_MEMORY:
            message = await self._receive()
            self.ended = not message.get("more_body")
            if message["type"] == "http.disconnect":
                raise Refusal("The request was cut off. Send it again.")
            block += message.get("body", b"")
        return block

    async def discard(self) -> None:
        """A client that is refused while it still sends would see a reset, and not the reason."""
        left = _MOST_DISCARDED
        with suppress(Refusal):
            while left > 0 and not self.ended:
                left -= len(await self.next_block())

    def read(self, size: int = -1, /) -> bytes:
        if size < 0:
            return self.readall()
        data = self._unread.read(size)
        while len(data) < size and not self.ended:
            if not connection.in_atomic_block:
                connection.close()  # there are more transfers than the database has connections
            coming = asyncio.run_coroutine_threadsafe(self.next_block(), self._loop)
            self._unread = io.BytesIO(coming.result())
            data += self._unread.read(size - len(data))
        return data


class Bridge:
    """An ASGI application around Django's WSGI one.

    A request gets a thread once it has arrived whole. Only a large file is passed on as it comes,
    in a thread of another pool, and Django reads none before it has recognised the sender.
    """

    def __init__(self, django: Callable[..., Any]) -> None:
        self._django = django
        self._requests = ThreadPoolExecutor(settings.WEB_THREADS)
        self._transfers = ThreadPoolExecutor(_TRANSFER_THREADS)
        self.under_way = 0

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        self.under_way += 1
        try:
            response = await self._respond(_environ(scope), body := Body(receive))
            await body.discard()
            return await self._send(response, send)
        finally:
            self.under_way -= 1

    async def _respond(self, environ: WSGIEnvironment, body: Body) -> Any:
        in_thread = asyncio.get_running_loop().run_in_executor
        most = max(settings.MAX_EVENTS_BYTES, settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
        if "HTTP_TRANSFER_ENCODING" in environ:  # of unstated length, which Django takes for none
            is_form = environ.get("CONTENT_TYPE", "").lower().startswith("multipart/")
            if is_form and is_api(environ["PATH_INFO"]):
                environ["CONTENT_LENGTH"] = str(largest_file())  # read until its stream ends
            else:
                most = settings.MAX_EVENTS_BYTES
        if int(environ.get("CONTENT_LENGTH", 0)) > most:
            return await in_thread(self._transfers, self._transfer, environ | {"wsgi.input": body})
        try:
            environ |= await _stored(body, most)
        except Refusal as refusal:
            return JsonResponse({"error": refusal.message, "code": refusal.code}, status=400)
        except OSError as error:
            if not is_full(error):
                raise
            return JsonResponse({"error": FULL, "code": "disk_full"}, status=507)
        return await in_thread(self._requests, self._call, environ)

    def _call(self, environ: WSGIEnvironment) -> Any:
        with closing(environ["wsgi.input"]):
            response = self._django(environ, lambda status, headers: None)
        if not response.streaming:
            response.close()  # Django then looks after this thread's database connection
        return response

    def _transfer(self, environ: WSGIEnvironment) -> Any:
        with closing(connection):
            return self._call(environ)

    async def _send(self, response: Any, send: Send) -> None:
        start = {"status": response.status_code, "headers": _headers(response)}
        await send({"type": "http.response.start", **start})
        if not response.streaming:
            return await send({"type": "http.response.body", "body": response.content})
        in_thread, pieces = asyncio.get_running_loop().run_in_executor, iter(response)
        try:
            while block := await in_thread(self._transfers, _next_block, pieces):
                async with asyncio.timeout(SILENT_SECONDS):
                    await send({"type": "http.response.body", "body": block, "more_body": True})
            return await send({"type": "http.response.body"})
        except TimeoutError:
            return None  # the server closes a connection whose answer is unfinished
        finally:
            self._transfers.submit(response.close)


async def _stored(body: Body, most: int) -> WSGIEnvironment:
    file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115 - the request's thread closes it
    while not body.ended:
        file.write(await body.next_block())
        if file.tell() > most:
            problem = f"The request is over the size limit of {format_size(most)}."
            raise Refusal(f"{problem} Send less at once.", "limit")
    size = file.tell()
    file.seek(0)
    return {"wsgi.input": file, "CONTENT_LENGTH": str(size)}


def _next_block(pieces: Iterator[bytes]) -> bytes:
    block = b""
    while len(block) < _IN_MEMORY and (piece := next(pieces, None)) is not None:
        block += piece
    return block


def _environ(scope: Message) -> WSGIEnvironment:
    environ: WSGIEnvironment = {
        "REQUEST_METHOD": scope["method"],
        "PATH_INFO": unquote_to_bytes(scope["raw_path"]).decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "REMOTE_ADDR": (scope["client"] or [""])[0],
        "SERVER_NAME": scope["server"][0],
        "SERVER_PORT": str(scope["server"][1]),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "wsgi.errors": sys.stderr,
        "wsgi.url_scheme": "http",
    }
    for name, value in scope["headers"]:
        if b"_" in name:  # it could pass for a header that the proxy sets
            continue
        key, text = name.decode("latin-1").upper().replace("-", "_"), value.decode("latin-1")
        if key in ("CONTENT_TYPE", "CONTENT_LENGTH"):
            environ[key] = text
        elif (key := f"HTTP_{key}") in environ:
            environ[key] += ("; " if key == "HTTP_COOKIE" else ",") + text
        else:
            environ[key] = text
    return environ


def _headers(response: HttpResponseBase) -> list[tuple[bytes, bytes]]:
    cookies = [("Set-Cookie", each.OutputString()) for each in response.cookies.values()]
    pairs = [*response.items(), *cookies]
    return [(name.encode(), value.encode("latin-1")) for name, value in pairs]
