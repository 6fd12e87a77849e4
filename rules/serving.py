"""Events through a pipeline: enriched, or explained."""

from functools import lru_cache

from django.db import connection
from django.http import Http404

from lookupsite.errors import Conflict, Refusal
from lookupsite.limits import run_limits
from lookupsite.tabular.names import quoted
from lookupsite.tenants.scope import current_tenant
from rules.engine.events import enrich_events, read_events
from rules.engine.explaining import Explanation, explain
from rules.models import Pipeline
from rules.plans import plan_of_text
from rules.pooling import Pool
from rules.usage import tally

# Building this query with the ORM would cost as much as enriching an event does.
_STATE = ["id", "name", "served", "preparing_error", "paused_by", "broken"]
_READ = f"SELECT {', '.join(_STATE)} FROM rules_pipeline WHERE id = %s AND tenant_id = %s"


def enrich(pipeline_id: str, body: bytes, lines: bool) -> bytes:
    """The row is read for every request, so a save or an activation reaches all processes."""
    with connection.cursor() as cursor:
        cursor.execute(_READ, [pipeline_id, current_tenant().pk])
        if (row := cursor.fetchone()) is None:
            raise Http404
    pipeline = Pipeline.from_db(connection.alias, _STATE, row)
    pipeline.refuse_if_paused()
    pool = _pool_of(_served(pipeline))
    if not lines and (answer := pool.enrich(body)):
        tally.add(pipeline_id, 1)
        return answer
    enriched = enrich_events(pool.plan, body, lines, run_limits())
    tally.add(pipeline_id, enriched.records)
    return enriched.body


def explain_event(pipeline: Pipeline, body: bytes) -> Explanation:
    if pipeline.broken:
        pipeline.refuse_if_paused()
    block = read_events(body, False, run_limits())
    if not body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        raise Refusal("An explanation is of one event. Send one JSON object, not an array.")
    return explain(plan_of_text(_served(pipeline)), block)


@lru_cache(maxsize=64)
def _pool_of(served: str) -> Pool:
    return Pool(plan_of_text(served), run_limits())


def _served(pipeline: Pipeline) -> str:
    if pipeline.served:
        return pipeline.served
    if pipeline.preparing_error:
        raise Conflict(pipeline.preparing_error, "not_prepared")
    message = f"The new pipeline {quoted(pipeline.name)} is still preparing. Try again shortly."
    raise Conflict(message, "preparing")
