"""What Django leaves to the server about request bodies."""

import io
import json
from collections.abc import Iterable
from contextlib import suppress
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings

from lookupsite.fallbacks import is_api
from lookupsite.files.incoming import largest_file
from lookupsite.tabular.limits import spell_size

_MOST_DISCARDED_MB = 256


def minding_bodies(application: WSGIApplication) -> WSGIApplication:
    def answer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        stream = environ["wsgi.input"]
        response = (application if _measure(environ) else _refuse)(environ, start_response)
        # A client that is refused while it still sends would see a reset, and not the reason.
        with suppress(OSError):
            for _ in range(_MOST_DISCARDED_MB):
                if not stream.read(1 << 20):
                    break
        return response

    return answer


def _measure(environ: WSGIEnvironment) -> bool:
    """Log shippers send bodies of unstated length, which Django would take to be empty."""
    if "HTTP_TRANSFER_ENCODING" not in environ:
        return True
    if environ.get("CONTENT_TYPE", "").lower().startswith("multipart/") and is_api(
        environ["PATH_INFO"]
    ):
        environ["CONTENT_LENGTH"] = str(largest_file())  # a file is read until its stream ends
        return True
    body = environ["wsgi.input"].read(settings.MAX_EVENTS_BYTES + 1)
    environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
    return bool(len(body) <= settings.MAX_EVENTS_BYTES)


def _refuse(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    error = (
        f"The request is over the size limit of {spell_size(settings.MAX_EVENTS_BYTES)}. "
        "Send less at once."
    )
    start_response("400 Bad Request", [("Content-Type", "application/json")])
    return [json.dumps({"error": error, "code": "limit"}).encode()]
