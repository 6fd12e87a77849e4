"""A lookup's table at one address, which clients can cheaply ask whether it has changed."""

import hashlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from django.utils.cache import get_conditional_response
from django.utils.http import content_disposition_header, http_date

from enrichment.models import Lookup, LookupVersion, VersionStatus
from enrichment.services.lookups import find_version
from enrichment.services.storage import table_of
from lookupsite.engine.downloads import table_file
from lookupsite.engine.formats.registry import RESULT_FORMATS
from lookupsite.engine.tables.table import Table
from lookupsite.engine.tables.transfer import table_stream
from lookupsite.files.store import clean_name

# By extension: the content type, and what writes a table, raw or not.
TABLE_FORMATS: dict[str, tuple[str, Callable[[Table, bool], Iterator[bytes]]]] = {
    name: (
        each.content_type + "; charset=utf-8" * each.is_text,
        partial(lambda name, table, raw: table_file(table, name, raw), name),
    )
    for name, each in RESULT_FORMATS.items()
} | {"arrow": ("application/vnd.apache.arrow.stream", lambda table, raw: table_stream(table))}


def table_pieces(version: LookupVersion, extension: str, raw: bool = False) -> Iterator[bytes]:
    """The first piece is made now, so that a refusal comes before any of the file has gone."""
    pieces = TABLE_FORMATS[extension][1](table_of(version), raw)
    return chain(list(islice(pieces, 1)), pieces)


def table_response(
    request: HttpRequest,
    lookup: Lookup,
    extension: str,
    version: int | None = None,
    raw: bool = False,
) -> HttpResponseBase:
    shown = find_version(lookup, version, held=True)
    # A held version gets another table when it is laid over a newer one.
    digest = hashlib.sha256(f"{shown.table_key} {extension} {raw}".encode()).hexdigest()
    etag = f'"{shown.number}-{digest[:20]}"'
    changed_at = lookup.activated_at or lookup.updated_at
    if shown.status == VersionStatus.HELD:
        changed_at = shown.created_at
    modified = int(changed_at.timestamp())
    response: HttpResponseBase | None = get_conditional_response(request, etag, modified)
    if response is None:
        pieces = iter(()) if request.method == "HEAD" else table_pieces(shown, extension, raw)
        response = StreamingHttpResponse(pieces, content_type=TABLE_FORMATS[extension][0])
        name = clean_name(f"{lookup.name.replace('/', '-')}.{extension}")
        response["Content-Disposition"] = content_disposition_header(True, name) or ""
    response["ETag"], response["Last-Modified"] = etag, http_date(modified)
    response["Cache-Control"] = "private, no-cache"
    response["Lookup-Version"] = shown.number
    return response
