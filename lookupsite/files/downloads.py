"""Downloads, whole and in ranges."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import IO

from django.conf import settings
from django.db.models import ForeignObjectRel, QuerySet
from django.http import FileResponse, HttpRequest, HttpResponseBase, HttpResponseRedirect

from lookupsite.engine.formats.source import Source
from lookupsite.errors import Conflict
from lookupsite.files.models import Download, StoredFile
from lookupsite.files.names import clean_name, content_type
from lookupsite.files.pieces import Piece
from lookupsite.mail.services import absolute_url
from lookupsite.tenants.scope import page_url

# Part of a download, so that a broken one of many gigabytes carries on where it stopped.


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


# Files on their way out.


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
    if settings.FILES_URL and len(download.pieces) == 1:
        return _redirect(download.pieces[0][0], download.name)
    return _stream(download.source(), download.id)


def stored_file_response(file: StoredFile) -> HttpResponseBase:
    if settings.FILES_URL and file.key:
        return _redirect(file.key, file.name)
    return _stream(file.source(), file.id)


def _redirect(key: str, name: str) -> HttpResponseBase:
    from lookupsite.files.s3.objects import download_url
    from lookupsite.files.s3.store import locate

    return HttpResponseRedirect(download_url(locate(key), name, content_type(name)))


def _stream(source: Source, identity: str) -> HttpResponseBase:
    file = source.open()
    file.read(1)  # a file that is gone or changed is refused now, and not in mid-answer
    file.seek(0)
    response = FileResponse(
        file, as_attachment=True, filename=source.name, content_type=content_type(source.name)
    )
    response.block_size = 4 << 20
    response["Content-Length"] = source.size
    response["ETag"] = f'"{identity}"'  # browsers resume only what they can tell is unchanged
    return response
