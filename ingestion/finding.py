"""Finding runs."""

from collections.abc import Sequence

from django.db.models import F, Q, QuerySet

from enrichment.models import fold
from ingestion.models import Run
from lookupsite.jobs.models import Status
from lookupsite.jobs.queue import progress_of

_PIPELINE_COLUMNS = "pipeline__saved", "pipeline__served"


def all_runs() -> QuerySet[Run]:
    return Run.objects.select_related("pipeline").defer(*_PIPELINE_COLUMNS)


def search_runs(
    name: str = "", pipeline: str = "", status: Sequence[str] = (), stale: bool | None = None
) -> QuerySet[Run]:
    runs = all_runs().defer("saved", "recipe")
    if name:
        runs = runs.filter(folded_name__contains=fold(name))
    if pipeline:
        runs = runs.filter(Q(pipeline=pipeline) | Q(pipeline__folded_name=fold(pipeline)))
    if status:
        runs = runs.filter(status__in=status)
    if stale is not None:
        current = Q(pipeline=None) | Q(fingerprint=F("pipeline__fingerprint"))
        runs = runs.filter(~current if stale else current)
    return runs


def note_progress(runs: Sequence[Run]) -> None:
    """Give each run its `progress`, with one query at most."""
    whole = [run.id for run in runs if run.status == Status.RUNNING and run.chunk_count == 1]
    reported = progress_of(whole) if whole else {}
    for run in runs:
        share = reported.get(run.id, run.chunks_done / max(run.chunk_count, 1))
        run.progress = 1.0 if run.status == Status.DONE else min(share, 0.99)
