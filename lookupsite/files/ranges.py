"""Part of a download, so that a broken one of many gigabytes carries on where it stopped."""

import re
from collections.abc import Callable, Iterator
from typing import IO

from django.http import FileResponse, HttpRequest, HttpResponseBase

Handler = Callable[[HttpRequest], HttpResponseBase]


def serve_ranges(get_response: Handler) -> Handler:
    def handle(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if isinstance(response, FileResponse):
            response["Accept-Ranges"] = "bytes"
            _narrow(response, request)
            if request.method == "HEAD":  # or the whole file would be read, and thrown away
                response.streaming_content = iter(())
        return response

    return handle


def _narrow(response: FileResponse, request: HttpRequest) -> None:
    """Any other kind of range gets the whole file, as HTTP allows."""
    asked = re.fullmatch(r"bytes=(\d{1,18})-(\d{0,18})", request.headers.get("Range", ""))
    if not asked or request.headers.get("If-Range") not in (None, response.get("ETag")):
        return
    size = int(response["Content-Length"])
    start, last = int(asked[1]), min(int(asked[2] or size), size - 1)
    length = max(last + 1 - start, 0)
    response.status_code = 206 if length else 416
    response["Content-Range"] = f"bytes {f'{start}-{last}' if length else '*'}/{size}"
    response["Content-Length"] = length
    file: IO[bytes] = response.file_to_stream  # type: ignore[assignment]
    file.seek(min(start, size))
    response.streaming_content = _blocks(file, length, response.block_size)


def _blocks(file: IO[bytes], length: int, block_size: int) -> Iterator[bytes]:
    for done in range(0, length, block_size):
        yield file.read(min(block_size, length - done))
