"""A lookup's table as a response, which clients can cheaply ask whether it has changed."""

import hashlib

from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from django.utils.cache import get_conditional_response
from django.utils.http import content_disposition_header, http_date

from enrichment.models import Lookup, VersionStatus
from enrichment.services.downloads import TABLE_FORMATS, table_pieces
from enrichment.services.lookups import find_version
from lookupsite.files.store import clean_name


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
