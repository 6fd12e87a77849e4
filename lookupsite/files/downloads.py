"""Publishing results, and serving stored files whole or in ranges."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import IO

from django.conf import settings
from django.db.models import ForeignObjectRel, QuerySet
from django.http import (
    FileResponse,
    HttpRequest,
    HttpResponseBase,
    HttpResponseRedirect,
    StreamingHttpResponse,
)
from django.utils.http import content_disposition_header

from lookupsite.common.pages import Handler
from lookupsite.engine.formats.registry import FORMATS
from lookupsite.engine.formats.source import Source
from lookupsite.errors import Conflict
from lookupsite.files import store
from lookupsite.files.archives import zipped
from lookupsite.files.models import Download, StoredFile
from lookupsite.files.pieces import Piece
from lookupsite.files.store import clean_name
from lookupsite.mail.services import absolute_url
from lookupsite.tenants.scope import page_url


def serve_ranges(get_response: Handler) -> Handler:
    """Middleware for `Range`, so that a broken download carries on where it stopped."""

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


def publish(name: str, pieces: Sequence[Piece], title: str = "", listed: bool = True) -> Download:
    return Download.objects.create(
        name=clean_name(name.replace("/", "-").replace("\\", "-")),
        title=title,
        size=sum(size for _, size in pieces),
        pieces=[list(piece) for piece in pieces],
        listed=listed,
    )


def listed_downloads() -> QuerySet[Download]:
    return Download.objects.filter(listed=True, available=True).defer("pieces")


def origins_of(downloads: Sequence[Download]) -> dict[str, str]:
    """By id, the page of the run or the export that made each."""
    origins: dict[str, str] = {}
    for relation in Download._meta.get_fields(include_hidden=True):
        if isinstance(relation, ForeignObjectRel):
            field = relation.field
            makers = field.model._default_manager.filter(**{f"{field.name}__in": downloads})
            origins |= {getattr(each, field.attname): each.get_absolute_url() for each in makers}  # type: ignore[attr-defined]
    return origins


def link_to(download: Download) -> str:
    """For mail. It leads to the site, which checks who is asking, and how late."""
    return absolute_url(page_url("files:link", download.id))


def download_response(download: Download) -> HttpResponseBase:
    if not download.available:
        message = f"This file was removed after {settings.RESULT_DAYS} days. Make it again."
        raise Conflict(message, "expired")
    key = download.pieces[0][0] if len(download.pieces) == 1 else ""
    return _respond(key, download.source(), download.id)


def stored_file_response(file: StoredFile) -> HttpResponseBase:
    if not file.listing:
        return _respond(file.key, file.source(), file.id)
    blocks = zipped(file.sources())
    first = next(blocks)  # a set that is gone or changed is refused now, and not in mid-answer
    response = StreamingHttpResponse(chain([first], blocks), content_type="application/zip")
    response["Content-Disposition"] = content_disposition_header(True, f"{file.name}.zip") or ""
    return response


def _respond(key: str, source: Source, identity: str) -> HttpResponseBase:
    if key and (url := store.backend().download_url(key, source.name, content_type(source.name))):
        return HttpResponseRedirect(url)
    file = source.open()
    file.read(1)  # a file that is gone or changed is refused now, and not in mid-answer
    file.seek(0)
    response = FileResponse(
        file, as_attachment=True, filename=source.name, content_type=content_type(source.name)
    )
    response.block_size = 512 << 10  # a slow client keeps one in memory
    response["Content-Length"] = source.size
    response["ETag"] = f'"{identity}"'  # browsers resume only what they can tell is unchanged
    return response


def content_type(name: str) -> str:
    """Never a type that a browser would run."""
    for each in FORMATS.values():
        is_safe = each.content_type in ("text/csv", "application/json")
        if is_safe and name.lower().endswith(each.extensions[0]):
            return f"{each.content_type}; charset=utf-8"
    return "application/octet-stream"
