"""The routes that take events, and those of the destination that events are passed on to."""

from typing import Any

import msgspec
from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from lookupsite.common.api import ErrorSerializer, StrictSerializer, TextsField
from lookupsite.engine.event_bodies import check_is_json, concatenated_as_lines, unpack_body
from lookupsite.engine.limits import format_size
from lookupsite.errors import Refusal
from lookupsite.files.api.serializers import HeadersField
from lookupsite.files.web_addresses import LONGEST
from lookupsite.tenants.api_views import TenantAPIView
from lookupsite.tenants.models import Role
from rules.api.serializers import JSON, JSON_LINES, ExplanationSerializer
from rules.models import Destination, DestinationFormat, Pipeline
from rules.services.destinations import ingest, remove_destination, send_test_event, set_destination
from rules.services.events import enrich, explain_event

_LINES_TYPES = (JSON_LINES, "application/ndjson", "application/jsonl", "application/x-jsonlines")
EVENT: dict[str, Any] = {"type": "object", "additionalProperties": True}
EVENTS = {"anyOf": [EVENT, {"type": "array", "items": EVENT}]}
_LINES = {"type": "string", "description": "One JSON object on each line."}


# Request bodies as they were sent: DRF's parser would round numbers, and knows no YAML.
def read_body(request: Request, limit: int) -> bytes:
    body = request._request.read(limit + 1)
    if len(body) <= limit:
        return unpack_body(body, request.META.get("HTTP_CONTENT_ENCODING", ""), limit)
    message = f"The request is over the size limit of {format_size(limit)}. Send less at once."
    raise Refusal(message, "limit")


def events_in(request: Request) -> tuple[bytes, bool]:
    """The body, and whether it is JSON Lines."""
    body = read_body(request, settings.MAX_EVENTS_BYTES)
    check_is_json(body, request.content_type)
    lines = request.content_type.lower().startswith(_LINES_TYPES)
    separated = concatenated_as_lines(body, lines)
    return (separated, True) if separated else (body, lines)


class DestinationSerializer(StrictSerializer):
    url = serializers.CharField(max_length=LONGEST, help_text="Within a grant for writing.")
    format = serializers.ChoiceField(DestinationFormat.values, default="jsonl")
    headers = HeadersField("Never shown. If left out, they stay while the URL's server does.")
    header_names = TextsField(read_only=True)


class ForwardedSerializer(serializers.Serializer[Any]):
    received = serializers.IntegerField()
    forwarded = serializers.IntegerField(help_text="Accepted by the destination.")


_FORWARDED = {200: ForwardedSerializer, 502: ErrorSerializer, 503: ErrorSerializer}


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
        body, lines = events_in(request)
        return HttpResponse(enrich(id, body, lines), JSON_LINES if lines else JSON)


class IngestView(EventsView):
    @extend_schema(
        summary="Enrich events and forward them",
        request={JSON: EVENTS, JSON_LINES: _LINES},
        responses=_FORWARDED,
    )
    def post(self, request: Request, id: str) -> Response:
        """200 once the destination has accepted them. After a 503, send them again."""
        return Response(ingest(id, *events_in(request))._asdict())


class ExplainView(EventsView):
    @extend_schema(
        summary="Explain an event", request={JSON: EVENT}, responses=ExplanationSerializer
    )
    def post(self, request: Request, id: str) -> HttpResponse:
        """The enriched event, and what each rule did to it."""
        body, _ = events_in(request)
        pipeline = get_object_or_404(Pipeline, id=id)
        pipeline.refuse_if_paused()
        return HttpResponse(msgspec.json.encode(explain_event(pipeline, body)), JSON)


class DestinationView(TenantAPIView):
    @extend_schema(summary="Read a pipeline's destination", responses=DestinationSerializer)
    def get(self, request: Request, id: str) -> Response:
        return Response(DestinationSerializer(get_object_or_404(Destination, pipeline=id)).data)

    @extend_schema(
        summary="Set a pipeline's destination",
        request={JSON: DestinationSerializer},
        responses=DestinationSerializer,
    )
    def put(self, request: Request, id: str) -> Response:
        pipeline = get_object_or_404(Pipeline, id=id)
        destination = set_destination(pipeline, **DestinationSerializer.check(request.data))
        return Response(DestinationSerializer(destination).data)

    @extend_schema(summary="Remove a pipeline's destination", responses={204: None})
    def delete(self, request: Request, id: str) -> Response:
        remove_destination(get_object_or_404(Pipeline, id=id))
        return Response(status=204)


class SendTestView(TenantAPIView):
    @extend_schema(summary="Send a test event", request=None, responses=_FORWARDED)
    def post(self, request: Request, id: str) -> Response:
        """One made-up event goes to the destination. It passes no rule."""
        pipeline = get_object_or_404(Pipeline, id=id)
        StrictSerializer.check(request.data)
        return Response(send_test_event(pipeline)._asdict())
