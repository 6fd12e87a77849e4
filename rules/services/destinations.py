"""A pipeline's destination, and passing enriched events on to it. No event is stored."""

from typing import NamedTuple

import msgspec
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from lookupsite.common.limits import run_limits
from lookupsite.engine.event_bodies import answer_as_lines, destination_body
from lookupsite.engine.events import enrich_events
from lookupsite.errors import Conflict, Refusal, Rejected, TryLater
from lookupsite.files.grants import check_url
from lookupsite.files.http_client import Reply, Unreachable, request
from lookupsite.files.secret_headers import Headers, decrypt, headers_to_store
from lookupsite.files.slots import waiting_slot
from lookupsite.files.web_addresses import WebAddress
from lookupsite.tenants.audit import audit
from rules.models import Destination, Pipeline
from rules.services.events import served_plan
from rules.services.usage import tally

_BUSY = (408, 425, 429)
_LONGEST_RETRY_SECONDS = 3600


class Forwarded(NamedTuple):
    received: int
    forwarded: int


def destination_of(pipeline_id: str) -> Destination | None:
    return Destination.objects.filter(pipeline=pipeline_id).first()


@transaction.atomic
def set_destination(
    pipeline: Pipeline, url: str, format: str, headers: Headers | None = None
) -> Destination:
    check_url(address := WebAddress.parse(url), write=True)
    Pipeline.objects.select_for_update(no_key=True).only("id").get(id=pipeline.id)
    destination = destination_of(pipeline.id) or Destination(pipeline=pipeline)
    destination.headers = headers_to_store(headers, url, destination.headers, destination.url)
    destination.url, destination.format = url, format
    destination.save()
    audit("set the destination of", pipeline, f"to {address}")
    return destination


@transaction.atomic
def remove_destination(pipeline: Pipeline) -> None:
    if Destination.objects.filter(pipeline=pipeline).delete()[0]:
        audit("removed the destination of", pipeline)


def ingest(pipeline_id: str, body: bytes, lines: bool) -> Forwarded:
    """Returns once the destination has accepted. Only then do the events count as usage."""
    plan, destination = served_plan(pipeline_id), _required(pipeline_id)
    enriched = enrich_events(plan, body, lines, run_limits())
    if events := answer_as_lines(enriched.body, lines):
        _send(destination, events)
    tally.add(pipeline_id, enriched.records, enriched.counts)
    return Forwarded(enriched.records, events.count(b"\n"))


def send_test_event(pipeline: Pipeline) -> Forwarded:
    """It passes no rule, so that none can drop it."""
    event = {"message": "A test event from Lookupsite", "pipeline": pipeline.name}
    line = msgspec.json.encode(event | {"time": timezone.now()}) + b"\n"
    _send(_required(pipeline.id), line)
    return Forwarded(0, 1)


def _required(pipeline_id: str) -> Destination:
    if destination := destination_of(pipeline_id):
        return destination
    raise Conflict(
        "The pipeline has no destination. Set one on its page, or with PUT destination/.",
        "no_destination",
    )


def _send(destination: Destination, lines: bytes) -> None:
    body, content_type = destination_body(lines, destination.format)
    headers, seconds = {"Content-Type": content_type}, settings.FORWARD_SECONDS
    with waiting_slot():
        reply, reason = None, ""
        try:
            secrets = decrypt(destination.headers)
            with request(destination.url, secrets, headers, seconds, body) as reply:
                reason = reply.reason()
        except Unreachable as failure:
            if reply is None:  # or else its status stands, though the rest did not come
                message = f"The destination {failure.message} Send the events again."
                raise TryLater(message, "destination_away") from None
        except Refusal as refusal:  # no fault of the sender's, which would drop them after a 4xx
            raise Rejected(refusal.message, refusal.code) from None
    assert reply
    _check_accepted(reply, reason)


def _check_accepted(reply: Reply, reason: str) -> None:
    if 200 <= reply.status < 300:
        return
    said = f"The destination answered {reply.status_in_words}{reason and f': {reason}'}"
    if reply.status in _BUSY or reply.status >= 500:
        wait = reply.header("Retry-After")
        asked = {"seconds": min(int(wait), _LONGEST_RETRY_SECONDS)} if wait.isdecimal() else {}
        raise TryLater(said, "destination_busy", **asked)
    if reply.status < 400:
        said += " (such a redirect would lose the events, so set the URL that it leads to)"
    raise Rejected(said, "destination_refused", destination_status=reply.status)
