"""Requests are taken for what they hold, whatever headers a client sends by habit."""

from typing import Any

from rest_framework.exceptions import UnsupportedMediaType
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser, JSONParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

# What `curl -d` and `fetch` call any body, unless they are told otherwise.
_HABITUAL = ("application/x-www-form-urlencoded", "text/plain", "")


class Negotiation(DefaultContentNegotiation):
    def select_parser(self, request: Request, parsers: Any) -> BaseParser:
        kind = request.content_type.partition(";")[0].strip().lower()
        if kind in _HABITUAL and request._request.body.lstrip().startswith(b"{"):
            return JSONParser()
        if parser := super().select_parser(request, parsers):
            return parser
        mend = "Send JSON, or a multipart form with any file as its `file`."
        raise UnsupportedMediaType(kind, f"This route does not take a body of that type. {mend}")

    def select_renderer(
        self, request: Request, renderers: Any, *_: Any
    ) -> tuple[BaseRenderer, str]:
        """A route has one kind of answer, be it a file, and errors are always JSON."""
        return renderers[0], renderers[0].media_type
