"""What the API docs fill requests with. They name no lookup, so any tenant can send them."""

from typing import Any

from drf_spectacular.utils import OpenApiExample

from rules.api.bodies import JSON, YAML


def _requests(name: str, value: Any, *media_types: str) -> list[OpenApiExample]:
    return [OpenApiExample(name, value, request_only=True, media_type=t) for t in media_types]


_MARK = {"name": "Mark the source", "type": "set", "field": "Source", "value": "Web shop"}
_DROP = {
    "name": "No test orders",
    "type": "drop",
    "when": {"field": "Email", "op": "ends_with", "value": "@test.example"},
}

DOCUMENT = _requests("Orders", {"name": "Orders", "rules": [_MARK, _DROP]}, JSON, YAML)
SOME_KEYS = _requests("Description", {"description": "Orders of the web shop"}, JSON, YAML)
TRIAL = _requests("Constant", {"rule": _MARK}, JSON)
