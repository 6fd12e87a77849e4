"""Building the large indexes that a pipeline's rules wait for."""

from django.db.models import QuerySet

from lookupsite.errors import Refusal
from lookupsite.jobs.attempts import Attempt
from lookupsite.jobs.registry import job
from rules.models import Pipeline
from rules.services.plans import plan_of


@job("rules.prepare")
def prepare(attempt: Attempt) -> None:
    if (pipeline := _awaiting(attempt).first()) is None:
        return
    snapshot = pipeline.snapshot
    plan_of(
        snapshot.with_rules([r for r in snapshot.document.lookup_rules if snapshot.version_of(r)])
    )
    with attempt.commit():
        for pipeline in _awaiting(attempt).select_for_update(no_key=True):
            pipeline.preparing, pipeline.preparing_error = False, ""
            pipeline.adopt(pipeline.snapshot)
            pipeline.save()
            pipeline.rules.update(preparing=False)


@prepare.on_failure
def fail(attempt: Attempt, refusal: Refusal) -> None:
    _awaiting(attempt).update(preparing_error=refusal.message)


def _awaiting(attempt: Attempt) -> QuerySet[Pipeline]:
    """Nothing, if the pipeline was saved again meanwhile: that save has its own job."""
    return Pipeline.objects.filter(id=attempt.subject, revision=attempt.args["revision"])
