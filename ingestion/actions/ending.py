"""Cancelling a run, taking a failed one up again, and deleting one."""

from django.db import transaction
from django.utils import timezone

from ingestion.actions.starting import input_of
from ingestion.models import Run
from lookupsite.errors import Conflict
from lookupsite.files import store
from lookupsite.jobs import queue
from lookupsite.jobs.attempt import Attempt
from lookupsite.jobs.models import UNFINISHED, Status
from lookupsite.tenants.audit import audit


@transaction.atomic
def cancel_run(run: Run) -> None:
    """A run that has ended by now is left as it is."""
    unfinished = Run.objects.filter(id=run.id, status__in=UNFINISHED)
    if unfinished.exists():
        queue.cancel(run.id)
    if unfinished.update(status=Status.CANCELLED, finished_at=timezone.now()):
        run.chunks.all().delete()
        store.delete_later(run.folder)
        audit("cancelled run", run, detail=run.pipeline_name)
    run.refresh_from_db()


@transaction.atomic
def retry_run(run: Run) -> None:
    """Carry on with the run's own rules and versions. Finished chunks are not done again."""
    input_of(run)
    if not _reopen(run.id):
        raise Conflict(
            "Only a failed run can be retried. Run its file again instead.", "not_failed"
        )
    queue.enqueue("runs.begin", run.id)
    audit("retried run", run, detail=run.pipeline_name)
    run.refresh_from_db()


def job_retried(job: Attempt) -> None:
    """The operator has revived the run's own jobs."""
    _reopen(job.subject)


@transaction.atomic
def delete_run(run: Run) -> None:
    cancel_run(run)
    audit("deleted run", run, detail=run.pipeline_name)
    for download in filter(None, (run.output, run.rejects)):
        download.delete_with_files()
    store.delete_later(run.folder)
    run.delete()


def _reopen(run_id: str) -> bool:
    failed = Run.objects.filter(id=run_id, status=Status.FAILED, input__isnull=False)
    return bool(failed.update(status=Status.RUNNING, error="", error_code="", finished_at=None))
