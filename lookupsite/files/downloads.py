"""Files on their way out."""

from collections.abc import Sequence

from django.conf import settings
from django.db.models import ForeignObjectRel, QuerySet
from django.http import FileResponse, HttpResponseBase, HttpResponseRedirect

from lookupsite.errors import Conflict
from lookupsite.files.models import Download, StoredFile
from lookupsite.files.names import clean_name, content_type
from lookupsite.files.pieces import Piece
from lookupsite.mail.sending import absolute_url
from lookupsite.tabular.source import Source
from lookupsite.tenants.scope import page_url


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
