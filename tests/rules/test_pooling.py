"""An event gets the same answer in company as it would alone."""

import json
from concurrent.futures import ThreadPoolExecutor

from lookupsite.engine.documents.parser import parse_document
from lookupsite.engine.events import enrich_events
from lookupsite.engine.limits import Limits
from lookupsite.engine.plan import compile_plan
from lookupsite.errors import Refusal
from rules.services.events import Pool, enrich_together

RULES = [
    {"name": "Old", "type": "drop", "when": {"field": "day", "op": "lt", "value": "2026-04-01"}},
    {"name": "Label", "type": "set", "field": "label", "value": "<{n}>"},
]
PLAN = compile_plan(parse_document({"name": "Days", "rules": RULES}), tables=None)


def alone(event):
    try:
        return enrich_events(PLAN, event, False, Limits()).body
    except Refusal:
        return None


def test_events_in_one_pass_get_their_own_answers():
    events = [b'{"n":1.50}', b'{"n":2,"day":"2020-01-01"}', '{ "n": "é\u2028" }'.encode(), b"{}"]
    answers = enrich_together(PLAN, events, Limits())
    assert [answer.body for answer in answers] == [alone(event) for event in events]


def test_one_event_never_settles_anothers_date_or_completes_its_json():
    for events in (
        [b'{"day":"03/04/2026"}', b'{"day":"25/04/2026"}'],
        [b'{"a":[{}', b"{}]}"],
        [b"{} {}", b"{}"],
    ):
        assert alone(events[0]) is None
        assert enrich_together(PLAN, events, Limits()) == []


def test_threads_that_share_a_pool_never_get_each_others_answers():
    pool = Pool(lambda: PLAN)
    events = [json.dumps({"n": n, "day": f"2026-0{n % 9 + 1}-01"}).encode() for n in range(300)]
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(pool.enrich, events))
    assert [answer.body for answer in answers] == [alone(event) for event in events]
    assert sum(
        each.applied + each.skipped for answer in answers for each in answer.counts[:1]
    ) == len(events)
    assert pool.enrich(b'{"a":1}\n{"a":2}') is None
