"""Request bodies as they were sent: DRF's parser would round numbers, and knows no YAML."""

from typing import Any

from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from lookupsite.errors import Refusal
from lookupsite.tabular.limits import spell_size
from rules.documents import MAX_BYTES, load_text

JSON, JSON_LINES, YAML = "application/json", "application/x-ndjson", "application/yaml"
_LINES_TYPES = (JSON_LINES, "application/ndjson", "application/jsonl", "application/x-jsonlines")
_DISCARDED_MEGABYTES = 256


class AnyAccept(DefaultContentNegotiation):
    """These routes answer in the shape that they were asked in, and errors are always JSON."""

    def select_renderer(
        self, request: Request, renderers: Any, *_: Any
    ) -> tuple[BaseRenderer, str]:
        return renderers[0], JSON


def read_body(request: Request, limit: int) -> bytes:
    # Django takes a body with no length for an empty one, but log shippers send them in chunks.
    is_chunked = "HTTP_TRANSFER_ENCODING" in request.META
    stream = request.META["wsgi.input"] if is_chunked else request._request
    body: bytes = stream.read(limit + 1)
    if len(body) <= limit:
        return body
    # A client that is cut off while it sends sees a reset, and never reads the answer.
    for _ in range(_DISCARDED_MEGABYTES):
        stream.read(1 << 20)
    message = f"The request is over the size limit of {spell_size(limit)}. Send less at once."
    raise Refusal(message, "limit")


def read_data(request: Request) -> Any:
    return load_text(read_body(request, MAX_BYTES))


def is_json_lines(request: Request) -> bool:
    return request.content_type.lower().startswith(_LINES_TYPES)
