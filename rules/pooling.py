"""Lone events that arrive together share one pass through the engine.

A pass costs about the same for one event as for a hundred, so whoever gets the turn takes along
all the events that are waiting. A client that has the pipeline to itself never waits for company.
"""

import re
import threading
import time
from collections import deque
from dataclasses import dataclass

from lookupsite.errors import Refusal
from lookupsite.tabular.jsontext.block import json_records
from lookupsite.tabular.limits import Limits
from rules.engine.events import read_events
from rules.engine.plan import Plan, enrich_block

_GATHERING_SECONDS = 0.001
_ONE_SHORT_LINE = re.compile(rb"\{[^\r\n]{0,16384}\}")


@dataclass
class _Request:
    event: bytes
    is_taken: bool = False
    answer: bytes | None = None


class Pool:
    def __init__(self, plan: Plan, limits: Limits) -> None:
        self.plan, self.limits = plan, limits
        self._waiting: deque[_Request] = deque()
        self._turn = threading.Lock()
        self._is_busy = False

    def enrich(self, body: bytes) -> bytes | None:
        """The answer, or None if the body has to go through the engine by itself."""
        if not _ONE_SHORT_LINE.fullmatch(event := body.rstrip(b" \t\r\n")):
            return None
        self._waiting.append(mine := _Request(event))
        with self._turn:
            if not mine.is_taken:
                self._serve_all()
        return mine.answer

    def _serve_all(self) -> None:
        if self._is_busy:
            time.sleep(_GATHERING_SECONDS)  # the other threads use the time to get this far
        taken = [self._waiting.popleft() for _ in range(len(self._waiting))]
        for request in taken:
            request.is_taken = True
        answers = enrich_together(self.plan, [request.event for request in taken], self.limits)
        for request, answer in zip(taken, answers, strict=False):
            request.answer = answer
        self._is_busy = len(taken) > 1 or bool(self._waiting)


def enrich_together(plan: Plan, events: list[bytes], limits: Limits) -> list[bytes]:
    """Each event's answer, or none at all where one event could change what another gets."""
    try:
        block = read_events(b"\n".join(events), True, limits)
        outcome = enrich_block(plan, block)
    except Refusal:
        return []
    if any(reading.assumed for reading in outcome.fields.spellings.readings.values()):
        return []  # a date such as 03/04/2026 was read by the light of the other events
    changes = outcome.changes
    records = iter(json_records(block, changes, "").to_pylist())
    kept = [True] * len(events) if changes.kept is None else changes.kept
    return [next(records).encode() if is_kept else b"null" for is_kept in kept]
