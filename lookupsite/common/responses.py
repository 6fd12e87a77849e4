"""Small files that a view makes itself."""

import mimetypes

from django.http import HttpResponse
from django.utils.http import content_disposition_header


def text_download(content: bytes | str, name: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    kind = mimetypes.guess_type(name)[0] or "text/plain"
    return HttpResponse(content, f"{kind}; charset=utf-8", headers=headers)
