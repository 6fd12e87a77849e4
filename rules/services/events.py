"""Enriching and explaining events.

Lone events that arrive together share one pass through the engine. A pass costs about the same
for one event as for a hundred, so whoever gets the turn takes along all the events that are
waiting. A client that has the pipeline to itself never waits for company.
"""

import re
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from django.db import connection
from django.http import Http404

from lookupsite.common.limits import run_limits
from lookupsite.engine.events import (
    Enriched,
    enrich_event_block,
    enrich_events,
    event_answers,
    read_events,
)
from lookupsite.engine.explanations import Explanation, explain
from lookupsite.engine.limits import Limits
from lookupsite.engine.names import quoted
from lookupsite.engine.plan import Plan
from lookupsite.errors import Conflict, Refusal
from lookupsite.tenants.scope import current_tenant
from rules.models import Pipeline
from rules.services.plans import plan_of_text
from rules.services.usage import tally

_GATHERING_SECONDS = 0.001
_ONE_SHORT_LINE = re.compile(rb"\{[^\r\n]{0,16384}\}")


@dataclass
class _Request:
    event: bytes
    is_taken: bool = False
    answer: Enriched | None = None


class Pool:
    """The events that wait for one pipeline in this process."""

    def __init__(self, current_plan: Callable[[], Plan]) -> None:
        self._current_plan = current_plan
        self._waiting: deque[_Request] = deque()
        self._turn = threading.Lock()
        self._senders = 1  # how many events came at once, last time

    def enrich(self, body: bytes) -> Enriched | None:
        """The answer, or None if the body has to go through the engine by itself."""
        if not _ONE_SHORT_LINE.fullmatch(event := body.rstrip(b" \t\r\n")):
            return None
        self._waiting.append(mine := _Request(event))
        with self._turn:
            if not mine.is_taken:
                self._serve_all()
        return mine.answer

    def _serve_all(self) -> None:
        seen = 0
        while seen < len(self._waiting) < self._senders:
            seen = len(self._waiting)
            time.sleep(_GATHERING_SECONDS)  # the other threads use the time to get this far
        taken = [self._waiting.popleft() for _ in range(len(self._waiting))]
        for request in taken:
            request.is_taken = True
        # Read only now, so that it is as new as the last of these requests.
        plan = self._current_plan()
        answers = enrich_together(plan, [request.event for request in taken], run_limits())
        for request, answer in zip(taken, answers, strict=False):
            request.answer = answer
        self._senders = len(taken) + len(self._waiting)


def enrich_together(plan: Plan, events: list[bytes], limits: Limits) -> list[Enriched]:
    """Each event's answer, or none at all where one event could change what another gets.

    The first answer has the counts of them all.
    """
    try:
        block = read_events(b"\n".join(events), True, limits)
        outcome, changes = enrich_event_block(plan, block)
    except Refusal:
        return []
    if any(each.assumed for each in outcome.fields.inference.formats.values()):
        return []  # a date such as 03/04/2026 was read with evidence from the other events
    answers = enumerate(event_answers(block, changes))
    return [Enriched(answer, 1, [] if n else outcome.counts) for n, answer in answers]


# Building this query with the ORM would cost as much as enriching an event does.
_STATE = ["id", "name", "served", "preparing_error", "paused_by", "broken"]
_READ = f"SELECT {', '.join(_STATE)} FROM rules_pipeline WHERE id = %s AND tenant_id = %s"


def enrich(pipeline_id: str, body: bytes, lines: bool) -> bytes:
    pooled = None if lines else _pool_of(current_tenant().pk, pipeline_id).enrich(body)
    enriched = pooled or enrich_events(served_plan(pipeline_id), body, lines, run_limits())
    tally.add(pipeline_id, enriched.records, enriched.counts)
    return enriched.body


@lru_cache(maxsize=256)
def _pool_of(tenant_id: str, pipeline_id: str) -> Pool:
    """Another tenant that names the pipeline waits in a pool of its own, and does not find it."""
    return Pool(lambda: served_plan(pipeline_id))


def served_plan(pipeline_id: str) -> Plan:
    """The row is read for every pass, so a save or an activation reaches all processes."""
    with connection.cursor() as cursor:
        cursor.execute(_READ, [pipeline_id, current_tenant().pk])
        if (row := cursor.fetchone()) is None:
            raise Http404
    pipeline = Pipeline.from_db(connection.alias, _STATE, row)
    pipeline.refuse_if_paused()
    return plan_of_text(_served(pipeline))


def explain_event(pipeline: Pipeline, body: bytes) -> Explanation:
    if pipeline.broken:
        pipeline.refuse_if_paused()
    block = read_events(body, False, run_limits())
    if not body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        raise Refusal("An explanation is of one event. Send one JSON object, not an array.")
    return explain(plan_of_text(_served(pipeline)), block)


def _served(pipeline: Pipeline) -> str:
    if pipeline.served:
        return pipeline.served
    if pipeline.preparing_error:
        raise Conflict(pipeline.preparing_error, "not_prepared")
    message = f"The new pipeline {quoted(pipeline.name)} is still preparing. Try again shortly."
    raise Conflict(message, "preparing")
