"""Request bodies as they were sent: DRF's parser would round numbers, and knows no YAML."""

from typing import Any

from rest_framework.request import Request

from lookupsite.errors import Refusal
from lookupsite.tabular.limits import spell_size
from rules.documents import MAX_BYTES, load_text

JSON, JSON_LINES, YAML = "application/json", "application/x-ndjson", "application/yaml"
_LINES_TYPES = (JSON_LINES, "application/ndjson", "application/jsonl", "application/x-jsonlines")


def read_body(request: Request, limit: int) -> bytes:
    body = request._request.read(limit + 1)
    if len(body) <= limit:
        return body
    message = f"The request is over the size limit of {spell_size(limit)}. Send less at once."
    raise Refusal(message, "limit")


def read_data(request: Request) -> Any:
    return load_text(read_body(request, MAX_BYTES))


def is_json_lines(request: Request) -> bool:
    return request.content_type.lower().startswith(_LINES_TYPES)
