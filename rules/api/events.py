from typing import Any

import msgspec
from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from lookupsite.api.views import TenantAPIView
from lookupsite.tenants.models import Role
from rules.api.bodies import JSON, JSON_LINES, is_json_lines, read_body
from rules.api.serializers import ExplanationSerializer
from rules.models import Pipeline
from rules.serving import enrich, explain_event

EVENT: dict[str, Any] = {"type": "object", "additionalProperties": True}
EVENTS = {"anyOf": [EVENT, {"type": "array", "items": EVENT}]}
_LINES = {"type": "string", "description": "One JSON object on each line."}


class EventsView(TenantAPIView):
    roles = {"post": Role.VIEWER}  # nothing is changed

    def check_query(self, request: Request) -> None:
        """Senders of logs add parameters of their own."""


class EnrichView(EventsView):
    @extend_schema(
        summary="Enrich events",
        request={JSON: EVENTS, JSON_LINES: _LINES},
        responses={
            (200, JSON): {"anyOf": [*EVENTS["anyOf"], {"type": "null"}]},
            (200, JSON_LINES): _LINES,
        },
    )
    def post(self, request: Request, id: str) -> HttpResponse:
        """Answers in the shape that it was sent. A lone event that a rule drops gives `null`."""
        body, lines = read_body(request, settings.MAX_EVENTS_BYTES), is_json_lines(request)
        return HttpResponse(enrich(id, body, lines), JSON_LINES if lines else JSON)


class ExplainView(EventsView):
    @extend_schema(
        summary="Explain an event", request={JSON: EVENT}, responses=ExplanationSerializer
    )
    def post(self, request: Request, id: str) -> HttpResponse:
        """The enriched event, and what each rule did to it."""
        body = read_body(request, settings.MAX_EVENTS_BYTES)
        pipeline = get_object_or_404(Pipeline, id=id)
        pipeline.refuse_if_paused()
        return HttpResponse(msgspec.json.encode(explain_event(pipeline, body)), JSON)
